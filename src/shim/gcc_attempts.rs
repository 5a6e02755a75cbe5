//! The program when gcc runs it as `cc1plus`, its C++ compiler. A `.cpp` file has the same faults as a `.cu` file,
//! so under `--auto` it gets the same loop.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::compile::{Compile, MendedEnvironment};
use super::events::Failure;
use super::preprocessor::Pass;
use super::probes::is_named_as_a_probe;
use super::trials::{Search, TrialCommand};
use super::{attempts, build_folder, forced_headers};
use crate::advice::{Error, Result};
use crate::resolve::Lesson;
use crate::rewrite::amendment::gcc_options;
use crate::settings::{Settings, is_under_auto};
use crate::sys::platform::Ended;
use crate::sys::text::Packed;
use crate::sys::watcher::Watcher;
use crate::sys::{Environment, Stamp, child, platform, text};
use crate::toolkit::host::HostCompilers;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::prefix::layout::{COMPILER_WRAPPERS, GCCS_CPP_COMPILER};

const SOURCE_ENDINGS: [&str; 6] = ["cpp", "cc", "cxx", "c++", "C", "cu"];

/// nvcc runs gcc several times for one source, and the shim around nvcc mends those runs already.
pub fn without_the_wrapper(environment: &mut Environment) {
    let (ours, others): (Vec<_>, Vec<_>) =
        environment.entries("COMPILER_PATH").into_iter().partition(|folder| folder.ends_with(COMPILER_WRAPPERS));
    match std::env::join_paths(others) {
        _ if ours.is_empty() => {}
        Ok(list) if !list.is_empty() => environment.set("COMPILER_PATH", list),
        _ => environment.unset("COMPILER_PATH"),
    }
}

pub fn run(arguments: &[OsString], environment: &Environment) -> Result<i32> {
    let real = real_compiler(environment)?;
    let environment = &build_folder::with_its_settings(&[], environment);
    let settings = Settings::read(environment).ok().filter(|settings| settings.mode.may_rewrite());
    let prefix = std::env::current_exe().ok().and_then(|shim| Prefix::of_shim(&shim));
    let sources = sources(arguments);
    // gcc names the final output only in this variable, and a probe's is often `/dev/null`.
    let options = environment.get("COLLECT_GCC_OPTIONS").unwrap_or_default();
    let may_be_mended = is_under_auto(environment)
        && !sources.is_empty()
        && !is_named_as_a_probe(arguments.iter().chain([&options]), environment);
    let Some((settings, prefix)) = settings.zip(prefix).filter(|_| may_be_mended) else {
        return platform::become_command(real.as_os_str(), arguments, environment)
            .map_err(|cause| Error::io("run", &real, &cause));
    };
    let mended = MendedEnvironment::new(&prefix, environment);
    let mut compile = GccCompile { real: &real, arguments, sources: &sources, environment, mended };
    let compiled = attempts::until_it_passes(&mut compile, environment)?;
    let search = |failure: &mut Failure| {
        let command = TrialCommand::of_gcc(sources.first()?, &prefix, environment).filter(|_| compile.is_for_cuda())?;
        let record = prefix.record()?;
        let hosts = HostCompilers { nvcc: record.compiler(), release: record.toolkit()?.release, environment };
        Search { command, hosts: &hosts, gpus: &[], environment }.run(failure)
    };
    Ok(compiled.conclude(&sources, &prefix, &settings, environment, search))
}

