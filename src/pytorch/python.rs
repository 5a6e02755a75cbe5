//! Which Python a build runs under, and where that keeps its packages.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::advice::{Error, Result};
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Memo, child};

/// Each changes where Python looks for packages.
const SEARCH_VARIABLES: [&str; 5] = ["PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "HOME"];
/// Runs the script in the first argument. In the working folder, a checkout named `torch` would be found instead.
const RUNNER: &str = "import sys; sys.path = list(filter(None, sys.path)); exec(sys.argv.pop(1))";
const IN_ENVIRONMENT: &str = if cfg!(windows) { r"Scripts\python.exe" } else { "bin/python" };

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Packages {
    #[serde(skip)]
    python: Option<PathBuf>,
    pub(super) torch: Option<Packed>,
    /// The folders of the `nvidia` package, which NVIDIA's wheels share.
    pub(super) nvidia: Vec<Packed>,
    searched: Vec<Packed>,
}

/// Links stay unresolved, because a virtual environment's Python is one.
fn named_python(named: &Path, environment: &Environment) -> Option<PathBuf> {
    let found = [named.to_owned(), named.join(IN_ENVIRONMENT)].into_iter().find(|path| path.is_file());
    found.and_then(|path| std::path::absolute(path).ok()).or_else(|| environment.find_program(named))
}

fn no_python_at(named: &Path) -> Error {
    Error::new(format!("there is no Python at {}", text::of(named)))
        .hint("give --python the path of the one that runs your build")
}

/// Others, such as poetry and conda, run under a Python of their own, and start the build under another.
fn builds_with_its_own_python(program: &Path) -> bool {
    let name = text::of(program.file_stem().unwrap_or_default());
    ["python", "pip", "uv"].contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

fn python_of(program: &Path, environment: &Environment) -> Option<PathBuf> {
    let is_python = |path: &PathBuf| path.file_name().is_some_and(|name| text::of(name).starts_with("python"));
    let path = match program.components().count() {
        1 => environment.find_program(program)?,
        _ => std::path::absolute(program).ok()?,
    };
    if path.file_stem()? == "uv" {
        let project =
            || std::env::current_dir().ok()?.ancestors().map(|folder| folder.join(".venv")).find(|venv| venv.is_dir());
        return Some(environment.absolute_path("VIRTUAL_ENV").or_else(project)?.join(IN_ENVIRONMENT));
    }
    // pip and torchrun name theirs in their first line. Where that would be too long, it stands beside them.
    let first_line = head(&path).lines().next().unwrap_or_default().to_owned();
    let interpreter = PathBuf::from(first_line.strip_prefix("#!").unwrap_or_default().trim());
    let beside = path.with_file_name("python");
    let is_in_venv = path.parent()?.with_file_name("pyvenv.cfg").is_file();
    [Some(path), Some(interpreter), is_in_venv.then_some(beside)]
        .into_iter()
        .flatten()
        .find(|path| is_python(path) && path.is_file())
}

fn head(program: &Path) -> String {
    let mut head = Vec::new();
    let _ = File::open(program).and_then(|file| file.take(512).read_to_end(&mut head));
    String::from_utf8_lossy(&head).into_owned()
}

pub(super) fn script_command(python: &Path, script: &str, environment: &Environment) -> Command {
    let mut command = environment.command(python);
    command.args(["-B", "-c", RUNNER, script]);
    command
}

impl Packages {
    /// Those of the Python that the user names, or that `program` is or runs under, or else of the first on PATH.
    pub fn find(named: Option<&Path>, program: Option<&OsStr>, memo: &Memo, environment: &Environment) -> Result<Self> {
        let ask = |python: PathBuf| Self::of(&python, memo, environment);
        if let Some(named) = named {
            return named_python(named, environment).map(ask).ok_or_else(|| no_python_at(named));
        }
        let of_program = program.map(Path::new).and_then(|program| {
            let packages = ask(python_of(program, environment)?);
            (packages.torch.is_some() || builds_with_its_own_python(program)).then_some(packages)
        });
        let on_path = || ["python", "python3"].into_iter().find_map(|name| environment.find_program(name));
        Ok(of_program.or_else(|| on_path().map(ask)).unwrap_or_default())
    }

    /// `None` where there is no Python.
    pub fn python(&self) -> Option<&Path> {
        self.python.as_deref()
    }

    /// For a Python that the user named, which must work.
    pub fn expect_an_answer(&self, named: &Path) -> Result<()> {
        if self.searched.is_empty() { Err(no_python_at(named).detail("that file doesn't run as one")) } else { Ok(()) }
    }

    /// A Python that can't say has none.
    fn of(python: &Path, memo: &Memo, environment: &Environment) -> Self {
        let ask = || {
            let command = script_command(python, include_str!("locate.py"), environment);
            let packages: Self = child::output(&command, Duration::from_secs(60)).ok()?.last_json()?;
            // Installing or removing a package changes the folder that holds it.
            let folders = packages.searched.iter().map(|folder| folder.path().to_owned());
            let rests_on = folders.chain([python.to_owned()]).collect();
            Some((packages, rests_on))
        };
        // A script, such as pyenv's, may lead to another Python each time.
        let packages = if head(python).starts_with("#!") {
            ask().map(|(packages, _)| packages)
        } else {
            let is_relative = environment.entries("PYTHONPATH").iter().any(|folder| folder.is_relative());
            let here = std::env::current_dir().ok().filter(|_| is_relative).map(Packed::new);
            let variables = SEARCH_VARIABLES.map(|name| environment.get(name).map(Packed));
            memo.answer("python", &(Packed::new(python), variables, here), || ask().ok_or(())).ok()
        };
        tracing::debug!(?python, ?packages, "looked for PyTorch");
        Self { python: Some(python.to_owned()), ..packages.unwrap_or_default() }
    }
}
