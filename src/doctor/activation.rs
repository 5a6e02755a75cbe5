//! Whether builds would reach the shim.

use serde::Serialize;

use super::finding::{Finding, RUN_THROUGH_SHIM};
use crate::environment::Environment;
use crate::toolkit::find::{Sighting, named_by, on_path};
use crate::toolkit::variables;
use crate::{prefix, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    Active,
    /// Set up, but some builds would go around it.
    Bypassed,
    Inactive,
}

pub fn check(environment: &Environment) -> (Activation, Vec<Finding>) {
    let sight = |path: std::path::PathBuf| (Sighting::at(&path, environment), path);
    let is_ours = |sighting: &Sighting| matches!(sighting, Sighting::Prefix(_) | Sighting::Shim);
    let on_path: Vec<_> =
        on_path(environment).map(sight).filter(|(sighting, _)| !matches!(sighting, Sighting::Cache)).collect();
    let named: Vec<_> = variables::all().filter_map(|name| Some((name, sight(named_by(name, environment)?)))).collect();
    let is_set_up =
        on_path.iter().chain(named.iter().map(|(_, sighted)| sighted)).any(|(sighting, _)| is_ours(sighting));
    if !is_set_up && !prefix::is_active(environment) {
        // PyTorch takes the first of these that is set, and never falls back to PATH.
        let home = named
            .first()
            .filter(|(name, (sighting, _))| variables::HOMES.contains(name) && matches!(sighting, Sighting::Nothing));
        let finding = home.map(|(name, (_, path))| {
            Finding::warning(
                "home-has-no-nvcc",
                format!("{name} is {}, which holds no nvcc, so builds that read it fail", text::of(path)),
            )
            .fix(RUN_THROUGH_SHIM)
        });
        return (Activation::Inactive, finding.into_iter().collect());
    }

    let mut ways_around = Vec::new();
    match on_path.first() {
        Some((sighting, _)) if is_ours(sighting) => {}
        Some((_, nvcc)) => ways_around.push(format!("{} comes before it on PATH", text::of(nvcc))),
        None => ways_around.push("it is not on PATH".to_owned()),
    }
    let around = named.iter().filter(|(_, (sighting, _))| matches!(sighting, Sighting::Compiler(_)));
    ways_around.extend(around.map(|(name, (_, path))| format!("{name} leads to {}", text::of(path))));
    if ways_around.is_empty() {
        return (Activation::Active, Vec::new());
    }
    let activate = if cfg!(windows) { "nvcc-shim env | Invoke-Expression" } else { "eval \"$(nvcc-shim env)\"" };
    let finding =
        Finding::warning("shim-bypassed", format!("builds can bypass the shim: {}", ways_around.join(", and ")));
    (Activation::Bypassed, vec![finding.fix(activate).fix(RUN_THROUGH_SHIM)])
}
