//! How a build that ran under the shim went around it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::outputs::Outputs;
use crate::settings::is_under_auto;
use crate::sys::platform::NVCC;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::build_variables;
use crate::toolkit::facts::find::Candidate;
use crate::toolkit::prefix::Prefix;

/// What CMake calls the settings that lead to an nvcc.
const CMAKE_COMPILERS: [&str; 2] = ["CMAKE_CUDA_COMPILER", "CUDA_NVCC_EXECUTABLE"];

const MESON_INFO: &str = "meson-info/meson-info.json";

const WENT_AROUND: &str = "the build went around the shim";

/// A sentence for each way around the shim. `active` is the environment that the command got.
pub fn ways_around(
    command: &[OsString],
    outputs: &Outputs,
    shim_was_called: bool,
    active: &Environment,
) -> Vec<String> {
    let arguments = words_of(command, active);
    let in_command: BTreeSet<_> = arguments.iter().filter(|argument| leads_elsewhere(argument, active)).collect();
    // The build may have paid no heed to what the command names.
    let verdict = if shim_was_called { "part of the build may have gone around the shim" } else { WENT_AROUND };
    let mut ways: Vec<String> = in_command
        .iter()
        .map(|argument| {
            let remedy = if argument.contains('=') { "leave that out" } else { "write plain `nvcc` there" };
            format!(
                "{verdict}: the command names another nvcc with {}; {remedy}, and give it to --nvcc",
                quoted(argument)
            )
        })
        .collect();
    for folder in build_folders(&arguments, outputs, "CMakeCache.txt") {
        let cache = folder.join("CMakeCache.txt");
        let content = text::of_bytes(&fs::read(&cache).unwrap_or_default());
        let mut compilers = content.lines().filter_map(setting).filter(|(name, _)| CMAKE_COMPILERS.contains(name));
        if let Some((_, nvcc)) = compilers.find(|(_, nvcc)| is_another(nvcc, active)) {
            let remedy = if is_under_auto(active) {
                "the command, a preset or the project sets it, so take that setting out"
            } else {
                "`nvcc-shim run --auto` takes the folder over"
            };
            ways.push(format!("{WENT_AROUND}: {} names another nvcc, {nvcc}; {remedy}", text::of(cache)));
        }
    }
    ways.extend(build_folders(&arguments, outputs, MESON_INFO).iter().filter_map(|folder| of_meson(folder, active)));
    ways
}

pub fn names_another_nvcc(command: &[OsString], active: &Environment) -> bool {
    words_of(command, active).iter().any(|argument| leads_elsewhere(argument, active))
}

/// A setting may stand inside the code of `sh -c`, or in the variable that pip hands to CMake.
fn words_of(command: &[OsString], active: &Environment) -> Vec<String> {
    let texts: Vec<String> = command.iter().cloned().chain(active.get("CMAKE_ARGS")).map(text::of).collect();
    let words = texts.iter().flat_map(|text| text.split_whitespace());
    words.map(|word| word.trim_matches(['"', '\'', ';']).to_owned()).collect()
}

fn leads_elsewhere(argument: &str, active: &Environment) -> bool {
    named_nvcc(argument).is_some_and(|nvcc| is_another(nvcc, active))
}

/// Meson keeps its compilers and libraries in a pickle, and looks for them again only after it has emptied the folder.
fn of_meson(folder: &Path, active: &Environment) -> Option<String> {
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap_or_default();
    let found = read("meson-info/intro-compilers.json") + &read("meson-info/intro-dependencies.json");
    let ours = Prefix::at_cuda_home(active)?.root;
    let is_of_another = |word: &&str| {
        let path = Path::new(word);
        let is_the_runtime = path.is_absolute() && word.contains("/libcudart");
        (path.ends_with(NVCC) && is_another(word, active))
            || (is_the_runtime
                && path
                    .file_name()
                    .is_some_and(|name| !same_file::is_same_file(path, ours.join("lib64").join(name)).unwrap_or(false)))
    };
    let other = found.split('"').find(is_of_another)?;
    let info: serde_json::Value = serde_json::from_str(&read(MESON_INFO)).ok()?;
    Some(format!(
        "{WENT_AROUND}: Meson configured {} with {other}. This empties that folder, and keeps its options: \
         nvcc-shim run --auto -- meson setup --wipe {} {}",
        text::of(folder),
        quoted(folder),
        quoted(info["directories"]["source"].as_str()?)
    ))
}

/// Reads `NAME=value`, and CMake's `NAME:TYPE=value`.
fn setting(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    Some((name.split(':').next()?, value.trim().trim_matches(['"', '\''])))
}

fn named_nvcc(argument: &str) -> Option<&str> {
    let Some((name, value)) = setting(argument.strip_prefix("-D").unwrap_or(argument)) else {
        return Path::new(argument).ends_with(NVCC).then_some(argument);
    };
    build_variables::all().chain(CMAKE_COMPILERS).any(|known| known == name).then_some(value)
}

fn is_another(nvcc: &str, active: &Environment) -> bool {
    let ours = Prefix::at_cuda_home(active).and_then(|prefix| prefix.real_nvcc());
    Path::new(nvcc).is_absolute()
        && match Candidate::at(nvcc.as_ref(), active) {
            Candidate::Prefix(prefix) => prefix.real_nvcc() != ours,
            Candidate::Shim | Candidate::Cache => false,
            Candidate::Compiler(_) | Candidate::Nothing => true,
        }
}

/// The build folders with this file that the run used: those that the command names, and those that changed.
fn build_folders(arguments: &[String], outputs: &Outputs, file: &str) -> BTreeSet<PathBuf> {
    let named = arguments.windows(2).filter(|pair| ["-B", "--build", "-C"].contains(&&*pair[0]));
    let named = named.map(|pair| Path::new(&pair[1])).filter(|folder| folder.join(file).is_file());
    named.flat_map(dunce::canonicalize).chain(changed_folders(outputs, file)).collect()
}

/// The build folders below us that have this file, and that changed during the run.
pub fn changed_folders(outputs: &Outputs, file: &str) -> Vec<PathBuf> {
    let has_changed = |folder: &PathBuf| {
        ["", file, "CMakeFiles", ".ninja_log"].iter().any(|name| outputs.has_changed(&folder.join(name)))
    };
    // The search may have reached its limit before it came to `build`.
    let below = outputs.folders.iter().cloned().chain(["build".into()]);
    below.filter(|folder| folder.join(file).is_file()).filter(has_changed).flat_map(dunce::canonicalize).collect()
}
