//! Runs the user's command once, as its parent, and collects what it and its compiles have said.

use std::cell::OnceCell;
use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::diagnose::{Diagnosis, Fix, diagnose};
use crate::report::Remark;
use crate::resolve::Lesson;
use crate::shim::events::{self, Call, Event, Failure, PythonEvent};
use crate::shim::shares::{MemoryLedger, Progress};
use crate::sys::platform::{self, Ended};
use crate::sys::watcher::{Stream, Watcher};
use crate::sys::{Environment, text};
use crate::toolkit::undo;
use crate::{settings, variables};

/// A build can print gigabytes. Its first error is near its start or its end, so this much is kept of each.
const KEPT_OUTPUT: usize = 4 << 20;
/// A file's time comes from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_millis(10);

pub struct Attempt {
    pub ended: Ended,
    pub start: SystemTime,
    pub calls: Vec<Call>,
    pub remarks: Vec<Remark>,
    /// The files that nvcc was asked to write.
    pub made: BTreeSet<PathBuf>,
    /// One entry for each mend of each compile.
    pub mends: Vec<Lesson>,
    /// The compiles that the command has failed with. Its probes are left out.
    pub failures: Vec<Failure>,
    /// The start and the end of what the command printed. Where the command was not watched, it holds only the errors
    /// of its Python builds.
    pub output: String,
    pub python: PythonBuilds,
    pub has_the_shim: bool,
    is_under_auto: bool,
    diagnosis: OnceCell<Diagnosis>,
}

/// What the builds of Python packages have reported, where they ran with our hook.
#[derive(Default)]
pub struct PythonBuilds {
    pub folders: BTreeSet<PathBuf>,
    pub saw_named_gpus: bool,
    pub has_raised: bool,
}

/// Passes the output on as it comes, and keeps its start and its end.
#[derive(Default)]
struct Transcript {
    start: Vec<u8>,
    end: VecDeque<u8>,
    progress: Option<Progress>,
}

impl Watcher for Transcript {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if self.start.len() < KEPT_OUTPUT {
            self.start.extend(bytes);
        } else {
            self.end.extend(bytes);
            self.end.drain(..self.end.len().saturating_sub(KEPT_OUTPUT));
        }
        self.progress.iter_mut().for_each(|progress| progress.before_output(bytes));
        stream.write(bytes)
    }

    fn silence(&mut self) {
        self.progress.iter_mut().for_each(Progress::show);
    }
}

impl Attempt {
    /// The compiles report in `folder`. The error is that the command couldn't be started.
    pub fn run(command: &[OsString], active: &Environment, folder: &Path, is_watched: bool) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let (event_file, mut environment) = (MemoryLedger::at(folder).events(), active.clone());
        environment.set(variables::EVENTS, &event_file.0);
        let mut transcript = Transcript { progress: Progress::new(MemoryLedger::at(folder)), ..Transcript::default() };
        let start = SystemTime::now();
        let watcher = is_watched.then_some(&mut transcript as &mut dyn Watcher);
        let ended = platform::run_as_parent(program, arguments, &environment, watcher)?;

