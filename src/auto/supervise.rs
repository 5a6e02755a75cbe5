//! The loop around a build: activate, run it, learn from its failure, and run it again.

use std::ffi::OsString;
use std::io;

use super::Session;
use super::attempt::{CommandAttempt, Mailbox};
use super::build_tool::{self, BuildTool};
use super::learning::Lessons;
use super::memory::ProjectMemory;
use super::python_builds::PythonBuild;
use super::stale::{Aftermath, Leftovers};
use super::{closing, learning, meson, start};
use crate::advice::Result;
use crate::report;
use crate::resolve::{Lesson, Need};
use crate::rewrite::Mode;
use crate::sys::{Environment, platform, text};
use crate::toolkit::activate;

const USUAL_RETRIES: u32 = 3;

/// What one attempt is started with.
struct Prepared {
    command: Vec<OsString>,
    active: Environment,
}

/// What an attempt has shown.
struct Review {
    /// The lessons that would change the next attempt.
    lessons: Vec<Lesson>,
    /// Why the result must be made again, though no error says so.
    stale: Vec<String>,
    warnings: Vec<String>,
}

/// One run of the user's command, with all that lasts from one attempt to the next.
struct Supervision<'a> {
    session: &'a Session<'a>,
    memory: ProjectMemory,
    lessons: Lessons,
    python: Option<PythonBuild<'a>>,
    leftovers: Leftovers,
}

impl Session<'_> {
    /// Gives the last attempt's exit code. The inner error is that the command couldn't be started.
    pub fn run(&self, wants_report: bool, retries: Option<u32>) -> Result<io::Result<i32>> {
        let given = &self.options.command;
        let retries = retries.or(BuildTool::of(given).map(|_| USUAL_RETRIES)).filter(|_| self.is_auto());
        let memory = ProjectMemory::of(given, self.environment);
        let remembered = if self.is_auto() { memory.read() } else { Vec::new() };
        let mut supervision = Supervision {
            session: self,
            memory,
            lessons: Lessons { learned: Vec::new(), remembered },
            python: PythonBuild::of(self, wants_report && retries > Some(0)),
            leftovers: Leftovers::of(self),
        };
        let prepared = supervision.prepare()?;
        Ok(if wants_report { supervision.until_done(prepared, retries) } else { become_command(&prepared) })
    }
}

