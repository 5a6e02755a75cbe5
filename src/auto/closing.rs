//! The report at the end of a run.

use std::ffi::OsString;

use super::Session;
use super::attempt::CommandAttempt;
use super::bypass::ways_around;
use super::outputs::Outputs;
use crate::advice::Remedy;
use crate::report::{self};
use crate::resolve::{Need, Start};
use crate::sys::Environment;

/// These ids say only that something failed, which the user can see.
const NO_CAUSE: [&str; 2] = ["other-error", "cause-not-in-log"];

/// `more` are lines about the run as a whole.
pub fn report(
    attempt: &CommandAttempt,
    command: &[OsString],
    active: &Environment,
    more: Vec<String>,
    session: &Session<'_>,
) {
    let mut lines = super::summary::summary(&attempt.calls, &attempt.remarks);
    let outputs = Outputs::search(attempt.start);
    lines.extend(ways_around(command, &outputs, !attempt.calls.is_empty(), active));
    let causes = causes(attempt, session);
    if attempt.calls.is_empty() && attempt.ended.has_failed() && causes.is_empty() {
        lines.push(
            "the command failed, and never called the shim: it stopped before any compile, or used another nvcc"
                .to_owned(),
        );
    }
    let half_mended = attempt.failures().find_map(|failure| Some((failure.tried.first()?, failure.first_error()?)));
    if let Some((lesson, error)) = half_mended.filter(|_| attempt.ended.has_failed()) {
        lines.push(format!("{} was not enough for a compile, which then failed with: {error}", lesson.action()));
    }
    lines.extend(causes);
    for lesson in attempt.unmet() {
        if let Need::Started(Start::WithOurNvccFor(path)) = &lesson.need {
            lines.extend(
                outputs.lines_that_name(path).map(|place| format!("  {place} names {path}; write plain `nvcc` there")),
            );
        }
    }
    lines.extend(more);
    if !lines.is_empty() {
        report::conclude(&[&["in this run:".to_owned()], &lines[..]].concat());
    }
}

fn causes(attempt: &CommandAttempt, session: &Session<'_>) -> Vec<String> {
    let findings = attempt.diagnosis.as_ref().map(|diagnosis| session.findings(diagnosis)).unwrap_or_default();
    let mut lines = Vec::new();
    for finding in findings.into_iter().filter(|finding| !NO_CAUSE.contains(&finding.id)) {
        lines.push(format!("the command failed because {}", finding.message));
        let fixes = finding.fixes.iter().filter(|fix| !matches!(fix, Remedy::RunAuto | Remedy::Run));
        lines.extend(
            fixes.enumerate().map(|(index, fix)| format!("  {} {fix}", if index == 0 { "fix:" } else { " or:" })),
        );
    }
    lines
}
