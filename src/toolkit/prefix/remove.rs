//! Takes a prefix apart. Only our own links and files go, and no link is followed.

use std::fs;
use std::io;

use super::{CACHE_KEYS, HOST_FAULT_FLAG, MANIFEST, MARKER, Prefix, RECORD, VERSION_FILE, links};
use crate::advice::{Error, Result};
use crate::sys::quoted;
use crate::sys::{platform, text};

impl Prefix {
    pub fn remove(&self) -> Result<()> {
        let remove_file = |path: std::path::PathBuf| match fs::remove_file(&path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io("remove", &path, &cause)
                .hint("check the folder's permissions, and that no build is using it")),
            _ => Ok(()),
        };
        for place in self.our_links().keys() {
            let _ = platform::remove_link(&self.root.join(place));
        }
        let _ = fs::remove_dir_all(self.root.join(CACHE_KEYS));
        // Through a link that the user put there, this path could be the real nvcc.
        if !self.bin().is_symlink() {
            remove_file(self.shim())?;
        }
        for name in [VERSION_FILE, HOST_FAULT_FLAG, MANIFEST, RECORD] {
            remove_file(self.root.join(name))?;
        }
        links::remove_empty_folders(&self.root);

        let entries = walkdir::WalkDir::new(&self.root).min_depth(1).into_iter().flatten();
        if let Some(entry) =
            entries.into_iter().find(|entry| !entry.file_type().is_dir() && entry.file_name() != MARKER)
        {
            let root = quoted(&self.root);
            return Err(Error::new(format!(
                "{root} holds files that nvcc-shim did not put there, such as {}",
                text::of(entry.path())
            ))
            .detail("they were kept, and everything else was removed")
            .hint(format!("move them away, then run: nvcc-shim remove --prefix {root}")));
        }
        // The marker goes last, so that a removal that was cut short can be run again.
        remove_file(self.root.join(MARKER))?;
        match fs::remove_dir(&self.root) {
            Err(cause) if self.root.exists() => {
                Err(Error::io("remove", &self.root, &cause).hint("it is empty; remove it yourself"))
            }
            _ => Ok(()),
        }
    }
}
