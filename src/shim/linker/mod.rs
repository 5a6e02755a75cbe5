//! The wrapper that gcc and clang run in place of the linker. It makes a program find the toolkit's shared libraries,
//! and passes every other link on as it is.

mod libraries;
mod link_line;
mod real_linker;
mod response_file;
mod run_path;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use crate::advice::{Error, Result};
use crate::rewrite::Mode;
use crate::settings::Settings;
use crate::sys::{Environment, platform};
use crate::toolkit::prefix::Prefix;
use libraries::PrefixLibraries;
use link_line::LinkLine;
use run_path::RunPathNeeds;

/// `name` is the one that we were called by.
pub fn run(name: &str, given: &[OsString], environment: &Environment) -> Result<i32> {
    let expanded = response_file::expand(given);
    let mut arguments = expanded.clone();
    let linker = real_linker::find(name, &mut arguments, environment)?;

    let is_off = Settings::read(environment).is_ok_and(|settings| settings.mode == Mode::Off);
    if let Some(prefix) = std::env::current_exe().ok().and_then(|shim| Prefix::of_shim(&shim)).filter(|_| !is_off) {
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
    std::fs::write(&file, response_file::join(arguments))?;
    let ended =
        platform::run_as_parent(linker, &[OsString::from_iter(["@".as_ref(), file.as_os_str()])], environment, None)?;
    drop(file);
    Ok(ended.pass_on())
}
