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

use crate::cuda::images::{Destination, GpuCode};

/// A file that could be read.
struct BuiltFile {
    /// In this path, a wheel counts as a folder.
    path: PathBuf,
    /// The user named the file itself, and not only a folder that holds it.
    was_named: bool,
    contents: GpuCode,
}

pub fn check(paths: &[PathBuf], destinations: &[Destination]) -> Report {
    let gather::Gathered { files, skipped, errors } = gather::gather(paths);
    Report {
        gpus: destinations.iter().map(|destination| destination.gpu).collect(),
        driver: destinations.iter().find_map(|destination| destination.driver),
        files: judge::judge(&files, destinations),
        errors,
        skipped,
    }
}
