//! Variables that suit only one kind of command, and that a shell therefore doesn't get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::activation::{header_folders, library_folders};
use super::journal::Journal;
use crate::prefix::layout::{CLANGS_PREFIX, WRAPPERS};
use crate::prefix::{Prefix, needs_quotes};
use crate::sys::{Environment, text};
use crate::variables;

/// With one of these arguments, CMake or Meson makes no new build folder.
const OTHER_JOBS: [&str; 11] =
    ["--build", "--workflow", "--install", "-E", "-P", "compile", "install", "test", "dist", "devenv", "introspect"];
/// Each of these settings leads to a file that may name any compiler.
const COMPILER_FILES: [&str; 4] = ["--toolchain", "CMAKE_TOOLCHAIN_FILE", "--cross-file", "--native-file"];

/// The variables that a tool stores, each with the option that it takes a folder with.
struct StoredFlags {
    for_links: &'static [(&'static str, &'static str)],
    for_nvcc: &'static str,
}

const CMAKE: StoredFlags = StoredFlags { for_links: &[("LDFLAGS", "-B")], for_nvcc: "CUDAFLAGS" };
/// Meson hands `LDFLAGS` to nvcc as they are, and nvcc refuses `-B`. It links with each language's own flags too.
const MESON: StoredFlags = StoredFlags {
    for_links: &[("CFLAGS", "-B"), ("CXXFLAGS", "-B"), ("CUFLAGS", "-Xcompiler=-B")],
    for_nvcc: "CUFLAGS",
};

/// Adds the variables for CMake, Meson or make to the activation in `journal`. `command` is empty for a shell.
pub fn suit_command(command: &[OsString], journal: &mut Journal) {
    let Some((program, arguments)) = command.split_first() else { return };
    let Some(prefix) = Prefix::at_cuda_home(&journal.environment).filter(|_| cfg!(unix)) else { return };
    let words: Vec<String> = arguments.iter().map(text::of).collect();
    let configures = !words.iter().any(|word| OTHER_JOBS.contains(&word.as_str()));
    match Path::new(program).file_name().and_then(OsStr::to_str) {
        Some("cmake" | "cmake3") if configures => keep_in_build_folder(&prefix, &CMAKE, &words, journal),
        Some("meson") if configures => keep_in_build_folder(&prefix, &MESON, &words, journal),
        Some("make" | "gmake") if journal.environment.get(variables::AUTO).is_some() && !needs_quotes(&prefix.root) => {
            let makefile = text::of_bytes(&makefile(&words).and_then(|file| fs::read(file).ok()).unwrap_or_default());
            for name in toolkit_variables(&makefile) {
                if journal.environment.get_even_if_empty(name).is_none() {
                    tracing::debug!(name, "the Makefile takes its toolkit from this variable");
                    journal.replace(name, &prefix.root);
                }
            }
        }
        _ => {}
    }
}

