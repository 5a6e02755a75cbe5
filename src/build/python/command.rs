//! What a command of pip, uv or `python -m build` asks for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::frontend::{Frontend, Goal};
use super::requirements::{Limit, Requirements};
use crate::build::words::{CommandOption, Words};
use crate::sys::glob;

pub struct PythonCommand {
    pub frontend: Frontend,
    pub goal: Goal,
    /// The words that start the tool, such as `python -m pip`.
    pub program: Vec<OsString>,
    /// The tool's own options, and the subcommand.
    pub subcommand: Vec<OsString>,
    pub arguments: Vec<OsString>,
    /// The options from anywhere in the command, and the operands after the subcommand.
    pub words: Words,
    pub requirements: Requirements,
    pub here: PathBuf,
}

impl PythonCommand {
    /// `None` for a subcommand that builds nothing.
    pub fn of(frontend: Frontend, program: &[OsString], rest: &[OsString]) -> Option<Self> {
        let goal_at = |end: usize| Some((end, frontend.goal_of(&frontend.read(&rest[..end]).operands)?));
        let (end, goal) = (0..=rest.len()).find_map(goal_at)?;
        let (subcommand, arguments) = rest.split_at(end);
        let mut words = Words { options: frontend.read(rest).options, operands: frontend.read(arguments).operands };
        let here: PathBuf = words.values(&["--directory"]).collect();
        if goal == Goal::Sync && frontend.read(subcommand).operands.len() > 1 {
            // The operands of `uv pip sync` are requirements files.
            let files = words.operands.drain(..).map(|file| CommandOption { name: "-r".into(), value: Some(file) });
            words.options.extend(files);
        } else if goal == Goal::Sync || (goal == Goal::Wheels && frontend != Frontend::Pip && words.operands.is_empty())
        {
            let project = words.values(&["--project"]).last().unwrap_or(".".as_ref());
            words.operands.insert(0, Path::new(".").join(project).into());
        }
        let requirements = Requirements::of(&words, &here);
        let (program, subcommand, arguments) = (program.into(), subcommand.into(), arguments.into());
        Some(Self { frontend, goal, program, subcommand, arguments, words, requirements, here })
    }

    pub fn is_isolated(&self) -> bool {
        let is_build = self.frontend == Frontend::Build;
        !(self.words.has(&["--no-build-isolation", "--no-isolation"]) || (is_build && self.words.has(&["-n"])))
    }

    /// Whether a local project's build requires another PyTorch than this version.
    pub fn builds_with_another_pytorch(&self, version: &str) -> bool {
        self.requirements.projects().any(|project| Limit::of_build(project).rules_out(version))
    }

    /// Whether the command's requirements may leave another PyTorch installed than this version.
    pub fn may_replace_pytorch(&self, version: &str) -> bool {
        let projects = self.requirements.projects().filter(|_| !self.words.has(&["--no-deps"]));
        let mut of_projects: Vec<Limit> = projects.flat_map(Limit::of_use).collect();
        of_projects.extend(self.requirements.projects().filter(|_| self.goal == Goal::Sync).map(Limit::of_lock));
        // A target folder gets a PyTorch of its own, whichever one the environment has.
        let has_target = self.words.has(&["-t", "--target"]);
        let mut limits = self.requirements.limits.iter().chain(&of_projects);
        limits.any(|limit| limit.rules_out(version) || (has_target && limit.names_pytorch()))
    }

    /// Where the command installs, if that is not the Python's own place.
    pub fn other_destination(&self) -> Option<Vec<PathBuf>> {
        let folder = |names| self.words.values(names).last().map(|folder| self.here.join(folder));
        if self.words.has(&["--dry-run", "--root"]) {
            return Some(Vec::new());
        }
        let below_prefix = || Some(glob(&folder(&["--prefix"])?, "lib*/python*/site-packages"));
        folder(&["-t", "--target"]).map(|target| vec![target]).or_else(below_prefix)
    }

    pub fn wheel_folder(&self) -> PathBuf {
        let named = self.words.values(&["-w", "--wheel-dir", "-o", "--outdir", "--out-dir"]).last();
        let usual = || match self.requirements.projects().next() {
            Some(project) if self.frontend != Frontend::Pip => project.join("dist"),
            _ => ".".into(),
        };
        named.map_or_else(usual, |folder| self.here.join(folder))
    }
}
