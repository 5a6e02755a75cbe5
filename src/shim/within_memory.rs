//! Runs one attempt of a compile within its share of the memory, and again where memory ran out.

use std::io;

use super::compile::{Compile, CompilerRun};
use super::events::{self, Event, EventFile};
use crate::advice::{Result, Severity};
use crate::diagnose::diagnose;
use crate::report::{self, Remark};
use crate::resolve::Lesson;
use crate::shim::shares::{Share, Wish};
use crate::sys::Environment;
use crate::sys::watcher::{Recording, Stream, Watcher};

/// Holds the compiler's output back, and keeps an eye on its memory.
struct Supervisor<'a> {
    output: Recording,
    share: Option<&'a mut Share>,
}

impl Watcher for Supervisor<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.silence();
        self.output.output(stream, bytes)
    }

    fn silence(&mut self) {
        self.share.iter_mut().for_each(|share| share.look());
    }
}

pub fn run(compile: &mut dyn Compile, lessons: &[Lesson], environment: &Environment) -> Result<CompilerRun> {
    let mut wish = Wish { threads: compile.threads(), most_beside: None };
    let tell = |severity, text| events::tell_the_run([Event::Remarked(Remark { severity, text })], environment);
    loop {
        // A link takes little memory, and the whole build may be waiting for it, so it needs no share.
        let mut share = if compile.sources().is_empty() { None } else { Share::take(wish, environment) };
        let fewer_threads =
            share.as_ref().map(|share| share.claim.threads).filter(|threads| *threads < compile.threads());
        let mut supervisor = Supervisor { output: Recording::default(), share: share.as_mut() };
        let ended = compile.run(lessons, fewer_threads, &mut supervisor)?;
        let run = CompilerRun { ended, output: supervisor.output };
        let Some(share) = share else { return Ok(run) };

        if fewer_threads.is_some() {
            tell(Severity::Note, "a compile got fewer --threads than it asked for, to fit the memory".to_owned());
        }
        if share.has_waited {
            tell(Severity::Note, "a compile waited for memory".to_owned());
        }
        let Share { has_given_way, most_beside, claim, .. } = share;
        let peak = share.finish(run.ended.has_passed());
        if run.ended.has_passed() || run.ended.was_interrupted || !(has_given_way || was_killed(&run)) {
            return Ok(run);
        }
        if !has_given_way && claim.threads == 1 && wish.most_beside.unwrap_or(most_beside) == 0 {
            let warning =
                format!("warning: a compile was killed though it ran alone; it needs more than {} MiB", peak >> 20);
            if EventFile::of_this_run(environment).is_none() {
                report::say(&warning);
            }
            tell(Severity::Warning, warning);
            return Ok(run);
        }
        wish.most_beside = Some(wish.most_beside.map_or(most_beside, |before| before.min(most_beside)) / 2);
        tell(Severity::Note, "a compile ran out of memory, and was run again with fewer beside it".to_owned());
    }
}

fn was_killed(run: &CompilerRun) -> bool {
    let diagnosis = || diagnose(&run.output.bytes()[..]);
    run.ended.was_killed()
        || diagnosis().is_ok_and(|found| found.causes.iter().any(|found| found.cause.id() == "out-of-memory"))
}