/// A later build has none of our variables, but CMake and Meson store these flags when they configure.
fn keep_in_build_folder(prefix: &Prefix, stored: &StoredFlags, words: &[String], journal: &mut Journal) {
    // nvcc splits the value of `-Xcompiler` at a comma, and hands it to a shell.
    let is_plain = !needs_quotes(&prefix.root) && !text::of(&prefix.root).contains(',');
    let Some(wrappers) = wrappers_for_compilers(prefix, words, &journal.environment).filter(|_| is_plain) else {
        return;
    };
    let mut flags = BTreeMap::<&str, Vec<OsString>>::new();
    let mut add = |name: &'static str, option: &str, path: &Path| {
        flags.entry(name).or_default().push(OsString::from_iter([option.as_ref(), path.as_os_str()]));
    };
    stored.for_links.iter().for_each(|(name, option)| add(name, option, &wrappers));
    if let Some(extras) = prefix.record().map(|record| record.extras).filter(|extras| extras.has_search_folders) {
        // gcc also looks for libraries in a folder of `-B`, after the build's own `-L`. clang doesn't.
        for folder in library_folders(prefix) {
            if wrappers.ends_with(CLANGS_PREFIX) {
                add("LDFLAGS", "-L", &folder);
            } else {
                stored.for_links.iter().for_each(|(name, option)| add(name, option, &folder));
            }
        }
        for folder in header_folders(prefix) {
            ["CFLAGS", "CXXFLAGS"].into_iter().for_each(|name| add(name, "-idirafter", &folder));
            if !extras.borrowed.is_empty() {
                add(stored.for_nvcc, "-isystem=", &folder);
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
fn wrappers_for_compilers(prefix: &Prefix, words: &[String], environment: &Environment) -> Option<PathBuf> {
    let is_given = |name: &str| environment.get(name).is_some() || words.iter().any(|word| word.contains(name));
    let setting = Regex::new(r"(?-u)CMAKE_(?:C|CXX|Fortran)_COMPILER(?::\w+)?=").ok()?;
    let in_words = words.iter().filter_map(|word| Some(word[setting.find(word)?.end()..].to_owned()));
    let in_variables = ["CC", "CXX", "FC"].into_iter().filter_map(|name| environment.get(name)).map(text::of);
    let compilers: Vec<String> = in_words.chain(in_variables).collect();

    let known = Regex::new(r"(?-u)(^|[/ -])(g?cc|[gc]\+\+|gfortran|clang(\+\+)?)(-[\d.]+)?( |$)").ok()?;
    if COMPILER_FILES.into_iter().any(is_given) || !compilers.iter().all(|compiler| known.is_match(compiler)) {
        return None;
    }
    let folder = prefix.root.join(WRAPPERS);
    Some(if compilers.iter().any(|name| name.contains("clang")) { folder.join(CLANGS_PREFIX) } else { folder })
}

fn makefile(words: &[String]) -> Option<PathBuf> {
    let value_of = |option: &str| words.windows(2).rfind(|pair| pair[0] == option).map(|pair| pair[1].as_str());
    let folder = Path::new(value_of("-C").unwrap_or("."));
    let names = value_of("-f").into_iter().chain(["GNUmakefile", "makefile", "Makefile"]);
    names.map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The Makefile's variables whose default is a toolkit's folder. A variable that is also tested with `ifdef` is left
/// out, since some Makefiles use `CUDA` or `CUDA_DIR` as a switch.
fn toolkit_variables(makefile: &str) -> Vec<&str> {
    let Ok(default) =
        Regex::new(r#"(?m-u)^(?:export +)?(\w+)[ \t]*\?=[ \t]*"?/(?:usr/local|opt)/cuda[-\d.]*/?"?\s*(?:#|$)"#)
    else {
        return Vec::new();
    };
    let is_tested = |name: &str| makefile.lines().any(|line| line.split_whitespace().eq(["ifdef", name]));
    let names = default.captures_iter(makefile).filter_map(|found| Some(found.get(1)?.as_str()));
    names.filter(|name| !is_tested(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_variable_whose_default_is_a_toolkit_names_one() {
        let makefile = "CUDA ?= /usr/local/cuda-10.0/ # mine\nCUDA_DIR ?= src/cuda\nLIBS ?= /usr/local/cuda/lib64\n\
            ifdef GPU\nendif\nGPU ?= /opt/cuda\nexport SDK?=/opt/cuda\r\n";
        assert_eq!(toolkit_variables(makefile), ["CUDA", "SDK"]);
    }

    #[test]
    fn other_compilers_get_no_flags() {
        let wrappers = |word: &str| {
            wrappers_for_compilers(&Prefix { root: "p".into() }, &[word.to_owned()], &Environment::default())
        };
        assert_eq!(wrappers("-DCMAKE_CXX_COMPILER=/usr/bin/g++-12"), Some("p/search/programs".into()));
        assert_eq!(wrappers("-DCMAKE_C_COMPILER:PATH=clang"), Some("p/search/programs/clang-".into()));
        assert_eq!(wrappers("-DCMAKE_CXX_COMPILER=nvc++"), None);
        assert_eq!(wrappers("-DCMAKE_TOOLCHAIN_FILE=arm.cmake"), None);
    }
}
