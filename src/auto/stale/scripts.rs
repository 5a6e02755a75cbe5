//! The CMake folders that a shell script names. A script runs only once, so these are taken over before it starts.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::cmake_cache;
use crate::sys::text;

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
/// A longer file is an installer with its payload, and no build script.
const LONGEST_SCRIPT: u64 = 1 << 20;

/// The folders that were configured from the working folder's sources, and that the command's shell code builds in.
pub fn cmake_folders(command: &[OsString]) -> BTreeSet<PathBuf> {
    let code = shell_code(command);
    let folders = paths_in(&code).into_iter().map(Path::new).filter(|folder| cmake_cache::is_of_this_project(folder));
    folders.flat_map(dunce::canonicalize).collect()
}

/// The arguments of a shell or a `.sh` file, with the text of each `.sh` file among them.
fn shell_code(command: &[OsString]) -> String {
    let is_a_script = |path: &Path| path.extension().is_some_and(|ending| ending == "sh");
    let is_a_shell = |path: &Path| SHELLS.iter().any(|shell| path.ends_with(shell));
    if !command.first().map(Path::new).is_some_and(|program| is_a_shell(program) || is_a_script(program)) {
        return String::new();
    }
    let is_short = |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LONGEST_SCRIPT);
    let scripts = command.iter().map(Path::new).filter(|path| is_a_script(path) && is_short(path));
    let texts = scripts.flat_map(fs::read).map(|bytes| text::of_bytes(&bytes));
    text::list(command.iter().map(text::of).chain(texts), "\n")
}

/// What may be a relative path in code that builds. Code that chooses its own nvcc is left to do so.
fn paths_in(code: &str) -> BTreeSet<&str> {
    let builds = code.contains("make") || code.contains("ninja");
    if !builds || code.contains("CMAKE_CUDA_COMPILER") || code.contains("CUDACXX") {
        return BTreeSet::new();
    }
    let lines = code.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && !"/._-".contains(letter)));
    // A variable may stand for the start of a path, as in `$ROOT/build`.
    let endings = words.flat_map(|word| {
        let after_slashes = word.match_indices('/').map(move |(at, _)| &word[at + 1..]);
        after_slashes.chain([word.strip_prefix("-B").unwrap_or(word)])
    });
    endings.filter(|path| !path.is_empty() && !path.starts_with('/')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_a_folder_only_where_it_builds_with_our_nvcc() {
        for (code, names_it) in [
            ("cmake -Bout && cmake --build x", true),
            ("cd \"${ROOT}/out\"; make -j", true),
            ("DIR=out\r\nninja -C $DIR", true),
            ("# make in out\nmake -C output", false),
            ("python train.py --log out", false),
            ("cmake -B out -DCMAKE_CUDA_COMPILER=$MINE", false),
        ] {
            assert_eq!(paths_in(code).contains("out"), names_it, "{code}");
        }
    }
}
