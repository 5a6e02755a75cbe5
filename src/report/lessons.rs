//! The file in which the compiles of one run share what they have learned.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::resolve::Lesson;
use crate::sys::{Environment, lock, text};
use crate::variables;

/// What a compile that could not be mended tells the run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Failure {
    /// The lessons that were heeded, and were not enough.
    pub tried: Vec<Lesson>,
    /// The needs that no one command can meet, such as another toolkit.
    pub unmet: Vec<Lesson>,
    /// The start of the last attempt's output. The user sees the first attempt's, which may have other errors.
    pub last_errors: String,
}

impl Failure {
    pub fn with_errors(output: &[u8]) -> Self {
        const LONGEST: usize = 32 << 10;
        let plain = anstream::adapter::strip_bytes(&output[..output.len().min(LONGEST)]).into_vec();
        Self { last_errors: text::of_bytes(&plain) + "\n", ..Self::default() }
    }

    pub fn error_after_mends(&self) -> Option<String> {
        self.last_errors.lines().find(|line| line.contains("error")).map(|line| line.chars().take(300).collect())
    }
}

/// Outside a run there is no file, and each compile learns for itself.
pub struct Notebook(pub Option<PathBuf>);

impl Notebook {
    pub fn of_this_run(environment: &Environment) -> Self {
        Self(environment.absolute_path(variables::LESSONS))
    }

    pub fn read(&self) -> Vec<Lesson> {
        let content = self.0.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
        content.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice).collect()
    }

    /// Gives the lessons that were not there yet. Of many compiles that learn one thing at once, only one announces it.
    pub fn add<'a>(&self, lessons: &'a [Lesson]) -> Vec<&'a Lesson> {
        // The file is never made here: once the run has ended, nobody would remove it.
        let open = |path| File::options().append(true).open(path).ok();
        let Some(mut file) = self.0.as_ref().filter(|_| !lessons.is_empty()).and_then(open) else {
            return lessons.iter().collect();
        };
        lock::acquire(|| file.try_lock(), Duration::from_secs(1));
        let known = self.read();
        let new: Vec<&Lesson> = lessons.iter().filter(|lesson| !lesson.is_among(&known)).collect();
        let written = file.write_all(new.iter().map(|lesson| text::json(lesson) + "\n").collect::<String>().as_bytes());
        tracing::debug!(?written, count = new.len(), "noted new lessons");
        new
    }
}
