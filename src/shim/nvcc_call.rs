//! One call of nvcc: what is decided about it, what is said of that, and the command that the real nvcc gets.

use std::path::{Path, PathBuf};

use super::events::{Call, Event, EventFile};
use super::link_inputs::read_link_inputs;
use super::{Decision, gcc_attempts, kernels, probes, pruning, switched_off};
use crate::advice::{Error, Result};
use crate::cuda::KnownGpus;
use crate::report::{self, LogRecord, Outcome, Remark, log, wording};
use crate::rewrite::nvcc::{Edited, Invocation, LinkArguments, Toolkit};
use crate::rewrite::{Facts, LinkReader, ToolkitFolders, Warning};
use crate::settings::{self, Settings, is_under_auto};
use crate::sys::platform::Copies;
use crate::sys::text::Packed;
use crate::sys::{Environment, text};
use crate::toolkit::contents::release_of_folder;
use crate::toolkit::facts::installed;
use crate::toolkit::host::{HostCompilers, ensure_glibc_headers};
use crate::toolkit::prefix::Prefix;
use crate::toolkit::{Chain, Compiler, pytorch, undo};
use crate::variables;

pub struct NvccCall<'a> {
    pub compiler: &'a Compiler,
    pub prefix: Option<&'a Prefix>,
    pub invocation: &'a Invocation,
    pub settings: &'a Settings,
    pub gpus: &'a KnownGpus<'a>,
    pub environment: &'a Environment,
}

/// How much is found out before the decision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Usual,
    TriesTheHostCompiler,
    /// `explain` also reads the inputs of a link that needs no change.
    ReadsEverything,
}

