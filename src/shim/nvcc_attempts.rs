//! One nvcc command, as the loop in `attempts` runs it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::compile::{Compile, MendedEnvironment};
use super::events::Failure;
use super::nvcc_call::edit;
use super::preprocessor::Pass;
use super::probes::is_named_as_a_probe;
use super::trials::{Search, TrialCommand};
use super::{Decision, NvccCall, attempts, decision, exec, forced_headers, invocation, sccache};
use crate::advice::{Error, Result};
use crate::resolve::{Lesson, Need};
use crate::rewrite::amendment::{NvccMeans, newest_standard, nvcc_edits};
use crate::rewrite::nvcc::{Argument, Edit, Edited, Request};
use crate::rewrite::{Action, AllowedAdditions, Amendment, Warning};
use crate::settings::is_under_auto;
use crate::sys::platform::{Copies, Ended};
use crate::sys::watcher::Watcher;
use crate::sys::{Environment, text};
use crate::toolkit::host::HostCompilers;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::{Chain, Compiler, activate};

/// The request, if the shim may stay as nvcc's parent, hold its output back and run it more than once.
pub fn repeatable(decision: &Decision<'_>, environment: &Environment) -> Option<Request> {
    let request = decision.request().filter(|_| is_under_auto(environment))?;
    let is_a_pipe = |name: &Vec<u8>| Path::new(&text::os_string(name)).metadata().is_ok_and(|file| !file.is_file());
    let must_run_once = !decision.facts.mode.may_rewrite()
        || matches!(decision.plan.action, Action::Refuse(_))
        || !Chain::read(environment).is_empty()
        || sccache::is_asking(decision.arguments())
        || (request.is_query || request.is_partial || request.is_interactive)
        || request.sources.iter().any(is_a_pipe)
        || is_named_as_a_probe(decision.arguments(), environment);
    (!must_run_once).then(|| request.clone())
}

/// The compile gains all that could serve the known GPUs, and what fails it is taken back. What is reported is what
/// the last attempt built.
pub fn run(call: &NvccCall<'_>, mut decision: Decision<'_>, request: &Request, prefix: &Prefix) -> Result<i32> {
    let (environment, mut copies) = (call.environment, Copies::default());
    decision.allow(AllowedAdditions::Any);
    let compiled = loop {
        let edited = &edit(&decision, &mut copies)?;
        let environment = &call.environment_for(edited);
        let (compiler, mended) = (call.compiler, MendedEnvironment::new(prefix, environment));
        let mut compile =
            NvccCompile { compiler, decision: &decision, request, edited, environment, mended, gcc: None };
        let compiled = attempts::until_it_passes(&mut compile, environment)?;
        let Some(errors) = compiled.failure.as_ref().map(|failure| failure.last_errors.as_bytes()) else {
            break compiled;
        };
        let Some(suspect) = decision.plan.addition.filter(|addition| addition.may_have_caused(errors)) else {
            // The command fails by itself, so the earlier failure proved nothing of a GPU.
            decision.plan.warnings.retain(|warning| !matches!(warning, Warning::DoesNotCompileFor(_)));
            break compiled;
        };
        tracing::debug!(?suspect, "the compile may have failed on what was added");
        decision.allow(AllowedAdditions::SaferThan(suspect));
    };
    call.carry_out(&decision, &mut copies)?;
    let search = |failure: &mut Failure| {
        let command = TrialCommand::of_nvcc(decision.arguments(), request, prefix);
        let hosts = &call.host_compilers(decision.facts.toolkit);
        Search { command, hosts, gpus: call.gpus.at_hand(), environment }.run(failure)
    };
    Ok(compiled.conclude(&request.sources, prefix, call.settings, environment, search))
}

struct NvccCompile<'a> {
    compiler: &'a Compiler,
    decision: &'a Decision<'a>,
    request: &'a Request,
    /// The command with its targets mended.
    edited: &'a Edited,
    environment: &'a Environment,
    mended: MendedEnvironment<'a>,
    gcc: Option<PathBuf>,
}

impl NvccCompile<'_> {
    /// The build links with its own compiler, so what the newer gcc compiles must work with the system's C++ library.
    fn newer_gcc(&self, major: u32) -> Option<PathBuf> {
        let (nvcc, release) = (self.compiler.clone(), self.decision.facts.toolkit.release);
        let hosts = HostCompilers { nvcc, release, environment: self.environment };
        let own = self.request.host_compilers.last().map_or_else(|| "gcc".into(), |(name, _)| name.clone());
        if !hosts.is_a_native_gcc_before(major, &own) {
            return None;
        }
        activate::gcc_from(major, &hosts).filter(|gcc| hosts.suits_the_systems_library(gcc))
    }

    fn start(
        &self,
        arguments: &[Argument],
        original: &[OsString],
        environment: &Environment,
        watcher: &mut dyn Watcher,
    ) -> Result<Ended> {
        exec::run_compiler(&self.compiler.path, arguments, original, environment, Some(watcher))
            .map_err(|cause| self.compiler.cannot_run(&cause))
    }
}