/// Only the gcc that called us knows where its own compiler is.
fn real_compiler(environment: &Environment) -> Result<PathBuf> {
    let gcc = environment.get("COLLECT_GCC").unwrap_or_else(|| "g++".into());
    let mut environment = environment.clone();
    without_the_wrapper(&mut environment);
    let ask = || {
        let mut question = environment.command(&gcc);
        let answer =
            child::output(question.arg(format!("-print-prog-name={GCCS_CPP_COMPILER}")), Duration::from_secs(60))?;
        let real = PathBuf::from(text::os_string(answer.stdout.trim_ascii_end()));
        // A gcc that lacks its C++ compiler gives the bare name.
        if !real.is_file() && !environment.has_program(real.as_ref()) {
            return Err(io::Error::other("it has no C++ compiler; install g++"));
        }
        Ok((Packed::new(&real), vec![real]))
    };
    let programs: Vec<_> =
        environment.programs_named(&gcc).chain([gcc.clone().into()]).map(|it| Stamp::of(&it)).collect();
    let folders = ["COMPILER_PATH", "GCC_EXEC_PREFIX"].map(|name| environment.get(name).map(Packed));
    let real = environment.cached("cc1plus", &(programs, folders), ask);
    real.map(|real| real.0.into())
        .map_err(|cause| Error::io("run", gcc.as_ref(), &cause).hint("NVCC_SHIM_MODE=off builds without the shim"))
}

/// A source that is a pipe can be read only once, so it counts as none.
fn sources(arguments: &[OsString]) -> Vec<Vec<u8>> {
    let is_a_source = |name: &Path| {
        name.extension().is_some_and(|ending| SOURCE_ENDINGS.map(OsStr::new).contains(&ending)) && name.is_file()
    };
    let is_a_value = |option: &OsString| option.as_encoded_bytes().starts_with(b"-dump") || option == "-include";
    let found = arguments.windows(2).filter(|pair| !is_a_value(&pair[0]) && is_a_source(pair[1].as_ref()));
    found.map(|pair| pair[1].as_encoded_bytes().to_vec()).collect()
}

struct GccCompile<'a> {
    real: &'a Path,
    arguments: &'a [OsString],
    sources: &'a [Vec<u8>],
    environment: &'a Environment,
    mended: MendedEnvironment<'a>,
}

impl GccCompile<'_> {
    /// The compile with these arguments, stopped after the preprocessor.
    fn preprocessing(&self, arguments: &[OsString]) -> Pass {
        let mut arguments = arguments.to_vec();
        if let Some(output) = arguments.windows(2).position(|pair| pair[0] == "-o") {
            arguments.drain(output..output + 2);
        }
        Pass { program: self.real.into(), arguments, environment: self.mended.variables.clone() }
    }

    /// gcc hands each of its options' values to its compiler as a word of its own.
    fn values_of<'a>(&'a self, options: &'a [&str]) -> impl Iterator<Item = &'a OsString> {
        self.arguments.windows(2).filter(|pair| options.iter().any(|option| pair[0] == *option)).map(|pair| &pair[1])
    }
}

impl Compile for GccCompile<'_> {
    fn header_folders(&self) -> Vec<PathBuf> {
        self.values_of(&["-I", "-iquote"]).map(PathBuf::from).collect()
    }

    fn sources(&self) -> &[Vec<u8>] {
        self.sources
    }

    fn learn(&mut self, lesson: &Lesson) -> bool {
        !lesson.is_an_option_of_nvcc() && self.mended.provide(lesson)
    }

    fn run(&mut self, lessons: &[Lesson], _: Option<u32>, watcher: &mut dyn Watcher) -> Result<Ended> {
        let amendments: Vec<_> = lessons.iter().filter_map(Lesson::amendment).collect();
        let mut arguments = [self.arguments, &gcc_options(&amendments, self.arguments)].concat();
        let environment = &self.mended.variables;
        let passes = || vec![self.preprocessing(&arguments)];
        if let Some(header) = forced_headers::write(&amendments, self, passes, environment) {
            arguments.extend(["-include".into(), header.into()]);
        }
        let environment = if lessons.is_empty() { self.environment } else { environment };
        let ended = platform::run_as_parent(self.real.as_os_str(), &arguments, environment, Some(watcher));
        ended.map_err(|cause| Error::io("run", self.real, &cause))
    }
}