impl NvccCall<'_> {
    /// The decision borrows what it was made from, so it lasts only for `act`.
    pub fn decide<T>(&self, toolkit: &Toolkit, care: Care, act: impl FnOnce(Decision<'_>) -> T) -> T {
        let Self { compiler, invocation, settings, gpus, environment, .. } = *self;
        let read = |link: &LinkArguments| read_link_inputs(link, toolkit, environment);
        let prefix = self.prefix.filter(|_| cfg!(unix) && is_under_auto(environment));
        let facts = Facts {
            prunes: pruning::is_wanted(settings, gpus, environment),
            link_reader: LinkReader { read: &read, always: care == Care::ReadsEverything },
            has_same_kernels: &kernels::comparison(compiler, &invocation.arguments, environment),
            toolkit_folders: prefix
                .map(|prefix| ToolkitFolders { prefix: &prefix.root, release_of: &release_of_folder }),
            ..Facts::new(toolkit, settings.mode, gpus)
        };
        act(Decision::make(invocation, facts, (care != Care::Usual).then(|| self.host_compilers(toolkit)).as_ref()))
    }

    pub(super) fn host_compilers(&self, toolkit: &Toolkit) -> HostCompilers<'_> {
        HostCompilers { nvcc: self.compiler.clone(), release: toolkit.release, environment: self.environment }
    }

    /// The variables that the real nvcc gets.
    pub(super) fn environment_for(&self, edited: &Edited) -> Environment {
        let mut environment = self.environment.clone();
        self.compiler.guard_against_loops(&mut environment);
        gcc_attempts::without_the_wrapper(&mut environment);
        if let Some(prefix) = self.prefix {
            probes::answer_cmake(&self.invocation.arguments, prefix, self.compiler, &mut environment);
        }
        edited.variables.iter().for_each(|(name, value)| environment.set(name, value));
        tracing::debug!(nvcc = ?self.compiler.path, "starting the real nvcc");
        environment
    }

    /// Tells of the decision, and gives the command that the real nvcc gets.
    pub(super) fn carry_out(&self, decision: &Decision<'_>, copies: &mut Copies) -> Result<Edited> {
        let environment = self.environment;
        let refusal = decision.refusal(|| installed::toolkits(environment));
        let is_news = match Outcome::of(&decision.plan) {
            Outcome::Unchanged => false,
            // The shim in front of a wrapper has warned already.
            Outcome::Warned => Chain::read(environment).is_empty(),
            _ => true,
        };
        let mut remarks = Vec::new();
        if is_news {
            self.tell(decision, &decision.record(refusal.as_ref()));
            remarks = Remark::all_for(&decision.plan, refusal.as_ref(), decision.facts.toolkit);
        }
        let edited = refusal.map_or_else(|| edit(decision, copies), Err);
        let mut outputs = Vec::new();
        if edited.is_ok() && (self.settings.prunes || is_under_auto(environment)) {
            outputs.extend(decision.request().iter().flat_map(|it| it.outputs()).filter_map(|file| output_path(&file)));
            outputs.iter().for_each(|file| pruning::PrunedFiles::note(file, &decision.plan, environment));
        }
        if let Some(events) = EventFile::of_this_run(environment) {
            let switched_off = edited.as_ref().map(|edited| switched_off::find(decision, edited, self));
            // An isolated build's PyTorch is gone by the time that the run reads this.
            let mut folders = decision.request().into_iter().flat_map(|request| &request.search_folders);
            let pytorch = folders
                .find_map(|folder| pytorch::version_in(folder.path.parent().filter(|it| it.ends_with("torch"))?));
            let call =
                Call { switched_off: switched_off.unwrap_or_default(), prunable: pruning::prunable(decision), pytorch };
            let made = outputs.into_iter().map(|file| Event::Made(Packed::new(file)));
            events.add([Event::Called(call)].into_iter().chain(remarks.into_iter().map(Event::Remarked)).chain(made));
        }
        edited
    }

    /// Writes to stderr, and to the log.
    fn tell(&self, decision: &Decision<'_>, record: &LogRecord) {
        let Self { settings, environment, .. } = *self;
        let (quiet, is_refused) = (settings.quiet, record.outcome == Outcome::Refused);
        let (plan, toolkit) = (&decision.plan, decision.facts.toolkit);
        let mut lines = Vec::new();
        // A run that ends with a report says each thing once, there.
        if !is_refused && EventFile::of_this_run(environment).is_none() {
            if !quiet {
                lines = wording::changes(plan, toolkit);
            }
            let shown = plan.warnings.iter().filter(|warning| match warning {
                Warning::FitsNoDetectedGpu(_) => false,
                Warning::StaleMacro(_) => !quiet,
                _ => true,
            });
            lines.extend(shown.map(|warning| wording::warning(warning, plan, toolkit)));
        }
        // A build may read any stderr as nvcc's, so doubts are only added to other lines. `run` and `env` print their own.
        if (is_refused || !lines.is_empty()) && !undo::is_active(environment) {
            let doubts = settings.gpus.iter().flat_map(|list| list.doubts(variables::GPUS));
            lines.extend(doubts.map(|doubt| format!("warning: {doubt}")));
        }
        if let Some(path) = settings::log_path(environment)
            && let Err(cause) = log::append(&path, &text::json(record))
            && !lines.is_empty()
        {
            lines.push(format!("this is not in the log, {}: {cause}", text::of(path)));
        }
        report::say_all(lines);
    }
}

/// Only the folder's links are followed, since the file need not exist yet.
fn output_path(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    Some(dunce::canonicalize(file.parent()?).ok()?.join(file.file_name()?))
}

pub(super) fn edit(decision: &Decision<'_>, copies: &mut Copies) -> Result<Edited> {
    if let Some(folder) = &decision.host.glibc_headers {
        ensure_glibc_headers(folder).map_err(|cause| {
            Error::io("write", folder, &cause).hint("set XDG_DATA_HOME to a folder that you can write to")
        })?;
    }
    decision.edited(&mut |_, content| copies.add(content)).map_err(|cause| {
        Error::new(format!("cannot write the rewritten copy of an options file: {cause}"))
            .hint("point TMPDIR at a folder with free space")
    })
}
