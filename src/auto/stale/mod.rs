//! Keeps a build from passing with what an earlier one left. `docs/stale-builds.md` gives the rules.
//!
//! A stale file is made to look old for as long as the command runs, so that the build itself makes it again.

mod aging;
mod cmake_cache;
mod folder;
mod ledger;
mod places;
mod scripts;
mod verdict;
mod walk;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use self::folder::BuildFolder;
use self::ledger::Recipe;
use self::places::Places;
use super::attempt::CommandAttempt;
use super::build_tool::BuildTool;
use super::outputs::Outputs;
use super::{Session, bypass};
use crate::cuda::images::Destination;
use crate::report::{self, Preparation};
use crate::resolve::Lesson;
use crate::rewrite::Amendment;
use crate::sys::{Environment, text};
use crate::toolkit::prefix::Prefix;

/// What earlier builds have left in the folders that a command builds in.
#[derive(Default)]
pub struct Leftovers {
    command: Vec<OsString>,
    folders: Vec<BuildFolder>,
    cmake_folders: BTreeSet<PathBuf>,
    /// The command is meant to bring its folders up to date, so all that they hold afterwards is its result.
    is_a_build: bool,
    destinations: Vec<Destination>,
    prunes: bool,
    has_new_gcc: bool,
}

#[derive(Default)]
pub struct Aftermath {
    /// Why another attempt would do better.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
}

impl Leftovers {
    pub fn of(session: &Session<'_>) -> Self {
        if !session.is_auto() || session.is_a_trial() {
            return Self::default();
        }
        let command = session.options.command.clone();
        let Places { roots, extensions, cmake_folders, is_a_build } = Places::of(&command, session.environment);
        let folders = roots.into_iter().map(|root| (root, false)).chain(extensions.map(|root| (root, true)));
        let folders =
            folders.map(|(root, holds_extensions)| BuildFolder::open(root, holds_extensions, session.environment));
        let destinations = crate::check::destinations(session.gpus, true);
        Self {
            command,
            folders: folders.collect(),
            cmake_folders,
            is_a_build,
            destinations,
            prunes: session.prunes(),
            has_new_gcc: false,
        }
    }

    pub fn before(&mut self, lessons: &[Lesson], active: &Environment, is_quiet: bool) {
        let prefix = Prefix::at_cuda_home(active).filter(|_| !self.command.is_empty());
        let Some((toolkit, prefix)) = prefix.and_then(|prefix| Some((prefix.record()?.toolkit()?, prefix))) else {
            return;
        };
        let recipe = Recipe { is_pruned: self.prunes, ..Recipe::new(toolkit.release, lessons, &self.destinations) };
        self.has_new_gcc = lessons.iter().any(|lesson| matches!(lesson.amendment(), Some(Amendment::Gcc(_))));
        let mut changes = self.take_over(&prefix, active);
        for folder in &mut self.folders {
            changes.extend(folder.before(&recipe, &self.destinations));
        }
        if !is_quiet {
            report::say_all(changes.iter().map(|change| &change.message));
        }
        log(&changes, active);
    }

    /// Gives every file that was not made again its time back.
    pub fn give_times_back(&self) {
        self.folders.iter().for_each(BuildFolder::give_times_back);
    }

    pub fn after(&mut self, attempt: &CommandAttempt, active: &Environment) -> Aftermath {
        let mut aftermath = Aftermath::default();
        let is_wanted = !self.command.is_empty() && !attempt.ended.was_interrupted;
        let Some(prefix) = Prefix::at_cuda_home(active).filter(|_| is_wanted) else { return aftermath };
        // A preset, a script or a Makefile may lead to a folder that the command doesn't name.
        // But another terminal may be building below this folder, while the command here is a training run.
        let is_ours =
            |folder: &PathBuf| BuildTool::of(&self.command).is_some() || cmake_cache::is_of_this_project(folder);
        let changed = bypass::changed_folders(&Outputs::search(attempt.start), cmake_cache::NAME);
        self.cmake_folders.extend(changed.into_iter().filter(is_ours));
        let mut changes = self.take_over(&prefix, active);
        for folder in self.folders.iter_mut().filter(|_| self.is_a_build || !attempt.calls.is_empty()) {
            let (change, warnings) = folder.after(attempt, self.is_a_build, &self.destinations);
            changes.extend(change);
            aftermath.warnings.extend(warnings);
        }
        log(&changes, active);
        aftermath.reasons.extend(changes.into_iter().map(|change| change.message));
        aftermath
    }

    fn take_over(&self, prefix: &Prefix, active: &Environment) -> Vec<Preparation> {
        // CMake would only put the command's choice back.
        if bypass::names_another_nvcc(&self.command, active) {
            return Vec::new();
        }
        let take_over = |folder: &PathBuf| {
            cmake_cache::take_over(folder, prefix, self.has_new_gcc, active).unwrap_or_else(|cause| {
                report::say(&format!("warning: cannot take over the CMake folder {}: {cause}", text::of(folder)));
                None
            })
        };
        self.cmake_folders.iter().filter_map(take_over).collect()
    }
}

fn log(changes: &[Preparation], active: &Environment) {
    let prefix = (!changes.is_empty()).then(|| Prefix::at_cuda_home(active)).flatten();
    if let Some(toolkit) = prefix.and_then(|prefix| prefix.record()?.toolkit()) {
        report::log_preparations(changes, &toolkit, active);
    }
}
