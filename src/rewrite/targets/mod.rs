//! Mends the GPU targets of a command.
//!
//! The steps are `asked` (flags to pairs), `mapping` (pairs to supported pairs), `draft` (what must be
//! added for the result to run), `linking` (what a link's inputs allow), `pruning` (what the known GPUs would load)
//! and `spelling` (pairs back to flags).

mod asked;
mod draft;
mod linking;
mod mapping;
mod pruning;
mod spelling;

use std::collections::BTreeSet;

use asked::Asked;
use draft::Draft;

use super::{
    Action, AllowedAdditions, Change, Facts, Mode, Passed, Plan, Reason, Refusal, Subject, TargetChange, Warning,
    fit_once_linked,
};
use crate::cuda::{Fit, Gpu, Target};
use crate::rewrite::nvcc::{Flag, Output, Request};

/// Planning ends early with an action that is no rewrite.
type Stop = Action;

pub fn mend(request: &Request, facts: Facts<'_>) -> Plan {
    if request.is_query && !fails_as_a_query(request, facts) {
        return Plan::passing(Passed::Query);
    }
    let mut plan = Plan::default();
    match decide(request, facts, &mut plan) {
        Ok(()) => plan,
        Err(Stop::Refuse(refusal)) => Plan { asked: plan.asked, ..Plan::refusing(refusal) },
        Err(action) => Plan { action, ..Plan::default() },
    }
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
    let prunes = pruning::applies(request, facts);
    if prunes && facts.gpus.after_a_long_wait().is_empty() {
        return Err(Stop::Refuse(Refusal::PruneWithoutGpu));
    }
    let asked = default_to_change(request, facts).map_or_else(|| Asked::read(request, facts), Ok)?;
    let mut draft = Draft::as_asked(&asked, request);
    let before = draft.images();
    plan.asked = asked.targets();
    plan.release = facts.toolkit.release;

    tracing::debug!(asked = ?plan.asked, "read the targets");

    let supported = &facts.toolkit.supported;
    let is_accepted = asked.is_accepted(supported);
    let mut gpus = facts.gpus.at_hand();
    if !is_accepted {
        tracing::debug!("nvcc would reject them");
        draft = mapping::map(&asked, request, facts)?;
        if draft.depends_on_the_gpus() {
            gpus = facts.gpus.after_a_brief_wait();
        }
        draft.ensure_ptx();
        draft.serve(gpus, facts);
    } else if !request.is_partial && !request.has_no_device_source() {
        draft.serve(&in_need_of_code(&before, facts), facts);
        if draft.addition.is_some() {
            draft.ensure_ptx();
        }
    }

    let is_changed = |draft: &Draft<'_>| !is_accepted || !draft.added.is_empty();
    plan.link = linking::read(request, &draft, prunes || is_changed(&draft), facts);
    if let Some(link) = &mut plan.link {
        let wanted = if is_accepted { facts.gpus.named() } else { gpus };
        linking::serve(link, wanted, &mut draft, request, facts);
    }
    // Pruning must not hide a fault that nvcc would reject.
    let pruned =
        (prunes && draft.is_buildable()).then(|| pruning::prune(&mut draft, plan.link.as_mut(), request, facts));
    plan.addition = draft.addition;
    let built = plan.link.as_ref().map_or_else(|| draft.images(), |link| linking::built(link, &draft, request));
    plan.built = built.into_iter().collect();

    if !is_changed(&draft) {
        plan.warnings = warn_of_unserved(request, &before, facts);
        if let Some(link) = &plan.link {
            plan.warnings.extend(linking::warnings(link, &linking::without_cubin(link, facts.gpus.named())));
        }
        return Ok(());
    }
    if !draft.is_buildable() {
        return Err(Stop::Pass(Passed::OtherFault));
    }

    let after = draft.images();
    if is_accepted && draft.unpruned.is_some() && facts.gpus.named().is_empty() {
        // Pruning takes nothing from a known GPU, so it gives no new cause to warn.
        draft.warnings = warn_of_unserved(request, &before, facts);
        gpus = &[];
    }
    // Other files settle what this output runs on, so the flags alone lose only a GPU that is out of reach.
    let depends_on_others = request.only_links() || request.output == Output::LtoIr;
    let may_run =
        |gpu| if depends_on_others { supported.best_fit(gpu) != Fit::Missing } else { runs(gpu, &after, facts) };
    draft.warnings.extend(check_gpus(gpus, &before, may_run, facts)?);
    if let Some(link) = &plan.link {
        let mut intended = linking::intended_gpus(link, gpus, &plan.asked, &draft, request, facts);
        intended.retain(|gpu| may_run(*gpu));
        draft.warnings.extend(linking::warnings(link, &intended));
    }
    draft.warn_of_stale_macros();
    let mut edits = spelling::edits(&asked, &draft, request, supported)?;
    edits.extend(pruning::keep_arch_list(&draft, request, facts.toolkit.release));
    plan.action = Action::Rewrite(edits);
    let (mut changes, warnings) = draft.into_report();
    if let Some(link) = plan.link.as_ref().filter(|_| !request.compiles_device_code()) {
        linking::retell(&mut changes, link);
    }
    plan.changes = changes.into_iter().map(Change::Target).chain(pruned.flatten()).collect();
    plan.warnings = warnings;
    Ok(())
}

