//! From the options of `run` and `env` to an active environment.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use semver::VersionReq;

use super::auto::Adjustments;
use super::conflicts::conflicts;
use super::host::Faults;
use super::inherit::Inherited;
use super::{activate, deactivated, is_active, without_our_values};
use crate::advice::Result;
use crate::choose::choice::Demands;
use crate::choose::find::{self, Found};
use crate::choose::installed::USUAL_PLACES;
use crate::choose::{Chosen, Needs};
use crate::cuda::{KnownGpus, Library, Patience};
use crate::driver;
use crate::mend::Mode;
use crate::prefix::layout::Extras;
use crate::prefix::{Ready, Source};
use crate::pytorch::Packages;
use crate::report::wording::DRIVER_SILENT;
use crate::report::{self, Preparation};
use crate::settings::{self, Settings};
use crate::sys::{Environment, Memo, text};
use crate::toolkit::contents::root_of;

#[derive(Clone, Default)]
pub struct Options {
    pub nvcc: Option<PathBuf>,
    pub cuda: Option<VersionReq>,
    pub is_auto: bool,
    pub is_offline: bool,
    pub libraries: Option<Vec<Library>>,
    pub python: Option<PathBuf>,
    /// For `toolkit install`, after which no `run` need follow.
    pub stands_alone: bool,
    /// What `run` will start, which shows the Python that the build runs under.
    pub program: Option<OsString>,
}

pub struct Session<'a> {
    pub options: &'a Options,
    pub settings: &'a Settings,
    pub gpus: &'a KnownGpus<'a>,
    pub environment: &'a Environment,
}

/// The toolkit that a build would use, or the one that the user names.
pub fn builds_own(nvcc: Option<&Path>, environment: &Environment) -> Result<Found> {
    let find = |environment| find::for_activation(nvcc, environment);
    // When PATH was reset after an activation, only our variables still name the toolkit.
    find(&without_our_values(environment))
        .or_else(|error| if is_active(environment) { find(environment) } else { Err(error) })
}

