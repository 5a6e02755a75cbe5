//! Finds out why CUDA builds fail here. Each check is one file, and none changes the machine.

mod activation;
mod arch_lists;
pub mod build_log;
mod driver;
mod finding;
mod fixes;
mod headers;
mod host_compiler;
mod paths;
mod pytorch;
mod targets;

use std::path::{Path, PathBuf};

pub use activation::Activation;
pub use finding::{Finding, Mends, Severity};

use crate::advice::{Error, Result};
use crate::choose::choice::Demands;
use crate::choose::find::Found;
use crate::choose::installed::{self, Installed};
use crate::cuda::{Gpu, Patience};
use crate::driver::{Driver, NoAnswer, named_gpus};
use crate::mend::Mode;
use crate::pytorch::Packages;
use crate::settings::{self, GPUS_VARIABLE, Settings};
use crate::sys::Environment;
use crate::sys::Memo;

pub struct Machine {
    pub driver: std::result::Result<Driver, NoAnswer>,
    /// Those in `NVCC_SHIM_GPUS`, or else the driver's.
    pub gpus: Vec<Gpu>,
    pub settings: Settings,
    /// The build's own first, then the newest.
    pub toolkits: Vec<Installed>,
    pub python: Option<PathBuf>,
    /// What `--auto` would choose a toolkit by.
    pub demands: Demands,
    pub may_download: bool,
    pub activation: Activation,
}

pub struct Diagnosis {
    pub machine: Machine,
    /// What is known of PyTorch, in a few words.
    pub pytorch: String,
    pub findings: Vec<Finding>,
}

impl Machine {
    /// The toolkit that a build would use.
    pub fn chosen(&self) -> Option<&Installed> {
        self.toolkits.first().filter(|toolkit| toolkit.origin.is_some())
    }

    /// Whether every build goes through a shim that may rewrite.
    fn is_shielded(&self) -> bool {
        self.activation == Activation::Active && matches!(self.settings.mode, Mode::Rewrite | Mode::Force)
    }

    /// Whether the toolkit has every GPU's own target, and no list of targets is at fault.
    pub fn arch_is_not_the_problem(&self, findings: &[Finding]) -> bool {
        let has_all = |chosen: &Installed| self.gpus.iter().all(|gpu| chosen.toolkit.supported.has(gpu.cubin()));
        let about_targets = [
            "flags-unsupported",
            "list-misses-gpu",
            "list-unsupported",
            "pytorch-lacks-gpu",
            "pytorch-rejects-list",
            "toolkits-differ",
        ];
        !self.gpus.is_empty()
            && self.chosen().is_some_and(has_all)
            && !findings.iter().any(|finding| about_targets.contains(&finding.id))
    }
}

pub fn diagnose(found: Result<Found>, python: Option<&Path>, environment: &Environment) -> Result<Diagnosis> {
    let mut findings = Vec::new();
    let settings = Settings::read(environment).unwrap_or_else(|error| {
        findings.push(from_error("bad-setting", error));
        Settings::default()
    });
    let memo = Memo::read_only(environment);
    let own = found
        .and_then(|own| Installed::inspect(own.compiler.clone(), Some(own.origin), &memo, environment).map(|_| own));
    let driver = Driver::ask(Patience::Long, environment);
    let gpus = gpus(&settings, driver.as_ref().ok(), &mut findings);
    let packages = Packages::find(python, None, &memo, environment)?;
    let (activation, bypass) = activation::check(environment);
    let runs_the_result = |driver: &&Driver| driver.gpus().iter().any(|gpu| gpus.contains(gpu));
    let mut machine = Machine {
        demands: Demands {
            gpus: gpus.clone(),
            driver: driver.as_ref().ok().filter(runs_the_result).and_then(Driver::release),
            pytorch: packages.pytorch().map(|pytorch| pytorch.cuda),
            range: None,
        },
        toolkits: installed::all(own.as_ref().ok().cloned(), &memo, environment),
        may_download: cfg!(unix) && !settings::is_offline(environment),
        gpus,
        driver,
        settings,
        python: packages.python().map(Path::to_owned),
        activation,
    };

    // This comes first, since every other fix must suit the PyTorch that the user is told to install.
    let pytorch = pytorch::check(&machine, environment);
    machine.demands.pytorch = pytorch.replacement.or(machine.demands.pytorch);

    findings.extend(own.err().map(|error| fixes::no_toolkit(error, &machine)));
    findings.extend(bypass);
    findings.extend(paths::check(&machine, environment));
    findings.extend(driver::failure(&machine));
    if let Some(chosen) = machine.chosen() {
        findings.extend(targets::check(&machine, chosen, environment));
        findings.extend(arch_lists::check(&machine, &chosen.toolkit, environment));
        findings.extend(driver::too_old(&machine, &chosen.toolkit));
        match headers::of_runtime(&machine, chosen, environment) {
            // No test compile could pass.
            Some(finding) => findings.push(finding),
            None => findings.extend(host_compiler::check(&machine, chosen, &memo, environment)),
        }
        findings.extend(headers::for_pytorch(&machine, chosen, &packages, environment));
    }
    // Another PyTorch is the first thing to install.
    let place = if pytorch.replacement.is_some() { 0 } else { findings.len() };
    findings.splice(place..place, pytorch.findings);
    fixes::make_agree(&mut findings, &machine);
    findings.sort_by_key(|finding| finding.severity);
    Ok(Diagnosis { machine, pytorch: pytorch.summary, findings })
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
