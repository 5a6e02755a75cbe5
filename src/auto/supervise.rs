//! The loop around a build: activate, run it, review it, and run it again with what its failure taught.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use tempfile::TempDir;

use super::ending::{self, Notes, Outlook, Reviewed};
use super::project::{self, ProjectFile};
use super::retry::Retry;
use super::stale::{BuiltFiles, Results, StaleFile};
use super::{Session, cmake_folders, lessons};
use crate::advice::Result;
use crate::build::cmake::TakenOver;
use crate::build::{Attempt, AttemptPlan, Purpose};
use crate::cuda::images::Destination;
use crate::cuda::{Gpu, Releases};
use crate::report::{self, Preparation};
use crate::resolve::{Lesson, Need, Start};
use crate::rewrite::Mode;
use crate::sys::Environment;
use crate::sys::platform::{self, Ended, Inputs};
use crate::toolkit::activate::Activation;
use crate::toolkit::undo::deactivated;

const USUAL_RETRIES: u32 = 3;

/// One run of the user's command, with all that lasts from one attempt to the next.
struct Run<'a> {
    session: &'a Session<'a>,
    project: &'a ProjectFile,
    /// `None` without `--auto`.
    files: Option<BuiltFiles<'a>>,
    destinations: Vec<Destination>,
    retries: u32,
    /// The lessons that the next attempt heeds. The latest come first, and count where lessons conflict.
    lessons: Vec<Lesson>,
    /// The lessons that this run has heeded or dropped already, and doesn't learn again.
    tried: Vec<Lesson>,
    /// The stale files stay as they are, since the build failed to make them again.
    keeps_stale_files: bool,
    has_preferred_own_toolkit: bool,
    /// The attempt before a retry that only tests our own doing, and the lessons that the test has dropped.
    before_the_test: Option<(Reviewed, Vec<Lesson>)>,
    taken_over: Vec<TakenOver>,
    outlook: Outlook,
    notes: Notes,
}

/// An activation, and the stale files that its attempt is to make again. `None` where the command runs without the shim.
type Prepared = Option<(Activation, Vec<StaleFile>)>;

impl Session<'_> {
    /// Gives the last attempt's exit code. The inner error is that the command couldn't be started.
    pub fn run(&self) -> Result<io::Result<i32>> {
        project::give_times_back(self.environment);
        // A trial must leave the build's folders and lessons alone.
        let keeps_records = self.is_auto() && self.trial().is_none();
        let project =
            if keeps_records { ProjectFile::of(self.build, self.environment) } else { ProjectFile::default() };
        let mut run = Run::new(self, &project, keeps_records);
        let mut prepared = run.prepare().map_err(|error| error.for_command(&self.build.as_typed()))?;
        if let Some((activation, _)) = &mut prepared {
            activation.changes.extend(run.lessons.iter().filter(|lesson| lesson.is_for_all_compiles()).map(as_logged));
        }
        let has_a_report = (self.options.reports || self.options.is_auto) && self.settings.mode != Mode::Off;
        match has_a_report.then(folder_for_events) {
            Some(Ok(folder)) => return Ok(run.until_done(prepared, folder)),
            Some(Err(cause)) => report::say(&format!("warning: there will be no report: {cause}")),
            None => {}
        }
        let Some((mut activation, _)) = prepared else {
            return Ok(self.become_command(&self.build.command(), &deactivated(self.environment)));
        };
        run.announce(&mut activation);
        Ok(self.become_command(&activation.command, &activation.finished()))
    }

    fn become_command(&self, command: &[OsString], environment: &Environment) -> io::Result<i32> {
        let command = self.build.launched(command);
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        platform::become_command(program, arguments, environment)
    }
}

fn folder_for_events() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("nvcc-shim-report-").tempdir_in(std::path::absolute(std::env::temp_dir())?)
}

