//! Runs the user's command once, as its parent, and collects what it and its compiles have said.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::time::SystemTime;

use super::progress::Progress;
use crate::diagnose::{Diagnosis, diagnose};
use crate::report::Remark;
use crate::resolve::Lesson;
use crate::shim::events::{Call, Event, Failure};
use crate::shim::shares::Ledger;
use crate::sys::Environment;
use crate::sys::platform::{self, Ended};
use crate::sys::watcher::{Stream, Watcher};
use crate::variables;

/// This line is put before the output, so that the diagnosis knows that `--auto` has been tried.
const OWN_FIRST_LINE: &str = "nvcc-shim: using CUDA 0.0 (nvcc): \n";

pub struct CommandAttempt {
    pub ended: Ended,
    pub start: SystemTime,
    pub calls: Vec<Call>,
    pub remarks: Vec<Remark>,
    failures: Vec<Failure>,
    /// The lessons that the compiles were given, and those that they learned.
    pub heeded: Vec<Lesson>,
    /// The causes in the compiles' errors, and in the command's output if that was watched. `None` unless it failed.
    pub diagnosis: Option<Diagnosis>,
    transcript: Option<Transcript>,
}

/// Passes the output on as it comes, and keeps a copy in a file, since a build can print gigabytes.
struct Transcript {
    file: File,
    progress: Option<Progress>,
}

impl Watcher for Transcript {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        // A full disk only costs the diagnosis.
        let _ = self.file.write_all(bytes);
        self.progress.iter_mut().for_each(|progress| progress.before_output(bytes));
        stream.write(bytes)
    }

    fn silence(&mut self) {
        self.progress.iter_mut().for_each(Progress::show);
    }
}

/// The files through which a run and its compiles talk.
pub struct Mailbox(tempfile::TempDir);

impl Mailbox {
    pub fn new() -> io::Result<Self> {
        tempfile::Builder::new()
            .prefix("nvcc-shim-report-")
            .tempdir_in(std::path::absolute(std::env::temp_dir())?)
            .map(Self)
    }

    /// The error is that the command couldn't be started.
    pub fn run(
        self,
        command: &[OsString],
        active: &Environment,
        lessons: &[Lesson],
        is_watched: bool,
    ) -> io::Result<CommandAttempt> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut environment = active.clone();
        let events = Ledger::at(self.0.path()).events();
        environment.set(variables::EVENTS, &events.0);
        environment.set(variables::LESSONS, crate::sys::text::json(&lessons));
        let file = is_watched.then(|| tempfile::tempfile_in(self.0.path()).ok()).flatten();
        let mut transcript = file.map(|file| Transcript { file, progress: Progress::new(Ledger::at(self.0.path())) });
        let start = SystemTime::now();
        let watcher = transcript.as_mut().map(|transcript| transcript as &mut dyn Watcher);
        let ended = platform::run_as_parent(program, arguments, &environment, watcher)?;
        let (calls, remarks, failures, heeded) = (Vec::new(), Vec::new(), Vec::new(), lessons.to_vec());
        let mut attempt =
            CommandAttempt { ended, start, calls, remarks, failures, heeded, diagnosis: None, transcript };
        for event in events.read() {
            match event {
                Event::Called(call) => attempt.calls.push(call),
                Event::Remarked(remark) => attempt.remarks.push(remark),
                Event::Failed(failure) => attempt.failures.push(failure),
                Event::Mended(lesson) => {
                    attempt.remarks.push(Remark { severity: crate::advice::Severity::Note, text: lesson.in_words() });
                    attempt.heeded.push(lesson);
                }
                _ => {}
            }
        }
        if attempt.ended.has_failed() && !attempt.ended.was_interrupted {
            attempt.diagnosis = attempt.diagnose().ok();
        }
        Ok(attempt)
    }
}

impl CommandAttempt {
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.failures.iter()
    }

    /// The command's output, which is empty where the command was not watched.
    fn output(&self) -> io::Result<Box<dyn Read + '_>> {
        let Some(mut file) = self.transcript.as_ref().map(|transcript| &transcript.file) else {
            return Ok(Box::new(io::empty()));
        };
        file.rewind()?;
        Ok(Box::new(file))
    }

    pub fn has_printed(&self, is_it: impl Fn(&str) -> bool) -> bool {
        let lines = self.output().into_iter().flat_map(|output| BufReader::new(output).split(b'\n'));
        lines
            .map_while(Result::ok)
            .any(|line| is_it(&anstream::adapter::strip_str(&String::from_utf8_lossy(&line)).to_string()))
    }

    /// A cause that a compile has already mended is left out, though its first attempt's error is in the output.
    fn diagnose(&self) -> io::Result<Diagnosis> {
        let of_compiles: String = self.failures().map(|failure| failure.last_errors.as_str()).collect();
        let output = self.output()?;
        let mut diagnosis = diagnose(OWN_FIRST_LINE.as_bytes().chain(of_compiles.as_bytes()).chain(output))?;
        let was_tried = |lesson: Lesson| self.failures().any(|failure| lesson.is_among(&failure.tried));
        diagnosis.causes.retain(|found| !found.lesson().is_some_and(was_tried));
        Ok(diagnosis)
    }

    /// What the failure asks for that no compile could do by itself.
    pub fn unmet(&self) -> Vec<Lesson> {
        let named = self.diagnosis.iter().flat_map(Diagnosis::lessons);
        let mut unmet: Vec<Lesson> = Vec::new();
        for lesson in self.failures().flat_map(|failure| failure.unmet.clone()).chain(named) {
            let was_in_force = lesson.amendment().is_some() && lesson.is_among(&self.heeded);
            if !was_in_force && !lesson.is_among(&unmet) {
                unmet.push(lesson);
            }
        }
        unmet
    }

    /// The line of the first error.
    pub fn first_error(&self) -> Option<String> {
        Some(self.diagnosis.as_ref()?.causes.first()?.value("line").to_owned())
    }
}
