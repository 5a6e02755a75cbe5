//! From the facts and the lessons to an activation.

use std::ffi::OsString;
use std::path::Path;

use super::conflicts::conflicts;
use super::project::remembered;
use super::{Session, lessons};
use crate::advice::{Error, Result};
use crate::build::Purpose;
use crate::cuda::{Part, Patience};
use crate::report::{self, Preparation};
use crate::resolve::{FoundBy, Installed, Lesson, Need, Requirement, candidates, resolve, viable};
use crate::rewrite::Mode;
use crate::settings::Settings;
use crate::sys::{Environment, text};
use crate::toolkit::activate::{self, Activation, Adjustments, Faults, Obtained, VARIABLES};
use crate::toolkit::contents::system_has;
use crate::toolkit::facts::{Survey, search_path};
use crate::toolkit::prefix::layout::Extras;
use crate::toolkit::prefix::{Prefix, PrefixSource, Ready};
use crate::toolkit::undo::{self, deactivated, without_our_values};
use crate::toolkit::{Compiler, driver};
use crate::variables;

impl Session<'_> {
    /// The variables that `env` gives a shell.
    pub fn activate_a_shell(&self, is_a_notebook: bool) -> Result<Environment> {
        let Some(mut activation) = self.activate(&mut remembered(self.build, self.environment))? else {
            return Ok(deactivated(self.environment));
        };
        if is_a_notebook && self.is_auto() {
            // PyTorch's `load()` needs ninja, and a kernel's environment is often not on PATH.
            let mut with_ninja = activation.environment.clone();
            activate::supply_tool("ninja", &mut with_ninja);
            if let Some(folder) = with_ninja.entries("PATH").get(activation.environment.entries("PATH").len()) {
                activation.insert("PATH", usize::MAX, folder)?;
            }
        }
        activation.log(&activation.changes);
        report::say_all(activation.changes.iter().filter(|_| !self.settings.quiet).map(|change| &change.message));
        Ok(activation.finished())
    }

    /// Leaves in `lessons` only those that can be heeded. `None` where the command is to run without the shim.
    pub(super) fn activate(&self, lessons: &mut Vec<Lesson>) -> Result<Option<Activation>> {
        undo::expect_our_format(self.environment)?;
        let base = deactivated(self.environment);
        let is_auto = self.is_auto();
        let offered = if is_auto { std::mem::take(lessons) } else { Vec::new() };
        lessons.clear();
        if self.options.is_auto && !is_auto {
            report::say("warning: --auto changes nothing while NVCC_SHIM_MODE is strict or off");
        }
        if self.options.prunes && !self.prunes() {
            report::say("warning: --prune changes nothing while NVCC_SHIM_MODE is strict or off");
        }
        if self.prunes() && self.gpus.after_a_long_wait().is_empty() {
            return Err(report::nothing_to_prune_for());
        }
        if is_auto || (self.options.cuda.is_some() && self.settings.mode != Mode::Off) {
            let activated = self.survey(&offered, &base).and_then(|survey| {
                let flags: Vec<_> = self.options.requirements().collect();
                *lessons = viable(&offered, &survey.machine, &flags, &self.catalogue());
                self.activate_with_choice(survey, lessons)
            });
            match activated {
                // `--auto` never refuses where plain `run` would start.
                Err(error)
                    if self.options.cuda.is_none() && self.options.python.is_none() && self.builds_own(&[]).is_ok() =>
                {
                    report::warn(&error.detail("the command runs as it would without --auto"));
                }
                activated => return activated.map(Some),
            }
        }

        let found = match self.builds_own(&[]) {
            // `off` is the way out of any trouble.
            Err(_) if self.settings.mode == Mode::Off => return Ok(None),
            found => found?,
        };
        let (extras, inherited) = inherited_by(&found.compiler, self.environment, &base);
        let ready = match PrefixSource::new(&found.compiler, extras, &base).prepare(false) {
            // An nvcc that can't describe itself may still compile.
            Err(_) if self.settings.mode == Mode::Off => return Ok(None),
            Err(error) if self.has_a_command() && self.settings.mode != Mode::Strict => {
                report::warn(&error.detail("the command runs without the shim"));
                return Ok(None);
            }
            ready => ready?,
        };
        // A shell may outlive the GPUs that it was started with, so `env` leaves the asking to each compile.
        if self.has_a_command() && self.settings.mode != Mode::Off {
            self.ask_driver(Patience::Brief);
        }
        let faults = if self.settings.mode == Mode::Off { Faults(Vec::new()) } else { Faults::find(&ready, &base) };
        faults.hand_to_shim(&ready, true);
        self.finish(Some(found.found_by), ready, &faults, inherited, &base).map(Some)
    }

    /// The project's files are read only for a toolkit of ours, and only where a library that they fail to show can
    /// still come on demand.
    fn projects_libraries(&self, survey: &Survey<'_>, requirements: &[Requirement]) -> Option<Requirement> {
        let is_ours = || resolve(&survey.machine, requirements, &self.catalogue()).is_ok_and(|it| it.toolkit.is_ours());
        let counts = self.is_auto() && self.has_a_command() && self.options.libraries.is_none() && is_ours();
        let named = counts.then(|| self.build.libraries())??.named.into_iter();
        let is_lacking = |part: &Part| !system_has(*part) && !search_path::has_own_copy(*part, survey.environment);
        Some(Requirement::projects_libraries(named.filter(is_lacking).collect()))
    }

    fn activate_with_choice(&self, mut survey: Survey<'_>, lessons: &[Lesson]) -> Result<Activation> {
        let (is_auto, catalogue) = (self.is_auto(), self.catalogue());
        let mut requirements = self.requirements(&survey.machine, lessons);
        requirements.extend(self.projects_libraries(&survey, &requirements));
        let may_fetch = !catalogue.is_offline;
        let obtained = activate::obtain(&mut survey, &requirements, catalogue.clone())?;
        let (installed, compiler) = (&obtained.installed, obtained.installed.compiler());
        // A user who named the toolkit gets only the short warning in the reason.
        let is_settled = self.options.cuda.is_some() || installed.found_by.is_some_and(FoundBy::is_users_choice);
        if let Some(compromise) = obtained.compromise.as_ref().filter(|_| !is_settled) {
            report::warn(&Error {
                message: format!("{}, so some builds will fail", compromise.message),
                ..compromise.clone()
            });
        }
        // A run that keeps the build's own toolkit names it in its last line.
        let goes_without_saying = is_auto && self.has_a_command() && obtained.compromise.is_none();
        if installed.found_by.is_some() && !goes_without_saying && !self.settings.quiet {
            report::say(&obtained.reason);
        }
        let borrowed = activate::to_borrow(installed, &obtained.parts, &survey);
        let extras = Extras { has_search_folders: !borrowed.is_empty() || (is_auto && cfg!(unix)), borrowed };
        let mut adjustments = Adjustments::default();
        adjustments.told.extend(borrowing(&extras));
        let ready = PrefixSource::new(&compiler, extras, survey.environment).prepare(false)?;
        let faults = if is_auto {
            if let Some(pytorch) = survey.packages.pytorch() {
                adjustments.for_pytorch(&pytorch, &survey);
            }
            adjustments.variables.extend(self.orders_for_compiles(lessons, survey.packages.python()));
            adjustments.for_host_compiler(&ready, may_fetch, &survey)
        } else {
            Faults::find(&ready, survey.environment)
        };
        faults.hand_to_shim(&ready, !is_auto);

        let mut activation =
            self.finish(installed.found_by, ready, &faults, adjustments.variables, survey.environment)?;
        activation.is_switched = installed.found_by.is_none();
        activation.passed_over = survey.machine.builds_own().filter(|_| activation.is_switched).map(Installed::release);
        activation.changes.extend(switch(&obtained, survey.machine.builds_own()).into_iter().chain(adjustments.told));
        // Only a command that may call PyTorch's `load()` can hang on its lock.
        if is_auto && !self.build.purpose.is_safe_to_repeat() {
            survey.packages.abandoned_locks(survey.environment).iter().for_each(report::warn);
        }
        if is_auto && self.has_a_command() {
            // A script that calls PyTorch's `load()` runs only once, so it can't wait for a lesson.
            let wants_ninja = self.build.purpose == Purpose::Unknown
                || activate::tool_at_hand("ninja", &activation.environment).is_some();
            if wants_ninja && survey.packages.torch_folder().is_some() {
                activate::supply_tool("ninja", &mut activation.environment);
            }
            let others = candidates(installed, &survey.machine, &requirements, &catalogue);
            activation.replace(variables::CANDIDATES, text::json(&others));
            lessons::heed(lessons, &mut activation);
        }
        Ok(activation)
    }

    /// A compile that fails may fetch a part or mend itself, and must then obey the options and the lessons.
    fn orders_for_compiles(&self, lessons: &[Lesson], python: Option<&Path>) -> Vec<(&'static str, OsString)> {
        let is_for_compiles = |lesson: &&Lesson| {
            lesson.is_for_all_compiles() || matches!(lesson.need, Need::MendingOf(_) | Need::MendingWithoutCuda)
        };
        // A shell goes on to other projects, whose compiles a lesson must not change.
        let lessons: Vec<_> = lessons.iter().filter(|lesson| self.has_a_command() && is_for_compiles(lesson)).collect();
        let switch = |is_on: bool| is_on.then(|| "1".into());
        let orders = [
            (variables::AUTO, switch(true)),
            (variables::OFFLINE, switch(self.options.is_offline)),
            (variables::NO_LIBRARIES, switch(self.options.libraries.as_ref().is_some_and(Vec::is_empty))),
            (variables::PYTHON, python.map(OsString::from)),
            (variables::MEMORY, self.options.memory.map(|bytes| bytes.to_string().into())),
            (variables::LESSONS, (!lessons.is_empty()).then(|| text::json(&lessons).into())),
        ];
        orders.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    fn finish(
        &self,
        found_by: Option<FoundBy>,
        ready: Ready,
        faults: &Faults,
        mut variables: Vec<(&str, OsString)>,
        base: &Environment,
    ) -> Result<Activation> {
        if self.prunes() {
            variables.extend(activate::variables_for_pruning(self.gpus.at_hand(), base));
        }
        let mut warnings = conflicts(&ready.record.compiler(), found_by, &without_our_values(self.environment));
        let Settings { mode, gpus, .. } = self.settings;
        let key = ready
            .cache_key(&format!("{mode:?} {gpus:?} {:?} {:?} {variables:?}", self.gpus.detected(), faults.0), base);
        if let Err(cause) = &key {
            warnings
                .push(format!("cannot tell ccache about the shim's settings ({cause}), so it may serve stale objects"));
        }
        report::say_all(warnings.iter().map(|warning| format!("warning: {warning}")));

        tracing::debug!(prefix = ?ready.prefix.root, ?variables, "activating");
        let mut activation = Activation::new(ready, key.ok().as_deref(), base)?;
        for (name, value) in variables {
            activation.replace(name, value);
        }
        if let Some((name, value)) = self.gpus.detected().map(|detected| driver::hand_down(detected, base)) {
            activation.replace(name, value);
        }
        if *mode != Mode::Off {
            activate::activate_visual_studio(&mut activation)?;
        }
        activation.command = self.build.command();
        Ok(activation)
    }
}

