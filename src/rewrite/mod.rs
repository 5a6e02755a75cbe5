//! Decides what becomes of a command. Pure: the driver and the files are behind functions that are passed in.
//!
//! `targets` makes the plan, and each of `mends::MENDS` adds to it.

pub mod amendment;
mod link;
mod mends;
pub mod nvcc;
mod outcome;
mod targets;

use std::path::PathBuf;

pub use amendment::Amendment;
pub use link::{Link, LinkInput, LinkReader, Obstacle, fit_once_linked};
pub use mends::ToolkitFolders;
pub use outcome::{Action, BlockingInputs, Change, Passed, Plan, Reason, Refusal, Subject, TargetChange, Warning};

use crate::cuda::{Arch, Fit, Gpu, KnownGpus, Release};
use crate::rewrite::nvcc::{Request, Toolkit};
use crate::sys::text;

/// The tools that work on each image after the source has compiled.
const BACK_END: [&str; 3] = ["ptxas", "nvlink", "fatbinary"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Mode {
    #[default]
    Rewrite,
    Strict,
    Force,
    Off,
}

impl Mode {
    pub fn may_rewrite(self) -> bool {
        matches!(self, Self::Rewrite | Self::Force)
    }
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

    /// The driver's release, where it can't compile this toolkit's PTX.
    fn driver_too_old_for_ptx(self) -> Option<Release> {
        self.gpus.driver().filter(|driver| *driver < self.toolkit.release)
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

/// A kind of added code, the safest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Addition {
    /// PTX that the command makes anyway, on the way to its cubins.
    Ptx,
    /// A cubin from such PTX. ptxas checks it against the limits of another GPU.
    Cubin,
    /// The source is compiled once more, for a lower virtual arch than any that it was written for.
    LowerArch,
}

/// How much code a command may gain for a known GPU, given that added code can fail to compile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AllowedAdditions {
    /// The command runs only once, so nothing that it gains could be taken back.
    #[default]
    Harmless,
    /// This is the first attempt of several, so what fails can be taken back.
    Any,
    /// An attempt with this kind has failed.
    SaferThan(Addition),
    Nothing,
}

impl AllowedAdditions {
    fn include(self, addition: Addition, request: &Request) -> bool {
        match self {
            Self::Harmless if request.has_strict_assembler => addition == Addition::Ptx,
            Self::Harmless => addition <= Addition::Cubin,
            Self::Any => true,
            Self::SaferThan(failed) => addition < failed,
            Self::Nothing => false,
        }
    }
}

impl Addition {
    /// `errors` is what the failed nvcc printed. A mistake in the source stops nvcc before its back end.
    pub fn may_have_caused(self, errors: &[u8]) -> bool {
        let is_from_back_end = |line: &str| {
            BACK_END.iter().any(|tool| line.starts_with(tool) || line.contains(&format!("'{tool}' died")))
                && (line.contains("error") || line.contains("fatal"))
        };
        self == Self::LowerArch || text::of_bytes(errors).lines().any(is_from_back_end)
    }
}

pub fn plan(request: &Request, facts: Facts<'_>) -> Plan {
    if facts.mode == Mode::Off {
        return Plan::passing(Passed::Off);
    }
    let facts = if request.is_probe { Facts { additions: AllowedAdditions::Nothing, ..facts } } else { facts };
    let mut plan = targets::mend(request, facts);
    mends::MENDS.iter().for_each(|mend| mend(&mut plan, request, facts));
    plan.warnings.extend(driver_warning(&plan, request, facts));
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

/// Whether the driver stands between a plan and a result that runs.
fn driver_warning(plan: &Plan, request: &Request, facts: Facts<'_>) -> Option<Warning> {
    if facts.gpus.driver_is_silent() {
        return Some(Warning::DriverSilent);
    }
    // The device link makes the cubins of relocatable code, and warns where it can't.
    if request.relocatable && !request.links() {
        return None;
    }
    let driver = facts.driver_too_old_for_ptx()?;
    let at_stake = match plan.action {
        Action::Rewrite(_) if plan.target_changes().next().is_some() => facts.gpus.at_hand(),
        // People build for other machines, so a command that stays as it is counts only for named GPUs.
        _ if request.compiles_cuda_source() || plan.link.as_ref().is_some_and(Link::decides_cubins) => {
            facts.gpus.named()
        }
        _ => &[],
    };
    let has_only_ptx = |gpu: &Gpu| {
        plan.fit(*gpu) == Some(Fit::Ptx) && plan.link.as_ref().is_none_or(|link| link.cubin_for(*gpu).is_none())
    };
    let gpus: Vec<Gpu> = at_stake.iter().copied().filter(has_only_ptx).collect();
    (!gpus.is_empty()).then_some(Warning::DriverTooOld { driver, gpus })
}
