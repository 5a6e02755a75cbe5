//! Whether the toolkit that a build would use knows the GPUs, and whether it hides a better one.

use super::Machine;
use super::finding::{Finding, Severity};
use super::fixes::with_other_toolkit;
use crate::advice::Remedy;
use crate::choose::choice::Shortfall;
use crate::choose::find::{Candidate, on_path};
use crate::choose::installed::Installed;
use crate::cuda::{Fit, Gpu};
use crate::nvcc::Toolkit;
use crate::report::wording;
use crate::sys::Environment;
use crate::sys::text;

pub fn check(machine: &Machine, chosen: &Installed, environment: &Environment) -> Vec<Finding> {
    let toolkit = &chosen.toolkit;
    let lacking = machine.gpus.iter().filter(|gpu| !toolkit.supported.has(gpu.cubin()));
    let mut findings: Vec<_> = lacking.map(|gpu| lacks(*gpu, machine, toolkit)).collect();
    findings.extend(shadowed(machine, toolkit, environment).map(|better| {
        let message = format!(
            "CUDA {}, from {}, shadows CUDA {} at {}",
            toolkit.release,
            text::list(chosen.origin, ""),
            better.release,
            text::of(&better.nvcc)
        );
        let finding = Finding::warning("toolkit-shadowed", message);
        // With no GPU known, `--auto` has no reason to switch.
        if machine.gpus.is_empty() { finding.fix(better.run_remedy()) } else { with_other_toolkit(finding, machine) }
    }));
    findings
}

fn lacks(gpu: Gpu, machine: &Machine, toolkit: &Toolkit) -> Finding {
    let (cubin, cuda) = (gpu.cubin(), toolkit.release);
    let needs = wording::needs(cubin, toolkit);
    if toolkit.supported.best_fit(gpu) == Fit::Missing {
        let message = format!("CUDA {cuda} can build nothing for GPU {gpu}, even through the shim. {needs}");
        return with_other_toolkit(Finding::error("gpu-too-old", message), machine);
    }
    if machine.is_shielded() {
        let message =
            format!("CUDA {cuda} has no {cubin}, so the shim builds a stand-in for GPU {gpu}. Native {needs}");
        return with_other_toolkit(Finding::new(Severity::Note, "gpu-too-new", message), machine);
    }
    let message = format!("a build for GPU {gpu} fails with `Unsupported gpu architecture` on CUDA {cuda}. {needs}");
    with_other_toolkit(Finding::error("gpu-too-new", message), machine).fix(Remedy::Run)
}

/// A newer toolkit is better only where it knows more of the GPUs. With none known, it counts
/// when the user has put it on PATH.
fn shadowed<'a>(machine: &'a Machine, toolkit: &Toolkit, environment: &Environment) -> Option<&'a Toolkit> {
    let known = |toolkit: &Toolkit| machine.gpus.iter().filter(|gpu| toolkit.supported.has(gpu.cubin())).count();
    let is_on_path = |other: &Toolkit| {
        let mut candidates = on_path(environment).map(|nvcc| Candidate::at(&nvcc, environment));
        candidates.any(|candidate| matches!(candidate, Candidate::Compiler(compiler) if compiler.path == other.nvcc))
    };
    let suits = |other: &&Installed| matches!(machine.demands.shortfall(other), None | Some(Shortfall::LacksGpu(_)));
    let newer = machine
        .toolkits
        .iter()
        .filter(suits)
        .map(|other| &other.toolkit)
        .filter(|other| other.release > toolkit.release);
    // The oldest that will do is the likeliest to suit the driver and PyTorch.
    newer.rev().find(|other| if machine.gpus.is_empty() { is_on_path(other) } else { known(other) > known(toolkit) })
}
