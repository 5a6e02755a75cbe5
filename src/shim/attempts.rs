//! The loop around one compile under `--auto`: run it, read its errors, mend the command, and run it again.

use std::cell::LazyCell;
use std::path::PathBuf;

use super::{sources, within_memory};
use crate::advice::Result;
use crate::diagnose::{Match, diagnose};
use crate::report::lessons::{Failure, Notebook};
use crate::resolve::Lesson;
use crate::rewrite::Amendment;
use crate::sys::Environment;
use crate::sys::platform::Ended;
use crate::sys::watcher::{Recording, Watcher};

/// Each attempt must teach something new, so only a cause that feeds on its own mend could come this far.
const MOST_ATTEMPTS: usize = 12;

pub struct Attempt {
    pub ended: Ended,
    pub output: Recording,
}

/// One command of one compiler.
pub trait Compile {
    fn sources(&self) -> &[Vec<u8>];

    /// The folders of its `-I` options.
    fn header_folders(&self) -> Vec<PathBuf>;

    /// The names that its `-D` options define.
    fn macros(&self) -> Vec<String>;

    /// Gets ready to heed a lesson, as by fetching a part. False where that can't be done within this one command.
    fn learn(&mut self, lesson: &Lesson) -> bool;

    /// How many threads the command would keep busy.
    fn threads(&self) -> u32 {
        1
    }

    /// With no lessons and no limit on its threads, this runs the command as it is.
    fn run(&mut self, lessons: &[Lesson], most_threads: Option<u32>, watcher: &mut dyn Watcher) -> Result<Ended>;
}

pub struct Compiled {
    /// The attempt that passed, or else the command as it was given.
    pub attempt: Attempt,
    /// The lessons that made the compile pass.
    pub mends: Vec<Lesson>,
    pub failure: Option<Failure>,
    /// For a compile that fails, the output of the attempt that came furthest.
    pub last_errors: Option<Vec<u8>>,
}

pub fn until_it_passes(compile: &mut dyn Compile, environment: &Environment) -> Result<Compiled> {
    let mut lessons = Notebook::of_this_run(environment).read();
    lessons.retain(|lesson| !lesson.clues.is_empty());
    if !lessons.is_empty() {
        let (files, macros) = (files_of(compile), compile.macros());
        lessons.retain(|lesson| lesson.is_foreseen_in(&files, &macros) && compile.learn(lesson));
    }

    let (mut as_given, mut output) = (None, Vec::new());
    let mut failure = Failure::default();
    for _ in 0..MOST_ATTEMPTS {
        let attempt = within_memory::attempt(compile, &lessons, environment)?;
        if !attempt.ended.has_failed() || attempt.ended.was_interrupted {
            let mends = if attempt.ended.has_passed() { lessons } else { Vec::new() };
            return Ok(Compiled { attempt, mends, failure: None, last_errors: None });
        }
        output = attempt.output.bytes();
        let known = lessons.len();
        failure = Failure::with_errors(&output);
        for lesson in lessons_in(&output, compile) {
            tracing::debug!(need = ?lesson.need, "the compile's errors name a need");
            if !lesson.is_among(&lessons) {
                if compile.learn(&lesson) { lessons.push(lesson) } else { failure.unmet.push(lesson) }
            }
        }
        if known == 0 {
            as_given = Some(attempt);
        }
        // Another attempt can't pass while a need is unmet.
        if lessons.len() == known || !failure.unmet.is_empty() {
            break;
        }
    }
    // What an earlier file taught may itself have been the fault.
    let attempt = as_given.map_or_else(|| within_memory::attempt(compile, &[], environment), Ok)?;
    let failure = attempt.ended.has_failed().then_some(Failure { tried: lessons, ..failure });
    let last_errors = (failure.is_some() && !attempt.ended.was_interrupted).then_some(output);
    Ok(Compiled { attempt, mends: Vec::new(), failure, last_errors })
}

fn files_of(compile: &dyn Compile) -> Vec<String> {
    sources::with_their_headers(compile.sources(), &compile.header_folders())
}

fn lessons_in(output: &[u8], compile: &dyn Compile) -> Vec<Lesson> {
    let files = LazyCell::new(|| files_of(compile));
    let fits = |presumed: &str| presumed.is_empty() || files.iter().any(|file| file.contains(presumed));
    let causes = diagnose(output).map(|diagnosis| diagnosis.causes).unwrap_or_default();
    let mut lessons: Vec<Lesson> =
        causes.iter().filter(|cause| fits(cause.presumed_in_the_source())).flat_map(Match::lessons).collect();
    // Under a standard that is too old, a name is missing even where its header was included.
    if lessons.iter().any(|lesson| matches!(lesson.amendment(), Some(Amendment::Standard(_)))) {
        lessons.retain(|lesson| !matches!(lesson.amendment(), Some(Amendment::Include(_))));
    }
    lessons
}
