//! Decides what becomes of a command. Pure: even the driver is behind a function that is passed in.
//!
//! The steps are `asked` (flags to pairs), `mapping` (pairs to supported pairs), `draft` (what must be
//! added for the result to run) and `spelling` (pairs back to flags).

mod asked;
mod draft;
mod mapping;
mod outcome;
#[cfg(test)]
mod properties;
mod spelling;

use std::collections::BTreeSet;

pub use outcome::{Action, Change, Passed, Plan, Reason, Refusal, Warning};

use crate::arch::{Fit, Gpu, Supported, Target};
use crate::command::{Flag, Grammar, Request};
use asked::Asked;
use draft::Draft;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Rewrite,
    Strict,
    Force,
    Off,
}

/// The GPUs that the result is for.
#[derive(Clone, Copy)]
pub enum Gpus<'a> {
    /// By the user, who may also have said that there are none.
    Named(&'a [Gpu]),
    /// Found by `run` on this host.
    Detected(&'a [Gpu]),
    /// Calling this asks the driver, which is slow.
    Unasked(&'a dyn Fn() -> Vec<Gpu>),
}

impl<'a> Gpus<'a> {
    fn named(self) -> &'a [Gpu] {
        if let Self::Named(gpus) = self { gpus } else { &[] }
    }

    fn at_hand(self) -> &'a [Gpu] {
        if let Self::Named(gpus) | Self::Detected(gpus) = self { gpus } else { &[] }
    }

    fn at_any_cost(self) -> Vec<Gpu> {
        if let Self::Unasked(ask) = self { ask() } else { self.at_hand().to_vec() }
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub supported: &'a Supported,
    pub grammar: &'a Grammar,
    pub mode: Mode,
    pub gpus: Gpus<'a>,
}

/// Why planning ended early.
enum Stop {
    Pass(Passed),
    Refuse(Refusal),
}

pub fn plan(request: &Request, context: Context<'_>) -> Plan {
    if context.mode == Mode::Off {
        return Plan::passing(Passed::Off);
    }
    if request.is_query && !fails_as_a_query(request, context) {
        return Plan::passing(Passed::Query);
    }

    let mut plan = Plan::passing(Passed::Supported);
    match decide(request, context, &mut plan) {
        Ok(()) => {}
        Err(Stop::Pass(why)) => plan = Plan::passing(why),
        Err(Stop::Refuse(refusal)) => plan = Plan { asked: plan.asked, ..Plan::refusing(refusal) },
    }
    if context.mode == Mode::Strict && matches!(plan.action, Action::Rewrite(_)) {
        plan.action = Action::Refuse(Refusal::Strict);
    }
    if request.is_query && matches!(plan.action, Action::Refuse(_)) {
        return Plan::passing(Passed::Query);
    }
    plan
}

/// Before it answers `--version`, nvcc checks `-code`, and on older releases `-arch`, but never `-gencode`.
fn fails_as_a_query(request: &Request, context: Context<'_>) -> bool {
    request.flags.iter().any(|flag| match flag {
        Flag::Arch(name) => context.grammar.checks_every_arch() && !context.supported.has_name(&name.text),
        Flag::Code(names) => names.iter().any(|name| !context.supported.has_name(&name.text)),
        Flag::Gencode { .. } | Flag::Malformed => false,
    })
}

fn decide(request: &Request, context: Context<'_>, plan: &mut Plan) -> Result<(), Stop> {
    let asked = Asked::read(request, context)?;
    let mut draft = Draft::as_asked(&asked, request);
    let before = draft.images();
    plan.asked = asked.targets();

    let mut gpus = context.gpus.at_hand().to_vec();
    if asked.is_accepted(context.supported) {
        if request.is_partial || !draft.serve(&unserved(context.gpus.named(), &before), context.supported) {
            plan.warnings = warn_of_unserved(request, &before, context);
            plan.built = before.into_iter().collect();
            return Ok(());
        }
        draft.ensure_ptx();
    } else {
        draft = mapping::map(&asked, request, context)?;
        if asked.used_native || draft.drops_or_raises() {
            gpus = context.gpus.at_any_cost();
        }
        draft.ensure_ptx();
        draft.serve(&gpus, context.supported);
    }
    if !draft.is_buildable() {
        return Err(Stop::Pass(Passed::OtherFault));
    }

    let after = draft.images();
    draft.warnings.extend(check_gpus(&gpus, &before, &after, context)?);
    draft.warn_of_stale_macros();
    plan.action = Action::Rewrite(spelling::edits(&asked, &draft, request, context.supported)?);
    plan.built = after.into_iter().collect();
    (plan.changes, plan.warnings) = draft.into_report();
    Ok(())
}

/// Keeps a rewrite from passing quietly when it can't run on a known GPU.
fn check_gpus(
    gpus: &[Gpu],
    before: &BTreeSet<Target>,
    after: &BTreeSet<Target>,
    context: Context<'_>,
) -> Result<Vec<Warning>, Stop> {
    let unserved = unserved(gpus, after);
    let serves_none = unserved.len() == gpus.len();
    let (lost, never_served): (Vec<Gpu>, Vec<Gpu>) = unserved.into_iter().partition(|gpu| runs(*gpu, before));
    let mut warnings = Vec::new();
    if !lost.is_empty() {
        if serves_none && context.mode != Mode::Force {
            return Err(Stop::Refuse(Refusal::LosesGpus(lost)));
        }
        warnings.push(Warning::LosesGpus(lost));
    }
    // People build for other machines, so GPUs that were only detected count when none is served.
    if !never_served.is_empty() && (serves_none || !context.gpus.named().is_empty()) {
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
fn warn_of_unserved(request: &Request, images: &BTreeSet<Target>, context: Context<'_>) -> Vec<Warning> {
    let gpus = context.gpus.at_hand();
    let unserved = if images.is_empty() {
        // nvcc's default target comes with PTX, so only a GPU out of the toolkit's reach is surely unserved.
        gpus.iter().copied().filter(|gpu| context.supported.best_fit(*gpu) == Fit::Missing).collect()
    } else {
        unserved(gpus, images)
    };
    if unserved.is_empty() || request.is_partial || !request.compiles_device_code() {
        return Vec::new();
    }
    match context.gpus {
        Gpus::Named(_) => vec![Warning::WontRun(unserved)],
        _ if unserved.len() == gpus.len() => vec![Warning::FitsNoDetectedGpu(unserved)],
        _ => Vec::new(),
    }
}
