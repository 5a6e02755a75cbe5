//! One nvcc command, as the loop in `attempts` runs it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::attempts::Compile;
use super::mending::Supplies;
use super::probes::is_named_as_a_probe;
use super::{Decision, exec, invocation, options_files};
use crate::advice::{Error, Result};
use crate::resolve::Lesson;
use crate::rewrite::Amendment;
use crate::rewrite::amendment::nvcc_edits;
use crate::rewrite::nvcc::{Argument, Command, Edit, Edited, Request, Toolkit};
use crate::sys::platform::{Copies, Ended};
use crate::sys::watcher::Watcher;
use crate::sys::{Environment, Memo, text};
use crate::toolkit::Compiler;
use crate::toolkit::activate::{self, CompatibilityFiles};
use crate::toolkit::host::HostCompilers;
use crate::toolkit::prefix::Prefix;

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
    supplies: Supplies<'a>,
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
            supplies: Supplies::new(prefix, environment),
            gcc: None,
        }
    }

    /// The build links with its own compiler, so what the newer gcc compiles must work with the system's C++ library.
    fn newer_gcc(&self, major: u32) -> Option<PathBuf> {
        let memo = Memo::new(self.environment);
        let hosts = HostCompilers {
            nvcc: self.compiler,
            release: self.toolkit.release,
            memo: &memo,
            environment: self.environment,
        };
        let own = self.request.host_compilers.last().map_or_else(|| "gcc".into(), |(name, _)| name.clone());
        if !hosts.is_a_native_gcc_before(major, &own) {
            return None;
        }
        activate::gcc_from(major, &hosts).filter(|gcc| hosts.suits_the_systems_library(gcc))
    }

    /// The amendment in a form that leaves the command's C sources alone.
    fn sparing_c(&self, amendment: &Amendment) -> Amendment {
        let header = match amendment {
            _ if !self.request.sources.iter().any(|source| source.ends_with(b".c")) => None,
            Amendment::Include(header) => Some(PathBuf::from(header)),
            Amendment::OldNames(file) => Some(self.supplies.old_names.join(file)),
            _ => None,
        };
        let guarded =
            header.and_then(|header| CompatibilityFiles::write(self.environment).ok()?.only_for_cpp(&header).ok());
        guarded.map_or_else(|| amendment.clone(), |file| Amendment::OldNames(text::of(file)))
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
        match lesson.amendment() {
            Some(Amendment::Gcc(major)) => self.newer_gcc(*major).map(|gcc| self.gcc = Some(gcc)).is_some(),
            // A link has no source to give the option to.
            Some(Amendment::NvccOption(_)) => self.request.compiles_cuda_source(),
            Some(Amendment::Standard(_)) => !self.request.sources.iter().all(|source| source.ends_with(b".c")),
            _ => self.supplies.provide(lesson),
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
        let mut environment = self.supplies.environment.clone();
        super::gcc_attempts::without_the_wrapper(&mut environment);
        let texts = self.arguments.iter().map(|argument| argument.text(self.original).to_owned());
        let given = invocation(texts.collect(), &environment);
        let grammar = &self.toolkit.grammar;
        let Ok(command) = Command::read(&given, grammar, &mut |name, limit| options_files::load(name, limit, false))
        else {
            return self.start(self.arguments, self.original, &environment, watcher);
        };
        let amendments: Vec<_> =
            lessons.iter().filter_map(Lesson::amendment).map(|amendment| self.sparing_c(amendment)).collect();
        let amendments: Vec<_> = amendments.iter().collect();
        let gcc = self.gcc.as_deref().filter(|_| !lessons.is_empty());
        let mut edits = nvcc_edits(&amendments, &command.request, &self.supplies.old_names, gcc);
        for (count, (_, site)) in
            most_threads.iter().flat_map(|count| command.request.threads.iter().map(move |given| (count, given)))
        {
            edits.push(Edit::Replace(site.clone(), vec![format!("--threads={count}").into()]));
        }
        let mut copies = Copies::default();
        let edited = command.edit(&edits, grammar, &mut |_, content| copies.add(content));
        let edited =
            edited.map_err(|cause| Error::new(format!("cannot write the copy of an options file: {cause}")))?;
        edited.variables.into_iter().for_each(|(name, value)| environment.set(name, value));
        let arguments: Vec<_> =
            edited.arguments.iter().map(|argument| Argument::New(argument.text(&given.arguments).to_owned())).collect();
        self.start(&arguments, &[], &environment, watcher)
    }
}
