//! Finds out why CUDA builds fail here. Each check is one file, and none changes the machine.

mod activation;
pub mod build_log;
mod driver;
mod finding;
mod host_compiler;
mod pytorch;
mod targets;

use std::path::Path;

pub use activation::Activation;
pub use finding::{Finding, Mends, Severity};

use crate::advice::Remedy;
use crate::advice::{Error, Result};
use crate::choose::find::{Found, Origin};
use crate::choose::installed;
use crate::cuda::Gpu;
use crate::driver::{Driver, named_gpus};
use crate::mend::Mode;
use crate::nvcc::Toolkit;
use crate::settings::{GPUS_VARIABLE, Settings};
use crate::sys::Environment;
use crate::toolkit::{Compiler, probe};

/// The toolkit that a build would use.
pub struct Chosen {
    pub compiler: Compiler,
    pub origin: Origin,
    pub toolkit: Toolkit,
}

pub struct Machine {
    pub driver: std::result::Result<Driver, String>,
    /// Those in `NVCC_SHIM_GPUS`, or else the driver's.
    pub gpus: Vec<Gpu>,
    pub settings: Settings,
    pub chosen: Option<Chosen>,
    /// Newest first.
    pub others: Vec<Toolkit>,
    pub activation: Activation,
}

pub struct Diagnosis {
    pub machine: Machine,
    /// What is known of PyTorch, in a few words.
    pub pytorch: String,
    pub findings: Vec<Finding>,
}

impl Machine {
    /// Whether every build goes through a shim that may rewrite.
    fn is_shielded(&self) -> bool {
        self.activation == Activation::Active && matches!(self.settings.mode, Mode::Rewrite | Mode::Force)
    }

    /// Whether the toolkit has every GPU's own target, and no list of targets is at fault.
    pub fn arch_is_not_the_problem(&self, findings: &[Finding]) -> bool {
        let has_all = |chosen: &Chosen| self.gpus.iter().all(|gpu| chosen.toolkit.supported.has(gpu.cubin()));
        let about_targets =
            ["flags-unsupported", "list-misses-gpu", "list-unsupported", "pytorch-lacks-gpu", "pytorch-rejects-list"];
        !self.gpus.is_empty()
            && self.chosen.as_ref().is_some_and(has_all)
            && !findings.iter().any(|finding| about_targets.contains(&finding.id))
    }

    /// The command to build with an installed toolkit that suits, or else to install `release`.
    fn switch_toolkit(&self, suits: impl Fn(&Toolkit) -> bool, release: impl std::fmt::Display) -> Remedy {
        self.others
            .iter()
            .find(|other| suits(other))
            .map_or_else(|| Remedy::InstallCuda(Some(release.to_string())), Toolkit::run_remedy)
    }
}

pub fn diagnose(found: Result<Found>, python: Option<&Path>, environment: &Environment) -> Result<Diagnosis> {
    let mut findings = Vec::new();
    let settings = Settings::read(environment).unwrap_or_else(|error| {
        findings.push(from_error("bad-setting", error));
        Settings::default()
    });
    let chosen = found.and_then(|Found { compiler, origin }| {
        Ok(Chosen { toolkit: probe(&compiler, environment)?, compiler, origin })
    });
    let chosen = chosen.map_err(|error| findings.push(from_error("no-toolkit", error))).ok();
    let driver = Driver::ask(environment);
    let is_other =
        |compiler: &Compiler| chosen.as_ref().is_none_or(|chosen| chosen.compiler.identity() != compiler.identity());
    let (activation, bypasses) = activation::check(environment);
    let machine = Machine {
        gpus: gpus(&settings, driver.as_ref().ok(), &mut findings),
        others: installed::probed(installed::compilers(environment).into_iter().filter(is_other), environment),
        driver,
        settings,
        chosen,
        activation,
    };

    findings.extend(bypasses);
    let scratch = tempfile::tempdir().map_err(|cause| {
        Error::new(format!("cannot make a temporary folder: {cause}"))
            .hint("point TMPDIR at a folder that you can write to")
    })?;
    if let Some(chosen) = &machine.chosen {
        findings.extend(targets::check(&machine, chosen, environment));
        findings.extend(driver::check(&machine, &chosen.toolkit));
        findings.extend(host_compiler::check(&machine, chosen, scratch.path(), environment));
    }
    let pytorch = pytorch::check(&machine, python, scratch.path(), environment, &mut findings)?;
    findings.sort_by_key(|finding| finding.severity);
    Ok(Diagnosis { machine, pytorch, findings })
}

fn gpus(settings: &Settings, driver: Option<&Driver>, findings: &mut Vec<Finding>) -> Vec<Gpu> {
    let detected = driver.map(Driver::gpus).unwrap_or_default();
    let Some(list) = &settings.gpus else { return detected };
    let fix = "set NVCC_SHIM_GPUS to those, or unset it";
    findings
        .extend(list.doubts(GPUS_VARIABLE).into_iter().map(|doubt| Finding::warning("bad-setting", doubt).fix(fix)));
    named_gpus(list, &detected).unwrap_or_else(|error| {
        findings.push(from_error("bad-setting", error));
        list.numbered.clone()
    })
}

fn from_error(id: &'static str, error: Error) -> Finding {
    let message = [vec![error.message], error.details].concat().join("; ");
    Finding { fixes: error.hints, ..Finding::error(id, message) }
}
