//! Mends the GPU targets of a command.
//!
//! The steps are `asked` (flags to pairs), `mapping` (pairs to supported pairs), `draft` (what must be
//! added for the result to run) and `spelling` (pairs back to flags).

mod asked;
mod draft;
mod mapping;
mod spelling;

use std::collections::BTreeSet;

use super::{Action, Change, Facts, Mode, Passed, Plan, Reason, Refusal, Subject, TargetChange, Warning};
use crate::cuda::{Fit, Gpu, Target};
use crate::nvcc::{Flag, Output, Request};
use asked::Asked;
use draft::Draft;

/// Why planning ended early.
enum Stop {
    Pass(Passed),
    Refuse(Refusal),
}

pub fn mend(request: &Request, facts: Facts<'_>) -> Plan {
    if request.is_query && !fails_as_a_query(request, facts) {
        return Plan::passing(Passed::Query);
    }

    let mut plan = Plan::passing(Passed::Supported);
    match decide(request, facts, &mut plan) {
        Ok(()) => {}
        Err(Stop::Pass(why)) => plan = Plan::passing(why),
        Err(Stop::Refuse(refusal)) => plan = Plan { asked: plan.asked, ..Plan::refusing(refusal) },
    }
    plan
}

/// Before it answers `--version`, nvcc checks `-code`, and on older releases `-arch`, but never `-gencode`.
fn fails_as_a_query(request: &Request, facts: Facts<'_>) -> bool {
    request.flags.iter().any(|flag| match flag {
        Flag::Arch(name) => facts.toolkit.grammar.checks_every_arch() && !facts.toolkit.supported.has_name(&name.text),
        Flag::Code(names) => names.iter().any(|name| !facts.toolkit.supported.has_name(&name.text)),
        Flag::Gencode { .. } | Flag::Malformed => false,
    })
}

fn decide(request: &Request, facts: Facts<'_>, plan: &mut Plan) -> Result<(), Stop> {
    let asked = Asked::read(request, facts)?;
    let mut draft = Draft::as_asked(&asked, request);
    let before = draft.images();
    plan.asked = asked.targets();

    tracing::debug!(asked = ?plan.asked, "read the targets");

    let mut gpus = facts.gpus.at_hand();
    if asked.is_accepted(&facts.toolkit.supported) {
        if request.is_partial || !draft.serve(&unserved(facts.gpus.named(), &before), &facts.toolkit.supported) {
            plan.warnings = warn_of_unserved(request, &before, facts);
            plan.built = before.into_iter().collect();
            return Ok(());
        }
        draft.ensure_ptx();
    } else {
        tracing::debug!("nvcc would reject them");
        draft = mapping::map(&asked, request, facts)?;
        if asked.used_native || draft.drops_or_raises() {
            gpus = facts.gpus.at_any_cost();
        }
        draft.ensure_ptx();
        draft.serve(gpus, &facts.toolkit.supported);
    }
    if !draft.is_buildable() {
        return Err(Stop::Pass(Passed::OtherFault));
    }

    let after = draft.images();
    draft.warnings.extend(check_gpus(gpus, &before, &after, facts)?);
    draft.warn_of_stale_macros();
    plan.action = Action::Rewrite(spelling::edits(&asked, &draft, request, &facts.toolkit.supported)?);
    plan.built = after.into_iter().collect();
    let (changes, warnings) = draft.into_report();
    plan.changes = changes.into_iter().map(Change::Target).collect();
    plan.warnings = warnings;
    Ok(())
}

/// Keeps a rewrite from passing quietly when it can't run on a known GPU.
fn check_gpus(
    gpus: &[Gpu],
    before: &BTreeSet<Target>,
    after: &BTreeSet<Target>,
    facts: Facts<'_>,
) -> Result<Vec<Warning>, Stop> {
    let unserved = unserved(gpus, after);
    let serves_none = unserved.len() == gpus.len();
    let (lost, never_served): (Vec<Gpu>, Vec<Gpu>) = unserved.into_iter().partition(|gpu| runs(*gpu, before));
    let mut warnings = Vec::new();
    if !lost.is_empty() {
        if serves_none && facts.mode != Mode::Force {
            return Err(Stop::Refuse(Refusal::LosesGpus(lost)));
        }
        warnings.push(Warning::LosesGpus(lost));
    }
    // People build for other machines, so GPUs that were only detected count when none is served.
    if !never_served.is_empty() && (serves_none || !facts.gpus.named().is_empty()) {
        warnings.push(Warning::WontRun(never_served));
    }
    Ok(warnings)
}

fn runs(gpu: Gpu, images: &BTreeSet<Target>) -> bool {
    gpu.fit(images.iter().copied()) != Fit::Missing
}

fn unserved(gpus: &[Gpu], images: &BTreeSet<Target>) -> Vec<Gpu> {
    gpus.iter().copied().filter(|gpu| !runs(*gpu, images)).collect()
}

/// What to say of a supported command that stays as it is.
fn warn_of_unserved(request: &Request, images: &BTreeSet<Target>, facts: Facts<'_>) -> Vec<Warning> {
    let gpus = facts.gpus.at_hand();
    let unserved = if images.is_empty() {
        // nvcc's default target comes with PTX, so only a GPU out of the toolkit's reach is surely unserved.
        gpus.iter().copied().filter(|gpu| facts.toolkit.supported.best_fit(*gpu) == Fit::Missing).collect()
    } else {
        unserved(gpus, images)
    };
    let images_are_known = !request.is_partial && request.output != Output::Unknown;
    if unserved.is_empty() || !images_are_known || !request.outputs_device_code() {
        return Vec::new();
    }
    if !facts.gpus.named().is_empty() {
        vec![Warning::WontRun(unserved)]
    } else if unserved.len() == gpus.len() {
        vec![Warning::FitsNoDetectedGpu(unserved)]
    } else {
        Vec::new()
    }
}
