//! The loop around a build: activate, run it, learn from its failure, and run it again.

use std::ffi::OsString;
use std::io;

use super::Session;
use super::attempt::{CommandAttempt, Mailbox};
use super::build_tool::BuildTool;
use super::learning::Lessons;
use super::memory::ProjectMemory;
use super::python_builds::PythonBuild;
use super::stale::Leftovers;
use super::{closing, learning, start};
use crate::advice::Result;
use crate::report;
use crate::resolve::{Lesson, Need};
use crate::sys::{Environment, platform, text};

const USUAL_RETRIES: u32 = 3;

/// What one attempt is started with.
struct Prepared {
    command: Vec<OsString>,
    active: Environment,
}

impl Session<'_> {
    /// Gives the last attempt's exit code. The inner error is that the command couldn't be started.
    pub fn run(&self, wants_report: bool, retries: Option<u32>) -> Result<io::Result<i32>> {
        let given = &self.options.command;
        let is_a_build = BuildTool::of(given).is_some();
        let retries = retries.or(is_a_build.then_some(USUAL_RETRIES)).filter(|_| self.is_auto());
        let memory = ProjectMemory::of(given, self.environment);
        let mut lessons =
            Lessons { learned: Vec::new(), remembered: if self.is_auto() { memory.read() } else { Vec::new() } };
        let mut python = PythonBuild::of(self, wants_report && retries > Some(0));
        let mut prepared = self.prepare(&mut lessons, &mut python)?;
        let mut first_error: Option<String> = None;
        let mut leftovers = Leftovers::of(self);

        for reruns in 0.. {
            let mailbox = match wants_report.then(Mailbox::new) {
                Some(Ok(mailbox)) => mailbox,
                unmade => {
                    report::say_all(
                        unmade
                            .and_then(io::Result::err)
                            .map(|cause| format!("warning: there will be no report: {cause}")),
                    );
                    break;
                }
            };
            leftovers.before(&lessons.all(), &prepared.active, self.settings.quiet);
            let attempt = mailbox.run(&prepared.command, &prepared.active, &lessons.all(), retries.is_some());
            leftovers.give_times_back();
            let attempt = match attempt {
                Ok(attempt) => attempt,
                Err(cause) => return Ok(Err(cause)),
            };
            let stale = leftovers.after(&attempt, &prepared.active);
            let mut new = if self.is_auto() {
                learning::that_would_help(&attempt, &lessons, &prepared.active, self)
            } else {
                Vec::new()
            };
            let rerun = python.as_mut().and_then(|python| python.review(&attempt, &prepared.active));
            let mut reasons = stale.reasons.clone();
            let had = lessons.all();
            // The true cause is then known, whatever the output seems to say.
            if let Some(rerun) = rerun {
                new.clear();
                reasons.push(rerun.why);
                lessons.learned.extend(rerun.lessons.into_iter().filter(|lesson| !lesson.is_among(&had)));
            }
            lessons.learned.extend(
                new.iter()
                    .chain(attempt.heeded.iter().filter(|lesson| !lesson.is_among(&had) && !lesson.is_among(&new)))
                    .cloned(),
            );
            memory.add(&lessons.learned);

            if !(new.is_empty() && reasons.is_empty()) && retries.is_some_and(|retries| reruns < retries) {
                if let Some(next) = self.prepare_rerun(&new, &reasons, &mut lessons, &mut python, &prepared) {
                    first_error = first_error.or_else(|| attempt.first_error());
                    prepared = next;
                    continue;
                }
                new.clear();
            }
            let mut more = [stale.warnings, outlook(&attempt, &new, stale.reasons, first_error)].concat();
            more.extend(python.iter().flat_map(PythonBuild::warnings));
            closing::report(&attempt, &prepared.command, &prepared.active, more, self);
            let has_passed = python.is_some_and(|python| python.is_rebuilding()) && !attempt.ended.was_interrupted;
            return Ok(Ok(if has_passed { 0 } else { attempt.ended.pass_on() }));
        }
        Ok(become_command(&prepared.command, &prepared.active))
    }

    fn prepare(&self, lessons: &mut Lessons, python: &mut Option<PythonBuild<'_>>) -> Result<Prepared> {
        let mut active = self.activate_with(lessons)?;
        let mut command = start::heed(&lessons.all(), self, &mut active);
        if self.is_auto() {
            super::meson::name_the_shim(&mut command, &active);
        }
        if let Some(python) = python {
            python.prepare(&lessons.all(), &mut command, &mut active);
        }
        Ok(Prepared { command, active })
    }

    /// `None` where the new lessons can't be heeded after all, as when a download fails.
    fn prepare_rerun(
        &self,
        new: &[Lesson],
        reasons: &[String],
        lessons: &mut Lessons,
        python: &mut Option<PythonBuild<'_>>,
        last: &Prepared,
    ) -> Option<Prepared> {
        let learned = new.iter().map(|lesson| format!("{}; {}", lesson.why, lesson.action()));
        let changes = text::list(learned.chain(reasons.iter().cloned()), "; and ");
        report::conclude(&[format!("running the command again: {changes}")]);
        learning::log(new, &last.active);
        let next = self.prepare(lessons, python).inspect_err(report::warn).ok()?;
        let is_for_the_prefix = |lesson: &Lesson| matches!(lesson.need, Need::Releases(_) | Need::BuildsOwn);
        let is_in_vain = reasons.is_empty()
            && new.iter().all(is_for_the_prefix)
            && next.active.get("CUDA_HOME") == last.active.get("CUDA_HOME");
        (!is_in_vain).then_some(next)
    }
}

fn become_command(command: &[OsString], active: &Environment) -> io::Result<i32> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
    platform::become_command(program, arguments, active)
}

/// What the report says of the attempts: that another would do better, or that those made were in vain.
fn outlook(last: &CommandAttempt, new: &[Lesson], stale: Vec<String>, first_error: Option<String>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(error) = first_error.filter(|_| last.ended.has_failed() && !last.ended.was_interrupted) {
        lines.push(format!("running the command again did not make it pass. Its first error was: {error}"));
    }
    if !new.is_empty() || !stale.is_empty() {
        let changes = text::list(new.iter().map(Lesson::action).chain(stale), ", and ");
        lines.push(format!("the same command will do better if you run it again, by {changes}"));
    }
    lines
}
