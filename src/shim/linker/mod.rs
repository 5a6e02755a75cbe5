//! The wrapper that gcc and clang run in place of the linker. It makes a program find the toolkit's shared libraries,
//! and passes every other link on as it is.

mod libraries;
mod link_line;
mod run_path;

use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use libraries::PrefixLibraries;
use link_line::LinkLine;
use run_path::RunPathNeeds;

use super::probes;
use crate::advice::{Error, Result};
use crate::cuda::GpuList;
use crate::rewrite::Mode;
use crate::settings::Settings;
use crate::sys::processes::Process;
use crate::sys::{Environment, child, platform};
use crate::toolkit::driver;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::prefix::layout::{CLANGS_PREFIX, GCCS_LINKER, SEARCH_LIBRARIES, WRAPPERS};

/// `name` is the one that we were called by.
pub fn run(name: &str, given: &[OsString], environment: &Environment) -> Result<i32> {
    let expanded = link_line::expand_response_files(given);
    let mut arguments = expanded.clone();
    let linker = real_linker(name, &mut arguments, environment)?;

    let settings = Settings::read(environment).ok();
    let is_off = settings.as_ref().is_some_and(|settings| settings.mode == Mode::Off);
    if let Some(prefix) = std::env::current_exe().ok().and_then(|shim| Prefix::of_shim(&shim)).filter(|_| !is_off) {
        let named_gpus = settings.and_then(|settings| settings.gpus);
        hide_the_stubs_from_a_probe(&mut arguments, &prefix, named_gpus.as_ref(), environment);
        let line = LinkLine::read(&arguments);
        let needs = needs_of(&line, &PrefixLibraries::new(prefix), environment);
        tracing::debug!(?linker, ?needs, "called as the linker");
        needs.apply(&line, &mut arguments);
    }

    let ended = if arguments == expanded {
        platform::become_command(linker.as_os_str(), given, environment)
    } else if expanded == given {
        platform::become_command(linker.as_os_str(), &arguments, environment)
    } else {
        run_with_response_file(linker.as_os_str(), &arguments, environment)
    };
    ended.map_err(|cause| Error::io("run", &linker, &cause))
}

/// The stubs let a build link for a GPU on another machine. With no GPU known, a probe that found the driver among them
/// would give a program that can't start here.
fn hide_the_stubs_from_a_probe(
    arguments: &mut Vec<OsString>,
    prefix: &Prefix,
    named_gpus: Option<&GpuList>,
    environment: &Environment,
) {
    let stubs = OsString::from_iter(["-L".as_ref(), prefix.root.join(SEARCH_LIBRARIES).join("stubs").as_os_str()]);
    let knows_no_gpu = || driver::known_gpus(named_gpus, environment).is_ok_and(|gpus| gpus.at_hand().is_empty());
    if arguments.contains(&stubs)
        && arguments.iter().any(|argument| argument == "-lcuda")
        && knows_no_gpu()
        && !probes::errors_reach_the_user(environment)
    {
        arguments.retain(|argument| *argument != stubs);
    }
}

fn needs_of(line: &LinkLine, libraries: &PrefixLibraries, environment: &Environment) -> RunPathNeeds {
    let real_folders = |entry: &Path| Some((entry.to_owned(), libraries.real_folders(entry)?));
    let in_prefix: Vec<_> = line.run_path_entries().filter_map(|entry| real_folders(&entry)).collect();
    // With the build's own toolkit and a run path that doesn't name the prefix, a link ends as it would without us.
    let is_our_doing = !in_prefix.is_empty() || libraries.are_supplied_by_us();
    RunPathNeeds {
        used: if is_our_doing { libraries.used_by(line) } else { Vec::new() },
        in_prefix,
        is_in_meson_folder: Path::new("meson-private").is_dir(),
        default: environment.get("LD_RUN_PATH"),
    }
}

/// Arguments that came in a file may be too long for a command line.
fn run_with_response_file(linker: &OsStr, arguments: &[OsString], environment: &Environment) -> io::Result<i32> {
    let file = tempfile::Builder::new().prefix("nvcc-shim-link-").tempfile()?.into_temp_path();
    fs::write(&file, link_line::as_response_file(arguments))?;
    let ended =
        platform::run_as_parent(linker, &[OsString::from_iter(["@".as_ref(), file.as_os_str()])], environment, None)?;
    drop(file);
    Ok(ended.pass_on())
}

