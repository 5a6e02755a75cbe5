//! Tells of one compile, on stderr and in the log.

use super::Decision;
use crate::advice::Error;
use crate::mend::Warning;
use crate::report::{self, log, wording};
use crate::settings;
use crate::sys::{Environment, text};

pub fn tell(decision: &Decision<'_>, refusal: Option<&Error>, quiet: bool, environment: &Environment) {
    let (plan, toolkit) = (&decision.plan, decision.facts.toolkit);
    let mut lines = Vec::new();
    if refusal.is_none() {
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
    if let Some(path) = settings::log_path(environment)
        && let Err(cause) = log::append(&path, &text::json(&decision.record(refusal)))
        && !lines.is_empty()
    {
        lines.push(format!("this is not in the log, {}: {cause}", text::of(path)));
    }
    report::say_all(lines);
}
