//! How a build that ran under the shim went around it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::cmake::{CACHE, Cache};
use super::{Attempt, Build, Purpose};
use crate::sys::platform::NVCC;
use crate::sys::{quoted, text};
use crate::toolkit::activate::Activation;
use crate::toolkit::build_variables;
use crate::toolkit::facts::candidate::Candidate;

/// setuptools builds in `build/temp.linux-x86_64/<name>`.
const DEEPEST: usize = 3;
/// A working folder may hold a whole data set.
const MOST_ENTRIES: usize = 5000;

impl Build {
    /// A sentence for each way around the shim.
    pub fn ways_around(&self, attempt: &Attempt, activation: &Activation) -> Vec<String> {
        const WENT_AROUND: &str = "the build went around the shim";
        // The build may have paid no heed to what the command names.
        let verdict =
            if attempt.calls.is_empty() { WENT_AROUND } else { "part of the build may have gone around the shim" };
        let of_command = self.other_nvccs(activation).into_iter().map(|argument| {
            let remedy = if argument.contains('=') { "leave that out" } else { "write plain `nvcc` there" };
            format!(
                "{verdict}: the command names another nvcc with {}; {remedy}, and give it to --nvcc",
                quoted(argument)
            )
        });
        let folders: BTreeSet<_> =
            self.tool.cmake_folders().into_iter().chain(self.cmake_folders_changed_by(attempt)).collect();
        let of_cmake = folders.into_iter().filter_map(|folder| {
            let nvcc = Cache::of(&folder)?.nvcc().filter(|nvcc| is_another(nvcc, activation))?;
            let remedy = match activation.is_auto() {
                // A folder with the toolkit that we would give it is left alone for as long as it works.
                true if activation.has_toolkit_of(&nvcc) && attempt.ended.has_passed() => return None,
                true => "if the command, a preset or the project sets it, take that setting out",
                false => "`nvcc-shim run --auto` takes the folder over",
            };
            Some(format!("{} names another nvcc, {}; {remedy}", text::of(folder.join(CACHE)), text::of(nvcc)))
        });
        let of_folders = of_cmake.chain(self.tool.ways_around(activation)).map(|way| format!("{WENT_AROUND}: {way}"));
        of_command.chain(of_folders).collect()
    }

    /// The words that name another nvcc. A setting may stand inside the code of `sh -c`, or in the variable that pip
    /// hands to CMake.
    pub fn other_nvccs(&self, activation: &Activation) -> BTreeSet<String> {
        let texts = text::list(
            activation.command.iter().cloned().chain(activation.environment.get("CMAKE_ARGS")).map(text::of),
            " ",
        );
        let words = texts.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';']));
        let leads_elsewhere = |word: &&str| named_nvcc(word).is_some_and(|nvcc| is_another(nvcc.as_ref(), activation));
        words.filter(leads_elsewhere).map(str::to_owned).collect()
    }

    /// A preset, a script or a Makefile may lead to a folder that the command doesn't name.
    pub fn cmake_folders_changed_by(&self, attempt: &Attempt) -> Vec<PathBuf> {
        let has_changed = |folder: &PathBuf| {
            ["", CACHE, "CMakeFiles", ".ninja_log"].iter().any(|name| attempt.has_written(&folder.join(name)))
        };
        // Another terminal may be building below this folder, while the command here is a training run.
        let is_ours = |folder: &PathBuf| {
            self.purpose != Purpose::Unknown || super::cmake::sources_of(folder).is_some_and(|its| its == self.project)
        };
        // The search may reach its limit before it comes to `build`.
        let below = self.nearby_entries().filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path);
        let folders = below.chain([self.project.join("build")]).filter(|folder| folder.join(CACHE).is_file());
        folders.filter(has_changed).filter(is_ours).collect()
    }

    fn nearby_entries(&self) -> impl Iterator<Item = walkdir::DirEntry> {
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        WalkDir::new(&self.project).max_depth(DEEPEST).into_iter().filter_entry(is_visible).take(MOST_ENTRIES).flatten()
    }
}

/// Reads a bare path, `NAME=path`, and CMake's `-DNAME:TYPE=path`.
fn named_nvcc(argument: &str) -> Option<&str> {
    let Some((name, value)) = argument.strip_prefix("-D").unwrap_or(argument).split_once('=') else {
        return Path::new(argument).ends_with(NVCC).then_some(argument);
    };
    let mut known = build_variables::all().chain(["CMAKE_CUDA_COMPILER"]);
    known.any(|known| name.split(':').next() == Some(known)).then(|| value.trim_matches(['"', '\'']))
}

pub fn is_another(nvcc: &Path, activation: &Activation) -> bool {
    nvcc.is_absolute()
        && match Candidate::at(nvcc, &activation.environment) {
            Candidate::Prefix(prefix) => prefix.real_nvcc() != activation.prefix.real_nvcc(),
            Candidate::Shim | Candidate::Cache => false,
            Candidate::Compiler(_) | Candidate::Nothing => true,
        }
}
