//! Decides what becomes of a command. Pure: the driver and the files are behind functions that are passed in.
//!
//! Each kind of mend is one function from a request and the facts to a plan. A new kind is a new
//! file, and a line in `MENDS`.

mod additions;
pub mod amendment;
mod compression;
mod driver;
mod glibc;
mod host_compiler;
mod link;
pub mod nvcc;
mod other_toolkit;
mod outcome;
mod targets;

use std::path::PathBuf;

pub use additions::{Addition, AllowedAdditions};
pub use amendment::Amendment;
pub use link::{Link, LinkInput, LinkReader, Obstacle, fit_once_linked};
pub use other_toolkit::ToolkitFolders;
pub use outcome::{Action, BlockingInputs, Change, Passed, Plan, Reason, Refusal, Subject, TargetChange, Warning};

use crate::cuda::{Arch, KnownGpus};
use crate::rewrite::nvcc::{Request, Toolkit};

const MENDS: [fn(&Request, Facts<'_>) -> Plan; 5] =
    [targets::mend, compression::mend, host_compiler::mend, glibc::mend, other_toolkit::mend];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Rewrite,
    Strict,
    Force,
    Off,
}

/// All that a mend may know of the machine.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub toolkit: &'a Toolkit,
    pub mode: Mode,
    pub gpus: &'a KnownGpus<'a>,
    pub additions: AllowedAdditions,
    /// `--prune` is on.
    pub prunes: bool,
    pub link_reader: LinkReader<'a>,
    /// Whether the sources surely define the same kernels for an arch that the command names, and for another. Finding
    /// out is slow.
    pub has_same_kernels: &'a dyn Fn(&Request, Arch, Arch) -> bool,
    pub host: &'a HostFacts,
    pub toolkit_folders: Option<ToolkitFolders<'a>>,
}

impl<'a> Facts<'a> {
    /// Facts with no files to read, and nothing known against the host compiler.
    pub fn new(toolkit: &'a Toolkit, mode: Mode, gpus: &'a KnownGpus<'a>) -> Self {
        static HEALTHY: HostFacts = HostFacts { compiler: HostCompiler::Stays, glibc_headers: None };
        Self {
            toolkit,
            mode,
            gpus,
            additions: AllowedAdditions::Harmless,
            prunes: false,
            link_reader: LinkReader::NO_FILES,
            has_same_kernels: &|_, _, _| false,
            host: &HEALTHY,
            toolkit_folders: None,
        }
    }
}

/// What test compiles have shown of one command's host compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostFacts {
    pub compiler: HostCompiler,
    /// The include folder that makes the compile work with this glibc, where one is needed.
    pub glibc_headers: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum HostCompiler {
    #[default]
    Stays,
    ReplaceWith(PathBuf),
    NoneWorks,
}

pub fn plan(request: &Request, facts: Facts<'_>) -> Plan {
    if facts.mode == Mode::Off {
        return Plan::passing(Passed::Off);
    }
    let facts = if request.is_probe { Facts { additions: AllowedAdditions::Nothing, ..facts } } else { facts };
    let plans = MENDS.into_iter().map(|mend| mend(request, facts));
    let mut plan = plans.reduce(Plan::joined_with).unwrap_or_else(|| Plan::passing(Passed::Supported));
    plan.warnings.extend(driver::warning(&plan, request, facts));
    if request.is_probe || request.only_preprocesses {
        plan.warnings.retain(|warning| !warning.is_of_a_missing_image());
    }
    if facts.mode == Mode::Strict && matches!(plan.action, Action::Rewrite(_)) {
        tracing::debug!("strict mode holds the rewrite back");
        plan.action = Action::Refuse(Refusal::Strict);
    }
    if request.is_query && matches!(plan.action, Action::Refuse(_)) {
        tracing::debug!("a query is never refused");
        return Plan::passing(Passed::Query);
    }
    plan
}
