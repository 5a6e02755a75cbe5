//! The resolver's view of the build's own toolkit, as findings, and the way to a toolkit that suits.

use super::{Examination, Finding, Id, Severity, needed_parts};
use crate::advice::{Error, Remedy};
use crate::cuda::{Fit, Gpu, Part};
use crate::report::wording;
use crate::resolve::{
    Availability, Conflict, Firmness, FoundBy, Installed, Need, Origin, Requirement, resolve, shortfall,
};
use crate::rewrite::nvcc::Toolkit;
use crate::sys::{Environment, text};
use crate::toolkit::facts::candidate::{Candidate, on_path};

/// Gives an error exactly where `--auto` would have to change something, or to give a requirement up.
pub fn shortfalls(exam: &Examination) -> Vec<Finding> {
    let Some(own) = exam.machine.builds_own() else { return Vec::new() };
    let unmet = own.unmet(&exam.machine, &exam.requirements);
    let is_out_of_reach = |gpu: Gpu| unmet.iter().any(|other| other.need == Need::CodeFor(gpu));
    let told = unmet.iter().filter(|unmet| !matches!(unmet.need, Need::NativeCodeFor(gpu) if is_out_of_reach(gpu)));
    told.filter_map(|unmet| finding(unmet, own, exam)).chain(missing_parts(own, exam)).collect()
}

fn finding(unmet: &Requirement, own: &Installed, exam: &Examination) -> Option<Finding> {
    let cuda = own.release();
    let finding = match (&unmet.need, &unmet.origin) {
        (Need::Headers, _) => Finding::error(
            Id::IncompleteToolkit,
            match own.headers {
                Some(headers) => format!("nvcc is CUDA {cuda}, and the runtime's headers are CUDA {headers}"),
                None => format!("CUDA {cuda} has an nvcc, but not the runtime's headers"),
            },
        ),
        (Need::RunsOnDriver(limit), _) => {
            let needs_ptx = exam.machine.gpus.iter().find(|gpu| own.toolkit.supported.best_fit(**gpu) == Fit::Ptx);
            let outcome = match needs_ptx.filter(|_| limit.major == cuda.major) {
                Some(gpu) => format!("it can't compile the PTX that GPU {gpu} needs"),
                None => "its programs won't start, and its PTX won't compile".to_owned(),
            };
            let message = format!("the driver supports CUDA {limit}, and the toolkit is CUDA {cuda}: {outcome}");
            Finding::error(Id::DriverTooOld, message)
        }
        (Need::CodeFor(gpu), _) => {
            let needs = wording::needs(gpu.cubin(), &own.toolkit);
            Finding::error(
                Id::GpuTooOld,
                format!("CUDA {cuda} can build nothing for GPU {gpu}, even through the shim. {needs}"),
            )
        }
        (Need::WorksWithMsvc(_), _) => {
            Finding::error(Id::HostCompiler, format!("CUDA {cuda} {}", shortfall(own, unmet)))
        }
        (Need::NativeCodeFor(gpu), origin) => return Some(lacks(*gpu, origin, own, exam)),
        (Need::Releases(_), Origin::Pytorch(pytorch)) => {
            let facts = format!("PyTorch was built with CUDA {pytorch} and nvcc is CUDA {cuda}");
            let risk = "what it builds then runs with two CUDA runtimes";
            let (severity, message) = if exam.pytorch_checks_major? {
                (Severity::Error, format!("{facts}, so `setup.py` and pip stop. `load()` doesn't check, and {risk}"))
            } else {
                (Severity::Warning, format!("{facts}. This PyTorch doesn't check, and {risk}"))
            };
            Finding::new(severity, Id::PytorchCudaMismatch.into(), message)
        }
        _ => return None,
    };
    Some(with_other_toolkit(finding, exam))
}

fn lacks(gpu: Gpu, origin: &Origin, own: &Installed, exam: &Examination) -> Finding {
    let (cubin, cuda) = (gpu.cubin(), own.release());
    let needs = wording::needs(cubin, &own.toolkit);
    let (id, named) = match origin {
        Origin::Setting(variable) => (Id::ListUnsupported, format!("GPU {gpu} of {variable}")),
        _ => (Id::GpuTooNew, format!("GPU {gpu}")),
    };
    if exam.is_shielded() {
        let message = format!("CUDA {cuda} has no {cubin}, so the shim builds a stand-in for {named}. Native {needs}");
        return with_other_toolkit(Finding::new(Severity::Note, id.into(), message), exam);
    }
    let message = format!("a build for {named} fails with `Unsupported gpu architecture` on CUDA {cuda}. {needs}");
    with_other_toolkit(Finding::error(id, message), exam).fix(Remedy::Run)
}

