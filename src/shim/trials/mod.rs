//! Finds the fix for a failed compile by experiment, where no table knows it. The compile is tried under nearby
//! settings, one change at a time, and the first that passes is a lesson for the build's next attempt.

mod command;

use std::path::PathBuf;
use std::time::Duration;

pub use command::TrialCommand;
use serde::{Deserialize, Serialize};

use super::attempts::lessons_of_the_run;
use super::decision;
use super::events::{Event, EventFile, Failure};
use crate::cuda::{Gpu, Releases};
use crate::diagnose::{CompilerError, Side};
use crate::resolve::{CandidateToolkit, Lesson, Need};
use crate::rewrite::Amendment;
use crate::rewrite::nvcc::{Invocation, Toolkit};
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Stamp, lock};
use crate::toolkit::activate;
use crate::toolkit::fetch::Fetcher;
use crate::toolkit::host::HostCompilers;
use crate::{report, variables};

const MOST_DOWNLOADS: usize = 3;
const MOST_HOST_COMPILERS: usize = 2;
const MOST_TRIALS: usize = 14;
/// No search that anyone waits for takes longer.
const PATIENCE: Duration = Duration::from_secs(6 * 3600);

/// Heeds the lesson that a command which names no target, not even in an options file, needs the GPU's own.
pub fn add_default_arch(invocation: &mut Invocation, toolkit: &Toolkit, environment: &Environment) {
    for lesson in lessons_of_the_run(environment) {
        let Need::DefaultArch(number) = lesson.need else { continue };
        let request = decision::read(invocation, toolkit).map(|command| command.request);
        if request.is_some_and(|request| request.flags.is_empty() && !request.is_partial) {
            invocation.arguments.push(format!("-arch=sm_{number}").into());
        }
    }
}

/// One change of setting.
#[derive(Clone)]
enum Change {
    /// The GPU's own arch, in place of nvcc's default.
    Arch(Gpu),
    HostCompiler(PathBuf),
    /// A gcc of ours, which is fetched for the trial.
    FetchedGcc,
    Toolkit(CandidateToolkit),
    Standard(u8),
}

/// The changes that a compile is tried under together.
#[derive(Clone, Default)]
struct Settings {
    toolkit: Option<CandidateToolkit>,
    needs: Vec<Need>,
    words: Vec<String>,
}

/// What a search that found no lesson has shown.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InVain {
    /// The settings that the compile failed with too, in words.
    pub tried: Vec<String>,
    /// A sentence on a toolkit that would do but is ruled out, and the way out.
    pub ruled_out: Option<(String, String)>,
    pub fails_with_own_toolkit: bool,
}

pub struct Search<'a> {
    pub command: TrialCommand,
    pub hosts: &'a HostCompilers<'a>,
    pub gpus: &'a [Gpu],
    pub environment: &'a Environment,
}

