//! The faults that stop a PyTorch extension before nvcc is called, or after it has succeeded.

use std::path::Path;

use super::arch_lists::ArchList;
use super::{Examination, Finding, Id, Severity};
use crate::advice::Remedy;
use crate::settings;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::pytorch::{ARCH_LIST, Abilities};

#[derive(Default)]
pub struct Examined {
    /// Which PyTorch was seen, in a few words.
    pub summary: String,
    pub findings: Vec<Finding>,
    /// The way to the PyTorch that must take the installed one's place.
    pub replacement: Option<Remedy>,
    /// Whether `setup.py` refuses an nvcc of another major. `None` where this PyTorch can't build at all.
    pub checks_cuda_major: Option<bool>,
}

pub fn check(exam: &Examination, environment: &Environment) -> Examined {
    let only = |summary: String| Examined { summary, ..Examined::default() };
    let Some(python) = exam.packages.python() else { return only("no Python is on PATH".to_owned()) };
    let shown = quoted(python);
    let torch = match Abilities::ask(python, &exam.machine.gpus, environment) {
        Ok(Some(torch)) => torch,
        Ok(None) => return only(format!("not installed for {shown}")),
        Err(cause) => {
            let finding = Finding::warning(Id::PytorchNotChecked, format!("PyTorch could not be checked: {cause}"))
                .fix(format!("see why with: {shown} -c \"import torch.utils.cpp_extension\""));
            return Examined { findings: vec![finding], ..only(format!("not known for {shown}")) };
        }
    };

    let built_with = torch.cuda.map_or_else(|| "without CUDA".to_owned(), |cuda| format!("with CUDA {cuda}"));
    let mut examined = only(format!("{} {built_with}, for {shown}", torch.version));
    examined.findings.extend(torch.cuda.and_then(|_| no_ninja(python, exam, environment)));
    let locks = exam.packages.abandoned_locks(environment);
    examined.findings.extend(locks.map(|locks| Finding::of_error(Id::AbandonedLock, locks)));
    match cannot_run(&torch, exam) {
        // This PyTorch must be replaced, so its view of the toolkit and the arch list doesn't matter.
        Some(finding) => {
            let is_needed = |fix: &&Remedy| finding.severity == Severity::Error && fix.replaces_pytorch();
            examined.replacement = finding.fixes.last().filter(is_needed).cloned();
            examined.findings.push(finding);
        }
        None => {
            examined.checks_cuda_major = Some(torch.checks_cuda_major);
            examined.findings.extend(bad_list(&torch, exam, environment));
        }
    }
    examined
}

/// The faults that only another build of PyTorch mends.
fn cannot_run(torch: &Abilities, exam: &Examination) -> Option<Finding> {
    let installer = &exam.packages.installer;
    let (driver, toolkit) = (exam.machine.driver, exam.machine.builds_own().map(|chosen| chosen.toolkit.release));
    if let Some(problem) = torch.lack_of_kernels(&exam.machine.gpus, installer, driver, toolkit) {
        return Some(Finding::of_error(Id::PytorchLacksGpu, problem));
    }
    let version = &torch.version;
    let mut finding = match (torch.cuda, driver) {
        (None, _) => Finding::new(
            if exam.machine.gpus.is_empty() { Severity::Warning } else { Severity::Error },
            Id::PytorchWithoutCuda.into(),
            format!("PyTorch {version} was built without CUDA, so it can't build or run a CUDA extension"),
        ),
        (Some(cuda), Some(driver)) if driver.major < cuda.major => Finding::error(
            Id::DriverTooOld,
            format!("PyTorch was built with CUDA {cuda}, and the driver supports CUDA {driver}, so it sees no GPU"),
        )
        .fix(format!("update the driver to one that supports CUDA {}", cuda.major)),
        _ => return None,
    };
    let build = exam.machine.demands_on_pytorch(toolkit).best();
    finding.message.extend(build.as_ref().map(|build| format!(". Its {build} build suits this machine")));
    finding.fixes.extend(Remedy::other_pytorch(installer, build, &exam.machine.gpus));
    Some(finding)
}

fn bad_list(torch: &Abilities, exam: &Examination, environment: &Environment) -> Option<Finding> {
    let Some(list) = environment.get(ARCH_LIST).map(text::of) else {
        return Some(with_a_list(guess_fails(torch, exam)?.fix(Remedy::RunAuto), torch.list_for(&exam.machine.gpus)));
    };
    if let Some(flags) = &torch.flags {
        let arch_list =
            ArchList { variable: ARCH_LIST, value: &list, flags, better: torch.list_for(&exam.machine.gpus) };
        return arch_list.fault(&exam.machine.builds_own()?.toolkit, exam, environment);
    }
    let version = &torch.version;
    let message =
        format!("PyTorch {version} rejects {ARCH_LIST}='{list}' with `Unknown CUDA arch`, before nvcc is called");
    Some(with_a_list(
        Finding::error(Id::PytorchRejectsList, message).fix(Remedy::RunAuto),
        torch.mended_list(&exam.machine.gpus),
    ))
}

fn with_a_list(mut finding: Finding, list: Option<String>) -> Finding {
    finding.fixes.extend(list.map(|list| Remedy::set(ARCH_LIST, list)));
    finding
}

fn no_ninja(python: &Path, exam: &Examination, environment: &Environment) -> Option<Finding> {
    if environment.find_program("ninja").is_some() {
        return None;
    }
    let folder = python.parent()?;
    let install = Remedy::PipInstall { installer: exam.packages.installer.clone(), arguments: "ninja".to_owned() };
    // pip puts ninja beside Python, or with `--user` below the home.
    let mut places = [folder.to_owned()].into_iter().chain(environment.home().map(|home| home.join(".local/bin")));
    let fix = if let Some(place) = places.find(|place| place.join("ninja").is_file()) {
        Remedy::PrependToPath(place)
    } else if environment.search_path().any(|entry| entry == folder) {
        install
    } else {
        Remedy::Both(Box::new([install, Remedy::PrependToPath(folder.to_owned())]))
    };
    let finding = Finding::error(Id::NoNinja, "ninja is not on PATH, and PyTorch needs it to load an extension");
    let can_supply = folder.join("ninja").is_file() || !settings::is_offline(environment);
    Some(Finding { fixes: can_supply.then_some(Remedy::RunAuto).into_iter().chain([fix]).collect(), ..finding })
}

/// With no list, PyTorch takes the GPUs that it sees.
fn guess_fails(torch: &Abilities, exam: &Examination) -> Option<Finding> {
    let Ok(driver) = &exam.driver else {
        let message = format!(
            "with no GPU and no {ARCH_LIST}, PyTorch fails with `IndexError` unless the project names its targets"
        );
        return Some(Finding::warning(Id::PytorchNeedsList, message));
    };
    let cap = torch.own_gpus().max().filter(|_| torch.caps_detected_gpu);
    let unknown = driver.gpus().into_iter().find(|gpu| !torch.accepts(cap.map_or(*gpu, |cap| cap.min(*gpu))))?;
    let message = format!("PyTorch {} doesn't know GPU {unknown}, and fails with `Unknown CUDA arch`", torch.version);
    Some(Finding::error(Id::PytorchRejectsList, message))
}
