//! `run --report`: stays as the command's parent, and tells what happened once it has ended.

use std::ffi::{OsStr, OsString};
use std::io;
use std::time::SystemTime;

use super::bypass::ways_around;
use super::outputs::Outputs;
use super::unloadable;
use crate::report::{self, run};
use crate::sys::{Environment, platform};

/// Gives the command's exit code. The error is that it couldn't be started.
pub fn run_and_report(program: &OsStr, arguments: &[OsString], active: &Environment) -> io::Result<i32> {
    let inbox = match tempfile::Builder::new().prefix("nvcc-shim-report-").tempfile() {
        Ok(file) => file.into_temp_path(),
        Err(cause) => {
            report::say(&format!("warning: there will be no report: {cause}"));
            return platform::become_command(program, arguments, active);
        }
    };
    let mut with_inbox = active.clone();
    with_inbox.set(crate::variables::REPORT, std::path::absolute(&inbox)?);

    let notebook = tempfile::NamedTempFile::new()?;
    with_inbox.set(crate::variables::LESSONS, notebook.path());
    let start = SystemTime::now();
    let ended = platform::run_as_parent(program, arguments, &with_inbox, None)?;
    let calls = run::receive(&inbox).unwrap_or_default();
    drop(inbox);
    // This run may itself be part of another.
    calls.iter().for_each(|call| run::send(call, active));

    let mut lines = run::summary(&calls);
    let command = [&[program.to_owned()], arguments].concat();
    let outputs = Outputs::search(start);
    lines.extend(ways_around(&command, &outputs, !calls.is_empty(), active));
    if !calls.is_empty() {
        lines.extend(unloadable::warning(&outputs, active));
    }
    if calls.is_empty() && ended.has_failed() {
        lines.push(
            "the command failed, and never called the shim: it stopped before any compile, or used another nvcc"
                .to_owned(),
        );
    }
    if !lines.is_empty() {
        report::conclude(&[&["in this run:".to_owned()], &lines[..]].concat());
    }
    Ok(ended.pass_on())
}