impl Session<'_> {
    /// `strict` allows no change, and `off` does nothing.
    fn may_change_the_build(&self) -> bool {
        matches!(self.settings.mode, Mode::Rewrite | Mode::Force)
    }

    fn ask_driver(&self, patience: Patience) {
        self.gpus.ask(patience);
        if self.gpus.detected().is_some_and(|detected| detected.timed_out) && self.gpus.at_hand().is_empty() {
            report::say(&format!("warning: {DRIVER_SILENT}"));
        }
    }

    pub fn activate(&self) -> Result<Environment> {
        let base = deactivated(self.environment);
        let memo = Memo::new(&base);
        let is_auto = self.options.is_auto && self.may_change_the_build();
        if self.options.is_auto && !is_auto {
            report::say("warning: --auto changes nothing while NVCC_SHIM_MODE is strict or off");
        }
        if is_auto || (self.options.cuda.is_some() && self.settings.mode != Mode::Off) {
            return self.with_needs(&base, &memo, |needs| self.activate_with_choice(needs, is_auto));
        }

        let found = match builds_own(self.options.nvcc.as_deref(), self.environment) {
            // `off` is the way out of any trouble.
            Err(_) if self.settings.mode == Mode::Off => return Ok(base),
            found => found?,
        };
        let inherited = Inherited::by(&found.compiler, self.environment, &base);
        let ready = match Source::new(&found.compiler, inherited.extras, &base).prepare(false) {
            // An nvcc that can't describe itself may still compile.
            Err(_) if self.settings.mode == Mode::Off => return Ok(base),
            Err(error) if self.options.program.is_some() && self.settings.mode != Mode::Strict => {
                report::warn(&error.detail("the command runs without the shim"));
                return Ok(base);
            }
            ready => ready?,
        };
        // A shell may outlive the GPUs that it was started with, so `env` leaves the asking to each compile.
        if self.options.program.is_some() && self.settings.mode != Mode::Off {
            self.ask_driver(Patience::Brief);
        }
        let faults =
            if self.settings.mode == Mode::Off { Faults(Vec::new()) } else { Faults::find(&ready, &memo, &base) };
        faults.hand_to_shim(&ready, true);
        self.finish(&found, &ready, &faults, inherited.variables, &base)
    }

    /// Gathers what the choice of a toolkit rests on.
    pub fn with_needs<T>(
        &self,
        base: &Environment,
        memo: &Memo,
        use_them: impl FnOnce(&Needs<'_>) -> Result<T>,
    ) -> Result<T> {
        let packages = Packages::find(self.options.python.as_deref(), self.options.program.as_deref(), memo, base)?;
        if let Some(named) = &self.options.python {
            packages.expect_an_answer(named)?;
        }
        self.ask_driver(Patience::Long);
        let demands = Demands {
            gpus: self.gpus.at_hand().to_vec(),
            driver: self.gpus.driver(),
            pytorch: packages.pytorch().map(|pytorch| pytorch.cuda),
            range: self.options.cuda.clone(),
        };
        use_them(&Needs {
            demands,
            packages: &packages,
            libraries: self.options.libraries.as_deref(),
            stands_alone: self.options.stands_alone,
            is_offline: self.options.is_offline || settings::is_offline(base),
            memo,
            environment: base,
        })
    }

    /// Only a toolkit that the user named must be there.
    pub fn own_toolkit(&self) -> Result<Option<Found>> {
        let is_named = self.options.nvcc.is_some() || self.environment.get(settings::NVCC_VARIABLE).is_some();
        match builds_own(self.options.nvcc.as_deref(), self.environment) {
            Err(error) if is_named && self.options.cuda.is_none() => Err(error),
            found => Ok(found.ok()),
        }
    }

    fn activate_with_choice(&self, needs: &Needs<'_>, is_auto: bool) -> Result<Environment> {
        let chosen = needs.toolkit(self.own_toolkit()?)?;
        if !self.settings.quiet {
            report::say(&chosen.reason);
        }
        if let Err(failure) = needs.fetch_libraries(&chosen.installed) {
            report::warn(&failure);
        }
        let borrowed = needs.libraries_to_borrow(&chosen.installed);
        // Makefiles that hard-code a toolkit name this one.
        let is_in_usual_place = same_file::is_same_file(root_of(chosen.installed.compiler.identity()), USUAL_PLACES)
            .unwrap_or(cfg!(windows));
        let extras = Extras { has_search_folders: !borrowed.is_empty() || (is_auto && !is_in_usual_place), borrowed };

        let mut adjustments = Adjustments::default();
        adjustments.told.extend(borrowing(&extras));
        let found = chosen.found();
        let ready = Source::new(&found.compiler, extras, needs.environment).prepare(false)?;
        let faults = if is_auto {
            if let Some(pytorch) = needs.packages.pytorch() {
                adjustments.for_pytorch(&pytorch, needs);
            }
            adjustments.variables.push((settings::AUTO_VARIABLE, "1".into()));
            adjustments.for_host_compiler(&ready, chosen.installed.toolkit.release, needs)
        } else {
            Faults::find(&ready, needs.memo, needs.environment)
        };
        faults.hand_to_shim(&ready, !is_auto);

        if !self.settings.quiet {
            report::say_all(adjustments.told.iter().map(|preparation| &preparation.message));
        }
        let changes: Vec<Preparation> = switch(&chosen).into_iter().chain(adjustments.told).collect();
        report::log_preparations(&changes, &chosen.installed.toolkit, needs.environment);
        self.finish(&found, &ready, &faults, adjustments.variables, needs.environment)
    }

    fn finish(
        &self,
        found: &Found,
        ready: &Ready,
        faults: &Faults,
        variables: Vec<(&str, OsString)>,
        base: &Environment,
    ) -> Result<Environment> {
        let mut warnings = conflicts(found, &without_our_values(self.environment));
        let Settings { mode, gpus, .. } = self.settings;
        let key = ready
            .cache_key(&format!("{mode:?} {gpus:?} {:?} {:?} {variables:?}", self.gpus.detected(), faults.0), base);
        if let Err(cause) = &key {
            warnings
                .push(format!("cannot tell ccache about the shim's settings ({cause}), so it may serve stale objects"));
        }
        report::say_all(warnings.iter().map(|warning| format!("warning: {warning}")));

        let mut journal = activate(ready, key.ok().as_deref(), base)?;
        for (name, value) in variables {
            journal.replace(name, value);
        }
        if let Some((name, value)) = self.gpus.detected().map(|detected| driver::hand_down(detected, base)) {
            journal.replace(name, value);
        }
        Ok(journal.finish())
    }
}

fn switch(chosen: &Chosen) -> Option<Preparation> {
    chosen.installed.origin.is_none().then(|| Preparation {
        reason: "toolkit",
        from: chosen.builds_own.as_ref().map_or_else(|| "no nvcc".to_owned(), |own| text::of(&own.path)),
        to: text::of(&chosen.installed.compiler.path),
        message: chosen.reason.clone(),
    })
}

fn borrowing(extras: &Extras) -> Option<Preparation> {
    let first = extras.borrowed.first()?;
    let libraries = text::list(extras.borrowed.iter().map(|files| files.library), ", ");
    // The deepest folder that holds them all.
    let holds_all = |folder: &&Path| extras.borrowed.iter().all(|files| files.include.path().starts_with(folder));
    let folder = text::of(first.include.path().ancestors().find(holds_all)?);
    let message = format!("the toolkit lacks {libraries}; builds get them from {folder}");
    Some(Preparation { reason: "libraries", from: libraries, to: folder, message })
}
