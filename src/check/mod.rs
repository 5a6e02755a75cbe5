//! `check`: whether the files that a build left will run on some GPUs.
//!
//! `gather` reads the files, and `judge` decides from what it read. `docs/check.md` gives the rules.

mod alternatives;
mod device_links;
mod gather;
mod judge;
mod nvidia_libraries;
mod probes;
mod report;
mod walk;
mod wheel;

use std::path::PathBuf;

pub use report::{CheckedFile, Excuse, Judgement, Report};

use crate::cuda::Gpu;
use crate::cuda::images::Contents;

/// A file that could be read.
struct BuiltFile {
    /// A wheel counts as a folder.
    path: PathBuf,
    /// By the user, and not only found in a folder.
    was_named: bool,
    contents: Contents,
}

pub fn check(paths: &[PathBuf], gpus: &[Gpu]) -> Report {
    let gather::Gathered { files, skipped, errors } = gather::gather(paths);
    Report { gpus: gpus.to_vec(), files: judge::judge(&files, gpus), errors, skipped }
}
