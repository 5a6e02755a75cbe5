//! Whether a compile is pruned, and what `run` should know of that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Decision;
use super::events::Prunable;
use crate::cuda::KnownGpus;
use crate::rewrite::{Action, Change, Plan};
use crate::settings::Settings;
use crate::sys::{Environment, Stored, folders, text};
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
    Some(Prunable { built, left_out })
}

/// The pruned files of one folder, each with the targets that it kept. Nothing in a file shows that it was pruned, and
/// any later command may take it in, so this is kept by folder and not by project.
#[derive(Default, Serialize, Deserialize)]
pub struct PrunedFiles {
    kept: BTreeMap<String, BTreeSet<String>>,
}

impl Stored for PrunedFiles {}

impl PrunedFiles {
    fn path(folder: &Path, environment: &Environment) -> Option<PathBuf> {
        Some(folders::cache(environment)?.join(format!("pruned/{:016x}.json", text::digest(folder))))
    }

    pub fn of_folder(folder: &Path, environment: &Environment) -> Self {
        Self::path(folder, environment).and_then(|path| Self::load(&path)).unwrap_or_default()
    }

    /// A file that has gained a target since was made again without us.
    pub fn has(&self, file: &Path, targets: &BTreeSet<String>) -> bool {
        self.kept.get(&text::pack(file)).is_some_and(|kept| targets.is_subset(kept))
    }

    /// Notes whether the plan prunes this file, which has a full path.
    pub fn note(file: &Path, plan: &Plan, environment: &Environment) {
        let kept = plan.changes.iter().find_map(|change| match change {
            Change::Pruned { kept, .. } => Some(plan.built.iter().chain(kept).map(ToString::to_string).collect()),
            _ => None,
        });
        let path = file.parent().and_then(|folder| Self::path(folder, environment));
        let Some(path) = path.filter(|path| kept.is_some() || path.exists()) else { return };
        let noted = Self::update(&path, |files| match kept {
            Some(kept) => drop(files.kept.insert(text::pack(file), kept)),
            None => drop(files.kept.remove(&text::pack(file))),
        });
        tracing::debug!(?file, ?noted, "noted whether the file is pruned");
    }
}
