//! After `--auto` has switched toolkits, finds out whether a compile that failed would pass with the build's own.

use std::ffi::OsString;
use std::fs::File;
use std::time::Duration;

use crate::resolve::{Lesson, Need};
use crate::sys::{Environment, child, platform, text};
use crate::variables;

/// No compile that anyone waits for takes longer.
const DEADLINE: Duration = Duration::from_secs(6 * 3600);

/// Only one failed compile of a run is tried, since the others would tell the same.
pub fn lesson_of_a_trial(arguments: &[OsString], sources: &[Vec<u8>], environment: &Environment) -> Option<Lesson> {
    let own = environment.get(variables::BUILDS_OWN).filter(|_| cfg!(unix))?;
    let source = text::of_bytes(sources.first()?);
    File::create_new(environment.absolute_path(variables::LESSONS)?.with_file_name("tried-own-toolkit")).ok()?;

    // The result must not land among the build's objects, which are of another toolkit.
    let scratch = tempfile::tempdir().ok()?;
    let mut arguments = arguments.to_vec();
    match arguments.iter().position(|argument| argument == "-o" || argument == "--output-file") {
        Some(option) => *arguments.get_mut(option + 1)? = scratch.path().join("result").into(),
        None => arguments.extend(["-o".into(), scratch.path().join("result").into()]),
    }
    let mut environment = environment.clone();
    [variables::REPORT, variables::LESSONS].into_iter().for_each(|name| environment.unset(name));
    environment.set(variables::LOG, "off");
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
