//! `check`: whether the files that a build left will run on some GPUs.
//!
//! `gather` reads the files, and `judge` decides from what it read. `docs/check.md` gives the rules.

mod alternatives;
mod device_links;
mod gather;
mod inspect;
mod judge;
mod nvidia_libraries;
mod probes;
mod report;
mod stubs;
mod walk;
mod wheel;

use std::path::PathBuf;

pub use gather::has_built_ending;
pub use inspect::inspect;
pub use probes::is_probe_folder;
pub use report::{CheckedFile, Excuse, Judgement, Report};

use crate::cuda::images::{Destination, GpuCode};
use crate::cuda::{KnownGpus, Patience};

/// A file that could be read.
struct BuiltFile {
    /// In this path, a wheel counts as a folder.
    path: PathBuf,
    /// The user named the file itself, and not only a folder that holds it.
    was_named: bool,
    contents: GpuCode,
}

/// This machine's driver counts only for the GPUs that this machine has.
pub fn destinations(gpus: &KnownGpus<'_>, is_for_this_machine: bool) -> Vec<Destination> {
    if is_for_this_machine {
        gpus.ask(Patience::Long);
    }
    let here = gpus.detected().filter(|_| is_for_this_machine);
    let driver_of = |gpu| here.filter(|here| here.gpus.contains(&gpu))?.driver;
    gpus.at_hand().iter().map(|&gpu| Destination { gpu, driver: driver_of(gpu) }).collect()
}

pub fn check(paths: &[PathBuf], destinations: &[Destination]) -> Report {
    let gather::Gathered { files, linkages, skipped, mut errors } = gather::gather(paths);
    let mut checked = judge::judge(&files, destinations);
    for (index, linkage) in &linkages {
        let kernels = linkage.undefined_kernels(linkages.iter().map(|(_, linkage)| linkage));
        if !kernels.is_empty() {
            // No GPU is reached by a library that doesn't load.
            checked[*index].verdicts.clear();
            errors.push(stubs::wont_load(&checked[*index].path, &kernels));
        }
    }
    Report {
        gpus: destinations.iter().map(|destination| destination.gpu).collect(),
        driver: destinations.iter().find_map(|destination| destination.driver),
        files: checked,
        errors,
        skipped,
    }
}
