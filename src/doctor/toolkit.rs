//! The resolver's view of the build's own toolkit, as findings: one for each requirement that it doesn't meet.

use super::Examination;
use super::finding::{Finding, Id, Severity};
use super::fixes::with_other_toolkit;
use crate::advice::Remedy;
use crate::cuda::{Fit, Gpu, Part};
use crate::report::wording;
use crate::resolve::{Installed, Need, Origin, Requirement, Supply, shortfall};
use crate::sys::text;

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
        (
            Need::Releases(_)
            | Need::BuildsOwn
            | Need::Parts(_)
            | Need::Amended(_)
            | Need::MendingOf(_)
            | Need::MendingWithoutCuda
            | Need::Started(_),
            _,
        ) => return None,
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
    let needed = exam.requirements.iter().flat_map(|requirement| match &requirement.need {
        Need::Parts(parts) => &parts[..],
        _ => &[],
    });
    let is_missing = |part: &Part| !own.parts.contains(part) && !exam.parts_on_search_path.contains(part);
    let missing: Vec<Part> = needed.copied().filter(is_missing).collect();
    if missing.is_empty() {
        return None;
    }
    let headers = text::list(missing.iter().filter_map(|part| part.header()), ", ");
    let message = format!("PyTorch's headers include {headers}, which CUDA {} lacks", own.release());
    let finding = Finding::error(Id::MissingHeader, message);
    let is_out_of_reach = |(part, supply): &(Part, Supply<'_>)| *supply == Supply::Nowhere && missing.contains(part);
    Some(if exam.resolution().is_some_and(|resolution| !resolution.parts.iter().any(is_out_of_reach)) {
        finding.fix(Remedy::RunAuto)
    } else {
        finding.fix(format!("add the development files of {} to the toolkit", text::list(missing, ", ")))
    })
}
