//! The loop around a build: activate, run it, review it, and run it again with what its failure taught.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use super::ending::{self, Outlook};
use super::project::{self, ProjectFile};
use super::stale::{BuiltFiles, Results, StaleFile};
use super::{Session, cmake_folders, lessons};
use crate::advice::Result;
use crate::build::cmake::TakenOver;
use crate::build::{Attempt, AttemptPlan, Purpose};
use crate::cuda::images::Destination;
use crate::cuda::{Gpu, Releases};
use crate::diagnose::Diagnosis;
use crate::report::{self, Preparation};
use crate::resolve::{Lesson, Need, Start};
use crate::rewrite::Mode;
use crate::sys::platform::{self, Inputs};
use crate::sys::{Environment, text};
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
    taken_over: Vec<TakenOver>,
    notes: Notes,
}

/// An attempt, with what it has shown.
pub struct Reviewed {
    pub attempt: Attempt,
    pub activation: Activation,
    pub diagnosis: Diagnosis,
    pub results: Results,
    /// The files that were set aside, and that the attempt did not make again.
    returned: Vec<PathBuf>,
}

/// A note is printed once in a run, and not at all if the last run had it too.
#[derive(Default)]
pub struct Notes {
    of_last_run: BTreeSet<u64>,
    of_this_run: BTreeSet<u64>,
}

impl Notes {
    pub fn is_new(&mut self, note: &str) -> bool {
        let digest = text::digest(note);
        self.of_this_run.insert(digest) && !self.of_last_run.contains(&digest)
    }
}

impl Session<'_> {
    /// Gives the last attempt's exit code. The inner error is that the command couldn't be started.
    pub fn run(&self) -> Result<io::Result<i32>> {
        // A trial must leave the build's folders and lessons alone.
        let keeps_records = self.is_auto() && self.trial().is_none();
        let project =
            if keeps_records { ProjectFile::of(self.build, self.environment) } else { ProjectFile::default() };
        project::give_times_back(self.environment);
        let record = project.read();
        let is_safe = self.build.purpose.is_safe_to_repeat();
        let mut run = Run {
            session: self,
            project: &project,
            files: keeps_records.then(|| BuiltFiles::of(self, &project)),
            destinations: if self.is_auto() { crate::check::destinations(self.gpus, true) } else { Vec::new() },
            retries: self.options.retries.or(is_safe.then_some(USUAL_RETRIES)).filter(|_| self.is_auto()).unwrap_or(0),
            lessons: self.trial().unwrap_or_else(|| record.lessons()),
            tried: Vec::new(),
            keeps_stale_files: false,
            has_preferred_own_toolkit: false,
            taken_over: Vec::new(),
            notes: Notes {
                of_last_run: if self.options.reports { BTreeSet::new() } else { record.notes },
                ..Notes::default()
            },
        };
        let is_new_to_us = keeps_records && !record.needs_the_shim && run.lessons.is_empty();
        if let Some(ended) = is_new_to_us.then(|| self.run_without_the_shim(&project, run.retries > 0)).flatten() {
            return Ok(ended);
        }
        let prepared = match run.prepare() {
            Err(error) if self.needs_no_toolkit() => {
                report::warn(&error.detail("the project shows no CUDA, so the command runs without the shim"));
                None
            }
            prepared => prepared?,
        };
        let Some((mut activation, stale)) = prepared else {
            return Ok(self.become_command(&self.build.command(), &deactivated(self.environment)));
        };
        activation.changes.extend(run.lessons.iter().filter(|lesson| lesson.is_for_all_compiles()).map(as_logged));
        let has_a_report = (self.options.reports || self.options.is_auto) && self.settings.mode != Mode::Off;
        let folder = has_a_report.then(|| {
            let temporary = std::path::absolute(std::env::temp_dir())?;
            tempfile::Builder::new().prefix("nvcc-shim-report-").tempdir_in(temporary)
        });
        match folder {
            Some(Ok(folder)) => return Ok(run.until_done(activation, stale, folder)),
            Some(Err(cause)) => report::say(&format!("warning: there will be no report: {cause}")),
            None => {}
        }
        run.announce(&mut activation);
        Ok(self.become_command(&activation.command, &activation.finished()))
    }

    /// False where the command can't read all of its input again, and so must not be repeated.
    pub(super) fn rewind_input(&self, inputs: &Inputs) -> bool {
        !self.build.names_input_that_is_read_once() && inputs.rewind()
    }

    fn become_command(&self, command: &[OsString], environment: &Environment) -> io::Result<i32> {
        let command = self.build.launched(command);
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        platform::become_command(program, arguments, environment)
    }
}

