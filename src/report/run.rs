//! What the compiles of one `run --report` tell their parent, and the summary that it makes of that.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Remark;
use super::summary::tally;
use crate::advice::Severity;
use crate::sys::{Environment, text};
use crate::variables;

const MOST_KINDS: usize = 12;
const MOST_FILES: usize = 8;
const MOST_STRETCHES: usize = 6;

/// Line numbers, by file.
pub type SourceLines = BTreeMap<String, BTreeSet<u32>>;

#[derive(Default, Serialize, Deserialize)]
pub struct Call {
    /// Empty for a command that was passed on with nothing to say.
    pub remarks: Vec<Remark>,
    pub switched_off: SourceLines,
    pub prunable: Option<super::pruning::Prunable>,
    /// The version of the PyTorch whose headers the compile was given.
    pub pytorch: Option<String>,
    pub failure: Option<super::lessons::Failure>,
}

pub fn is_wanted(environment: &Environment) -> bool {
    environment.get(variables::REPORT).is_some()
}

/// The file is never made here: once the run has ended, nobody would read or remove it.
pub fn send(call: &Call, environment: &Environment) {
    let Some(path) = environment.get(variables::REPORT) else { return };
    let sent = File::options()
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all((text::json(call) + "\n").as_bytes()));
    tracing::debug!(?sent, "told `run --report` of this call");
}

pub fn receive(path: &Path) -> io::Result<Vec<Call>> {
    Ok(fs::read(path)?.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect())
}

/// Each kind of thing that happened, once. Empty when there is nothing to tell.
pub fn summary(calls: &[Call]) -> Vec<String> {
    let tally_of = |severity| {
        let remarks = calls.iter().flat_map(|call| &call.remarks).filter(|remark| remark.severity == severity);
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

/// Formats a file's lines like `op.cu:3-5, 9`.
pub fn places(file: &str, numbers: &BTreeSet<u32>, most_stretches: usize) -> String {
    let numbers: Vec<u32> = numbers.iter().copied().collect();
    let stretch = |stretch: &[u32]| match stretch {
        [first, .., last] => format!("{first}-{last}"),
        _ => text::list(stretch, ""),
    };
    let mut stretches: Vec<String> = numbers.chunk_by(|line, next| line + 1 == *next).map(stretch).collect();
    if stretches.len() > most_stretches {
        stretches.splice(most_stretches.., ["...".to_owned()]);
    }
    format!("{file}:{}", stretches.join(", "))
}
