//! The loop around one compile under `--auto`: run it, read its errors, mend the command, and run it again.

use std::cell::LazyCell;

use super::compile::{Compile, CompilerRun};
use super::events::{self, Event, EventFile, Failure};
use super::{probes, sources, within_memory};
use crate::advice::Result;
use crate::diagnose::{Match, diagnose};
use crate::report::{self, LogRecord, log};
use crate::resolve::{Lesson, Need};
use crate::rewrite::Amendment;
use crate::settings::{self, Settings};
use crate::sys::Environment;
use crate::sys::text::{self, Packed};
use crate::toolkit::prefix::Prefix;
use crate::variables;

/// Each attempt must teach something new, so only a cause that feeds on its own mend could come this far.
const MOST_ATTEMPTS: usize = 12;

pub struct Compiled {
    /// The run that passed, or else the one with no mend.
    pub run: CompilerRun,
    /// The lessons that made the compile pass.
    pub mends: Vec<Lesson>,
    pub failure: Option<Failure>,
}

pub fn until_it_passes(compile: &mut dyn Compile, environment: &Environment) -> Result<Compiled> {
    let of_the_run = lessons_of_the_run(environment);
    let mut lessons = of_the_run.clone();
    lessons.retain(|lesson| lesson.is_for_all_compiles() && compile.learn(lesson));
    let shared = lessons.len();

    let mut unmended = None;
    let source = compile.sources().first().and_then(|name| std::path::absolute(text::os_string(name)).ok());
    let source = source.map(Packed::new);
    let is_hidden = LazyCell::new(|| !probes::errors_reach_the_user(environment));
    loop {
        let run = within_memory::run(compile, &lessons, environment)?;
        if !run.ended.has_failed() || run.ended.was_interrupted {
            let mends = if run.ended.has_passed() { lessons.split_off(shared) } else { Vec::new() };
            return Ok(Compiled { run, mends, failure: None });
        }
        let output = run.output.bytes();
        let known = lessons.len();
        let mut failure = Failure { source: source.clone(), is_hidden: *is_hidden, ..Failure::with_errors(&output) };
        for lesson in lessons_in(&output, compile) {
            tracing::debug!(need = ?lesson.need, "the compile's errors name a need");
            if lesson.is_among(&lessons) {
                continue;
            }
            // Files that are compiled for different standards can disagree on the layout of a type.
            let must_be_shared = matches!(lesson.amendment(), Some(Amendment::Standard(_))) && !compile.stands_alone();
            match permit_for(&lesson, &failure, compile).filter(|permit| !permit.is_among(&of_the_run)) {
                _ if must_be_shared => failure.unmet.push(lesson),
                Some(permit) => failure.unmet.push(permit),
                None if compile.learn(&lesson) => lessons.push(lesson),
                None => failure.unmet.push(lesson),
            }
        }
        let first = unmended.take().unwrap_or(run);
        // Another attempt can't pass while a need is unmet.
        if lessons.len() == known || !failure.unmet.is_empty() || lessons.len() > shared + MOST_ATTEMPTS {
            failure.tried = lessons[shared..known].to_vec();
            return Ok(Compiled { run: first, mends: Vec::new(), failure: Some(failure) });
        }
        unmended = Some(first);
    }
}

/// What the run must have learned before this compile may get the mend: that the whole command fails without it.
fn permit_for(mend: &Lesson, failure: &Failure, compile: &dyn Compile) -> Option<Lesson> {
    if !matches!(mend.need, Need::Amended(_) | Need::Parts(_)) {
        return None;
    }
    let fits_any_source = matches!(mend.amendment(), Some(Amendment::Include(_)));
    let need = match &failure.source {
        Some(source) if failure.is_hidden => Need::MendingOf(source.clone()),
        _ if fits_any_source && !compile.is_for_cuda() => Need::MendingWithoutCuda,
        _ => return None,
    };
    Some(Lesson::new(need, &mend.why))
}

pub fn lessons_of_the_run(environment: &Environment) -> Vec<Lesson> {
    environment.json(variables::LESSONS).unwrap_or_default()
}

fn lessons_in(output: &[u8], compile: &dyn Compile) -> Vec<Lesson> {
    let files = LazyCell::new(|| sources::with_their_headers(compile.sources(), &compile.header_folders()));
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

impl Compiled {
    /// Hands on the compiler's output, tells of the mends, and gives the exit code. `search` gets a failure once the
    /// user has seen its error.
    pub fn conclude(
        self,
        sources: &[Vec<u8>],
        prefix: &Prefix,
        settings: &Settings,
        environment: &Environment,
        search: impl FnOnce(&mut Failure) -> Option<()>,
    ) -> i32 {
        let Self { run, mends, mut failure } = self;
        let replayed = run.output.replay();
        failure.as_mut().and_then(search);
        let toolkit = (!mends.is_empty()).then(|| prefix.record()?.toolkit()).flatten();
        if let Some((toolkit, path)) = toolkit.zip(settings::log_path(environment)) {
            let logged = log::append(&path, &text::json(&LogRecord::of_mends(&mends, sources, &toolkit)));
            tracing::debug!(?logged, "logged the mends");
        }
        if !settings.quiet && EventFile::of_this_run(environment).is_none() {
            report::say_all(mends.iter().map(Lesson::in_words));
        }
        events::tell_the_run(mends.into_iter().map(Event::Mended).chain(failure.map(Event::Failed)), environment);
        match replayed {
            Err(_) if !run.ended.has_failed() => 1,
            _ => run.ended.pass_on(),
        }
    }
}
