//! Whether the toolkit that a build would use knows the GPUs, and whether it hides a better one.

use super::finding::{Finding, Severity};
use super::{Activation, Chosen, Machine};
use crate::advice::Remedy;
use crate::choose::find::{Candidate, on_path};
use crate::cuda::releases::{first_with, last_with};
use crate::cuda::{Fit, Gpu};
use crate::nvcc::Toolkit;
use crate::report::wording;
use crate::sys::Environment;
use crate::sys::text;

pub fn check(machine: &Machine, chosen: &Chosen, environment: &Environment) -> Vec<Finding> {
    let toolkit = &chosen.toolkit;
    let lacking = machine.gpus.iter().filter(|gpu| !toolkit.supported.has(gpu.cubin()));
    let mut findings: Vec<_> = lacking.map(|gpu| lacks(*gpu, machine, toolkit)).collect();
    findings.extend(shadowed(machine, toolkit, environment).map(|better| {
        let message = format!(
            "CUDA {}, from {}, shadows CUDA {} at {}",
            toolkit.release,
            chosen.origin,
            better.release,
            text::of(&better.nvcc)
        );
        Finding::warning("toolkit-shadowed", message).fix(better.run_remedy())
    }));
    findings
}

fn lacks(gpu: Gpu, machine: &Machine, toolkit: &Toolkit) -> Finding {
    let (cubin, cuda) = (gpu.cubin(), toolkit.release);
    let needs = wording::needs(cubin, toolkit);
    if toolkit.supported.best_fit(gpu) == Fit::Missing {
        let last = last_with(cubin.arch).map_or_else(|| "<an older release>".to_owned(), |last| last.to_string());
        return Finding::error(
            "gpu-too-old",
            format!("CUDA {cuda} can build nothing for GPU {gpu}, even through the shim. {needs}"),
        )
        .fix(machine.switch_toolkit(|other| other.supported.has(cubin), last));
    }
    if machine.is_shielded() {
        let first = first_with(cubin.arch).map_or_else(|| "<a newer release>".to_owned(), |first| first.to_string());
        let message =
            format!("CUDA {cuda} has no {cubin}, so the shim builds a stand-in for GPU {gpu}. Native {needs}");
        return Finding::new(Severity::Note, "gpu-too-new", message)
            .fix(machine.switch_toolkit(|other| other.supported.has(cubin), first));
    }
    let through_shim =
        if machine.activation == Activation::Active { Remedy::UnsetVariable("NVCC_SHIM_MODE") } else { Remedy::Run };
    Finding::error(
        "gpu-too-new",
        format!("a build for GPU {gpu} fails with `Unsupported gpu architecture` on CUDA {cuda}. {needs}"),
    )
    .fix(through_shim)
}

/// A newer toolkit is better only where it knows more of the GPUs. With none known, it counts
/// when the user has put it on PATH.
fn shadowed<'a>(machine: &'a Machine, toolkit: &Toolkit, environment: &Environment) -> Option<&'a Toolkit> {
    let known = |toolkit: &Toolkit| machine.gpus.iter().filter(|gpu| toolkit.supported.has(gpu.cubin())).count();
    let is_on_path = |other: &Toolkit| {
        let mut candidates = on_path(environment).map(|nvcc| Candidate::at(&nvcc, environment));
        candidates.any(|candidate| matches!(candidate, Candidate::Compiler(compiler) if compiler.path == other.nvcc))
    };
    let newer = machine.others.iter().filter(|other| other.release > toolkit.release);
    // The oldest that will do is the likeliest to suit the driver and PyTorch.
    newer.rev().find(|other| if machine.gpus.is_empty() { is_on_path(other) } else { known(other) > known(toolkit) })
}
