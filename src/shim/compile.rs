//! One command of one compiler, as the loop in `attempts` sees it.

use std::path::PathBuf;

use super::sources;
use crate::advice::Result;
use crate::resolve::{Lesson, Need};
use crate::rewrite::Amendment;
use crate::sys::Environment;
use crate::sys::platform::Ended;
use crate::sys::watcher::{Recording, Watcher};
use crate::toolkit::activate::{self, CompatibilityFiles};
use crate::toolkit::prefix::Prefix;

/// One run of a compiler, with its output held back.
pub struct CompilerRun {
    pub ended: Ended,
    pub output: Recording,
}

/// One command of one compiler.
pub trait Compile {
    fn sources(&self) -> &[Vec<u8>];

    /// The folders of its `-I` options.
    fn header_folders(&self) -> Vec<PathBuf>;

    /// Whether the command is nvcc's, or its source includes a header of CUDA's or PyTorch's.
    fn is_for_cuda(&self) -> bool {
        sources::include_cuda(&sources::with_their_headers(self.sources(), &self.header_folders()))
    }

    /// Whether the result shares no type with a file that another command compiles.
    fn stands_alone(&self) -> bool {
        false
    }

    /// Gets ready to heed a lesson, as by fetching a part. False where that can't be done within this one command.
    fn learn(&mut self, lesson: &Lesson) -> bool;

    /// How many threads the command would keep busy.
    fn threads(&self) -> u32 {
        1
    }

    /// With no lessons and no limit on its threads, this runs the command as it is.
    fn run(&mut self, lessons: &[Lesson], most_threads: Option<u32>, watcher: &mut dyn Watcher) -> Result<Ended>;
}

/// The variables under which a mended compile runs: they lead to the parts and old headers that it asked for.
pub struct MendedEnvironment<'a> {
    prefix: &'a Prefix,
    pub variables: Environment,
}

impl<'a> MendedEnvironment<'a> {
    pub fn new(prefix: &'a Prefix, environment: &Environment) -> Self {
        Self { prefix, variables: environment.clone() }
    }

    /// Gets what the lesson calls for. False for a need that no change of options or search paths can meet.
    pub fn provide(&mut self, lesson: &Lesson) -> bool {
        let provided = match &lesson.need {
            Need::Parts(parts) => activate::add_parts(parts, &lesson.why, self.prefix, &mut self.variables),
            Need::Amended(old @ (Amendment::OldHeader(_) | Amendment::OldLibrary(_))) => {
                let place =
                    CompatibilityFiles::write(&self.variables).ok().and_then(|files| files.search_path_for(old));
                place.is_some_and(|(name, folder)| self.variables.append(name, &folder))
            }
            Need::Amended(Amendment::Gcc(_)) => false,
            Need::Amended(_) => true,
            _ => false,
        };
        tracing::debug!(need = ?lesson.need, provided, "looked for what a lesson calls for");
        provided
    }
}
