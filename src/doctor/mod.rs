//! Finds out why CUDA builds fail here. No check changes the machine.

mod arch_lists;
mod driver;
mod finding;
mod host_compiler;
pub mod log;
mod paths;
mod pytorch;
pub mod toolkit;

use std::path::Path;

pub use finding::{Finding, Id};
pub use paths::Activation;

pub use crate::advice::Severity;
use crate::advice::{Remedy, Result};
use crate::cuda::{Catalogue, Gpu, Part, Patience};
use crate::resolve::{Installed, Lesson, Machine, Need, Requirement, Resolution, resolve, viable};
use crate::settings::{self, Settings};
use crate::sys::Environment;
use crate::toolkit::driver::{Driver, NoAnswer, named_gpus};
use crate::toolkit::facts::find::Found;
use crate::toolkit::facts::{Survey, search_path};
use crate::toolkit::pytorch::Packages;
use crate::variables;

/// What the checks go by: the resolver's input as `--auto` would have it, and what only `doctor` finds out.
pub struct Examination {
    pub machine: Machine,
    pub requirements: Vec<Requirement>,
    pub catalogue: Catalogue,
    pub packages: Packages,
    pub driver: std::result::Result<Driver, NoAnswer>,
    pub settings: Settings,
    pub activation: Activation,
    /// The parts whose headers a build finds through its own variables.
    pub parts_on_search_path: Vec<Part>,
    /// Whether `setup.py` refuses an nvcc of another major. `None` where no PyTorch can build.
    pub pytorch_checks_major: Option<bool>,
    /// The way to another PyTorch, where the installed one can't run here. `machine` then describes that other one.
    pub new_pytorch: Option<Remedy>,
}

pub struct Checkup {
    pub exam: Examination,
    /// What is known of PyTorch, in a few words.
    pub pytorch: String,
    pub findings: Vec<Finding>,
}

impl Examination {
    /// What `--auto` would do. `None` for a conflict.
    pub fn resolution(&self) -> Option<Resolution<'_>> {
        resolve(&self.machine, &self.requirements, &self.catalogue).ok()
    }

    /// Whether the user has named the toolkit.
    fn is_settled(&self) -> bool {
        self.requirements.iter().any(|requirement| requirement.need == Need::BuildsOwn)
    }

    /// Whether every build goes through a shim that may rewrite.
    fn is_shielded(&self) -> bool {
        self.activation == Activation::Active && self.settings.mode.may_rewrite()
    }

    /// Whether the toolkit has every GPU's own target, and no list of targets is at fault.
    pub fn arch_is_not_the_problem(&self, findings: &[Finding]) -> bool {
        let has_all =
            |chosen: &Installed| self.machine.gpus.iter().all(|gpu| chosen.toolkit.supported.has(gpu.cubin()));
        let about_targets = [
            Id::FlagsUnsupported,
            Id::ListMissesGpu,
            Id::ListUnsupported,
            Id::PytorchLacksGpu,
            Id::PytorchRejectsList,
            Id::ToolkitsDiffer,
        ];
        !self.machine.gpus.is_empty()
            && self.machine.builds_own().is_some_and(has_all)
            && !findings.iter().any(|finding| about_targets.map(<&str>::from).contains(&finding.id))
    }
}

