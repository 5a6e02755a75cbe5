//! What earlier builds of a project have taught. It is in the cache, so losing it costs only a failed attempt.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::build_tool::BuildTool;
use crate::resolve::Lesson;
use crate::sys::{Environment, folders, text, write_whole};

const FORMAT: u32 = 1;
const PROJECT_FILES: [&str; 6] =
    ["CMakeLists.txt", "meson.build", "setup.py", "pyproject.toml", "Cargo.toml", "Makefile"];
/// A build folder is rarely deeper in its project than `build/release`.
const DEEPEST_BUILD_FOLDER: usize = 2;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    project: String,
    lessons: Vec<Lesson>,
}

pub struct ProjectMemory {
    project: String,
    path: Option<PathBuf>,
}

impl ProjectMemory {
    pub fn of(command: &[OsString], environment: &Environment) -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let project = text::list([text::of(project_folder(&here))].into_iter().chain(other_packages(command)), " ");
        let name = format!("{:016x}.json", text::digest(&project));
        Self {
            path: folders::cache(environment).map(|cache| cache.join("projects").join(name)),
            project: text::of(project_folder(&here)),
        }
    }

    pub fn read(&self) -> Vec<Lesson> {
        let stored = self.path.as_ref().and_then(|path| serde_json::from_slice::<Stored>(&fs::read(path).ok()?).ok());
        stored.filter(|stored| stored.format == FORMAT).map(|stored| stored.lessons).unwrap_or_default()
    }

    /// The new lessons go first, since the first of two that conflict is the one that counts.
    pub fn add(&self, new: &[Lesson]) {
        let known = self.read();
        let Some(path) = self.path.as_ref().filter(|_| !new.iter().all(|lesson| lesson.is_among(&known))) else {
            return;
        };
        let lessons = new.iter().chain(known.iter().filter(|lesson| !lesson.is_among(new))).cloned().collect();
        let written =
            write_whole(path, &text::json(&Stored { format: FORMAT, project: self.project.clone(), lessons }));
        tracing::debug!(?path, ?written, "remembered the lessons");
    }
}

/// `cmake ..` in a build folder and `cmake --build build` above it must come to the same project.
fn project_folder(here: &Path) -> &Path {
    let has = |folder: &Path, name: &str| folder.join(name).is_file();
    let is_a_project = |folder: &&Path| {
        has(folder, "CMakeLists.txt")
            || (!has(folder, "CMakeCache.txt") && PROJECT_FILES.iter().any(|name| has(folder, name)))
    };
    here.ancestors().take(DEEPEST_BUILD_FOLDER + 1).find(is_a_project).unwrap_or(here)
}

/// The packages that pip or uv is asked for. Each is a project of its own, whatever folder the command runs in.
fn other_packages(command: &[OsString]) -> Vec<String> {
    let installs = matches!(BuildTool::of(command), Some(BuildTool::Pip | BuildTool::Uv));
    let operands =
        command.iter().map(text::of).skip_while(|word| !["install", "wheel", "add"].contains(&word.as_str())).skip(1);
    operands.filter(|word| installs && !word.starts_with('-') && word != "." && !word.starts_with(".[")).collect()
}