impl Search<'_> {
    /// Adds what it finds to the failure. One compile of a run searches while the others wait, since they would only
    /// find the same.
    pub fn run(&self, failure: &mut Failure) -> Option<()> {
        let is_worth_it = cfg!(unix)
            && failure.unmet.is_empty()
            && !failure.is_hidden
            && self.environment.get(variables::TRIAL).is_none();
        let events = EventFile::of_this_run(self.environment).filter(|_| is_worth_it)?;
        let (source, error) = (failure.source.clone()?, CompilerError::first_in(&failure.last_errors)?);
        (error.side.is_some() || self.own_toolkit().is_some()).then_some(())?;
        let _turn = lock::take(&events.0.with_extension("trials"), PATIENCE);
        if events.read().iter().any(|event| matches!(event, Event::BeganTrials)) {
            return None;
        }
        events.add([Event::BeganTrials]);

        let of_the_run = [variables::CANDIDATES, variables::LESSONS].map(|name| self.environment.get(name).map(Packed));
        let question =
            (Stamp::of(source.path()), &error.message, self.hosts.release, of_the_run, self.command.digest());
        let name = text::of(source.path().file_name()?);
        // Only a search in vain is kept. What one has found, the project's lessons keep.
        match self.environment.cached("trials", &question, || Ok((self.search(&name, &error)?, Vec::new()))) {
            Ok(in_vain) => failure.trials = in_vain,
            Err(lessons) => failure.unmet = lessons,
        }
        Some(())
    }

    /// The error is the lessons that make the compile pass.
    fn search(&self, source: &str, error: &CompilerError) -> Result<InVain, Vec<Lesson>> {
        report::conclude(&[match error.side {
            Some(side) => format!("the error in {source} has to do with {side}; trying other settings, one at a time"),
            None => format!("trying {source} with the build's own toolkit"),
        }]);
        let (mut in_vain, mut downloads) = (InVain::default(), 0);
        let mut rounds = vec![(Settings::default(), error.clone())];
        while let Some((base, error)) = rounds.pop() {
            for change in self.changes(&base, &error) {
                let settings =
                    if in_vain.tried.len() < MOST_TRIALS { self.with(change, &base, &mut downloads) } else { None };
                let Some(settings) = settings else { continue };
                let words = settings.words.join(" and ");
                let lessons = settings.lessons(&format!("{source} compiles with {words}"));
                let all = [lessons.clone(), lessons_of_the_run(self.environment)].concat();
                let nvcc = settings
                    .toolkit
                    .as_ref()
                    .and_then(|toolkit| toolkit.nvcc.as_ref())
                    .map_or(&*self.hosts.nvcc.path, Packed::path);
                match (
                    self.command.try_with(nvcc, &all, self.environment),
                    settings.toolkit.as_ref().and_then(|it| it.objection.clone()),
                ) {
                    (Ok(()), None) => return Err(lessons),
                    (Ok(()), Some((why, way_out))) => {
                        in_vain
                            .ruled_out
                            .get_or_insert((format!("{source} compiles with {words}, but {why}"), way_out));
                    }
                    (Err(output), objection) => {
                        in_vain.fails_with_own_toolkit |=
                            base.words.is_empty() && settings.toolkit.as_ref().is_some_and(|it| it.is_builds_own);
                        in_vain.tried.push(words);
                        // The change has moved the error on, so the next round starts from there.
                        let next = CompilerError::first_in(&output)
                            .filter(|next| next.side.is_some() && !error.is_still_in(&output));
                        rounds.extend(
                            next.filter(|_| rounds.is_empty() && objection.is_none()).map(|next| (settings, next)),
                        );
                    }
                }
            }
        }
        Ok(in_vain)
    }

    fn toolkits(&self) -> Vec<CandidateToolkit> {
        self.environment.json(variables::CANDIDATES).unwrap_or_default()
    }

    fn own_toolkit(&self) -> Option<CandidateToolkit> {
        self.toolkits().into_iter().find(|toolkit| toolkit.is_builds_own && toolkit.objection.is_none())
    }

    /// The changes to try, in order. Each kind is left out once `base` has one of it.
    fn changes(&self, base: &Settings, error: &CompilerError) -> Vec<Change> {
        // Without us, the build would have had its own toolkit, so that is tried whatever the error.
        let Some(side) = error.side else { return self.own_toolkit().map(Change::Toolkit).into_iter().collect() };
        let has = |is_it: fn(&Need) -> bool| base.needs.iter().any(is_it);
        let mut changes = Vec::new();
        if !self.command.names_targets && !has(|need| matches!(need, Need::DefaultArch(_))) {
            changes.extend(self.gpus.iter().min().copied().map(Change::Arch));
        }
        // A name that the toolkit lacks is lacking with any host compiler.
        if (error.is_in_a_header || side != Side::Toolkit) && !has(|need| matches!(need, Need::HostCompiler(_))) {
            let others = self.hosts.of_the_family_of(&self.command.host_compiler);
            // Where the toolkit has a hand in the error, one other compiler is enough to rule the compiler out.
            let most = if error.cites_the_toolkit { 1 } else { MOST_HOST_COMPILERS };
            changes.extend(others.into_iter().take(most).map(Change::HostCompiler));
            changes.extend((side == Side::StandardLibrary && error.is_in_a_header).then_some(Change::FetchedGcc));
        }
        let (allowed, ruled_out): (Vec<_>, Vec<_>) =
            self.toolkits().into_iter().partition(|toolkit| toolkit.objection.is_none());
        // No toolkit gives the C++ library or PyTorch a name that it lacks, so none is fetched for that.
        let is_of_use = |toolkit: &CandidateToolkit| {
            base.toolkit.is_none() && (side == Side::Toolkit || error.is_in_a_header || toolkit.is_builds_own)
        };
        changes.extend(allowed.into_iter().filter(is_of_use).map(Change::Toolkit));
        if error.is_in_a_header && side != Side::StandardLibrary && !has(|need| matches!(need, Need::Amended(_))) {
            let in_force = lessons_of_the_run(self.environment).into_iter().filter_map(|lesson| match lesson.need {
                Need::Amended(Amendment::Standard(year)) => Some(year),
                _ => None,
            });
            let current = in_force.fold(self.command.standard, u8::max);
            changes.extend([17, 20].into_iter().find(|year| *year > current).map(Change::Standard));
        }
        changes.extend(ruled_out.into_iter().filter(is_of_use).map(Change::Toolkit));
        changes
    }

    /// `None` where the change takes a download that the budget or the user doesn't allow, or that fails.
    fn with(&self, change: Change, base: &Settings, downloads: &mut usize) -> Option<Settings> {
        let fetcher = Fetcher::in_a_build(self.environment);
        let mut settings = base.clone();
        let (need, words) = match change {
            Change::Arch(gpu) => (Need::DefaultArch(gpu.0), format!("-arch={}", gpu.cubin())),
            Change::HostCompiler(compiler) => (Need::HostCompiler(Packed::new(&compiler)), text::of(compiler)),
            Change::FetchedGcc => {
                let known = self.hosts.of_the_family_of(&self.command.host_compiler);
                (*downloads < MOST_DOWNLOADS && known.is_empty()).then(|| activate::fetch_gcc(self.hosts))??;
                *downloads += 1;
                let fetched = self.hosts.of_the_family_of(&self.command.host_compiler).into_iter().next()?;
                return self.with(Change::HostCompiler(fetched), base, downloads);
            }
            Change::Standard(year) => (Need::Amended(Amendment::Standard(year)), format!("-std=c++{year}")),
            Change::Toolkit(mut toolkit) => {
                let releases = Releases::exactly(toolkit.release);
                if toolkit.nvcc.is_none() {
                    let fetched = (*downloads < MOST_DOWNLOADS).then(|| fetcher.toolkit(releases, &[]))?;
                    // A source that can't be reached has no other release either.
                    *downloads += fetched
                        .as_ref()
                        .map_or_else(|failure| if failure.lacks_package { 0 } else { MOST_DOWNLOADS }, |_| 1);
                    toolkit.nvcc = Some(Packed::new(fetched.ok()?));
                }
                settings.toolkit = Some(toolkit.clone());
                match toolkit.is_builds_own {
                    true => (Need::BuildsOwn, "the build's own toolkit".to_owned()),
                    false => (Need::Releases(releases), format!("CUDA {}", toolkit.release)),
                }
            }
        };
        settings.needs.push(need);
        settings.words.push(words);
        Some(settings)
    }
}

impl Settings {
    fn lessons(&self, why: &str) -> Vec<Lesson> {
        self.needs.iter().map(|need| Lesson::new(need.clone(), why)).collect()
    }
}