impl Compile for NvccCompile<'_> {
    fn sources(&self) -> &[Vec<u8>] {
        &self.request.sources
    }

    fn header_folders(&self) -> Vec<PathBuf> {
        let folders = self.request.header_folders.iter().flat_map(|list| list.split(|byte| *byte == b','));
        folders.map(|folder| text::os_string(folder).into()).collect()
    }

    fn is_for_cuda(&self) -> bool {
        true
    }

    fn stands_alone(&self) -> bool {
        self.request.links() && !self.request.may_link_device_code()
    }

    fn learn(&mut self, lesson: &Lesson) -> bool {
        if let Need::HostCompiler(compiler) = &lesson.need {
            self.gcc = Some(compiler.path().to_owned());
            return true;
        }
        match lesson.amendment() {
            Some(Amendment::Gcc(major)) => self.newer_gcc(*major).map(|gcc| self.gcc = Some(gcc)).is_some(),
            // A link has no source to give the option to.
            Some(Amendment::NvccOption(_)) => self.request.compiles_cuda_source(),
            Some(Amendment::Standard(_)) => !self.request.sources.iter().all(|source| source.ends_with(b".c")),
            _ => self.mended.provide(lesson),
        }
    }

    /// nvcc gives each target a thread of its own, and 0 asks for one on each processor.
    fn threads(&self) -> u32 {
        let processors = || std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
        let asked = self.request.threads.last().map_or(1, |(count, _)| if *count == 0 { processors() } else { *count });
        asked.min(self.decision.plan.built.len() as u32).max(1)
    }

    fn run(&mut self, lessons: &[Lesson], most_threads: Option<u32>, watcher: &mut dyn Watcher) -> Result<Ended> {
        let (arguments, original, toolkit) =
            (&self.edited.arguments, self.decision.arguments(), self.decision.facts.toolkit);
        if lessons.is_empty() && most_threads.is_none() {
            return self.start(arguments, original, self.environment, watcher);
        }
        let mut environment = self.mended.variables.clone();
        super::gcc_attempts::without_the_wrapper(&mut environment);
        let given = invocation(self.edited.words(original), &environment);
        let Some(command) = decision::read(&given, toolkit) else {
            return self.start(arguments, original, &environment, watcher);
        };
        let amendments: Vec<_> = lessons.iter().filter_map(Lesson::amendment).collect();
        let request = &command.request;
        let of_the_host = (request.gives_host_a_standard && newest_standard(&amendments).is_some())
            .then(|| Pass::all_of(self.compiler, &given.arguments, &environment).first()?.standard())
            .flatten();
        let host_standard = of_the_host.as_ref().or(request.standards.last().map(|(standard, _)| standard));
        let gcc = self.gcc.as_deref().filter(|_| !lessons.is_empty());

        let mut copies = Copies::default();
        let mut edited = |forced_header: Option<&Path>| {
            let means = NvccMeans { forced_header, gcc, host_standard: host_standard.map(Vec::as_slice) };
            let mut edits = nvcc_edits(&amendments, request, means);
            for (_, site) in &request.threads {
                let limit = most_threads.map(|count| vec![format!("--threads={count}").into()]);
                edits.extend(limit.map(|limit| Edit::Replace(site.clone(), limit)));
            }
            let edited = command.edit(&edits, &toolkit.grammar, &mut |_, content| copies.add(content));
            let edited =
                edited.map_err(|cause| Error::new(format!("cannot write the copy of an options file: {cause}")))?;
            let mut environment = environment.clone();
            edited.variables.iter().for_each(|(name, value)| environment.set(name, value));
            Ok::<_, Error>((edited.words(&given.arguments), environment))
        };
        let passes =
            || edited(None).map_or(Vec::new(), |(words, variables)| Pass::all_of(self.compiler, &words, &variables));
        let forced_header = forced_headers::write(&amendments, self, passes, &environment);
        let (arguments, environment) = edited(forced_header.as_deref())?;
        self.start(&arguments.into_iter().map(Argument::New).collect::<Vec<_>>(), &[], &environment, watcher)
    }
}