/// The linker that the compiler would have run without us. gcc leaves `-fuse-ld` for us to act on, so it is taken out
/// of `arguments`.
fn real_linker(called_as: &str, arguments: &mut Vec<OsString>, environment: &Environment) -> Result<PathBuf> {
    let (name, found) = match called_as.strip_prefix(CLANGS_PREFIX) {
        Some(name) => (name.to_owned(), ask_clang(name, environment).or_else(|| first_in("PATH", name, environment))),
        None => {
            let kind = |argument: &OsString| Some(argument.to_str()?.strip_prefix("-fuse-ld=")?.to_owned());
            let name = arguments.iter().rev().find_map(kind).map_or("ld".to_owned(), |kind| format!("ld.{kind}"));
            // Another `collect-ld`, such as the one in gcc's build folder, reads that option itself.
            if let Some(other) = first_in("COMPILER_PATH", GCCS_LINKER, environment) {
                return Ok(other);
            }
            arguments.retain(|argument| kind(argument).is_none());
            let found = first_in("COMPILER_PATH", &name, environment)
                .or_else(|| first_in("PATH", &(cross_prefix(environment).unwrap_or_default() + &name), environment));
            (name, found)
        }
    };
    found.ok_or_else(|| Error::new(format!("cannot find the linker '{name}'")).hint("install it, or put it on PATH"))
}

/// Relative entries count, as they do for the compiler.
fn first_in(variable: &str, name: &str, environment: &Environment) -> Option<PathBuf> {
    environment
        .entries(variable)
        .into_iter()
        .map(|folder| Path::new(".").join(folder).join(name))
        .find(|file| is_real(file))
}

/// Whether a program is a linker, and not any prefix's wrapper. A build folder may name another prefix than the shell.
fn is_real(program: &Path) -> bool {
    program.metadata().is_ok_and(|file| platform::is_executable(&file))
        && !program.parent().is_some_and(|folder| folder.ends_with(WRAPPERS))
}

/// `aarch64-linux-gnu-` for a gcc that builds for that machine. gcc keeps its programs in `<machine>/<version>`.
fn cross_prefix(environment: &Environment) -> Option<String> {
    let own = environment.entries("COMPILER_PATH").into_iter().find(|folder| folder.join("collect2").is_file())?;
    let machine = own.parent()?.file_name()?.to_str()?;
    let is_native = machine.starts_with(ARCH) && machine.contains("linux");
    (machine.contains('-') && !is_native).then(|| format!("{machine}-"))
}

/// Asks the calling clang for its linker. The choice rests on clang's folder, target and `-B`, which it doesn't pass
/// on.
fn ask_clang(name: &str, environment: &Environment) -> Option<PathBuf> {
    let parent = Process::this().parent()?;
    let clang = parent.program()?;
    // libtool asks clang for the linker's path, and then runs it from a shell.
    clang.file_name()?.to_str().filter(|program| program.contains("clang"))?;
    let mut words = parent.words("cmdline").into_iter();
    // A name like `aarch64-linux-gnu-clang` sets the target.
    let called_as = words.next().filter(|called_as| environment.has_program(called_as));

    let is_ours = |word: &Path| word.ends_with(Path::new(WRAPPERS).join(CLANGS_PREFIX));
    let folders = environment.entries("COMPILER_PATH").into_iter().filter(|folder| !is_ours(folder));
    let mut command = environment.command(called_as.unwrap_or_else(|| clang.into()));
    command
        .env_remove("COMPILER_PATH")
        .args(folders.map(|folder| OsString::from_iter(["-B".into(), folder.into_os_string()])));
    command.args(words.filter(|word| !is_ours(word.as_ref()))).arg(format!("-print-prog-name={name}"));
    let answer = child::output(&command, Duration::from_secs(30)).ok()?.text();
    answer.lines().map(PathBuf::from).find(|program| program.components().count() > 1 && is_real(program))
}
