//! What the compiles of one run report. Each appends a line to the run's file, and the run reads them when it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::trials::InVain;
use crate::report::Remark;
use crate::resolve::Lesson;
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, platform};
use crate::variables;

/// Line numbers, by file.
pub type SourceLines = BTreeMap<String, BTreeSet<u32>>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Event {
    /// nvcc was called, if only for its version.
    Called(Call),
    /// A compile has written this file of GPU code.
    Made(Packed),
    Mended(Lesson),
    Failed(Failure),
    Remarked(Remark),
    Python(PythonEvent),
    /// A compiler has ended. `peak` is the most memory that one of its threads took, in bytes.
    Finished {
        peak: u64,
        has_passed: bool,
    },
    /// A failed compile is tried under other settings, so no other need be.
    BeganTrials,
}

/// What the build of a Python package reports, through `build/python/hook`.
#[derive(Clone, Serialize, Deserialize)]
pub enum PythonEvent {
    StartedIn(PathBuf),
    /// The build has asked for a GPU or read `FORCE_CUDA`, and got our answer.
    SawNamedGpus,
    /// The traceback that the build has ended with.
    Raised(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Call {
    pub switched_off: SourceLines,
    pub prunable: Option<Prunable>,
    /// The version of the PyTorch whose headers the compile was given.
    pub pytorch: Option<String>,
}

/// How many targets a compile had, and how many of them `--prune` would have left out.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Prunable {
    pub built: usize,
    pub left_out: usize,
}

/// A compile that has failed, and that we did not get to pass.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Failure {
    /// The first source's full path. A link has none.
    pub source: Option<Packed>,
    /// The build hid the errors from its user, so the compile may have been a probe.
    pub is_hidden: bool,
    /// The mends that were made, and were not enough.
    pub tried: Vec<Lesson>,
    /// What only another attempt of the whole build can give, such as another toolkit.
    pub unmet: Vec<Lesson>,
    pub trials: InVain,
    /// The start of the last attempt's output. The user sees the first attempt's, which may have other errors.
    pub last_errors: String,
}

impl Failure {
    pub fn with_errors(output: &[u8]) -> Self {
        const LONGEST: usize = 32 << 10;
        let plain = anstream::adapter::strip_bytes(&output[..output.len().min(LONGEST)]).into_vec();
        Self { last_errors: text::of_bytes(&plain) + "\n", ..Self::default() }
    }
}

/// A file of events. Several processes may append to it at once.
pub struct EventFile(pub PathBuf);

impl EventFile {
    /// `None` outside a run that ends with a report.
    pub fn of_this_run(environment: &Environment) -> Option<Self> {
        environment.absolute_path(variables::EVENTS).map(Self)
    }

    /// The file's folder is never made here: once the run has ended, nobody would read or remove it.
    pub fn add(&self, events: impl IntoIterator<Item = Event>) {
        let lines: String = events.into_iter().map(|event| text::json(&event) + "\n").collect();
        let added =
            platform::open_log(&self.0, lines.len() as u64).and_then(|mut file| file.write_all(lines.as_bytes()));
        tracing::debug!(?added, "told the run of this compile");
    }

    pub fn read(&self) -> Vec<Event> {
        self.last_bytes(u64::MAX).split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect()
    }

    /// The latest answers that `pick` gives. Reading all would cost each compile of a long build more than the last.
    pub fn latest<T>(&self, count: usize, pick: impl Fn(Event) -> Option<T>) -> Vec<T> {
        let content = self.last_bytes(64 << 10);
        content.rsplit(|byte| *byte == b'\n').flat_map(serde_json::from_slice).filter_map(pick).take(count).collect()
    }

    fn last_bytes(&self, bytes: u64) -> Vec<u8> {
        let mut content = Vec::new();
        let _ = File::open(&self.0).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
            file.read_to_end(&mut content)
        });
        content
    }
}

pub fn tell_the_run(events: impl IntoIterator<Item = Event>, environment: &Environment) {
    if let Some(file) = EventFile::of_this_run(environment) {
        file.add(events);
    }
}
