//! Whether the driver stands between a plan and a result that runs.

use super::{Action, Facts, Plan, Warning};
use crate::cuda::{Fit, Gpu};
use crate::nvcc::{Output, Request};

pub fn warning(plan: &Plan, request: &Request, facts: Facts<'_>) -> Option<Warning> {
    if facts.gpus.driver_is_silent() {
        return Some(Warning::DriverSilent);
    }
    let driver = facts.gpus.driver().filter(|driver| *driver < facts.toolkit.release)?;
    let at_stake = match plan.action {
        Action::Rewrite(_) if plan.target_changes().next().is_some() => facts.gpus.at_hand(),
        // People build for other machines, so a command that stays as it is counts only for named GPUs.
        _ if request.compiles_cuda_source() => facts.gpus.named(),
        _ => &[],
    };
    let has_only_ptx = |gpu: &Gpu| {
        if request.flags.is_empty() {
            // nvcc's default is one old cubin, and its PTX.
            let default = if facts.toolkit.release.major < 13 { Gpu(52) } else { Gpu(facts.toolkit.supported.floor()) };
            request.output == Output::Fatbin && !request.only_preprocesses && !gpu.can_run(default.cubin())
        } else {
            plan.fit(*gpu) == Some(Fit::Ptx)
        }
    };
    let gpus: Vec<Gpu> = at_stake.iter().copied().filter(has_only_ptx).collect();
    (!gpus.is_empty()).then_some(Warning::DriverTooOld { driver, gpus })
}
