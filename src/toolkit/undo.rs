//! Remembers what an activation changed, in a variable, so that it can be taken back.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};

use crate::advice::{Error, Result};
use crate::sys::Environment;
use crate::sys::text::{self, Packed};
use crate::toolkit::build_variables;
use crate::variables;

const FORMAT: &str = "2,";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// `ours` is a digest of our value, which tells whether the user has set another since.
    Replaced {
        ours: u64,
        before: Option<Packed>,
    },
    Inserted(Packed),
}

pub fn remember(steps: &[(String, Step)], environment: &mut Environment) {
    environment.set(variables::UNDO, format!("{FORMAT}{}", BASE64.encode(text::json(&steps))));
}

fn steps(environment: &Environment) -> Vec<(String, Step)> {
    let value = environment.get(variables::UNDO).map(text::of).unwrap_or_default();
    let encoded = value.strip_prefix(FORMAT).unwrap_or_default();
    let mut steps: Vec<(String, Step)> =
        serde_json::from_slice(&BASE64.decode(encoded).unwrap_or_default()).unwrap_or_default();
    // Names end up in shell code.
    steps.retain(|(name, _)| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
    steps
}

/// Fails in a shell whose activation can't be taken back, because another release wrote it down in its own way.
pub fn expect_our_format(environment: &Environment) -> Result<()> {
    if environment.get(variables::UNDO).is_some_and(|value| !text::of(value).starts_with(FORMAT)) {
        return Err(Error::new("another release of nvcc-shim activated this shell, and this one can't take that back")
            .hint("open a new terminal, and activate the shim again there"));
    }
    Ok(())
}

fn still_holds(environment: &Environment, name: &str, ours: u64) -> bool {
    environment.get(name).is_some_and(|value| text::digest(value) == ours)
}

pub fn is_active(environment: &Environment) -> bool {
    environment.get(variables::UNDO).is_some()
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
        environment.unset(variables::UNDO);
    }
    environment
}

/// The environment in which to pick a toolkit. With our variables out of the way, a toolkit that was put on PATH or
/// into `CUDA_HOME` since wins, and otherwise our entry on PATH keeps the same toolkit.
pub fn without_our_values(active: &Environment) -> Environment {
    let mut environment = active.clone();
    for (name, step) in steps(active) {
        let leads_to_nvcc = build_variables::all().any(|known| known == name);
        if leads_to_nvcc && matches!(step, Step::Replaced { ours, .. } if still_holds(active, &name, ours)) {
            environment.unset(&name);
        }
    }
    environment
}
