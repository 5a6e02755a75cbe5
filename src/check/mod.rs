//! `check`: whether the files that a build left will run on some GPUs.
//!
//! `gather` reads the files, and `judge` decides from what it read. `docs/troubleshooting.md` gives the rules.

mod gather;
mod inspect;
mod judge;
mod stubs;
mod wheel;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

pub use gather::{has_built_ending, is_probe_folder};
pub use inspect::{inspect, members_of};

use crate::advice::Error;
use crate::cuda::images::{Coverage, Destination, GpuCode};
use crate::cuda::{Fit, Gpu, KnownGpus, Patience, Release};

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

/// What `check` found. This and the types in it are also its JSON.
#[derive(Serialize)]
pub struct Report {
    pub gpus: Vec<Gpu>,
    /// This machine's driver, if any GPU was judged with it.
    pub driver: Option<Release>,
    pub files: Vec<CheckedFile>,
    #[serde(serialize_with = "as_messages")]
    pub errors: Vec<Error>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct CheckedFile {
    pub path: String,
    #[serde(serialize_with = "as_map")]
    pub images: Vec<(String, usize)>,
    pub verdicts: Vec<Judgement>,
}

#[derive(Serialize)]
pub struct Judgement {
    #[serde(flatten)]
    pub coverage: Coverage,
    pub excuse: Option<Excuse>,
}

/// Why a missing image is no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Excuse {
    ChoosesItsKernels,
    OnlyForLaterGpus,
    AnotherFileServes,
    Intermediate,
}

/// A file or folder that may hold GPU code, and that has no verdict.
#[derive(Serialize)]
pub struct Skipped {
    pub path: String,
    pub reason: &'static str,
}

impl Judgement {
    pub fn is_fault(&self) -> bool {
        self.coverage.fit == Fit::Missing && self.excuse.is_none()
    }
}

impl Report {
    fn faults(&self) -> impl Iterator<Item = &Coverage> {
        let verdicts = self.files.iter().flat_map(|file| &file.verdicts);
        verdicts.filter(|judgement| judgement.is_fault()).map(|judgement| &judgement.coverage)
    }

    pub fn gpus_without_image(&self) -> BTreeSet<Gpu> {
        self.faults().filter(|fault| fault.without_image() > 0).map(|fault| fault.gpu).collect()
    }

    /// The oldest driver that would load every file, where this machine's is too old.
    pub fn needed_driver(&self) -> Option<Release> {
        self.faults().filter_map(|fault| Some(fault.needs_driver?.release)).max()
    }

    pub fn passes(&self) -> bool {
        self.errors.is_empty() && self.faults().next().is_none()
    }
}

fn as_messages<S: Serializer>(errors: &[Error], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(errors.iter().map(|error| &error.message))
}

fn as_map<S: Serializer>(counts: &[(String, usize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().map(|(name, count)| (name, count)))
}