impl Supervision<'_> {
    /// A command is watched where `retries` is given, even as 0.
    fn until_done(&mut self, mut prepared: Prepared, mut retries: Option<u32>) -> io::Result<i32> {
        let mut first_error: Option<String> = None;
        loop {
            let mailbox = match Mailbox::new() {
                Ok(mailbox) => mailbox,
                Err(cause) => {
                    report::say(&format!("warning: there will be no report: {cause}"));
                    return become_command(&prepared);
                }
            };
            let lessons = self.lessons.all();
            self.leftovers.before(&lessons, &prepared.active, self.session.settings.quiet);
            let attempt = mailbox.run(&prepared.command, &prepared.active, &lessons, retries.is_some());
            self.leftovers.give_times_back();
            let attempt = attempt?;
            let mut review = self.review(&attempt, &prepared.active);

            let ended = &attempt.ended;
            // A command that passed has done all that it does, so it is repeated only if that was to make files.
            let may_repeat = ended.has_failed()
                || (ended.has_passed() && build_tool::only_makes_files(&self.session.options.command));
            if !(review.lessons.is_empty() && review.stale.is_empty())
                && may_repeat
                && !ended.was_interrupted
                && retries > Some(0)
            {
                if let Some(next) = self.prepare_rerun(&review, &prepared) {
                    first_error = first_error.or_else(|| attempt.first_error());
                    (prepared, retries) = (next, retries.map(|left| left - 1));
                    continue;
                }
                review.lessons.clear();
            }
            let mut more = outlook(&attempt, review, first_error);
            more.extend(self.python.iter().flat_map(PythonBuild::warnings));
            closing::report(&attempt, &prepared.command, &prepared.active, more, self.session);
            // The user's own command has passed, and only our rebuild of what it installed may have failed.
            let is_ours =
                self.python.as_ref().is_some_and(PythonBuild::is_rebuilding) && !attempt.ended.was_interrupted;
            return Ok(if is_ours { 0 } else { attempt.ended.pass_on() });
        }
    }

    fn prepare(&mut self) -> Result<Prepared> {
        let mut active = self.session.activate_with(&mut self.lessons)?;
        let lessons = self.lessons.all();
        let mut command = start::heed(&lessons, self.session, &mut active);
        if self.session.settings.mode != Mode::Off {
            activate::give_cmake_our_hook(&mut command, &active);
        }
        if self.session.is_auto() {
            meson::name_the_shim(&mut command, &active);
        }
        if let Some(python) = &mut self.python {
            python.prepare(&lessons, &mut command, &mut active);
        }
        Ok(Prepared { command, active })
    }

    /// Finds what the next attempt would do better, and stores the lessons at once, so that a kill loses nothing.
    fn review(&mut self, attempt: &CommandAttempt, active: &Environment) -> Review {
        let Aftermath { reasons: mut stale, warnings } = self.leftovers.after(attempt, active);
        let is_auto = self.session.is_auto();
        let mut lessons =
            if is_auto { learning::that_would_help(attempt, &self.lessons, active, self.session) } else { Vec::new() };
        let mut taught = lessons.clone();
        // The true cause is then known, whatever the output seems to say.
        if let Some(rerun) = self.python.as_mut().and_then(|python| python.review(attempt, active)) {
            lessons.clear();
            stale.push(rerun.why);
            taught = rerun.lessons;
        }
        for lesson in taught.into_iter().chain(attempt.heeded.iter().cloned()) {
            if !lesson.is_among(&self.lessons.all()) {
                self.lessons.learned.push(lesson);
            }
        }
        if !self.session.is_a_trial() {
            self.memory.add(&self.lessons.learned);
        }
        Review { lessons, stale, warnings }
    }

    /// `None` where the new lessons can't be heeded after all, as when a download fails.
    fn prepare_rerun(&mut self, Review { lessons, stale, .. }: &Review, last: &Prepared) -> Option<Prepared> {
        let learned = lessons.iter().map(|lesson| format!("{}; {}", lesson.why, lesson.action()));
        let changes = text::list(learned.chain(stale.iter().cloned()), "; and ");
        report::conclude(&[format!("running the command again: {changes}")]);
        learning::log(lessons, &last.active);
        let next = self.prepare().inspect_err(report::warn).ok()?;
        let is_for_the_toolkit = |lesson: &Lesson| matches!(lesson.need, Need::Releases(_) | Need::BuildsOwn);
        let is_same_toolkit = next.active.get("CUDA_HOME") == last.active.get("CUDA_HOME");
        (!(stale.is_empty() && lessons.iter().all(is_for_the_toolkit) && is_same_toolkit)).then_some(next)
    }
}

fn become_command(Prepared { command, active }: &Prepared) -> io::Result<i32> {
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
    platform::become_command(program, arguments, active)
}

/// What the report says of the attempts: that another would do better, or that those made were in vain.
fn outlook(last: &CommandAttempt, review: Review, first_error: Option<String>) -> Vec<String> {
    let Review { lessons: new, stale, warnings: mut lines } = review;
    if let Some(error) = first_error.filter(|_| last.ended.has_failed() && !last.ended.was_interrupted) {
        lines.push(format!("running the command again did not make it pass. Its first error was: {error}"));
    }
    if !new.is_empty() || !stale.is_empty() {
        let changes = text::list(new.iter().map(Lesson::action).chain(stale), ", and ");
        lines.push(format!("the same command will do better if you run it again, by {changes}"));
    }
    lines
}
