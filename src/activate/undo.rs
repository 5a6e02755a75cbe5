//! Remembers what an activation changed, in a variable, so that it can be taken back.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};

use crate::sys::Environment;
use crate::sys::text::{self, Packed};
use crate::toolkit::variables;

/// Holds a format number, a comma, and the steps. In format 2 those are JSON in base64, which no shell expands.
const VARIABLE: &str = "_NVCC_SHIM_UNDO";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// Holds a digest of our value, to tell whether the user has set another since.
    Replaced {
        ours: u64,
        before: Option<Packed>,
    },
    Inserted(Packed),
}

pub fn remember(steps: &[(String, Step)], environment: &mut Environment) {
    environment.set(VARIABLE, format!("2,{}", BASE64.encode(text::json(&steps))));
}

fn steps(environment: &Environment) -> Vec<(String, Step)> {
    let value = environment.get(VARIABLE).map(text::of).unwrap_or_default();
    let mut steps: Vec<(String, Step)> = match value.split_once(',') {
        Some(("1", steps)) => steps.replace('~', "%").split(',').filter_map(step_in_format_1).collect(),
        Some(("2", steps)) => serde_json::from_slice(&BASE64.decode(steps).unwrap_or_default()).unwrap_or_default(),
        _ => Vec::new(),
    };
    // Names end up in shell code.
    steps.retain(|(name, _)| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    steps
}

fn step_in_format_1(step: &str) -> Option<(String, Step)> {
    let unpacked = |value| Packed(text::unpack(value));
    let replaced = |ours, before| Some(Step::Replaced { ours: u64::from_str_radix(ours, 16).ok()?, before });
    let (name, step) = match step.split(':').collect::<Vec<_>>()[..] {
        [name, "was", ours, before] => (name, replaced(ours, Some(unpacked(before)))?),
        [name, "new", ours] => (name, replaced(ours, None)?),
        [name, "added", entry] => (name, Step::Inserted(unpacked(entry))),
        _ => return None,
    };
    Some((name.to_owned(), step))
}

fn still_holds(environment: &Environment, name: &str, ours: u64) -> bool {
    environment.get(name).is_some_and(|value| text::digest(value) == ours)
}

pub fn is_active(environment: &Environment) -> bool {
    environment.get(VARIABLE).is_some()
}

/// The environment as it was before, with whatever the user has changed since.
pub fn deactivated(active: &Environment) -> Environment {
    let mut environment = active.clone();
    for (name, step) in &steps(active) {
        match step {
            Step::Replaced { ours, .. } if !still_holds(&environment, name, *ours) => {}
            Step::Replaced { before: Some(before), .. } => environment.set(name, &before.0),
            Step::Replaced { before: None, .. } => environment.unset(name),
            Step::Inserted(entry) => {
                let mut entries = environment.entries(name);
                if let Some(position) = entries.iter().position(|other| other == entry.path()) {
                    entries.remove(position);
                    environment.set(name, std::env::join_paths(entries).unwrap_or_default());
                }
            }
        }
    }
    if is_active(active) {
        environment.unset(VARIABLE);
    }
    environment
}

/// For picking a toolkit. With our variables out of the way, one that was put on PATH or into
/// `CUDA_HOME` since wins, and otherwise our entry on PATH keeps the same one.
pub fn without_our_values(active: &Environment) -> Environment {
    let mut environment = active.clone();
    for (name, step) in steps(active) {
        let leads_to_nvcc = variables::all().any(|known| known == name);
        if leads_to_nvcc && matches!(step, Step::Replaced { ours, .. } if still_holds(active, &name, ours)) {
            environment.unset(&name);
        }
    }
    environment
}
