//! What a plan says: the action, and a typed reason for every part of it.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Addition, Link, Obstacle, fit_once_linked};
use crate::cuda::{Fit, Gpu, Release, Target};
use crate::rewrite::nvcc::{ArchMacro, Edit, Unreadable};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub action: Action,
    pub asked: Vec<Target>,
    /// The images in the output. Under `Refusal::Strict`, those of the rewrite that was held back.
    pub built: Vec<Target>,
    /// The release that builds the images.
    pub release: Release,
    /// The link, if the command has one. Its inputs, and not `built` alone, then decide what the result runs on.
    pub link: Option<Link>,
    /// The least safe of what was added for the known GPUs.
    pub addition: Option<Addition>,
    pub changes: Vec<Change>,
    pub warnings: Vec<Warning>,
}

impl Plan {
    pub fn passing(why: Passed) -> Self {
        Self { action: Action::Pass(why), ..Self::default() }
    }

    pub fn refusing(refusal: Refusal) -> Self {
        Self { action: Action::Refuse(refusal), ..Self::default() }
    }

    /// Adds a change, and the edits that make it. A refusal stands.
    pub(super) fn add(&mut self, change: Change, edits: impl IntoIterator<Item = Edit>) {
        self.changes.push(change);
        match &mut self.action {
            Action::Pass(_) => self.action = Action::Rewrite(edits.into_iter().collect()),
            Action::Rewrite(earlier) => earlier.extend(edits),
            Action::Refuse(_) => {}
        }
    }

    /// How the final file will suit a GPU. `None` where that depends on inputs that were not read.
    pub fn fit(&self, gpu: Gpu) -> Option<Fit> {
        match &self.link {
            Some(link) => link.fit(gpu),
            None => Some(fit_once_linked(gpu, self.release, self.built.iter().copied())),
        }
    }

    pub fn target_changes(&self) -> impl Iterator<Item = &TargetChange> {
        self.changes.iter().filter_map(|change| if let Change::Target(change) = change { Some(change) } else { None })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Pass(Passed),
    Rewrite(Vec<Edit>),
    Refuse(Refusal),
}

impl Default for Action {
    fn default() -> Self {
        Self::Pass(Passed::Supported)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Passed {
    Supported,
    Off,
    Query,
    /// A target flag that we can't parse. nvcc gives its own error, or knows better than we do.
    Unparsed,
    /// nvcc would reject the command whichever targets it had.
    OtherFault,
    Unreadable(Unreadable),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A value with no single reading.
    Garbled(String),
    /// An `a` or `f` target, and nothing shows that the source has a portable path.
    Specific(Target),
    /// The option or input in `limited_by` leaves no room for PTX, and the GPU can't load the stand-in.
    NoCubin {
        target: Target,
        limited_by: String,
    },
    NativeWithoutGpu(String),
    PruneWithoutGpu,
    /// The command was for these GPUs, and the rewrite would run on no known one.
    LosesGpus(Vec<Gpu>),
    Strict,
    /// Options files that are too large, or a pipe that was drained and so can't be left to nvcc.
    Unreadable(Unreadable),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Target(TargetChange),
    /// The host compiler was replaced. `from` is `None` for nvcc's default.
    HostCompiler {
        from: Option<OsString>,
        to: PathBuf,
    },
    Glibc,
    Pruned {
        gpus: Vec<Gpu>,
        left_out: Vec<Target>,
        kept: Vec<Target>,
        /// The kept image that no known GPU needs, but that the host stubs come from.
        for_stubs: Option<Target>,
    },
    /// This driver can't unpack what this `-compress-mode` writes.
    Compression {
        mode: String,
        driver: Release,
    },
    /// `own` went ahead of a folder that belongs to this release.
    OtherToolkit {
        folder: PathBuf,
        release: Release,
        own: PathBuf,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetChange {
    pub from: Subject,
    pub to: Vec<Target>,
    pub reason: Reason,
}

/// What a change of targets is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Subject {
    #[strum(transparent)]
    Target(Target),
    /// A typo, or a keyword such as `native`, as it was written.
    #[strum(transparent)]
    Spelling(String),
    #[strum(transparent)]
    Gpu(Gpu),
}

impl Subject {
    pub fn target(&self) -> Option<Target> {
        if let Self::Target(target) = self { Some(*target) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    TooNew,
    TooOld,
    Renamed,
    Repaired,
    /// An `a` or `f` target lost its suffix.
    Portable,
    /// An `a` or `f` target was dropped.
    LeftOut,
    Expanded,
    Native,
    Overridden,
    PtxAdded,
    KnownGpu,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    InstructionsOff(Target),
    LeftOut(Target),
    /// The command would have run on these GPUs, and the rewrite doesn't.
    LosesGpus(Vec<Gpu>),
    WontRun(Vec<Gpu>),
    /// An attempt with code for these GPUs has failed.
    DoesNotCompileFor(Vec<Gpu>),
    BlockedByInputs(BlockingInputs),
    /// The link has no cubin for these GPUs, and this input may lack PTX.
    UnreadInput {
        gpus: Vec<Gpu>,
        input: String,
        cause: String,
    },
    /// This warning goes only to the log, since people build for other machines.
    FitsNoDetectedGpu(Vec<Gpu>),
    StaleMacro(ArchMacro),
    /// These GPUs have only PTX, which the driver can't compile.
    DriverTooOld {
        driver: Release,
        gpus: Vec<Gpu>,
    },
    DriverSilent,
    NoHostCompiler,
}

impl Warning {
    /// Whether the warning only says that the output lacks code for a known GPU.
    pub(super) fn is_of_a_missing_image(&self) -> bool {
        matches!(self, Self::WontRun(_) | Self::FitsNoDetectedGpu(_) | Self::DriverTooOld { .. })
    }
}

/// Inputs of a link that hold the same images, and keep the result from running on these GPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockingInputs {
    pub gpus: Vec<Gpu>,
    pub inputs: Vec<String>,
    pub holds: Vec<Target>,
    pub obstacle: Obstacle,
}
