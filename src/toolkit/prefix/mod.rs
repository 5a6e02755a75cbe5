//! A prefix is a folder that looks like one toolkit, with the shim as its `bin/nvcc`.

mod install;
pub mod layout;
mod links;
mod manifest;
mod place;
mod record;
mod remove;

use std::fs;
use std::path::{Path, PathBuf};

pub use install::{PrefixSource, Ready};
pub use place::{needs_quotes, stored};
pub use record::Record;

use crate::advice::{Error, ErrorKind, Remedy, Result};
use crate::sys::Environment;
use crate::sys::platform::NVCC;
use crate::sys::quoted;
use crate::sys::text;
use crate::toolkit::Compiler;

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
/// Starts the name of anything that is not finished yet.
const UNFINISHED: &str = ".nvcc-shim-new-";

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
        let is_ours = folder.join(MARKER).is_file() || Record::read(&folder.join(RECORD)).is_some();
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

    pub fn note_host_faults(&self) -> std::io::Result<()> {
        if self.has_host_faults() { Ok(()) } else { fs::write(self.root.join(HOST_FAULT_FLAG), "") }
    }

    /// `None` when the record is missing, damaged or from a later release.
    pub fn record(&self) -> Option<Record> {
        Record::read(&self.root.join(RECORD))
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
}