        transcript.start.extend(transcript.end.drain(..));
        let output = String::from_utf8_lossy(&transcript.start).into_owned();
        let (has_the_shim, is_under_auto) = (undo::is_active(active), settings::is_under_auto(active));
        let (calls, remarks, made, mends, failures, python, diagnosis) = Default::default();
        let mut attempt = Self {
            ended,
            start,
            calls,
            remarks,
            made,
            mends,
            failures,
            output,
            python,
            has_the_shim,
            is_under_auto,
            diagnosis,
        };
        let all = event_file.read();
        let _ = std::fs::remove_file(&event_file.0);
        // This run may itself be part of another.
        events::tell_the_run(
            all.iter().filter(|event| matches!(event, Event::Called(_) | Event::Made(_))).cloned(),
            active,
        );
        attempt.take_in(all, is_watched);
        Ok(attempt)
    }

    fn take_in(&mut self, events: Vec<Event>, is_watched: bool) {
        let last_compile = events.iter().rposition(|event| matches!(event, Event::Finished { .. })).unwrap_or(0);
        for (position, event) in events.into_iter().enumerate() {
            match event {
                Event::Called(call) => self.calls.push(call),
                Event::Made(file) => drop(self.made.insert(file.0.into())),
                Event::Mended(lesson) => self.mends.push(lesson),
                Event::Remarked(remark) => self.remarks.push(remark),
                Event::Python(PythonEvent::StartedIn(folder)) => drop(self.python.folders.insert(folder)),
                Event::Python(PythonEvent::SawNamedGpus) => self.python.saw_named_gpus = true,
                Event::Python(PythonEvent::Raised(error)) => {
                    self.python.has_raised = true;
                    self.output.extend((!is_watched).then_some(error));
                }
                Event::Failed(failure) if self.has_failed_with(&failure, position > last_compile) => {
                    self.failures.push(failure);
                }
                Event::Failed(_) | Event::Finished { .. } | Event::BeganTrials => {}
            }
        }
    }

    /// A build goes on after a probe, hides its error, and most often deletes its source.
    fn has_failed_with(&self, failure: &Failure, was_the_last_compile: bool) -> bool {
        let is_shown = || {
            !failure.is_hidden
                || text::first_error(&failure.last_errors)
                    .is_some_and(|error| self.has_printed(|line| line.contains(error)))
        };
        let is_a_lasting_source =
            !failure.is_hidden || failure.source.as_ref().is_none_or(|source| source.path().exists());
        self.has_failed() && is_a_lasting_source && (was_the_last_compile || is_shown())
    }

    /// A command that was interrupted has shown nothing.
    pub fn has_failed(&self) -> bool {
        self.ended.has_failed() && !self.ended.was_interrupted
    }

    pub fn has_printed(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.output.lines().any(|line| is_it(&anstream::adapter::strip_str(line).to_string()))
    }

    /// Only the output can tell this of an attempt without the shim.
    pub fn has_called_nvcc(&self) -> bool {
        let is_a_call =
            |line: &str| line.split_whitespace().next().is_some_and(|first| text::file_name(first) == "nvcc");
        self.output.contains("nvcc") && self.has_printed(is_a_call)
    }

    /// A file that was unpacked or copied may have an old time, but it was created anew.
    pub fn has_written(&self, path: &Path) -> bool {
        let time = path.metadata().ok().and_then(|file| file.modified().ok().max(file.created().ok()));
        time.is_some_and(|time| time + CLOCK_SLACK >= self.start)
    }

    /// The causes in the compiles' errors and in the command's output. A cause that a compile has already mended is
    /// left out, though the error of its first run is in the output.
    pub fn diagnosis(&self) -> &Diagnosis {
        self.diagnosis.get_or_init(|| {
            let of_compiles = text::list(self.failures.iter().map(|failure| &failure.last_errors), "");
            let mut diagnosis = diagnose(of_compiles.as_bytes().chain(self.output.as_bytes())).unwrap_or_default();
            let was_tried = |lesson: Lesson| self.failures.iter().any(|failure| lesson.is_among(&failure.tried));
            diagnosis.causes.retain(|found| !found.lesson().is_some_and(was_tried));
            Diagnosis { ran_under_shim: self.has_the_shim, ran_under_auto: self.is_under_auto, ..diagnosis }
        })
    }

    /// The line of each cause. An attempt that passes may still print one.
    pub fn errors(&self) -> impl Iterator<Item = &str> {
        self.diagnosis().causes.iter().map(|found| found.value("line"))
    }

    pub fn first_error(&self) -> Option<String> {
        let of_a_compile = || text::first_error(&self.failures.first()?.last_errors);
        let error = self.has_failed().then(|| self.errors().next().or_else(of_a_compile))??;
        Some(error.trim_start_matches("nvcc-shim: error: ").chars().take(300).collect())
    }

    /// Whether the command failed in a way that we mend, though none of the compiles that we saw has failed.
    pub fn failed_around_us(&self) -> bool {
        let is_ours_to_mend = || self.diagnosis().causes.iter().any(|found| found.cause.fixes.contains(&Fix::RunAuto));
        self.has_failed() && self.failures.is_empty() && is_ours_to_mend()
    }
}
