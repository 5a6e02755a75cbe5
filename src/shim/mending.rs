//! What nvcc's and gcc's attempts share: getting what a lesson calls for, and telling how the compile went.

use std::path::{Path, PathBuf};

use super::attempts::Compiled;
use crate::advice::Severity;
use crate::report::lessons::Notebook;
use crate::report::run::{self, Call};
use crate::report::{self, LogRecord, log};
use crate::resolve::{Lesson, Need};
use crate::rewrite::Amendment;
use crate::settings::{self, Settings};
use crate::sys::{Environment, text, watcher};
use crate::toolkit::activate::{self, CompatibilityFiles};
use crate::toolkit::prefix::Prefix;
use crate::variables;

/// The names in the path of a compile by which CMake, Meson, autoconf or the `cc` crate ask what a compiler can do.
const PROBE_NAMES: [&str; 7] =
    ["CMakeScratch", "CMakeTmp", "CompilerId", "meson-private", "conftest.", "flag_check.", "/dev/null"];

/// A probe must get its true answer, since the build chooses its sources by that.
pub fn is_a_probe(files: impl IntoIterator<Item = impl AsRef<Path>>, environment: &Environment) -> bool {
    // A Makefile's or a script's probe shows itself only by discarding its errors.
    let discards_errors = || environment.get(variables::UNHEARD).is_none() && watcher::errors_are_discarded();
    let is_of_a_probe = |path: &Path| PROBE_NAMES.iter().any(|name| path.to_string_lossy().contains(name));
    files.into_iter().any(|file| is_of_a_probe(file.as_ref()))
        || std::env::current_dir().is_ok_and(|here| is_of_a_probe(&here))
        || environment.get(variables::PROBING).is_some()
        || discards_errors()
}

/// The files and variables that lessons have called for so far.
pub struct Supplies<'a> {
    prefix: &'a Prefix,
    /// The environment for an attempt that heeds the lessons.
    pub environment: Environment,
    pub old_names: PathBuf,
}

impl<'a> Supplies<'a> {
    pub fn new(prefix: &'a Prefix, environment: &Environment) -> Self {
        Self { prefix, environment: environment.clone(), old_names: PathBuf::new() }
    }

    /// Gets what the lesson calls for. False for a need that no change of options or search paths can meet.
    pub fn provide(&mut self, lesson: &Lesson) -> bool {
        let provided = match &lesson.need {
            Need::Parts(parts) => activate::add_parts(parts, &lesson.why, self.prefix, &mut self.environment),
            Need::Amended(
                amendment @ (Amendment::OldNames(_) | Amendment::OldHeader(_) | Amendment::OldLibrary(_)),
            ) => CompatibilityFiles::write(&self.environment).is_ok_and(|files| {
                self.old_names = files.names();
                files.search_path_for(amendment).is_none_or(|(name, folder)| self.environment.append(name, &folder))
            }),
            Need::Amended(Amendment::Gcc(_)) => false,
            Need::Amended(_) => true,
            _ => false,
        };
        tracing::debug!(need = ?lesson.need, provided, "looked for what a lesson calls for");
        provided
    }
}

/// Tells of the mends, hands on the compiler's output, and gives its exit code.
pub fn conclude(
    compiled: Compiled,
    sources: &[Vec<u8>],
    prefix: &Prefix,
    settings: &Settings,
    environment: &Environment,
) -> i32 {
    let Compiled { attempt, mends, failure, .. } = compiled;
    let toolkit = (!mends.is_empty()).then(|| prefix.record()?.toolkit()).flatten();
    let record = toolkit.map(|toolkit| LogRecord::of_mends(&mends, sources, &toolkit));
    let news = Notebook::of_this_run(environment).add(&mends);
    if !settings.quiet {
        report::say_all(news.iter().map(|lesson| lesson.in_words()));
    }
    if let Some((record, path)) = record.as_ref().zip(settings::log_path(environment)) {
        let logged = log::append(&path, &text::json(record));
        tracing::debug!(?logged, "logged the mends");
    }
    if record.is_some() || failure.is_some() {
        let lines = record.iter().flat_map(|record| record.message.lines());
        let remarks = lines.map(|line| report::Remark { severity: Severity::Note, text: line.to_owned() }).collect();
        run::send(&Call { remarks, failure, ..Call::default() }, environment);
    }
    match attempt.output.replay() {
        Err(_) if !attempt.ended.has_failed() => 1,
        _ => attempt.ended.pass_on(),
    }
}
