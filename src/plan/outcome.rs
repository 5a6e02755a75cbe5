//! What a plan says: the action, and a typed reason for every part of it.

use serde::Serialize;

use crate::arch::{Gpu, Target};
use crate::command::{ArchMacro, Edits, Unreadable};

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    pub action: Action,
    pub asked: Vec<Target>,
    /// The images in the output. Under `Refusal::Strict`, those of the rewrite that was held back.
    pub built: Vec<Target>,
    pub changes: Vec<Change>,
    pub warnings: Vec<Warning>,
}

impl Plan {
    fn bare(action: Action) -> Self {
        Self { action, asked: Vec::new(), built: Vec::new(), changes: Vec::new(), warnings: Vec::new() }
    }

    pub fn passing(why: Passed) -> Self {
        Self::bare(Action::Pass(why))
    }

    pub fn refusing(refusal: Refusal) -> Self {
        Self::bare(Action::Refuse(refusal))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Pass(Passed),
    Rewrite(Edits),
    Refuse(Refusal),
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
    /// `-cubin` has no room for PTX, and the GPU can't load the stand-in.
    NoCubin(Target),
    NativeWithoutGpu(String),
    /// The command was for these GPUs, and the rewrite would run on no known one.
    LosesGpus(Vec<Gpu>),
    Strict,
    /// Options files that are too large, or a pipe that was drained and so can't be left to nvcc.
    Unreadable(Unreadable),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Change {
    pub from: String,
    pub to: Vec<Target>,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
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
    /// The command would have run on these, and the rewrite doesn't.
    LosesGpus(Vec<Gpu>),
    WontRun(Vec<Gpu>),
    /// For the log only: people build for other machines.
    FitsNoDetectedGpu(Vec<Gpu>),
    StaleMacro(ArchMacro),
}
