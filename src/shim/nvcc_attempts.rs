//! One nvcc command, as the loop in `attempts` runs it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::attempts::Compile;
use super::forced_headers::{self, Pass};
use super::mended_environment::MendedEnvironment;
use super::probes::is_named_as_a_probe;
use super::{Decision, exec, invocation, options_files};
use crate::advice::{Error, Result};
use crate::resolve::{Lesson, Need};
use crate::rewrite::Amendment;
use crate::rewrite::amendment::{NvccMeans, newest_standard, nvcc_edits};
use crate::rewrite::nvcc::{Argument, Command, Edit, Edited, Request, Toolkit};
use crate::sys::platform::{Copies, Ended};
use crate::sys::watcher::Watcher;
use crate::sys::{Environment, child, text};
use crate::toolkit::host::HostCompilers;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::{Compiler, activate};

/// Whether a command can be run twice, and its output be held back.
pub fn may_be_mended(request: &Request, arguments: &[OsString], environment: &Environment) -> bool {
    let reads_a_pipe = request
        .sources
        .iter()
        .any(|source| Path::new(&text::os_string(source)).metadata().is_ok_and(|file| !file.is_file()));
    !(request.is_query
        || request.is_partial
        || request.is_interactive
        || reads_a_pipe
        || is_named_as_a_probe(arguments, environment))
}

pub struct NvccCompile<'a> {
    compiler: &'a Compiler,
    toolkit: &'a Toolkit,
    request: &'a Request,
    /// How many images the command builds.
    images: usize,
    /// The command with its targets mended, and the arguments that it was given.
    arguments: &'a [Argument],
    original: &'a [OsString],
    environment: &'a Environment,
    mended: MendedEnvironment<'a>,
    gcc: Option<PathBuf>,
}

impl<'a> NvccCompile<'a> {
    pub fn new(
        decision: &'a Decision<'_>,
        request: &'a Request,
        edited: &'a Edited,
        compiler: &'a Compiler,
        prefix: &'a Prefix,
        environment: &'a Environment,
    ) -> Self {
        Self {
            compiler,
            toolkit: decision.facts.toolkit,
            request,
            images: decision.plan.built.len(),
            arguments: &edited.arguments,
            original: decision.arguments(),
            environment,
            mended: MendedEnvironment::new(prefix, environment),
            gcc: None,
        }
    }

    /// The build links with its own compiler, so what the newer gcc compiles must work with the system's C++ library.
    fn newer_gcc(&self, major: u32) -> Option<PathBuf> {
        let hosts =
            HostCompilers { nvcc: self.compiler.clone(), release: self.toolkit.release, environment: self.environment };
        let own = self.request.host_compilers.last().map_or_else(|| "gcc".into(), |(name, _)| name.clone());
        if !hosts.is_a_native_gcc_before(major, &own) {
            return None;
        }
        activate::gcc_from(major, &hosts).filter(|gcc| hosts.suits_the_systems_library(gcc))
    }

    /// Asks nvcc for the commands by which its host compiler would read the C++ sources.
    fn host_commands(&self, arguments: &[OsString], environment: &Environment) -> Vec<HostCommand> {
        let mut dry_run = self.compiler.command(environment);
        let steps = child::output(dry_run.arg("--dryrun").args(arguments), Duration::from_secs(60));
        steps.map(|steps| HostCommand::all_in(&steps.text(), environment)).unwrap_or_default()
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
        self.request
            .header_folders
            .iter()
            .flat_map(|list| list.split(|byte| *byte == b','))
            .map(|folder| text::os_string(folder).into())
            .collect()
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
        asked.min(self.images as u32).max(1)
    }

    fn run(&mut self, lessons: &[Lesson], most_threads: Option<u32>, watcher: &mut dyn Watcher) -> Result<Ended> {
        if lessons.is_empty() && most_threads.is_none() {
            return self.start(self.arguments, self.original, self.environment, watcher);
        }
        let mut environment = self.mended.variables.clone();
        super::gcc_attempts::without_the_wrapper(&mut environment);
        let texts = self.arguments.iter().map(|argument| argument.text(self.original).to_owned());
        let given = invocation(texts.collect(), &environment);
        let grammar = &self.toolkit.grammar;
        let Ok(command) = Command::read(&given, grammar, &mut |name, limit| options_files::load(name, limit, false))
        else {
            return self.start(self.arguments, self.original, &environment, watcher);
        };
        let amendments: Vec<_> = lessons.iter().filter_map(Lesson::amendment).collect();
        let request = &command.request;
        let of_the_host = (request.gives_host_a_standard && newest_standard(&amendments).is_some())
            .then(|| self.host_commands(&given.arguments, &environment).first()?.standard())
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
            let edited = command.edit(&edits, grammar, &mut |_, content| copies.add(content));
            let edited =
                edited.map_err(|cause| Error::new(format!("cannot write the copy of an options file: {cause}")))?;
            let mut environment = environment.clone();
            edited.variables.into_iter().for_each(|(name, value)| environment.set(name, value));
            let texts = edited.arguments.iter().map(|argument| argument.text(&given.arguments).to_owned());
            Ok::<_, Error>((texts.collect::<Vec<_>>(), environment))
        };
        let passes = || {
            let commands = edited(None).map(|(arguments, environment)| self.host_commands(&arguments, &environment));
            commands.into_iter().flatten().map(HostCommand::into_pass).collect()
        };
        let forced_header = forced_headers::write(&amendments, self, passes, &environment);
        let (arguments, environment) = edited(forced_header.as_deref())?;
        self.start(&arguments.into_iter().map(Argument::New).collect::<Vec<_>>(), &[], &environment, watcher)
    }
}

/// A step in which nvcc has gcc or clang read one of the user's C++ sources: its shell code up to the `-o`.
struct HostCommand {
    code: String,
    environment: Environment,
}

impl HostCommand {
    /// MSVC's steps are spelt otherwise, so they give none.
    fn all_in(dry_run: &str, environment: &Environment) -> Vec<Self> {
        let steps = || dry_run.lines().filter_map(|line| line.strip_prefix("#$ "));
        let mut environment = environment.clone();
        steps().filter_map(|step| step.strip_prefix("PATH=")).for_each(|path| environment.set("PATH", path));
        let reads_a_source =
            |step: &&str| step.contains(" -x c++ ") && !step.contains(".cudafe1.cpp") && !step.contains("/link.stub");
        let up_to_output = |step: &str| step.rsplit_once(" -o ").map_or(step, |(start, _)| start).to_owned();
        let command = |step| Self { code: up_to_output(step), environment: environment.clone() };
        steps().filter(reads_a_source).map(command).collect()
    }

    fn standard(&self) -> Option<Vec<u8>> {
        self.code.rsplit([' ', '"']).find_map(|word| word.strip_prefix("-std=")).map(Vec::from)
    }

    fn into_pass(self) -> Pass<'static> {
        Box::new(move |options| {
            let mut shell = self.environment.command("/bin/sh");
            shell.args(["-c", &format!("{} \"$@\"", self.code), "sh"]).args(options);
            shell
        })
    }
}