fn missing_parts(own: &Installed, exam: &Examination) -> Option<Finding> {
    let is_missing = |part: &Part| !own.parts.contains(part) && !exam.parts_on_search_path.contains(part);
    let missing: Vec<Part> = needed_parts(&exam.requirements).filter(is_missing).collect();
    if missing.is_empty() {
        return None;
    }
    let headers = text::list(missing.iter().filter_map(|part| part.header()), ", ");
    let message = format!("PyTorch's headers include {headers}, which CUDA {} lacks", own.release());
    let finding = Finding::error(Id::MissingHeader, message);
    let is_out_of_reach =
        |(part, supply): &(Part, Availability<'_>)| *supply == Availability::Nowhere && missing.contains(part);
    Some(if exam.resolution().is_some_and(|resolution| !resolution.parts.iter().any(is_out_of_reach)) {
        finding.fix(Remedy::RunAuto)
    } else {
        finding.fix(format!("add the development files of {} to the toolkit", text::list(missing, ", ")))
    })
}

/// Whether the toolkit that a build would use hides a better one.
pub fn shadowed(exam: &Examination, own: &Installed, environment: &Environment) -> Option<Finding> {
    let better = better_toolkit(exam, &own.toolkit, environment)?;
    let (found_by, nvcc) = (own.found_by?, text::of(&better.nvcc));
    let message = format!("CUDA {}, from {found_by}, shadows CUDA {} at {nvcc}", own.release(), better.release);
    let finding = Finding::warning(Id::ToolkitShadowed, message);
    // With no GPU known, `--auto` has no reason to switch.
    Some(if exam.machine.gpus.is_empty() {
        finding.fix(better.run_remedy())
    } else {
        with_other_toolkit(finding, exam)
    })
}

/// A newer toolkit is better only where it knows more of the GPUs. With none known, it counts
/// when the user has put it on PATH.
fn better_toolkit<'a>(exam: &'a Examination, toolkit: &Toolkit, environment: &Environment) -> Option<&'a Toolkit> {
    let known = |toolkit: &Toolkit| exam.machine.gpus.iter().filter(|gpu| toolkit.supported.has(gpu.cubin())).count();
    let is_on_path = |other: &Toolkit| {
        let mut candidates = on_path(environment).map(|nvcc| Candidate::at(&nvcc, environment));
        candidates.any(|candidate| matches!(candidate, Candidate::Compiler(compiler) if compiler.path == other.nvcc))
    };
    let suits = |other: &&Installed| {
        let unmet = other.unmet(&exam.machine, &exam.requirements);
        unmet.iter().all(|unmet| matches!(unmet.firmness, Firmness::Preferred | Firmness::Ordered))
    };
    let newer = exam
        .machine
        .toolkits
        .iter()
        .filter(suits)
        .map(|other| &other.toolkit)
        .filter(|other| other.release > toolkit.release);
    // The oldest that will do is the likeliest to suit the driver and PyTorch.
    newer
        .rev()
        .find(|other| if exam.machine.gpus.is_empty() { is_on_path(other) } else { known(other) > known(toolkit) })
}

/// Adds the way to the toolkit that `--auto` would take. Every finding gets the same way.
fn with_other_toolkit(mut finding: Finding, exam: &Examination) -> Finding {
    let Examination { machine, catalogue, .. } = exam;
    finding.message = finding.message.trim_end_matches('.').to_owned();
    // The fix may well be to leave the toolkit that the user named.
    let requirements: Vec<Requirement> =
        exam.requirements.iter().filter(|required| required.need != Need::BuildsOwn).cloned().collect();
    let Some(resolution) = resolve(machine, &requirements, catalogue).ok().filter(|found| !found.is_a_compromise())
    else {
        let conflict = Conflict::new(machine, &requirements, catalogue);
        finding.fixes.extend(conflict.ways_out(&exam.packages.installer));
        return finding;
    };
    // The shim's rewrite is the best that can be had.
    if resolution.toolkit.installed().is_some_and(|toolkit| toolkit.found_by.is_some()) {
        return finding.fix(Remedy::RunAuto);
    }
    let condition = if exam.new_pytorch.is_some() { "With a PyTorch that can run here, " } else { "" };
    finding.message = format!("{}. {condition}--auto would {}", finding.message, resolution.toolkit.action());
    // That variable settles the toolkit, and only `--cuda` overrules it.
    let is_settled = machine.builds_own().is_some_and(|own| own.found_by == Some(FoundBy::Setting));
    finding.fix(if is_settled { Remedy::RunWithCuda(resolution.toolkit.releases()) } else { Remedy::RunAuto })
}

pub fn no_toolkit(error: Error, exam: &Examination) -> Finding {
    let auto_would_help = error.hints.contains(&Remedy::RunAuto);
    let finding = Finding::of_error(Id::NoToolkit, error);
    if auto_would_help { with_other_toolkit(Finding { fixes: Vec::new(), ..finding }, exam) } else { finding }
}
