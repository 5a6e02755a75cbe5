//! After `--auto` has switched toolkits, finds out whether a compile that failed would pass with the build's own.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use super::events::{Event, EventFile, Failure};
use crate::resolve::{Lesson, Need};
use crate::sys::{Environment, child, platform, text};
use crate::variables;

/// No compile that anyone waits for takes longer.
const DEADLINE: Duration = Duration::from_secs(6 * 3600);

const OUTPUT_OPTIONS: [&str; 4] = ["-o", "--output-file", "-MF", "--dependency-output"];

/// The arguments, with all that the compile writes sent to this folder.
fn with_outputs_in(folder: &Path, arguments: &[OsString]) -> Vec<OsString> {
    let mut kept = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let word = text::of(argument);
        match word.split_once('=') {
            Some((option, _)) if OUTPUT_OPTIONS.contains(&option) => {}
            None if OUTPUT_OPTIONS.contains(&word.as_str()) => drop(arguments.next()),
            _ => kept.push(argument.clone()),
        }
    }
    // With no name of its own, a dependency file is written beside the result.
    kept.extend(["-o".into(), folder.join("result").into()]);
    kept
}

/// Only one failed compile of a run is tried, since the others would tell the same.
fn is_first_to_try(events: &EventFile) -> bool {
    let own = std::process::id();
    events.add([Event::BeganTrials { process: own }]);
    let first = events.read().into_iter().find(|event| matches!(event, Event::BeganTrials { .. }));
    matches!(first, Some(Event::BeganTrials { process }) if process == own)
}

pub fn try_it(failure: &mut Failure, arguments: &[OsString], environment: &Environment) {
    let Some(source) = failure.source.as_ref().and_then(|source| source.path().file_name()).map(text::of) else {
        return;
    };
    match passes_with_it(arguments, environment) {
        Some(true) => {
            let why = format!("{source} compiles with the build's own toolkit, and not with the one that --auto took");
            failure.unmet.push(Lesson::new(Need::BuildsOwn, why));
        }
        passes => failure.fails_with_own_toolkit = passes.is_some(),
    }
}

fn passes_with_it(arguments: &[OsString], environment: &Environment) -> Option<bool> {
    let own = environment.get(variables::BUILDS_OWN).filter(|_| cfg!(unix))?;
    EventFile::of_this_run(environment).filter(is_first_to_try)?;

    // The results must not land among the build's files, which are of another toolkit.
    let scratch = tempfile::tempdir().ok()?;
    let arguments = with_outputs_in(scratch.path(), arguments);
    let mut environment = environment.clone();
    environment.unset(variables::EVENTS);
    environment.set(variables::LOG, "off");
    environment.set(variables::TRIAL, "1");
    let mut trial = environment.command(platform::own_executable().ok()?);
    trial.args(["run", "--auto", "--offline", "--nvcc"]).arg(own).args(["--", "nvcc"]).args(arguments);
    let passes = child::output(&trial, DEADLINE).ok()?.succeeded;
    tracing::debug!(passes, "tried the compile with the build's own toolkit");
    Some(passes)
}
