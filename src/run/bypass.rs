//! How a build that ran under the shim went around it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::outputs::Outputs;
use crate::facts::find::Candidate;
use crate::prefix::Prefix;
use crate::sys::platform::NVCC;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::build_variables;

/// What CMake calls the settings that lead to an nvcc.
const CMAKE_COMPILERS: [&str; 2] = ["CMAKE_CUDA_COMPILER", "CUDA_NVCC_EXECUTABLE"];

const WENT_AROUND: &str = "the build went around the shim";

/// A sentence for each way. `active` is the environment that the command got.
pub fn ways_around(
    command: &[OsString],
    outputs: &Outputs,
    shim_was_called: bool,
    active: &Environment,
) -> Vec<String> {
    // A setting may stand inside the code of `sh -c`, or in the variable that pip hands to CMake.
    let texts: Vec<String> = command.iter().cloned().chain(active.get("CMAKE_ARGS")).map(text::of).collect();
    let arguments: Vec<&str> =
        texts.iter().flat_map(|text| text.split_whitespace()).map(|part| part.trim_matches(['"', '\'', ';'])).collect();

    let in_command =
        arguments.iter().filter(|argument| named_nvcc(argument).is_some_and(|nvcc| is_another(nvcc, active)));
    let in_command: BTreeSet<_> = in_command.collect();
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
    for folder in build_folders(&arguments, outputs) {
        let cache = folder.join("CMakeCache.txt");
        let content = text::of_bytes(&fs::read(&cache).unwrap_or_default());
        let mut compilers = content.lines().filter_map(setting).filter(|(name, _)| CMAKE_COMPILERS.contains(name));
        if let Some((_, nvcc)) = compilers.find(|(_, nvcc)| is_another(nvcc, active)) {
            ways.push(format!(
                "{WENT_AROUND}: {} names another nvcc, {nvcc}; delete that file, and configure again",
                text::of(cache)
            ));
        }
    }
    ways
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

/// The CMake folders that this run used: those that the command names, and those below us that changed.
fn build_folders(arguments: &[&str], outputs: &Outputs) -> BTreeSet<PathBuf> {
    let has_changed = |folder: &PathBuf| {
        ["", "CMakeCache.txt", "CMakeFiles", ".ninja_log"].iter().any(|name| outputs.has_changed(&folder.join(name)))
    };
    // The search may have run out before it came to the usual one.
    let below = outputs.folders.iter().cloned().chain(["build".into()]);

    let is_configured = |folder: &PathBuf| folder.join("CMakeCache.txt").is_file();
    let named = arguments
        .windows(2)
        .filter(|pair| ["-B", "--build", "-C"].contains(&pair[0]))
        .map(|pair| PathBuf::from(pair[1]));
    let used = below.filter(is_configured).filter(has_changed).chain(named.filter(is_configured));
    used.flat_map(dunce::canonicalize).collect()
}
