//! Under `--auto`, a compile gains all that could serve the known GPUs, and what fails it is taken back.

use super::attempts::Compiled;
use super::{Decision, nvcc_attempts, sccache};
use crate::advice::Result;
use crate::rewrite::nvcc::Request;
use crate::rewrite::{Action, AllowedAdditions, Mode, Warning};
use crate::settings::is_under_auto;
use crate::sys::Environment;
use crate::toolkit::Chain;

/// The request, if the shim may stay as nvcc's parent and run it more than once.
pub fn repeatable(decision: &Decision<'_>, environment: &Environment) -> Option<Request> {
    let may_repeat = is_under_auto(environment)
        && matches!(decision.facts.mode, Mode::Rewrite | Mode::Force)
        && !matches!(decision.plan.action, Action::Refuse(_))
        && Chain::read(environment).is_empty()
        && !sccache::is_asking(decision.arguments());
    decision
        .request()
        .filter(|request| may_repeat && nvcc_attempts::may_be_mended(request, decision.arguments(), environment))
        .cloned()
}

/// Leaves `decision` as it was for the last attempt, so that what is reported is what was built.
pub fn until_additions_pass(
    decision: &mut Decision<'_>,
    mut compile: impl FnMut(&Decision<'_>) -> Result<Compiled>,
) -> Result<Compiled> {
    decision.allow(AllowedAdditions::Any);
    loop {
        let compiled = compile(decision)?;
        let Some(errors) = compiled.failure.as_ref().map(|failure| failure.last_errors.as_bytes()) else {
            return Ok(compiled);
        };
        let Some(suspect) = decision.plan.addition.filter(|addition| addition.may_have_caused(errors)) else {
            // The command fails by itself, so the earlier failure proved nothing of a GPU.
            decision.plan.warnings.retain(|warning| !matches!(warning, Warning::DoesNotCompileFor(_)));
            return Ok(compiled);
        };
        tracing::debug!(?suspect, "the compile may have failed on what was added");
        decision.allow(AllowedAdditions::SaferThan(suspect));
    }
}
