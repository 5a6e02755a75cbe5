//! A prefix is a folder that looks like one toolkit, with the shim as its `bin/nvcc`.

mod clang;
mod install;
pub mod layout;
mod links;
mod place;

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::advice::{Error, ErrorKind, Remedy, Result};
use crate::rewrite::nvcc::Toolkit;
use crate::sys::platform::NVCC;
use crate::sys::{Environment, Stamp, Stored, platform, quoted, text};
use crate::toolkit::Compiler;
use crate::toolkit::probe::Description;
pub use clang::ClangsToolkit;
pub use install::{PrefixSource, Ready};
use layout::{Extras, Layout};
pub use place::{needs_quotes, stored};

/// Marks a folder as ours. It is written once, and names the real nvcc apart from the record, so
/// that a damaged record can be made again.
const MARKER: &str = ".nvcc-shim-prefix";
const MARKER_HEADING: &str = "nvcc-shim prefix, format 1\n";
const RECORD: &str = "nvcc-shim.json";
const MANIFEST: &str = ".nvcc-shim-links";
/// This file exists once a host compiler has failed with this toolkit. Without it, a plain compile skips the check of
/// its host compiler.
const HOST_FAULT_FLAG: &str = ".nvcc-shim-host-faults";
const VERSION_FILE: &str = "version.txt";
/// Holds what ccache must hash besides the compiler.
const CACHE_KEYS: &str = "cache-keys";

/// Whether a top-level name is kept for files of our own.
fn is_our_name(name: &str) -> bool {
    [RECORD, CACHE_KEYS, "search", "static"].contains(&name)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub root: PathBuf,
}

impl Prefix {
    pub fn at(folder: &Path) -> Option<Self> {
        let is_ours = folder.join(MARKER).is_file() || Record::load(&folder.join(RECORD)).is_some();
        is_ours.then(|| Self { root: folder.to_owned() })
    }

    pub fn at_cuda_home(environment: &Environment) -> Option<Self> {
        Self::at(environment.get("CUDA_HOME")?.as_ref())
    }

    /// The prefix whose `bin` holds this file.
    pub fn of_shim(shim: &Path) -> Option<Self> {
        Self::at(shim.parent().filter(|folder| folder.ends_with("bin"))?.parent()?)
    }

    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    pub fn shim(&self) -> PathBuf {
        self.bin().join(NVCC)
    }

    pub fn has_host_faults(&self) -> bool {
        self.root.join(HOST_FAULT_FLAG).exists()
    }

    pub fn note_host_faults(&self) -> io::Result<()> {
        if self.has_host_faults() { Ok(()) } else { fs::write(self.root.join(HOST_FAULT_FLAG), "") }
    }

    /// `None` when the record is missing, damaged or from a later release.
    pub fn record(&self) -> Option<Record> {
        Record::load(&self.root.join(RECORD))
    }

    /// The real nvcc's path, whether or not it is still there.
    pub fn real_nvcc(&self) -> Option<PathBuf> {
        let marked = || {
            let marker = fs::read_to_string(self.root.join(MARKER)).ok()?;
            Some(text::unpack(marker.strip_prefix(MARKER_HEADING)?.strip_suffix('\n')?).into())
        };
        marked().or_else(|| Some(self.record()?.compiler().path))
    }

    pub fn compiler(&self) -> Result<Compiler> {
        let root = quoted(&self.root);
        let nvcc = self.real_nvcc().ok_or_else(|| {
            Error::new(format!("the record of the prefix {root} is damaged, so its toolkit is not known"))
                .kind(ErrorKind::NotFound)
                .hint(format!("make it again: nvcc-shim setup --prefix {root} --nvcc <the real nvcc>"))
        })?;
        Compiler::inspect(&nvcc).ok().filter(|compiler| compiler.path.exists()).ok_or_else(|| {
            Error::new(format!("the toolkit behind the prefix {root} is gone: there is no {}", text::of(&nvcc)))
                .kind(ErrorKind::NotFound)
                .hint(Remedy::RunAuto)
                .hint(format!("and remove this prefix: nvcc-shim remove --prefix {root}"))
        })
    }

    /// Takes the prefix apart. Only our own links and files go, and no link is followed.
    pub fn remove(&self) -> Result<()> {
        let remove_file = |path: PathBuf| match fs::remove_file(&path) {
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

        let mut entries = walkdir::WalkDir::new(&self.root).min_depth(1).into_iter().flatten();
        if let Some(entry) = entries.find(|entry| !entry.file_type().is_dir() && entry.file_name() != MARKER) {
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

/// What a prefix remembers of its toolkit, so that a compile costs a `stat` and no probe.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    nvcc: Stamp,
    /// The toolkit's own nvcc, where `nvcc` only leads to it.
    program: Option<Stamp>,
    is_wrapper: bool,
    #[serde(flatten)]
    description: Description,
    watched: Vec<Stamp>,
    pub needs_library_path: bool,
    #[serde(default, skip_serializing_if = "Extras::is_empty")]
    pub extras: Extras,
}

impl Stored for Record {}

impl Record {
    pub fn new(compiler: &Compiler, program: &Path, description: Description, layout: &Layout, extras: Extras) -> Self {
        Self {
            nvcc: Stamp::of(&compiler.path),
            program: (program != compiler.path).then(|| Stamp::of(program)),
            is_wrapper: compiler.program.is_none(),
            description,
            watched: layout.watched.iter().map(|folder| Stamp::of(folder)).collect(),
            needs_library_path: layout.needs_library_path,
            extras,
        }
    }

    pub fn compiler(&self) -> Compiler {
        Compiler { path: self.nvcc.path().to_owned(), program: (!self.is_wrapper).then(|| self.program()) }
    }

    /// The toolkit's own nvcc, or the wrapper where nothing was found behind it.
    pub fn program(&self) -> PathBuf {
        self.program.as_ref().unwrap_or(&self.nvcc).path().to_owned()
    }

    /// `None` where the record doesn't tell all, so that nvcc must be asked again.
    pub fn toolkit(&self) -> Option<Toolkit> {
        self.description.complete_toolkit(self.nvcc.path())
    }

    pub fn has_same_compiler(&self) -> bool {
        self.nvcc.is_current() && self.program.iter().all(Stamp::is_current)
    }

    pub fn has_same_files(&self) -> bool {
        self.watched.iter().all(Stamp::is_current)
    }

    /// A text that differs between toolkits, and across an upgrade of one.
    pub fn toolkit_identity(&self) -> String {
        let program = self.program.as_ref().unwrap_or(&self.nvcc);
        format!(
            "{} {} {} {}",
            self.description.cuda.in_full(),
            self.nvcc.state,
            text::pack(program.path()),
            program.state
        )
    }
}
