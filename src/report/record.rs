//! One line of the log. It holds no argument of the command but its targets and the names of its
//! sources, since a `-D` can hold a secret.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::wording;
use crate::advice::{Error, Severity};
use crate::resolve::Lesson;
use crate::rewrite::nvcc::Toolkit;
use crate::rewrite::{Action, Change, Plan, Reason, Warning};
use crate::sys::text;

pub const LOG_FORMAT: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Rewritten,
    Refused,
    Warned,
    /// `--auto` or `--cuda` changed something before the build.
    Prepared,
    /// This outcome is never logged; only `explain` shows it.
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

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Names are text here, so that a later release's targets and reasons can be read too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogRecord {
    format: u64,
    pub time: String,
    pub outcome: Outcome,
    pub cwd: String,
    pub sources: Vec<String>,
    nvcc: String,
    cuda: String,
    asked: Vec<String>,
    pub built: Vec<String>,
    pub changes: Vec<LoggedChange>,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedChange {
    from: String,
    to: Vec<String>,
    reason: String,
}

/// One thing that is said of a compile. A refusal is the only kind that has several lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remark {
    pub severity: Severity,
    pub text: String,
}

impl Remark {
    pub fn all_for(plan: &Plan, refusal: Option<&Error>, toolkit: &Toolkit) -> Vec<Self> {
        if let Some(error) = refusal {
            let text = text::list([error.message.clone()].into_iter().chain(error.explanation()), "\n");
            return vec![Self { severity: Severity::Error, text }];
        }
        let warnings = plan.warnings.iter().map(|warning| match warning {
            Warning::StaleMacro(definition) => wording::stale_macro("a macro", definition.number),
            _ => wording::warning(warning, plan, toolkit),
        });
        let changes = wording::changes(plan, toolkit).into_iter().map(|text| Self { severity: Severity::Note, text });
        changes.chain(warnings.map(|text| Self { severity: Severity::Warning, text })).collect()
    }
}

/// One thing that `--auto` or `--cuda` changed for a whole build.
pub struct Preparation {
    pub reason: &'static str,
    pub from: String,
    pub to: String,
    pub message: String,
}

impl LoggedChange {
    fn new(from: String, to: String, reason: &str) -> Self {
        Self { from, to: vec![to], reason: reason.to_owned() }
    }

    fn of(change: &Change) -> Self {
        match change {
            Change::Target(change) => {
                Self { from: change.from.to_string(), to: names(&change.to), reason: change.reason.to_string() }
            }
            Change::HostCompiler { from, to } => Self::new(
                from.as_ref().map_or_else(|| "default host compiler".to_owned(), text::of),
                text::of(to),
                "host-compiler",
            ),
            Change::OtherToolkit { folder, own, .. } => Self::new(text::of(folder), text::of(own), "other-toolkit"),
            Change::Pruned { left_out, kept, .. } => {
                Self { from: text::list(left_out, ", "), to: names(kept), reason: "pruned".to_owned() }
            }
            Change::Compression { mode, .. } => {
                Self::new(format!("-compress-mode={mode}"), "speed".to_owned(), "compression")
            }
            Change::Glibc => Self::new("glibc's newest maths functions".to_owned(), "hidden".to_owned(), "glibc"),
        }
    }

    /// A few words that are the same each time that this change is made.
    pub fn topic(&self) -> String {
        let Self { from, to, reason } = self;
        if *reason == Reason::PtxAdded.to_string() {
            format!("{} added", to.join(", "))
        } else if *reason == Reason::KnownGpu.to_string() {
            format!("{} added for GPU {from}", to.join(", "))
        } else {
            format!("{from} -> {}", wording::images(to))
        }
    }
}

fn names(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

impl LogRecord {
    pub fn new(plan: &Plan, refusal: Option<&Error>, sources: &[Vec<u8>], toolkit: &Toolkit) -> Self {
        let message = text::list(Remark::all_for(plan, refusal, toolkit).into_iter().map(|remark| remark.text), "\n");
        Self {
            sources: sources.iter().map(|name| text::of_bytes(name)).collect(),
            asked: names(&plan.asked),
            built: if refusal.is_some() { Vec::new() } else { names(&plan.built) },
            changes: plan.changes.iter().map(LoggedChange::of).collect(),
            ..Self::here_and_now(Outcome::of(plan), message, toolkit)
        }
    }

    pub fn of_preparations(preparations: &[Preparation], toolkit: &Toolkit) -> Self {
        let change = |made: &Preparation| LoggedChange::new(made.from.clone(), made.to.clone(), made.reason);
        let message = text::list(preparations.iter().map(|made| &made.message), "\n");
        Self {
            changes: preparations.iter().map(change).collect(),
            ..Self::here_and_now(Outcome::Prepared, message, toolkit)
        }
    }

    /// The record of a compile that passed once its own errors had been heeded.
    pub fn of_mends(mends: &[Lesson], sources: &[Vec<u8>], toolkit: &Toolkit) -> Self {
        let change = |lesson: &Lesson| LoggedChange::new(lesson.why.clone(), lesson.action(), "mended");
        Self {
            sources: sources.iter().map(|name| text::of_bytes(name)).collect(),
            changes: mends.iter().map(change).collect(),
            ..Self::here_and_now(Outcome::Rewritten, text::list(mends.iter().map(Lesson::in_words), "\n"), toolkit)
        }
    }

    fn here_and_now(outcome: Outcome, message: String, toolkit: &Toolkit) -> Self {
        Self {
            format: LOG_FORMAT,
            time: format!("{:.0}", jiff::Timestamp::try_from(std::time::SystemTime::now()).unwrap_or_default()),
            outcome,
            cwd: std::env::current_dir().map(text::of).unwrap_or_default(),
            sources: Vec::new(),
            nvcc: text::of(&toolkit.nvcc),
            cuda: toolkit.release.in_full().to_string(),
            asked: Vec::new(),
            built: Vec::new(),
            changes: Vec::new(),
            message,
        }
    }
}
