//! Whether the toolkit that a build would use hides a better one.

use super::Examination;
use super::finding::{Finding, Id};
use super::fixes::with_other_toolkit;
use crate::resolve::{Firmness, Installed};
use crate::rewrite::nvcc::Toolkit;
use crate::sys::{Environment, text};
use crate::toolkit::facts::find::{Candidate, on_path};

pub fn check(exam: &Examination, own: &Installed, environment: &Environment) -> Option<Finding> {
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