/// What `--auto` or `--cuda` added to an activation that we are inside. Without it, a build that passes in an active
/// shell would fail under `run`. `base` is `active` with the activation taken back.
fn inherited_by(
    compiler: &Compiler,
    active: &Environment,
    base: &Environment,
) -> (Extras, Vec<(&'static str, OsString)>) {
    let record = undo::is_active(active).then(|| Prefix::at_cuda_home(active)?.record()).flatten();
    let Some(record) = record.filter(|record| record.compiler() == *compiler) else { return Default::default() };
    let values = VARIABLES.into_iter().filter_map(|name| Some((name, active.get(name)?)));
    (record.extras, values.filter(|(name, value)| base.get(name).as_ref() != Some(value)).collect())
}

fn switch(obtained: &Obtained, builds_own: Option<&Installed>) -> Option<Preparation> {
    obtained.installed.found_by.is_none().then(|| Preparation {
        reason: "toolkit",
        from: builds_own.map_or_else(|| "no nvcc".to_owned(), |own| text::of(&own.toolkit.nvcc)),
        to: text::of(&obtained.installed.toolkit.nvcc),
        message: obtained.reason.clone(),
    })
}

fn borrowing(extras: &Extras) -> Option<Preparation> {
    let first = extras.borrowed.first()?;
    let libraries = text::list(extras.borrowed.iter().map(|files| files.part), ", ");
    // The deepest folder that holds them all.
    let holds_all = |folder: &&Path| extras.borrowed.iter().all(|files| files.folder.path().starts_with(folder));
    let folder = text::of(first.folder.path().ancestors().find(holds_all)?);
    let message = format!("the toolkit lacks {libraries}, so builds borrow from {folder}");
    Some(Preparation { reason: "libraries", from: libraries, to: folder, message })
}
