//! Sums up what the compiles of one run have reported.

use crate::advice::Severity;
use crate::report::Remark;
use crate::report::summary::tally;
use crate::shim::events::{Call, SourceLines};
use crate::shim::switched_off::places;
use crate::sys::text;

const MOST_KINDS: usize = 12;
const MOST_FILES: usize = 8;
const MOST_STRETCHES: usize = 6;

/// Each kind of thing that happened, once. Empty when there is nothing to tell.
pub fn summary(calls: &[Call], remarks: &[Remark]) -> Vec<String> {
    let tally_of = |severity| {
        let remarks = remarks.iter().filter(|remark| remark.severity == severity);
        let label = if severity == Severity::Error { "refused: " } else { "" };
        tally(remarks.map(|remark| format!("{label}{}", remark.text)))
    };
    // The worst kinds come first, so that what is cut for room is harmless.
    let tallies: Vec<_> = [Severity::Error, Severity::Warning, Severity::Note].into_iter().flat_map(tally_of).collect();

    let mut lines = Vec::new();
    for tally in tallies.iter().take(MOST_KINDS) {
        let mut message = tally.what.lines();
        lines.push(format!("{}: {}", text::counted(tally.count, "time"), message.next().unwrap_or_default()));
        lines.extend(message.map(|line| format!("  {line}")));
    }
    if tallies.len() > MOST_KINDS {
        lines.push(format!("and {} more kinds, which `nvcc-shim log --summary` shows", tallies.len() - MOST_KINDS));
    }

    let mut switched_off = SourceLines::new();
    for (file, numbers) in calls.iter().flat_map(|call| &call.switched_off) {
        switched_off.entry(file.clone()).or_default().extend(numbers);
    }
    if !switched_off.is_empty() {
        lines.push(
            "warning: a rewrite switched off these lines; host code that counts on them may give wrong answers:"
                .to_owned(),
        );
        let places = switched_off.iter().take(MOST_FILES).map(|(file, numbers)| places(file, numbers, MOST_STRETCHES));
        lines.extend(places.map(|places| format!("  {places}")));
    }
    if switched_off.len() > MOST_FILES {
        lines.push(format!(
            "  and lines in {} more files, which `nvcc-shim explain` shows",
            switched_off.len() - MOST_FILES
        ));
    }
    lines
}
