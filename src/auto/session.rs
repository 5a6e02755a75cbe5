//! The options of `run` and `env`, and the facts that they lead to.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::cmake_folders;
use crate::advice::Result;
use crate::build::Build;
use crate::cuda::{Catalogue, KnownGpus, Part, Patience, Releases};
use crate::diagnose::Diagnosis;
use crate::doctor::{self, Finding};
use crate::report;
use crate::report::wording::DRIVER_SILENT;
use crate::resolve::{Installed, Lesson, Machine, Requirement, viable};
use crate::settings::{self, Settings};
use crate::sys::{Environment, quoted, text};
use crate::toolkit::facts::Survey;
use crate::toolkit::facts::find::{Found, builds_own};
use crate::toolkit::undo::deactivated;
use crate::variables;

#[derive(Clone, Default)]
pub struct Options {
    pub nvcc: Option<PathBuf>,
    pub cuda: Option<Releases>,
    pub is_auto: bool,
    pub prunes: bool,
    pub is_offline: bool,
    pub libraries: Option<Vec<Part>>,
    pub python: Option<PathBuf>,
    /// The bytes that the compiles may share.
    pub memory: Option<u64>,
    pub retries: Option<u32>,
    pub rebuilds: bool,
    pub reports: bool,
    /// The words of our own command line, from `run` up to the user's command.
    pub as_typed: Vec<OsString>,
}

pub struct Session<'a> {
    pub options: &'a Options,
    /// It has no command, unless the session is that of `run`.
    pub build: &'a Build,
    pub settings: &'a Settings,
    pub gpus: &'a KnownGpus<'a>,
    pub environment: &'a Environment,
}

impl Options {
    pub fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let libraries = self.libraries.clone().map(Requirement::libraries_flag);
        self.cuda.map(Requirement::cuda_flag).into_iter().chain(libraries)
    }
}

impl Session<'_> {
    pub(super) fn has_a_command(&self) -> bool {
        !self.options.as_typed.is_empty()
    }

    /// What the user would type to have the stale files made again.
    pub(super) fn command_to_rebuild(&self) -> String {
        let gpus = self.environment.get(variables::GPUS).filter(|_| cfg!(unix));
        let gpus = gpus.map(|list| format!("{}={} ", variables::GPUS, quoted(list))).unwrap_or_default();
        let own = self.options.as_typed.iter().filter(|word| *word != "--" && *word != "--rebuild");
        let (own, build) = (text::list(own.map(quoted), " "), self.build.as_typed());
        match self.build.tool.how_to_clean() {
            Some(clean) => format!("{clean}; {gpus}nvcc-shim {own} -- {build}"),
            None => format!("{gpus}nvcc-shim {own} --rebuild -- {build}"),
        }
    }

    pub(super) fn ask_driver(&self, patience: Patience) {
        self.gpus.ask(patience);
        if self.gpus.detected().is_some_and(|detected| detected.timed_out) && self.gpus.at_hand().is_empty() {
            report::say(&format!("warning: {DRIVER_SILENT}"));
        }
    }

    /// The lessons to try, where this run is the trial of one compile inside another run's build.
    pub(super) fn trial(&self) -> Option<Vec<Lesson>> {
        self.environment.json(variables::TRIAL)
    }

    pub(super) fn is_auto(&self) -> bool {
        self.options.is_auto && self.settings.mode.may_rewrite()
    }

    pub(super) fn prunes(&self) -> bool {
        self.settings.prunes || (self.options.prunes && self.settings.mode.may_rewrite())
    }

    fn asks_for_a_toolkit(&self) -> bool {
        let Options { cuda, nvcc, libraries, rebuilds, .. } = self.options;
        !self.is_auto() || cuda.is_some() || nvcc.is_some() || libraries.is_some() || *rebuilds
    }

    /// Whether neither the project nor our own options give a reason for a toolkit.
    pub(super) fn needs_no_toolkit(&self) -> bool {
        !self.asks_for_a_toolkit() && self.build.shows_no_cuda(self.environment)
    }

    /// Whether the build has no toolkit of its own, and the user has asked for nothing that takes one.
    pub(super) fn may_run_without_a_toolkit(&self) -> bool {
        let names_a_path = self.options.python.is_some() || self.environment.get(variables::NVCC).is_some();
        let is_nvcc = self.build.command().first().and_then(|it| Path::new(it).file_stem()) == Some("nvcc".as_ref());
        !is_nvcc && !self.asks_for_a_toolkit() && !names_a_path && !self.prunes() && self.builds_own(&[]).is_err()
    }

    /// The requirements that `--auto` would go by here.
    pub fn requirements(&self, machine: &Machine, lessons: &[Lesson]) -> Vec<Requirement> {
        let flags: Vec<_> = self.options.requirements().collect();
        let lessons = viable(lessons, machine, &flags, &self.catalogue());
        machine.requirements(flags.into_iter().chain(lessons.iter().map(Lesson::requirement)))
    }

    pub(super) fn builds_own(&self, lessons: &[Lesson]) -> Result<Found> {
        let found = builds_own(self.options.nvcc.as_deref(), self.environment);
        let is_named =
            self.options.nvcc.is_some() || found.as_ref().is_ok_and(|found| found.found_by.is_users_choice());
        let of_folder = || self.is_auto().then(|| cmake_folders::own_toolkit(lessons, self))?;
        let of_build = || of_folder().or_else(|| self.build.tool.own_toolkit(self.environment));
        (!is_named).then(of_build).flatten().map_or(found, Ok)
    }

    pub fn catalogue(&self) -> Catalogue {
        Catalogue::new(self.options.is_offline || settings::is_offline(self.environment))
    }

    /// Gathers the facts that the choice of a toolkit rests on. `base` has no activation in it.
    pub fn survey<'a>(&self, lessons: &[Lesson], base: &'a Environment) -> Result<Survey<'a>> {
        let packages = self.build.python(self.options.python.as_deref(), base)?;
        match packages.expect_an_answer() {
            Err(error) if self.options.python.is_some() => return Err(error),
            Err(error) => report::warn(&error),
            Ok(()) => {}
        }
        self.ask_driver(Patience::Long);
        let own = self.builds_own(lessons).and_then(|own| Installed::inspect(own.compiler, Some(own.found_by), base));
        let is_named = self.options.nvcc.is_some() || self.environment.get(variables::NVCC).is_some();
        let own = match own {
            // Only a toolkit that the user named must be there.
            Err(error) if is_named && self.options.cuda.is_none() => return Err(error),
            own => own.ok(),
        };
        Ok(Survey::take(own, self.gpus.at_hand(), self.gpus.driver(), packages, base))
    }

    /// The facts as they are now, with nothing written.
    pub(super) fn machine(&self, lessons: &[Lesson]) -> Result<Machine> {
        Ok(self.survey(lessons, &deactivated(self.environment).read_only())?.machine)
    }

    pub(super) fn has_installed(&self, releases: Releases) -> bool {
        self.machine(&[]).is_ok_and(|machine| machine.toolkits.iter().any(|it| releases.contains(it.release())))
    }

    /// A log's causes, with the fixes that suit this machine.
    pub fn findings(&self, diagnosis: &Diagnosis) -> Vec<Finding> {
        let packages = || self.build.python(self.options.python.as_deref(), &self.environment.read_only());
        let installer = || packages().unwrap_or_default().installer;
        doctor::log::findings(diagnosis, || self.machine(&[]).unwrap_or_default(), installer)
    }
}
