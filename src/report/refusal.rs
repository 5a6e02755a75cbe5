//! The error for each kind of refusal.

use std::fmt::Display;

use super::wording::{DRIVER_SILENT, changes, needs, unreadable};
use crate::advice::{Error, Remedy};
use crate::cuda::{Fit, Gpu, Kind, Target};
use crate::rewrite::nvcc::Toolkit;
use crate::rewrite::{Plan, Reason, Refusal, Warning};
use crate::sys::text;

/// `alternative` is an installed toolkit that can build the command.
pub fn refusal_error(refusal: &Refusal, plan: &Plan, toolkit: &Toolkit, alternative: Option<&Toolkit>) -> Error {
    let lacking = |target: Target| unsupported(target).detail(format!("{} {}", span(toolkit), needs(target, toolkit)));
    let installed = alternative.map(Toolkit::run_remedy);
    let lacking_with_remedies = |target: Target| {
        let mut error = lacking(target);
        error.hints.extend(Remedy::toolkit_with(target.arch).into_iter().chain(installed.clone()));
        error
    };
    match refusal {
        Refusal::Garbled(value) => unsupported(value.chars().take(80).collect::<String>())
            .detail("That names no GPU. The build's own GPU detection probably failed.")
            .hint(
                "tell the build which GPU it is for, such as with TORCH_CUDA_ARCH_LIST=8.6 \
                 or -DCMAKE_CUDA_ARCHITECTURES=86",
            ),
        Refusal::Specific(target) => {
            let portable = text::list(toolkit.supported.stand_in(Kind::Cubin, target.arch.number), "");
            lacking_with_remedies(*target).hint(format!(
                "NVCC_SHIM_MODE=force builds portable {portable} + PTX; code that needs {target} instructions will fail"
            ))
        }
        Refusal::NoCubin { target, limited_by } => {
            let error = lacking_with_remedies(*target).detail(format!(
                "PTX can't be added with {limited_by}, and that GPU can load no cubin from this toolkit."
            ));
            let ptx_would_run = toolkit.supported.best_fit(Gpu(target.arch.number)) != Fit::Missing;
            match limited_by.as_str() {
                "-cubin" | "--cubin" if ptx_would_run => {
                    error.hint("-fatbin or -ptx gives code that the driver can compile for it")
                }
                _ => error,
            }
        }
        Refusal::NativeWithoutGpu(name) if plan.warnings.contains(&Warning::DriverSilent) => {
            unsupported(name).detail("It means this machine's GPUs.").hint(DRIVER_SILENT)
        }
        Refusal::NativeWithoutGpu(name) => unsupported(name)
            .detail("It means this machine's GPUs, and none is known.")
            .hint("name the GPUs that the result is for, such as with NVCC_SHIM_GPUS=8.6"),
        Refusal::LosesGpus(lost) => lacking_with_remedies(lost[0].cubin())
            .detail(format!("A rewrite would build, but would not run on {}.", Gpu::in_words(lost)))
            .hint("if the result is for another machine, name its GPUs in NVCC_SHIM_GPUS, or set NVCC_SHIM_MODE=force"),
        Refusal::PruneWithoutGpu => nothing_to_prune_for(),
        Refusal::Strict => {
            let mut error = held_back(plan, toolkit);
            error.hints.extend(installed);
            error.hint("unset NVCC_SHIM_MODE to build the rewrite")
        }
        Refusal::Unreadable(cause) => {
            Error::new(unreadable(cause)).hint("NVCC_SHIM_MODE=off passes the command on unread")
        }
    }
}

pub fn nothing_to_prune_for() -> Error {
    Error::new("--prune keeps only the code for your GPUs, and none is known")
        .hint("name the GPUs that the result is for, such as with NVCC_SHIM_GPUS=8.6")
}

/// The error uses nvcc's own words, which builds and people search for.
fn unsupported(name: impl Display) -> Error {
    Error::new(format!("Unsupported gpu architecture '{name}'"))
}

fn span(toolkit: &Toolkit) -> String {
    let span = toolkit.supported.span().map(|(lowest, highest)| format!("{lowest} to {highest}")).unwrap_or_default();
    format!("CUDA {} ({}) builds {span}.", toolkit.release, text::of(&toolkit.nvcc))
}

fn held_back(plan: &Plan, toolkit: &Toolkit) -> Error {
    let cause = plan.target_changes().find(|change| !matches!(change.reason, Reason::KnownGpu | Reason::PtxAdded));
    let error = match cause {
        Some(cause) => unsupported(&cause.from),
        None if plan.target_changes().next().is_none() => {
            let mut error = Error::new("this compile, or its result, would fail as it is")
                .detail("NVCC_SHIM_MODE=strict holds back the mend:");
            error.details.extend(changes(plan, toolkit));
            return error;
        }
        None => Error::new("the result would not run on every GPU in NVCC_SHIM_GPUS"),
    };
    let mut error = error
        .detail(span(toolkit))
        .detail(format!("NVCC_SHIM_MODE=strict holds back this rewrite, to {}:", text::list(&plan.built, " ")));
    error.details.extend(changes(plan, toolkit));
    error
}
