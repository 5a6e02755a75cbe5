//! Whether builds would reach the shim.

use serde::Serialize;

use super::Id;
use super::finding::Finding;
use crate::advice::Remedy;
use crate::sys::Environment;
use crate::sys::text;
use crate::toolkit::build_variables;
use crate::toolkit::facts::find::{Candidate, named_by, on_path};
use crate::toolkit::undo;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    Active,
    /// The shim is set up, but some builds would go around it.
    Bypassed,
    Inactive,
}

pub fn check(environment: &Environment) -> (Activation, Option<Finding>) {
    let identify = |path: std::path::PathBuf| (Candidate::at(&path, environment), path);
    let is_ours = |candidate: &Candidate| matches!(candidate, Candidate::Prefix(_) | Candidate::Shim);
    let on_path: Vec<_> =
        on_path(environment).map(identify).filter(|(candidate, _)| !matches!(candidate, Candidate::Cache)).collect();
    let named: Vec<_> =
        build_variables::all().filter_map(|name| Some((name, identify(named_by(name, environment)?)))).collect();
    let is_set_up =
        on_path.iter().chain(named.iter().map(|(_, identified)| identified)).any(|(candidate, _)| is_ours(candidate));
    if !is_set_up && !undo::is_active(environment) {
        return (Activation::Inactive, None);
    }

    let mut ways_around = Vec::new();
    match on_path.first() {
        Some((candidate, _)) if is_ours(candidate) => {}
        Some((_, nvcc)) => ways_around.push(format!("{} comes before it on PATH", text::of(nvcc))),
        None => ways_around.push("it is not on PATH".to_owned()),
    }
    let around = named.iter().filter(|(_, (candidate, _))| matches!(candidate, Candidate::Compiler(_)));
    ways_around.extend(around.map(|(name, (_, path))| format!("{name} leads to {}", text::of(path))));
    if ways_around.is_empty() {
        return (Activation::Active, None);
    }
    let finding =
        Finding::warning(Id::ShimBypassed, format!("builds can bypass the shim: {}", ways_around.join(", and ")));
    (Activation::Bypassed, Some(finding.fix(Remedy::Activate).fix(Remedy::Run)))
}