impl<'a> Run<'a> {
    fn new(session: &'a Session<'a>, project: &'a ProjectFile, keeps_records: bool) -> Self {
        let (record, is_auto) = (project.read(), session.is_auto());
        let usual_retries = session.build.purpose.is_safe_to_repeat().then_some(USUAL_RETRIES);
        Self {
            session,
            project,
            files: keeps_records.then(|| BuiltFiles::of(session, project)),
            destinations: if is_auto { crate::check::destinations(session.gpus, true) } else { Vec::new() },
            retries: session.options.retries.or(usual_retries).filter(|_| is_auto).unwrap_or(0),
            lessons: session.trial().unwrap_or_else(|| record.lessons()),
            tried: Vec::new(),
            keeps_stale_files: false,
            has_preferred_own_toolkit: false,
            before_the_test: None,
            taken_over: Vec::new(),
            outlook: Outlook::default(),
            notes: Notes::after(if session.options.reports { BTreeSet::new() } else { record.notes }),
        }
    }

    fn plan(&self) -> AttemptPlan<'_> {
        let (lessons, destinations) = (&self.lessons, &self.destinations);
        let (absent_gpus, rebuilds) = (self.session.gpus.named_but_absent(), self.session.options.rebuilds);
        AttemptPlan {
            build: self.session.build,
            lessons,
            destinations,
            absent_gpus,
            rebuilds,
            may_run_again: self.retries > 0,
        }
    }

    fn prepare(&mut self) -> Result<Prepared> {
        let session = self.session;
        // The toolkit's headers on the search path could change what the sources of a project with no CUDA decide.
        let may_do_without = self.files.is_some() && !self.lessons.iter().any(Lesson::asks_for_the_shim);
        if may_do_without && session.build.tool.builds_only_its_project() && session.needs_no_toolkit() {
            return Ok(None);
        }
        let activation = match session.activate(&mut self.lessons) {
            // Many a project builds without CUDA where it finds none.
            Err(error) if session.may_run_without_a_toolkit() => {
                if !session.needs_no_toolkit() {
                    report::warn(
                        &error.for_command(&session.build.as_typed()).detail("the command runs without the shim"),
                    );
                }
                self.outlook.way_to_a_toolkit = error.hints.into_iter().next();
                None
            }
            activation => activation?,
        };
        let Some(mut activation) = activation else { return Ok(None) };
        if self.session.settings.mode != Mode::Off {
            self.session.build.prepare(&mut activation, &self.plan());
        }
        let files = self.files.as_ref().filter(|_| !self.keeps_stale_files);
        let (stale, out_of_reach) = files.map(|files| files.find_stale(&self.plan(), &activation)).unwrap_or_default();
        // A setting that all files must share changes for all or for none.
        if !out_of_reach.is_empty() && self.lessons.iter().any(Lesson::is_a_shared_setting) {
            self.lessons.retain(|lesson| !lesson.is_a_shared_setting());
            return self.prepare();
        }
        // Objects with options that we don't know are only made again if the toolkit that made them can't serve.
        if activation.is_switched && !self.has_preferred_own_toolkit && stale.iter().any(|file| file.may_lose_options) {
            self.has_preferred_own_toolkit = true;
            self.lessons.push(Lesson::new(Need::BuildsOwn, "an earlier build left objects of it"));
            return self.prepare();
        }
        Ok(Some((activation, stale)))
    }

    fn announce(&mut self, activation: &mut Activation) {
        let changes = std::mem::take(&mut activation.changes);
        activation.log(&changes);
        // What is done to a build folder is news each time.
        let is_news = |change: &&Preparation| self.notes.is_new(&change.message) || change.reason == "stale";
        // A lesson of this run has just given its reason.
        let in_short = |change: &Preparation| {
            self.tried
                .iter()
                .fold(change.message.clone(), |line, lesson| line.replace(&format!(" ({})", lesson.why), ""))
        };
        let news: Vec<_> = changes.iter().filter(is_news).map(in_short).collect();
        if !self.session.settings.quiet {
            report::conclude(&news);
        }
    }

    fn until_done(&mut self, first: Prepared, folder: TempDir) -> io::Result<i32> {
        let inputs = Inputs::inherited();
        let mut last = self.attempt(first, folder.path())?;
        while let Some(retry) = self.next_retry(&last)
            && self.adopt(&retry, &last.attempt, &inputs)
            && let Some(next) = self.prepare_for(&retry, &last)
        {
            self.tell_of(&retry, &last, next.as_ref().map(|(activation, _)| activation));
            let before = std::mem::replace(&mut last, self.attempt(next, folder.path())?);
            if retry.is_a_test() {
                self.before_the_test.get_or_insert((before, retry.dropped().to_vec()));
            }
        }
        let ended = self.conclude(last);
        // A signal that ended the command ends this process too, so nothing may be left to clean up.
        drop(folder);
        Ok(if self.outlook.has_passed && !ended.was_interrupted { 0 } else { ended.pass_on() })
    }

    fn next_retry(&mut self, last: &Reviewed) -> Option<Retry> {
        let attempt = &last.attempt;
        if !self.session.is_auto() || attempt.ended.was_interrupted {
            return None;
        }
        let some = |lessons: Vec<Lesson>| (!lessons.is_empty()).then_some(lessons);
        (some(self.learn_from(last)).map(Retry::With))
            .or_else(|| some(self.in_doubt(attempt)).map(Retry::Without))
            .or_else(|| self.may_spare_stale_files(last).then_some(Retry::SparingStaleFiles))
            .or_else(|| self.without_named_gpus(attempt).map(Retry::WithoutNamedGpus))
    }

    /// False where the command may not be repeated. The change is then left for the next run.
    fn adopt(&mut self, retry: &Retry, attempt: &Attempt, inputs: &Inputs) -> bool {
        let build = self.session.build;
        // Such a tool would keep the objects that were made without the setting.
        self.outlook.needs_cleaning = build.tool.how_to_clean().is_some()
            && retry.added().iter().any(Lesson::is_a_shared_setting)
            && attempt.failures.is_empty();
        let may_repeat = self.retries > 0
            && !self.outlook.needs_cleaning
            && (attempt.has_failed() || retry.may_follow_a_pass())
            && !build.names_input_that_is_read_once()
            && inputs.rewind();
        if may_repeat {
            self.lessons.retain(|lesson| !lesson.is_among(retry.dropped()));
            self.lessons.splice(..0, retry.added().iter().cloned());
            self.tried.extend(retry.added().iter().chain(retry.dropped()).cloned());
            self.keeps_stale_files |= matches!(retry, Retry::SparingStaleFiles);
            self.retries -= 1;
        } else {
            self.project.update(|record| record.forget(retry.dropped()));
            self.outlook.next_run = retry.for_the_next_run();
        }
        may_repeat
    }

    /// `None` where the attempt would be in vain: a download may have failed, or a setting be unable to reach every file.
    fn prepare_for(&mut self, retry: &Retry, last: &Reviewed) -> Option<Prepared> {
        let (activation, stale, before) = match (self.prepare().inspect_err(report::warn).ok()?, &last.activation) {
            (None, _) => return retry.dropped().iter().any(Lesson::asks_for_the_shim).then_some(None),
            (next, None) => return Some(next),
            (Some((activation, stale)), Some(before)) => (activation, stale, before),
        };
        let changes_nothing = |lesson: &Lesson| match &lesson.need {
            Need::Parts(parts) => !parts.iter().any(|part| activation.has(*part)),
            Need::Started(Start::WithTheShim) => true,
            _ => lesson.is_about_the_toolkit() && activation.prefix == before.prefix,
        };
        let is_in_vain = retry.added().iter().all(|lesson| changes_nothing(lesson) || !lesson.is_among(&self.lessons))
            && retry.dropped().iter().all(changes_nothing)
            && !self.keeps_stale_files;
        if let Some(files) = self.files.as_ref().filter(|_| is_in_vain) {
            let plan = AttemptPlan { lessons: &[retry.added(), &self.lessons].concat(), ..self.plan() };
            self.outlook.out_of_reach = files.find_stale(&plan, before).1;
        }
        (!is_in_vain).then_some(Some((activation, stale)))
    }

    fn tell_of(&mut self, retry: &Retry, last: &Reviewed, next: Option<&Activation>) {
        report::conclude(&[format!("running the command again: {}", retry.why())]);
        // That line has told of the lessons, and of the toolkit if a lesson names its very release.
        let is_named = |next: &&Activation| {
            retry.added().iter().any(|lesson| lesson.need == Need::Releases(Releases::exactly(next.toolkit.release)))
        };
        let switch =
            next.filter(is_named).into_iter().flat_map(|next| &next.changes).filter(|it| it.reason == "toolkit");
        for said in retry.added().iter().map(Lesson::in_words).chain(switch.map(|change| change.message.clone())) {
            self.notes.is_new(&said);
        }
        if let Some(activation) = last.activation.as_ref().or(next) {
            activation.log(&retry.added().iter().map(as_logged).collect::<Vec<_>>());
        }
        self.outlook.has_passed |= last.attempt.ended.has_passed();
        self.outlook.first_error = self.outlook.first_error.take().or_else(|| last.attempt.first_error());
        if matches!(retry, Retry::WithoutNamedGpus(_)) {
            self.outlook.error_with_named_gpus = last.attempt.first_error();
        }
    }

    fn conclude(&mut self, mut last: Reviewed) -> Ended {
        match self.before_the_test.take() {
            Some((_, dropped)) if last.attempt.ended.has_passed() => self.project.update(|it| it.forget(&dropped)),
            Some((before, _)) if last.attempt.has_failed() => (last, self.outlook.first_error) = (before, None),
            _ => {}
        }
        // The report comes first, or it would take a folder that has gone back for one that went around us.
        ending::tell(&last, &self.outlook, &mut self.notes, self.session);
        if last.attempt.has_failed() && !self.outlook.has_passed {
            for cause in self.taken_over.iter().rev().filter_map(|folder| folder.give_back().err()) {
                report::say(&format!("warning: cannot put CMake's folder back: {cause}"));
            }
        }
        self.project.update(|record| record.notes = std::mem::take(&mut self.notes.of_this_run));
        last.attempt.ended
    }

    fn attempt(&mut self, prepared: Prepared, folder: &Path) -> io::Result<Reviewed> {
        let session = self.session;
        // A script keeps its own streams, unless the user has said that it is a build.
        let is_watched =
            session.is_auto() && (session.build.purpose != Purpose::Unknown || session.options.retries.is_some());
        let Some((mut activation, stale)) = prepared else {
            let command = session.build.launched(&session.build.command());
            let attempt = Attempt::run(&command, &deactivated(session.environment), folder, is_watched)?;
            return Ok(Reviewed { attempt, activation: None, results: Results::default(), returned: Vec::new() });
        };
        if let Some(files) = &mut self.files {
            let taken = cmake_folders::take_over(&self.lessons, !stale.is_empty(), &mut activation, session);
            self.taken_over.extend(taken);
            files.set_aside(stale, &mut activation);
        }
        self.announce(&mut activation);
        let command = session.build.launched(&activation.command);
        let attempt = Attempt::run(&command, &activation.finished(), folder, is_watched);
        let has_passed = attempt.as_ref().is_ok_and(|attempt| attempt.ended.has_passed());
        let returned = self.files.as_mut().map(|files| files.put_back(has_passed)).unwrap_or_default();
        let attempt = attempt?;
        activation.changes.extend(attempt.python.saw_named_gpus.then(|| shown(session.gpus.at_hand())));
        self.announce(&mut activation);

        let mut files = self.files.take();
        let results = files.as_mut().map(|files| files.review(&attempt, &returned, &self.plan(), &activation));
        self.files = files;
        Ok(Reviewed { attempt, activation: Some(activation), results: results.unwrap_or_default(), returned })
    }

    /// Gives the lessons that would change the next attempt. They are stored at once, so that a kill loses nothing.
    fn learn_from(&mut self, Reviewed { attempt, activation, .. }: &Reviewed) -> Vec<Lesson> {
        let Some(activation) = activation else { return self.learn_without_the_shim(attempt) };
        let is_new = |lesson: &Lesson| !lesson.is_among(&self.lessons) && !lesson.is_among(&self.tried);
        // The tool knows the true cause, whatever the output seems to say.
        let mut new = self.session.build.review(attempt, activation, &self.plan());
        new.retain(is_new);
        if new.is_empty() {
            let asked_for = if attempt.has_failed() { lessons::asked_for(attempt, &self.lessons) } else { Vec::new() };
            let mut asked = [asked_for.clone(), cmake_folders::review(attempt, activation, self.session)].concat();
            asked.retain(is_new);
            new = lessons::that_would_help(asked, &self.lessons, attempt, activation, self.session);
            self.outlook.asked_for = asked_for;
        }
        self.project.update(|record| {
            record.settle(&self.lessons, attempt);
            let parts = attempt.mends.iter().filter(|mend| matches!(mend.need, Need::Parts(_)));
            parts.for_each(|part| record.remember(std::slice::from_ref(part), None));
            if !new.is_empty() {
                record.remember(&new, attempt.errors().next().or(Some("")));
            }
        });
        new
    }

    fn learn_without_the_shim(&self, attempt: &Attempt) -> Vec<Lesson> {
        let has_had_its_turn =
            self.outlook.way_to_a_toolkit.is_some() || self.tried.iter().any(Lesson::asks_for_the_shim);
        if has_had_its_turn || !self.session.needs_no_toolkit() {
            return Vec::new();
        }
        match lessons::that_cuda_is_needed(attempt, self.session) {
            Some(lesson) => {
                self.project.update(|record| record.remember(std::slice::from_ref(&lesson), None));
                vec![lesson]
            }
            None if self.retries > 0 => lessons::that_a_mend_is_needed(attempt, self.session),
            None => Vec::new(),
        }
    }

    fn in_doubt(&self, attempt: &Attempt) -> Vec<Lesson> {
        // A training run or a test that fails once its compiles have passed says nothing of them.
        let has_only_asked_nvcc = !attempt.calls.is_empty() && attempt.made.is_empty();
        let has_failed_to_build = attempt.has_failed()
            && (self.session.build.purpose.is_safe_to_repeat() || !attempt.failures.is_empty() || has_only_asked_nvcc);
        let may_test =
            has_failed_to_build && attempt.has_the_shim && self.files.is_some() && self.before_the_test.is_none();
        let fails_with_any_toolkit = attempt.failures.iter().any(|failure| failure.trials.fails_with_own_toolkit);
        // Only a build that passes without the shim shows that it isn't needed, and a call of nvcc shows that it is.
        let may_test_the_shim = self.retries > 0 && attempt.calls.is_empty();
        let is_in_doubt = |lesson: &&Lesson| {
            let is_suspect = lesson.may_do_harm() || (lesson.asks_for_the_shim() && may_test_the_shim);
            let is_cleared = lesson.is_about_the_toolkit() && fails_with_any_toolkit;
            may_test && is_suspect && !lesson.is_among(&self.tried) && !is_cleared
        };
        self.lessons.iter().filter(is_in_doubt).cloned().collect()
    }

    fn may_spare_stale_files(&self, last: &Reviewed) -> bool {
        let is_our_idea = !self.session.options.rebuilds && !self.lessons.iter().any(Lesson::may_do_harm);
        last.attempt.has_failed() && !last.returned.is_empty() && !self.keeps_stale_files && is_our_idea
    }

    /// The truth may leave a build's GPU code out, so this lesson is remembered only for a command that runs once, and
    /// that has asked for a real device.
    fn without_named_gpus(&self, attempt: &Attempt) -> Option<Lesson> {
        (attempt.has_failed() && attempt.python.saw_named_gpus).then_some(())?;
        let needs_a_device = attempt.diagnosis().causes.iter().any(|found| found.cause.id() == "no-gpu");
        let why =
            if needs_a_device { "the build needs a real device" } else { "it failed with the named GPUs in sight" };
        let lesson =
            Some(Lesson::new(Need::Started(Start::WithoutNamedGpus), why)).filter(|it| !it.is_among(&self.tried));
        if self.retries == 0 && needs_a_device {
            self.project.update(|record| record.remember(lesson.as_slice(), attempt.first_error().as_deref()));
        }
        lesson.filter(|_| self.retries > 0 || needs_a_device)
    }
}

fn shown(gpus: &[Gpu]) -> Preparation {
    let to = Gpu::in_words(gpus);
    let message = format!("the driver shows no GPU, so setup.py was shown {to}, with FORCE_CUDA set");
    Preparation { reason: "pytorch", from: "no GPU".to_owned(), to, message }
}

fn as_logged(lesson: &Lesson) -> Preparation {
    Preparation { reason: "learned", from: lesson.why.clone(), to: lesson.action(), message: lesson.in_words() }
}
