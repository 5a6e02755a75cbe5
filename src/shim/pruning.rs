//! Whether a compile is pruned, and what `run` should know of that.

use std::collections::BTreeSet;

use super::Decision;
use crate::cuda::KnownGpus;
use crate::report::pruning::Prunable;
use crate::rewrite::{Action, Plan};
use crate::settings::Settings;
use crate::sys::{Environment, text};
use crate::variables;

/// ccache sets this for the compiler that it starts.
const SET_BY_CCACHE: &str = "CCACHE_DISABLE";

/// Behind ccache, only an activation that has put these very GPUs into ccache's key may prune. Any other would leave
/// a pruned object where a later build looks for a whole one.
pub fn is_wanted(settings: &Settings, gpus: &KnownGpus<'_>, environment: &Environment) -> bool {
    let is_in_the_key = || {
        let keyed = environment.get(variables::PRUNED_FOR).map(text::of);
        keyed.is_some_and(|keyed| keyed == text::list(gpus.after_a_long_wait(), ","))
    };
    settings.prunes && (environment.get(SET_BY_CCACHE).is_none() || is_in_the_key())
}

/// What `--prune` would have made of a compile that ran without it.
pub fn prunable(decision: &Decision<'_>) -> Option<Prunable> {
    let gpus = decision.facts.gpus.at_hand();
    let compiles =
        decision.request().is_some_and(|request| request.compiles_cuda_source() && !request.only_preprocesses);
    if decision.facts.prunes || gpus.is_empty() || !compiles || matches!(decision.plan.action, Action::Refuse(_)) {
        return None;
    }
    // A cubin and its own PTX cost one pass over the source.
    let targets = |plan: &Plan| plan.built.iter().map(|image| image.arch).collect::<BTreeSet<_>>().len();
    let built = targets(&decision.plan);
    let left_out = built.saturating_sub(targets(&decision.if_pruned()?));
    Some(Prunable { gpus: gpus.iter().map(|gpu| gpu.0).collect(), built, left_out })
}
