//! Rewritten options files. Nothing can clean up after an exec, so they have no name: nvcc inherits
//! each as a descriptor, and it goes when nvcc ends.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};

/// A wrapper's `exec 3>&1` must not take a copy's place.
const ABOVE_WHAT_SCRIPTS_USE: i32 = 100;

#[derive(Default)]
pub struct Copies(());

impl Copies {
    pub fn add(&mut self, content: &[impl AsRef<[u8]>]) -> io::Result<OsString> {
        let file = write_unnamed(&std::env::temp_dir(), content).or_else(|first| {
            ["/dev/shm", "/tmp"].iter().find_map(|folder| write_unnamed(folder.as_ref(), content).ok()).ok_or(first)
        })?;
        // Unlike the original, a duplicate stays open across the exec.
        let descriptor =
            fcntl(&file, FcntlArg::F_DUPFD(ABOVE_WHAT_SCRIPTS_USE)).or_else(|_| fcntl(&file, FcntlArg::F_DUPFD(0)))?;
        // The path avoids `/proc/self`, since a wrapper may close its descriptors for the nvcc that it starts.
        let process = fs::read_link("/proc/self").map(|id| Path::new("/proc").join(id));
        let path = process.unwrap_or_else(|_| PathBuf::from("/dev")).join("fd").join(descriptor.to_string());
        Ok(path.into())
    }
}

fn write_unnamed(folder: &Path, content: &[impl AsRef<[u8]>]) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    content.iter().try_for_each(|piece| file.write_all(piece.as_ref()))?;
    Ok(file)
}