impl Run<'_> {
    fn plan(&self) -> AttemptPlan<'_> {
        let (lessons, destinations) = (&self.lessons, &self.destinations);
        let (absent_gpus, rebuilds) = (self.session.gpus.named_but_absent(), self.session.options.rebuilds);
        AttemptPlan { lessons, destinations, absent_gpus, rebuilds, may_run_again: self.retries > 0 }
    }

    /// Gives the activation for the lessons in force, and the stale files that its attempt is to make again. `None`
    /// where the command runs without the shim.
    fn prepare(&mut self) -> Result<Option<(Activation, Vec<StaleFile>)>> {
        let Some(mut activation) = self.session.activate(&mut self.lessons)? else { return Ok(None) };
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
        let news: Vec<_> = changes.iter().filter(is_news).map(|change| change.message.clone()).collect();
        if !self.session.settings.quiet {
            report::conclude(&news);
        }
    }

    fn until_done(
        &mut self,
        activation: Activation,
        stale: Vec<StaleFile>,
        folder: tempfile::TempDir,
    ) -> io::Result<i32> {
        let inputs = Inputs::inherited();
        let mut last = self.attempt(activation, stale, folder.path())?;
        let mut outlook = Outlook::default();
        // The attempt under the remembered lessons, and those lessons, while the build is tried without them.
        let mut doubted: Option<(Reviewed, Vec<Lesson>)> = None;
        // The user's own command has passed, and only our rebuild of what it installed can still fail.
        let mut has_passed = false;
        while self.session.is_auto() && !last.attempt.ended.was_interrupted {
            let mut new = self.learn_from(&last, &mut outlook);
            let in_doubt = if new.is_empty() && doubted.is_none() { self.in_doubt(&last) } else { Vec::new() };
            let spares_stale_files = last.attempt.has_failed()
                && new.is_empty()
                && !last.returned.is_empty()
                && self.may_spare_stale_files();
            let is_the_last_resort = new.is_empty() && in_doubt.is_empty() && !spares_stale_files;
            let truth = is_the_last_resort.then(|| self.without_named_gpus(&last)).flatten();
            new.extend(truth.clone());
            let is_about_wheels = new.iter().any(|lesson| lesson.need == Need::Started(Start::WithFreshWheels));
            // Such a tool would keep the objects that were made without the setting.
            outlook.needs_cleaning = self.session.build.tool.how_to_clean().is_some()
                && new.iter().any(Lesson::is_a_shared_setting)
                && last.attempt.failures.is_empty();
            let may_repeat = self.retries > 0
                && !outlook.needs_cleaning
                && (last.attempt.has_failed() || is_about_wheels)
                && self.session.rewind_input(&inputs);
            let why = if !new.is_empty() {
                text::list(new.iter().map(|lesson| format!("{}; {}", lesson.why, lesson.action())), "; and ")
            } else if !in_doubt.is_empty() {
                format!("it may no longer need {}", text::list(in_doubt.iter().map(Lesson::action), ", or "))
            } else if spares_stale_files {
                "it failed to make the stale files again, so they stay as they are".to_owned()
            } else {
                break;
            };
            if !may_repeat {
                self.project.update(|record| record.forget(&in_doubt));
                outlook.next_run = new.iter().map(Lesson::action).collect();
                outlook.next_run.extend(in_doubt.iter().map(|lesson| format!("no longer {}", lesson.action())));
                break;
            }

            self.lessons.retain(|lesson| !lesson.is_among(&in_doubt));
            self.lessons.splice(..0, new.iter().cloned());
            self.tried.extend(new.iter().chain(&in_doubt).cloned());
            self.keeps_stale_files |= spares_stale_files && in_doubt.is_empty();
            self.retries -= 1;
            let Some((activation, stale)) = self.prepare().inspect_err(report::warn).ok().flatten() else { break };
            // A download may have failed, or a setting be unable to reach every file.
            let is_the_same_toolkit = activation.prefix == last.activation.prefix;
            let changes_nothing = |lesson: &Lesson| match &lesson.need {
                Need::Parts(parts) => !parts.iter().any(|part| activation.has(*part)),
                _ => lesson.is_about_the_toolkit() && is_the_same_toolkit,
            };
            let is_in_vain = new.iter().all(|lesson| changes_nothing(lesson) || !lesson.is_among(&self.lessons))
                && in_doubt.iter().all(changes_nothing)
                && !self.keeps_stale_files;
            if is_in_vain {
                outlook.out_of_reach = self.out_of_reach(&new, &last);
                break;
            }
            report::conclude(&[format!("running the command again: {why}")]);
            // That line has told of the lessons, and of the toolkit if a lesson names its very release.
            self.notes.of_this_run.extend(new.iter().map(|lesson| text::digest(lesson.in_words())));
            if new.iter().any(|lesson| lesson.need == Need::Releases(Releases::exactly(activation.toolkit.release))) {
                let switch = activation.changes.iter().filter(|change| change.reason == "toolkit");
                self.notes.of_this_run.extend(switch.map(|change| text::digest(&change.message)));
            }
            last.activation.log(&new.iter().map(as_logged).collect::<Vec<_>>());
            has_passed |= last.attempt.ended.has_passed();
            outlook.first_error = outlook.first_error.or_else(|| last.first_error());
            outlook.error_with_named_gpus = truth.as_ref().and(last.first_error()).or(outlook.error_with_named_gpus);
            let before = std::mem::replace(&mut last, self.attempt(activation, stale, folder.path())?);
            doubted = doubted.or((!in_doubt.is_empty() || truth.is_some()).then_some((before, in_doubt)));
        }

        match doubted {
            Some((_, lessons)) if last.attempt.ended.has_passed() => {
                self.project.update(|record| record.forget(&lessons))
            }
            // The lessons were not at fault, and the error under them is the one to mend.
            Some((under_them, _)) if last.attempt.has_failed() => (last, outlook.first_error) = (under_them, None),
            _ => {}
        }
        outlook.has_passed = has_passed;
        ending::tell(&last, outlook, &mut self.notes, self.session);
        // The report comes first, or it would take a folder that has gone back for one that went around us.
        if last.attempt.has_failed() && !has_passed {
            for folder in self.taken_over.iter().rev() {
                let _ = folder
                    .give_back()
                    .inspect_err(|cause| report::say(&format!("warning: cannot put CMake's folder back: {cause}")));
            }
        }
        self.project.update(|record| record.notes = std::mem::take(&mut self.notes.of_this_run));
        drop(folder);
        Ok(if has_passed && !last.attempt.ended.was_interrupted { 0 } else { last.attempt.ended.pass_on() })
    }

    fn attempt(
        &mut self,
        mut activation: Activation,
        stale: Vec<StaleFile>,
        folder: &std::path::Path,
    ) -> io::Result<Reviewed> {
        let session = self.session;
        if let Some(files) = &mut self.files {
            self.taken_over.extend(cmake_folders::take_over(
                &self.lessons,
                !stale.is_empty(),
                &mut activation,
                session,
            ));
            files.set_aside(stale, &mut activation);
        }
        self.announce(&mut activation);
        // A script keeps its own streams, unless the user has said that it is a build.
        let is_watched =
            session.is_auto() && (session.build.purpose != Purpose::Unknown || session.options.retries.is_some());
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
        // An attempt that passes may still print a line that a lesson was wrongly drawn from.
        let needs_reading = attempt.has_failed() || !self.lessons.is_empty();
        let mut diagnosis = if needs_reading { attempt.diagnosis() } else { Diagnosis::default() };
        (diagnosis.ran_under_shim, diagnosis.ran_under_auto) = (true, session.is_auto());
        Ok(Reviewed { attempt, activation, diagnosis, results: results.unwrap_or_default(), returned })
    }

    /// Gives the lessons that would change the next attempt. They are stored at once, so that a kill loses nothing.
    fn learn_from(&mut self, last: &Reviewed, outlook: &mut Outlook) -> Vec<Lesson> {
        let Reviewed { attempt, activation, diagnosis, .. } = last;
        let is_new = |lesson: &Lesson| !lesson.is_among(&self.lessons) && !lesson.is_among(&self.tried);
        // The tool knows the true cause, whatever the output seems to say.
        let mut new = self.session.build.review(attempt, activation, &self.plan());
        new.retain(is_new);
        if new.is_empty() {
            outlook.asked_for =
                if attempt.has_failed() { lessons::asked_for(attempt, diagnosis, &self.lessons) } else { Vec::new() };
            let mut asked =
                [outlook.asked_for.clone(), cmake_folders::review(attempt, activation, self.session)].concat();
            asked.retain(is_new);
            new = lessons::that_would_help(asked, &self.lessons, attempt, activation, self.session);
        }
        let errors: Vec<&str> = diagnosis.causes.iter().map(|found| found.value("line")).collect();
        let parts: Vec<Lesson> =
            attempt.mends.iter().filter(|mend| matches!(mend.need, Need::Parts(_))).cloned().collect();
        self.project.update(|record| {
            record.settle(&self.lessons, &errors);
            parts.chunks(1).for_each(|part| record.remember(part, None));
            record.remember(&new, Some(errors.first().unwrap_or(&"")));
        });
        new
    }

    /// The lessons of earlier runs that may themselves be why the attempt has failed.
    fn in_doubt(&self, Reviewed { attempt, .. }: &Reviewed) -> Vec<Lesson> {
        // A training run or a test that fails once its compiles have passed says nothing of them.
        let has_only_asked_nvcc = !attempt.calls.is_empty() && attempt.made.is_empty();
        let has_failed_to_build =
            self.session.build.purpose.is_safe_to_repeat() || !attempt.failures.is_empty() || has_only_asked_nvcc;
        let fails_with_any_toolkit = attempt.failures.iter().any(|failure| failure.trials.fails_with_own_toolkit);
        let is_in_doubt = |lesson: &&Lesson| {
            lesson.may_do_harm()
                && self.files.is_some()
                && !lesson.is_among(&self.tried)
                && !(lesson.is_about_the_toolkit() && fails_with_any_toolkit)
        };
        self.lessons
            .iter()
            .filter(is_in_doubt)
            .filter(|_| attempt.has_failed() && has_failed_to_build)
            .cloned()
            .collect()
    }

    /// A build that was shown the named GPUs might have passed without them. That may leave its GPU code out, so it is
    /// remembered only for a command that runs once, and that has asked for a real device.
    fn without_named_gpus(&self, last: &Reviewed) -> Option<Lesson> {
        let needs_a_device = last.diagnosis.causes.iter().any(|found| found.cause.id() == "no-gpu");
        let why =
            if needs_a_device { "the build needs a real device" } else { "it failed with the named GPUs in sight" };
        let lesson = Lesson::new(Need::Started(Start::WithoutNamedGpus), why);
        if !last.attempt.has_failed() || !last.attempt.python.saw_named_gpus || lesson.is_among(&self.tried) {
            return None;
        }
        if self.retries == 0 && needs_a_device {
            self.project.update(|record| record.remember(std::slice::from_ref(&lesson), last.first_error().as_deref()));
        }
        (self.retries > 0 || needs_a_device).then_some(lesson)
    }

    /// Without us the stale files would have stayed, and the command might have passed.
    fn may_spare_stale_files(&self) -> bool {
        !self.keeps_stale_files && !self.session.options.rebuilds && self.lessons.is_empty()
    }

    /// The objects of an earlier build that keep these lessons from being heeded, and whether each has CUDA in it.
    fn out_of_reach(&self, new: &[Lesson], last: &Reviewed) -> Vec<(PathBuf, bool)> {
        let lessons = [new, &self.lessons].concat();
        let plan = AttemptPlan { lessons: &lessons, ..self.plan() };
        self.files.as_ref().map(|files| files.find_stale(&plan, &last.activation).1).unwrap_or_default()
    }
}

impl Reviewed {
    pub fn first_error(&self) -> Option<String> {
        let of_diagnosis = self.diagnosis.causes.first().map(|found| found.value("line"));
        let error = of_diagnosis.or_else(|| self.attempt.failures.first()?.first_error());
        error.filter(|_| self.attempt.has_failed()).map(|error| error.chars().take(300).collect())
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
