//! `python setup.py`, and scripts like it under other names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::command::PythonCommand;
use super::frontend::Frontend;
use super::{PackageTool, what_runs};
use crate::build::words::Words;
use crate::build::{Attempt, Build, Purpose, Tool, cmake};
use crate::sys::text::program_name;
use crate::sys::{full_path, glob, read_text, text};

const WITH_A_VALUE: &str = "--prefix --root --home -b --build-base -d --dist-dir --install-dir --index-url";

/// setuptools or scikit-build, at work in these local projects.
pub struct Backend {
    pub projects: Vec<PathBuf>,
    /// False for a goal such as `sdist`.
    pub compiles: bool,
}

pub fn read(command: &[OsString]) -> Option<Build> {
    let (script, end) = what_runs(command).filter(|(script, _)| is_a_setup_script(script.as_ref()))?;
    let project = full_path(Path::new(".").join(&script).with_file_name("."));
    let words = Words::with_values(&command[end..], WITH_A_VALUE);
    let goals = words.goals();
    if goals.is_empty() && program_name(&script) != "setup.py" {
        return None;
    }
    let compiles =
        goals.iter().any(|goal| ["build", "bdist", "install", "develop"].iter().any(|verb| goal.starts_with(verb)));
    let backend = Backend { projects: vec![project.clone()], compiles };
    let develops = goals.iter().any(|goal| goal == "develop") && program_name(&script) == "setup.py";
    let mut build = match develops.then(|| pip_of_develop(&command[..end - 1], &words, &project)).flatten() {
        Some(pip) => Build::in_folder(PackageTool::behind_a_setup_script(pip, backend), &project, &project, goals),
        None => Build::in_folder(backend, &project, &project, goals),
    };
    // Unlike make's, this `install` builds with the project's own options.
    if build.purpose == Purpose::UsesResults && build.goals != ["clean"] {
        build.purpose = Purpose::Builds;
    }
    Some(build)
}

/// A name such as `setup_data.py` alone shows nothing. `hook/nvcc_shim_start.py` has the same rule.
fn is_a_setup_script(script: &Path) -> bool {
    let name = program_name(script.as_os_str());
    let calls_setuptools =
        |code: String| (code.contains("setuptools") || code.contains("distutils")) && code.contains("setup(");
    name == "setup.py" || (name.contains("setup") && name.ends_with(".py") && calls_setuptools(read_text(script)))
}

/// The command that `develop` runs, since setuptools 80.
fn pip_of_develop(python: &[OsString], words: &Words, project: &Path) -> Option<PythonCommand> {
    let python = python.first().cloned().unwrap_or_else(|| "python".into());
    let mut arguments: Vec<OsString> = vec!["install".into(), "-e".into(), project.into()];
    for option in &words.options {
        let name = match &*option.name {
            "-d" | "--install-dir" => "--target",
            "-N" => "--no-deps",
            name @ ("--no-deps" | "--user" | "--prefix" | "--index-url") => name,
            _ => continue,
        };
        arguments.extend([name.into()].into_iter().chain(option.value.clone()));
    }
    PythonCommand::of(Frontend::Pip, &[python, "-m".into(), "pip".into()], &arguments)
}

impl Tool for Backend {
    fn name(&self) -> &'static str {
        "setuptools"
    }

    fn cmake_folders(&self) -> Vec<PathBuf> {
        let patterns = ["build", "build/*", "build/temp*/*", "_skbuild/*/cmake-build"];
        let folders = self.projects.iter().flat_map(|project| patterns.map(|pattern| glob(project, pattern))).flatten();
        folders.filter(|folder| folder.join(cmake::CACHE).is_file()).collect()
    }

    fn keeps_options(&self) -> bool {
        true
    }

    fn keeps_options_of(&self, file: &Path) -> bool {
        let mut below_build = self.projects.iter().filter_map(|project| file.strip_prefix(project.join("build")).ok());
        below_build.any(|path| ["temp", "lib"].iter().any(|start| text::of(path).starts_with(start)))
    }

    fn builds_python_packages(&self) -> bool {
        true
    }

    fn python_projects(&self, _: &Attempt) -> Vec<PathBuf> {
        self.projects.iter().filter(|_| self.compiles).cloned().collect()
    }
}
