//! Keeps a command from compressing its images in a way that the driver can't unpack.

use super::{Action, Change, Facts, Passed, Plan};
use crate::cuda::images::DriverNeed;
use crate::rewrite::nvcc::{Edit, Output, Request};

pub fn mend(request: &Request, facts: Facts<'_>) -> Plan {
    let mut plan = Plan::passing(Passed::Supported);
    let packs_images = request.output == Output::Fatbin
        && !request.only_preprocesses
        && (request.compiles_device_code() || request.links());
    // People build for other machines, so this machine's driver counts only for named GPUs.
    let driver = facts.gpus.driver().filter(|_| packs_images && !facts.gpus.named().is_empty());
    if let Some(driver) = driver.filter(|driver| *driver < DriverNeed::ZSTD.release)
        && let Some(last) = request.compress_modes.last().filter(|last| last.writes_zstd())
    {
        // nvcc warns of an option that is given twice with different values.
        let edits = request.compress_modes.iter().map(|mode| Edit::Replace(mode.site.clone(), mode.with_speed()));
        plan.action = Action::Rewrite(edits.collect());
        plan.changes.push(Change::Compression { mode: last.name.clone(), driver });
    }
    plan
}
