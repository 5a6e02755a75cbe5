//! Tells of one compile, on stderr and in the log.

use super::Decision;
use super::events::EventFile;
use crate::report::{self, LogRecord, Outcome, log, wording};
use crate::rewrite::Warning;
use crate::settings::{self, Settings};
use crate::sys::{Environment, text};
use crate::toolkit::undo;
use crate::variables;

pub fn tell(decision: &Decision<'_>, record: &LogRecord, settings: &Settings, environment: &Environment) {
    let (quiet, is_refused) = (settings.quiet, record.outcome == Outcome::Refused);
    let (plan, toolkit) = (&decision.plan, decision.facts.toolkit);
    let mut lines = Vec::new();
    // A run that ends with a report says each thing once, there.
    if !is_refused && EventFile::of_this_run(environment).is_none() {
        if !quiet {
            lines = wording::changes(plan, toolkit);
        }
        let shown = plan.warnings.iter().filter(|warning| match warning {
            Warning::FitsNoDetectedGpu(_) => false,
            Warning::StaleMacro(_) => !quiet,
            _ => true,
        });
        lines.extend(shown.map(|warning| wording::warning(warning, plan, toolkit)));
    }
    // A build may read any stderr as nvcc's, so doubts are only added to other lines. `run` and `env` print their own.
    if (is_refused || !lines.is_empty()) && !undo::is_active(environment) {
        let doubts = settings.gpus.iter().flat_map(|list| list.doubts(variables::GPUS));
        lines.extend(doubts.map(|doubt| format!("warning: {doubt}")));
    }
    if let Some(path) = settings::log_path(environment)
        && let Err(cause) = log::append(&path, &text::json(record))
        && !lines.is_empty()
    {
        lines.push(format!("this is not in the log, {}: {cause}", text::of(path)));
    }
    report::say_all(lines);
}