/// `lessons` are what earlier builds of the project in the working folder have taught.
pub fn examine(
    found: Result<Found>,
    python: Option<&Path>,
    lessons: &[Lesson],
    environment: &Environment,
) -> Result<Checkup> {
    let mut findings = Vec::new();
    let settings = Settings::read(environment).unwrap_or_else(|error| {
        findings.push(Finding::of_error(Id::BadSetting, error));
        Settings::default()
    });
    let environment = &environment.read_only();
    let own = found.and_then(|own| Installed::inspect(own.compiler, Some(own.found_by), environment));
    let driver = Driver::ask(Patience::Long, environment);
    let gpus = gpus(&settings, driver.as_ref().ok(), &mut findings);
    let packages = Packages::find(python, environment)?;
    let (activation, bypass) = paths::activation(environment);
    let runs_the_result = |driver: &&Driver| driver.gpus().iter().any(|gpu| gpus.contains(gpu));
    let limit = driver.as_ref().ok().filter(runs_the_result).and_then(Driver::release);
    let Survey { machine, packages, .. } = Survey::take(own.clone().ok(), &gpus, limit, packages, environment);
    let is_on_search_path =
        |part: &Part| part.header().is_some_and(|header| search_path::folder_with(header, environment).is_some());
    let mut exam = Examination {
        requirements: Vec::new(),
        catalogue: Catalogue::new(settings::is_offline(environment)),
        parts_on_search_path: Part::all().filter(is_on_search_path).collect(),
        pytorch_checks_major: None,
        new_pytorch: None,
        machine,
        packages,
        driver,
        settings,
        activation,
    };
    // PyTorch is checked first, since every other fix must suit the PyTorch that the user is told to install.
    let pytorch = pytorch::check(&exam, environment);
    if let Some(Remedy::InstallPytorch { build, .. }) = &pytorch.replacement {
        exam.machine.pytorch = Some(build.cuda);
    }
    exam.new_pytorch = pytorch.replacement;
    exam.pytorch_checks_major = pytorch.checks_cuda_major;
    exam.requirements =
        exam.machine.requirements(viable(lessons, &exam.machine, &[], &exam.catalogue).iter().map(Lesson::requirement));
    tracing::debug!(requirements = ?exam.requirements, resolution = ?exam.resolution().map(|found| found.toolkit.action()), "examining");

    findings.extend(own.err().map(|error| toolkit::no_toolkit(error, &exam)));
    findings.extend(bypass);
    findings.extend(paths::check(&exam, environment));
    findings.extend(driver::failure(&exam));
    if let Some(own) = exam.machine.builds_own() {
        let shortfalls = toolkit::shortfalls(&exam);
        let has = |id: Id| shortfalls.iter().any(|finding| finding.id == <&str>::from(id));
        let (can_compile, lacks_parts) = (!has(Id::IncompleteToolkit), has(Id::MissingHeader));
        findings.extend(shortfalls);
        findings.extend(toolkit::shadowed(&exam, own, environment));
        findings.extend(arch_lists::check(&exam, &own.toolkit, environment));
        findings.extend(driver::cannot_unpack(&exam, own, environment).or_else(|| driver::lacks_only_ptx(&exam, own)));
        if can_compile {
            findings.extend(host_compiler::check(&exam, own, environment));
        }
        findings.extend(paths::headers_hidden_from_pytorch(&exam, own, environment).filter(|_| !lacks_parts));
    }
    findings.extend(pytorch.findings);
    finding::make_agree(&mut findings, &exam);
    findings.sort_by_key(|finding| finding.severity);
    Ok(Checkup { exam, pytorch: pytorch.summary, findings })
}

fn gpus(settings: &Settings, driver: Option<&Driver>, findings: &mut Vec<Finding>) -> Vec<Gpu> {
    let detected = driver.map(Driver::gpus).unwrap_or_default();
    let Some(list) = &settings.gpus else { return detected };
    let fix = "set NVCC_SHIM_GPUS to those, or unset it";
    findings
        .extend(list.doubts(variables::GPUS).into_iter().map(|doubt| Finding::warning(Id::BadSetting, doubt).fix(fix)));
    named_gpus(list, &detected).unwrap_or_else(|error| {
        findings.push(Finding::of_error(Id::BadSetting, error));
        list.numbered.clone()
    })
}

fn needed_parts(requirements: &[Requirement]) -> impl Iterator<Item = Part> {
    requirements
        .iter()
        .flat_map(|required| if let Need::Parts(parts) = &required.need { parts.clone() } else { Vec::new() })
}
