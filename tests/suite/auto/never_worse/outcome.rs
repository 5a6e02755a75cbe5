//! What one build did, and the ways in which a build under `--auto` can be worse than the plain one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::SystemTime;

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

/// The build tools' own records, which hold times, the compiler's path, or checksums of GPU code.
const BOOKKEEPING: [&str; 8] = [
    "build/CMakeCache.txt",
    "build/CMakeFiles",
    "build/Makefile",
    "build/build.ninja",
    ".ninja_log",
    ".ninja_deps",
    "dist-info/RECORD",
    "__pycache__",
];

pub struct File {
    content: Vec<u8>,
    modified: SystemTime,
}

impl File {
    pub fn has_gpu_code(&self) -> bool {
        self.content.windows(4).any(|bytes| bytes == FATBIN_MAGIC)
    }
}

/// By each file's path in the project.
pub type Files = BTreeMap<String, File>;

pub fn files_below(root: &Path) -> Files {
    let entries = walkdir::WalkDir::new(root).into_iter().map(Result::unwrap);
    let read = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(root).unwrap().display().to_string();
        let is_wanted = entry.file_type().is_file() && !BOOKKEEPING.iter().any(|part| name.contains(part));
        let modified = entry.metadata().unwrap().modified().unwrap();
        is_wanted.then(|| (name, File { content: fs::read(entry.path()).unwrap(), modified }))
    };
    entries.filter_map(read).collect()
}

pub struct Outcome {
    pub code: Option<i32>,
    pub output: String,
    /// How often each recipe ran.
    pub recipes: BTreeMap<String, usize>,
    pub files: Files,
}

impl Outcome {
    pub fn has_passed(&self) -> bool {
        self.code == Some(0)
    }

    /// What no build may do, however it ends: touch a file that has no rule, or leave one looking older.
    pub fn harm_to(&self, before: &Files, inputs: &[String]) -> Vec<String> {
        let harm = |(name, old): (&String, &File)| match self.files.get(name) {
            Some(new) if new.modified < old.modified => Some(format!("{name} looks older than it did")),
            Some(new) if new.modified == old.modified && new.content == old.content => None,
            _ => inputs.contains(name).then(|| format!("the user's {name} is changed or gone")),
        };
        before.iter().filter_map(harm).collect()
    }

    /// Holds this build against a plain one that passed. Where that one's result doesn't run here, ours may make the
    /// GPU code again, with what depends on it; but it must lose no option by that, and repeat nothing else.
    pub fn differences_from(&self, plain: &Self, plain_result_runs: bool) -> Vec<String> {
        let mut differences = Vec::new();
        if self.code != plain.code {
            differences.push(format!("the exit code is {:?}", self.code));
        }
        let may_rerun = |recipe: &str| {
            !plain_result_runs && ["quick_", "lib.a", "results.txt"].iter().any(|part| recipe.contains(part))
        };
        for recipe in keys(&self.recipes, &plain.recipes).into_iter().filter(|recipe| !may_rerun(recipe)) {
            let [ours, theirs] = [self, plain].map(|outcome| outcome.recipes.get(recipe).copied().unwrap_or(0));
            if ours != theirs {
                differences.push(format!("the recipe `{recipe}` ran {ours} times, not {theirs}"));
            }
        }
        for name in keys(&self.files, &plain.files) {
            match (self.files.get(name), plain.files.get(name)) {
                (Some(ours), Some(theirs)) if ours.has_gpu_code() && theirs.has_gpu_code() => {}
                (Some(ours), Some(theirs)) if ours.content == theirs.content => {}
                (Some(ours), Some(theirs)) => {
                    differences.push(format!("{name} holds {}, not {}", excerpt(ours), excerpt(theirs)));
                }
                (Some(_), None) => differences.push(format!("{name} is left behind")),
                (None, _) => differences.push(format!("{name} is missing")),
            }
        }
        differences
    }
}

fn keys<'a, T>(one: &'a BTreeMap<String, T>, other: &'a BTreeMap<String, T>) -> BTreeSet<&'a str> {
    one.keys().chain(other.keys()).map(String::as_str).collect()
}

fn excerpt(file: &File) -> String {
    str::from_utf8(&file.content)
        .map_or_else(|_| format!("{} bytes", file.content.len()), |text| format!("{text:.300?}"))
}