/// nvcc's default target, where the command names none and the default falls short of a named GPU or is to be pruned.
fn default_to_change(request: &Request, facts: Facts<'_>) -> Option<Asked> {
    let builds_images = request.output == Output::Fatbin && (request.compiles_device_code() || request.links());
    let is_default = request.flags.is_empty() && !request.is_partial && !request.only_preprocesses;
    let asked = (is_default && builds_images).then(|| Asked::by_default(request, facts.toolkit))?;
    let falls_short = !in_need_of_code(&asked.targets().into_iter().collect(), facts).is_empty();
    ((falls_short || pruning::applies(request, facts)) && asked.is_accepted(&facts.toolkit.supported)).then_some(asked)
}

/// Why the result has nothing for these GPUs.
fn wont_run(gpus: Vec<Gpu>, facts: Facts<'_>) -> Warning {
    let is_in_reach = |gpu: &Gpu| facts.toolkit.supported.best_fit(*gpu) != Fit::Missing;
    let was_tried = matches!(facts.additions, AllowedAdditions::SaferThan(_));
    if was_tried && gpus.iter().all(is_in_reach) { Warning::DoesNotCompileFor(gpus) } else { Warning::WontRun(gpus) }
}

/// Keeps a rewrite from passing quietly when it can't run on a known GPU.
fn check_gpus(
    gpus: &[Gpu],
    before: &BTreeSet<Target>,
    may_run: impl Fn(Gpu) -> bool,
    facts: Facts<'_>,
) -> Result<Vec<Warning>, Stop> {
    let unserved: Vec<Gpu> = gpus.iter().copied().filter(|gpu| !may_run(*gpu)).collect();
    let serves_none = unserved.len() == gpus.len();
    let (lost, never_served): (Vec<Gpu>, Vec<Gpu>) = unserved.into_iter().partition(|gpu| runs(*gpu, before, facts));
    let mut warnings = Vec::new();
    if !lost.is_empty() {
        if serves_none && facts.mode != Mode::Force {
            return Err(Stop::Refuse(Refusal::LosesGpus(lost)));
        }
        warnings.push(Warning::LosesGpus(lost));
    }
    // People build for other machines, so GPUs that were only detected count when none is served.
    if !never_served.is_empty() && (serves_none || !facts.gpus.named().is_empty()) {
        warnings.push(wont_run(never_served, facts));
    }
    Ok(warnings)
}

fn runs(gpu: Gpu, images: &BTreeSet<Target>, facts: Facts<'_>) -> bool {
    fit_once_linked(gpu, facts.toolkit.release, images.iter().copied()) != Fit::Missing
}

/// The named GPUs that the images don't run on, with the driver that they have.
fn in_need_of_code(images: &BTreeSet<Target>, facts: Facts<'_>) -> Vec<Gpu> {
    let least = if facts.driver_too_old_for_ptx().is_some() { Fit::Native } else { Fit::Ptx };
    let falls_short = |gpu: &Gpu| fit_once_linked(*gpu, facts.toolkit.release, images.iter().copied()) < least;
    facts.gpus.named().iter().copied().filter(falls_short).collect()
}

/// What to say of a supported command that stays as it is.
fn warn_of_unserved(request: &Request, images: &BTreeSet<Target>, facts: Facts<'_>) -> Vec<Warning> {
    let gpus = facts.gpus.at_hand();
    // nvcc's default target comes with PTX, so only a GPU out of the toolkit's reach is surely unserved by it.
    let may_run = |gpu| {
        if images.is_empty() { facts.toolkit.supported.best_fit(gpu) != Fit::Missing } else { runs(gpu, images, facts) }
    };
    let unserved: Vec<Gpu> = gpus.iter().copied().filter(|gpu| !may_run(*gpu)).collect();
    let images_are_known = !request.is_partial && !matches!(request.output, Output::Unknown | Output::LtoIr);
    if unserved.is_empty() || !images_are_known || !request.outputs_device_code() {
        return Vec::new();
    }
    if !facts.gpus.named().is_empty() {
        vec![wont_run(unserved, facts)]
    } else if unserved.len() == gpus.len() {
        vec![Warning::FitsNoDetectedGpu(unserved)]
    } else {
        Vec::new()
    }
}
