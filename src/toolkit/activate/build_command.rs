//! What suits only one kind of command, and what a shell therefore doesn't get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use regex::Regex;

use super::CompatibilityFiles;
use super::activation::{header_folders, library_folders};
use super::journal::Journal;
use crate::sys::{Environment, text};
use crate::toolkit::build_variables::MAKEFILE_HOMES;
use crate::toolkit::makefile::Makefile;
use crate::toolkit::prefix::layout::{CLANGS_PREFIX, WRAPPERS};
use crate::toolkit::prefix::{Prefix, needs_quotes};
use crate::variables;

/// With one of these arguments, CMake or Meson makes no new build folder.
const OTHER_JOBS: &str = "--build --workflow --install --open --find-package --system-information -E -N -h -H compile \
    install test dist devenv introspect";
/// So it is with an argument that starts with one of these.
const OTHER_JOBS_STARTS: [&str; 8] =
    ["--help", "-help", "-usage", "--version", "-version", "/?", "-P", "--list-presets"];
/// Each of Meson's variables, with the option that takes a folder there. Meson hands `LDFLAGS` to nvcc as they are, and
/// nvcc refuses `-B`. But it links with each language's own flags too.
const MESONS_FLAGS: [(&str, &str); 3] = [("CFLAGS", "-B"), ("CXXFLAGS", "-B"), ("CUFLAGS", "-Xcompiler=-B")];

/// Adds the variables for Meson or make to the activation in `journal`. `command` is empty for a shell.
pub fn suit_command(command: &[OsString], journal: &mut Journal) {
    if let Some(prefix) = prefix_to_keep(&["meson"], command, &journal.environment) {
        keep_in_mesons_folder(&prefix, command, journal);
    }
    let is_auto = journal.environment.get(variables::AUTO).is_some();
    let prefix = Prefix::at_cuda_home(&journal.environment).filter(|it| is_auto && !needs_quotes(&it.root));
    let Some((prefix, makefile)) = prefix.and_then(|prefix| Some((prefix, Makefile::of(command)?))) else { return };
    for name in MAKEFILE_HOMES.into_iter().filter(|name| makefile.has_another_use_for(name)) {
        journal.take_back_if_new(name);
    }
    for name in makefile.toolkit_variables() {
        if journal.environment.get_even_if_empty(name).is_none() {
            tracing::debug!(name, "the Makefile takes its toolkit from this variable");
            journal.replace(name, &prefix.root);
        }
    }
}

/// A later build has none of our variables, so a CMake that configures gets the hook in `shims/cmake`. The hook comes
/// last, so that it sees the user's own settings.
pub fn give_cmake_our_hook(command: &mut Vec<OsString>, active: &Environment) {
    if prefix_to_keep(&["cmake", "cmake3"], command, active).is_some()
        && let Ok(files) = CompatibilityFiles::write(active)
    {
        command.push(OsString::from_iter(["-C".as_ref(), files.cmakes_initial_cache().as_os_str()]));
    }
}

/// The active prefix, where one of these programs is to configure a build folder that can name the prefix.
fn prefix_to_keep(programs: &[&str], command: &[OsString], active: &Environment) -> Option<Prefix> {
    let (program, arguments) = command.split_first()?;
    let is_another_job = |word: String| {
        OTHER_JOBS.split(' ').any(|job| word == job) || OTHER_JOBS_STARTS.iter().any(|start| word.starts_with(start))
    };
    let configures = programs.contains(&Path::new(program).file_name().and_then(OsStr::to_str)?)
        && !arguments.is_empty()
        && !arguments.iter().map(text::of).any(is_another_job);
    // nvcc splits the value of `-Xcompiler` at a comma, and hands it to a shell.
    let is_plain = |prefix: &Prefix| !needs_quotes(&prefix.root) && !text::of(&prefix.root).contains(',');
    (cfg!(unix) && configures).then(|| Prefix::at_cuda_home(active))?.filter(is_plain)
}

/// Meson stores these flags when it configures.
fn keep_in_mesons_folder(prefix: &Prefix, command: &[OsString], journal: &mut Journal) {
    let Some(wrappers) = wrappers_for_compilers(prefix, command, &journal.environment) else { return };
    let mut flags = BTreeMap::<&str, Vec<OsString>>::new();
    let mut add = |name: &'static str, option: &str, path: &Path| {
        flags.entry(name).or_default().push(OsString::from_iter([option.as_ref(), path.as_os_str()]));
    };
    MESONS_FLAGS.iter().for_each(|(name, option)| add(name, option, &wrappers));
    if let Some(extras) = prefix.record().map(|record| record.extras).filter(|extras| extras.has_search_folders) {
        // gcc also looks for libraries in a folder of `-B`, after the build's own `-L`. clang doesn't.
        for folder in library_folders(prefix) {
            if wrappers.ends_with(CLANGS_PREFIX) {
                add("LDFLAGS", "-L", &folder);
            } else {
                MESONS_FLAGS.iter().for_each(|(name, option)| add(name, option, &folder));
            }
        }
        for folder in header_folders(prefix) {
            ["CFLAGS", "CXXFLAGS"].into_iter().for_each(|name| add(name, "-idirafter", &folder));
            if !extras.borrowed.is_empty() {
                add("CUFLAGS", "-isystem=", &folder);
            }
        }
    }
    for (name, ours) in flags {
        let all: Vec<OsString> = journal.environment.get(name).into_iter().chain(ours).collect();
        journal.replace(name, all.join(" ".as_ref()));
    }
}

/// The folder to give to `-B`. `None` where the build may use a compiler that doesn't take gcc's options, such as
/// NVIDIA's `nvc++`.
fn wrappers_for_compilers(prefix: &Prefix, command: &[OsString], environment: &Environment) -> Option<PathBuf> {
    let may_name_any = |word: String| word.starts_with("--cross-file") || word.starts_with("--native-file");
    let compilers: Vec<String> =
        ["CC", "CXX", "FC"].into_iter().filter_map(|name| environment.get(name)).map(text::of).collect();
    let known = Regex::new(r"(?-u)(^|[/ -])(g?cc|[gc]\+\+|gfortran|clang(\+\+)?)(-[\d.]+)?( |$)").ok()?;
    if command.iter().map(text::of).any(may_name_any) || !compilers.iter().all(|compiler| known.is_match(compiler)) {
        return None;
    }
    let folder = prefix.root.join(WRAPPERS);
    Some(if compilers.iter().any(|name| name.contains("clang")) { folder.join(CLANGS_PREFIX) } else { folder })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_compilers_get_no_flags() {
        let wrappers = |compiler: &str, word: &str| {
            let mut environment = Environment::default();
            environment.set("CXX", compiler);
            wrappers_for_compilers(&Prefix { root: "p".into() }, &[word.into()], &environment)
        };
        assert_eq!(wrappers("/usr/bin/g++-12", "setup"), Some("p/search/programs".into()));
        assert_eq!(wrappers("ccache clang++", "setup"), Some("p/search/programs/clang-".into()));
        assert_eq!(wrappers("nvc++", "setup"), None);
        assert_eq!(wrappers("g++", "--cross-file=arm.ini"), None);
    }
}
