//! After `--auto` has switched toolkits, finds out whether a compile that failed would pass with the build's own.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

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
pub fn lesson_of_a_trial(arguments: &[OsString], sources: &[Vec<u8>], environment: &Environment) -> Option<Lesson> {
    let own = environment.get(variables::BUILDS_OWN).filter(|_| cfg!(unix))?;
    let source = text::of_bytes(sources.first()?);
    File::create_new(environment.absolute_path(variables::LESSONS)?.with_file_name("tried-own-toolkit")).ok()?;

    // The results must not land among the build's files, which are of another toolkit.
    let scratch = tempfile::tempdir().ok()?;
    let arguments = with_outputs_in(scratch.path(), arguments);
    let mut environment = environment.clone();
    [variables::REPORT, variables::LESSONS].into_iter().for_each(|name| environment.unset(name));
    environment.set(variables::LOG, "off");
    environment.set(variables::TRIAL, "1");
    let mut trial = environment.command(platform::own_executable().ok()?);
    trial.args(["run", "--auto", "--offline", "--nvcc"]).arg(own).args(["--", "nvcc"]).args(arguments);
    let passes = child::output(&trial, DEADLINE).ok()?.succeeded;
    tracing::debug!(passes, "tried the compile with the build's own toolkit");
    passes.then(|| {
        Lesson::new(
            Need::BuildsOwn,
            format!("{source} compiles with the build's own toolkit, and not with the one that --auto took"),
        )
    })
}
