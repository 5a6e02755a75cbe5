//! Whether the driver stands between a plan and a result that runs.

use super::{Action, Facts, Link, Plan, Warning};
use crate::cuda::{Fit, Gpu};
use crate::rewrite::nvcc::Request;

pub fn warning(plan: &Plan, request: &Request, facts: Facts<'_>) -> Option<Warning> {
    if facts.gpus.driver_is_silent() {
        return Some(Warning::DriverSilent);
    }
    // The device link makes the cubins of relocatable code, and warns where it can't.
    if request.relocatable && !request.links() {
        return None;
    }
    let driver = facts.gpus.driver().filter(|driver| *driver < facts.toolkit.release)?;
    let at_stake = match plan.action {
        Action::Rewrite(_) if plan.target_changes().next().is_some() => facts.gpus.at_hand(),
        // People build for other machines, so a command that stays as it is counts only for named GPUs.
        _ if request.compiles_cuda_source() || plan.link.as_ref().is_some_and(Link::decides_cubins) => {
            facts.gpus.named()
        }
        _ => &[],
    };
    let has_only_ptx = |gpu: &Gpu| {
        plan.fit(*gpu) == Some(Fit::Ptx) && plan.link.as_ref().is_none_or(|link| link.cubin_for(*gpu).is_none())
    };
    let gpus: Vec<Gpu> = at_stake.iter().copied().filter(has_only_ptx).collect();
    (!gpus.is_empty()).then_some(Warning::DriverTooOld { driver, gpus })
}
