//! What `check` found. These types are also its JSON.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use crate::advice::Error;
use crate::cuda::images::Coverage;
use crate::cuda::{Fit, Gpu, Release};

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

impl CheckedFile {
    fn faults(&self) -> impl Iterator<Item = &Coverage> {
        self.verdicts.iter().filter(|judgement| judgement.is_fault()).map(|judgement| &judgement.coverage)
    }
}

impl Report {
    fn faults(&self) -> impl Iterator<Item = &Coverage> {
        self.files.iter().flat_map(CheckedFile::faults)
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
