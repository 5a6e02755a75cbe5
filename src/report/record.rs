//! One line of the log. It holds no word of the command but its targets and the names of its
//! sources, since a `-D` can hold a secret.

use serde::Serialize;

use super::wording;
use crate::arch::Target;
use crate::error::Error;
use crate::plan::{Action, Change, Plan, Warning};
use crate::text;
use crate::toolkit::Toolkit;

pub const LOG_FORMAT: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Rewritten,
    Refused,
    Warned,
    /// Never logged; `explain` shows it.
    Unchanged,
}

impl Outcome {
    pub fn of(plan: &Plan) -> Self {
        match plan.action {
            Action::Rewrite(_) => Self::Rewritten,
            Action::Refuse(_) => Self::Refused,
            Action::Pass(_) if plan.warnings.is_empty() => Self::Unchanged,
            Action::Pass(_) => Self::Warned,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct LogRecord<'a> {
    format: u64,
    time: String,
    pub outcome: Outcome,
    cwd: String,
    sources: Vec<String>,
    nvcc: String,
    cuda: String,
    asked: &'a [Target],
    pub built: &'a [Target],
    changes: &'a [Change],
    pub message: String,
}

impl<'a> LogRecord<'a> {
    pub fn new(plan: &'a Plan, refusal: Option<&Error>, sources: &[Vec<u8>], toolkit: &Toolkit) -> Self {
        let lines: Vec<String> = match refusal {
            Some(error) => [error.message.clone()].into_iter().chain(error.explanation()).collect(),
            None => {
                let warnings = plan.warnings.iter().map(|warning| match warning {
                    Warning::StaleMacro(definition) => wording::stale_macro("a macro", definition.number),
                    _ => wording::warning(warning, plan, toolkit),
                });
                wording::changes(&plan.changes, toolkit).into_iter().chain(warnings).collect()
            }
        };
        Self {
            format: LOG_FORMAT,
            time: format!("{:.0}", jiff::Timestamp::try_from(std::time::SystemTime::now()).unwrap_or_default()),
            outcome: Outcome::of(plan),
            cwd: std::env::current_dir().map(text::of).unwrap_or_default(),
            sources: sources.iter().map(|name| text::of_bytes(name)).collect(),
            nvcc: text::of(&toolkit.nvcc),
            cuda: toolkit.version.to_string(),
            asked: &plan.asked,
            built: if refusal.is_some() { &[] } else { &plan.built },
            changes: &plan.changes,
            message: lines.join("\n"),
        }
    }
}
