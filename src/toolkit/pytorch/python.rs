//! Which Python a build runs under, and where that keeps its packages.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::advice::{Error, InstallTool, Installer, Result};
use crate::cuda::PythonPlatform;
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, child, read_start};

/// Each of these variables changes where Python looks for packages.
const SEARCH_VARIABLES: [&str; 5] = ["PYTHONPATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "HOME"];
/// Runs the script in the first argument with the working folder off `sys.path`, since a checkout there may be `torch`.
const RUNNER: &str = "import sys; sys.path = list(filter(None, sys.path)); exec(sys.argv.pop(1))";
const IN_ENVIRONMENT: &str = if cfg!(windows) { r"Scripts\python.exe" } else { "bin/python" };

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Packages {
    #[serde(skip)]
    python: Option<PathBuf>,
    #[serde(skip)]
    pub installer: Installer,
    /// Why the Python gave no answer.
    #[serde(skip)]
    failure: Option<String>,
    has_pip: bool,
    platform: PythonPlatform,
    /// `sys.prefix`
    pub prefix: Option<Packed>,
    pub(super) torch: Option<Packed>,
    /// The folders of the `nvidia` package, which NVIDIA's wheels share.
    pub(super) nvidia: Vec<Packed>,
    searched: Vec<Packed>,
}

/// Links stay unresolved, because a virtual environment's Python is a link.
pub fn named_python(named: &Path, environment: &Environment) -> Option<PathBuf> {
    let found = [named.to_owned(), named.join(IN_ENVIRONMENT)].into_iter().find(|path| path.is_file());
    found.and_then(|path| std::path::absolute(path).ok()).or_else(|| environment.find_program(named))
}

/// The bare name where PATH leads to this very file.
fn as_typed(program: &Path, environment: &Environment) -> PathBuf {
    let name = program.file_name().filter(|name| environment.find_program(name).is_some_and(|found| found == program));
    name.map_or(program, Path::new).to_owned()
}

pub fn virtual_environment_of(program: &Path) -> Option<&Path> {
    program.parent()?.parent().filter(|root| root.join("pyvenv.cfg").is_file())
}

/// The Python that a program is, or runs under.
pub fn python_of(path: PathBuf) -> Option<PathBuf> {
    let is_python = |path: &PathBuf| path.file_name().is_some_and(|name| text::of(name).starts_with("python"));
    // pip and torchrun name their Python in their first line. Where that path is too long, Python stands beside them.
    let first_line = read_start(&path, 512).lines().next().unwrap_or_default().to_owned();
    let interpreter = PathBuf::from(first_line.strip_prefix("#!").unwrap_or_default().trim());
    let beside = path.with_file_name("python");
    let is_in_venv = virtual_environment_of(&path).is_some();
    [Some(path), Some(interpreter), is_in_venv.then_some(beside)]
        .into_iter()
        .flatten()
        .find(|path| is_python(path) && path.is_file())
}

pub(super) fn script_command(python: &Path, script: &str, environment: &Environment) -> Command {
    let mut command = environment.command(python);
    command.args(["-B", "-c", RUNNER, script]);
    command
}

impl Packages {
    /// The packages of the Python that the user names, or else of the one on PATH.
    pub fn find(named: Option<&Path>, environment: &Environment) -> Result<Self> {
        let ask = |python: PathBuf| Self::of(python, environment);
        let packages = if let Some(named) = named {
            named_python(named, environment).map(ask).ok_or_else(|| {
                Error::new(format!("there is no Python at {}", text::of(named)))
                    .hint("give --python the path of the one that runs your build")
            })?
        } else {
            // `python` may be Python 2, or a launcher that leads nowhere.
            let mut asked =
                ["python", "python3"].into_iter().filter_map(|name| environment.find_program(name)).map(ask);
            let first = asked.next().unwrap_or_default();
            if first.failure.is_none() { first } else { asked.next().unwrap_or(first) }
        };
        Ok(packages.installed_by(None, environment))
    }

    /// `uv` is set where the build is a uv command.
    pub fn installed_by(self, uv: Option<PathBuf>, environment: &Environment) -> Self {
        Self { installer: self.find_installer(uv, environment).unwrap_or_default(), ..self }
    }

    pub fn without_pytorch(self) -> Self {
        Self { torch: None, ..self }
    }

    fn find_installer(&self, uv: Option<PathBuf>, environment: &Environment) -> Option<Installer> {
        let python = self.python()?;
        let project =
            virtual_environment_of(python).and_then(Path::parent).filter(|root| root.join("uv.lock").is_file());
        let uv = uv.or_else(|| environment.find_program("uv").filter(|_| !self.has_pip || project.is_some()));
        let project = project.map(Path::to_owned);
        // uv would take a bare name for a request to search.
        let (tool, python) = match uv {
            Some(uv) => (InstallTool::Uv(as_typed(&uv, environment)), python.to_owned()),
            None if self.has_pip => (InstallTool::Pip, as_typed(python, environment)),
            None => (InstallTool::Neither, as_typed(python, environment)),
        };
        Some(Installer { python, platform: self.platform, tool, project })
    }

    /// The folders that the Python imports from.
    pub fn searched(&self) -> impl Iterator<Item = &Path> {
        self.searched.iter().map(Packed::path)
    }

    /// `None` where there is no Python.
    pub fn python(&self) -> Option<&Path> {
        self.python.as_deref()
    }

    /// An error where the Python gave no answer, and so may have a PyTorch that we don't see.
    pub fn expect_an_answer(&self) -> Result<()> {
        let Some((python, cause)) = self.python().zip(self.failure.as_ref()) else { return Ok(()) };
        Err(Error::new(format!("{} doesn't answer as Python 3.6 or newer, so no PyTorch is known", text::of(python)))
            .detail(cause)
            .hint("give --python the path of the Python that runs your build"))
    }

    fn of(python: PathBuf, environment: &Environment) -> Self {
        let script = include_str!("locate.py");
        let ask = || {
            let output = child::output(&script_command(&python, script, environment), Duration::from_secs(60));
            let output = output.map_err(|cause| cause.to_string())?;
            let packages: Self = output.last_json().ok_or_else(|| output.last_line())?;
            // Installing or removing a package changes the folder that holds it.
            let folders = packages.searched.iter().map(|folder| folder.path().to_owned());
            let rests_on = folders.chain([python.clone()]).collect();
            Ok((packages, rests_on))
        };
        // A script, such as pyenv's, may lead to another Python each time.
        let packages = if read_start(&python, 2) == "#!" {
            ask().map(|(packages, _)| packages)
        } else {
            let is_relative = environment.entries("PYTHONPATH").iter().any(|folder| folder.is_relative());
            let here = std::env::current_dir().ok().filter(|_| is_relative).map(Packed::new);
            let variables = SEARCH_VARIABLES.map(|name| environment.get(name).map(Packed));
            environment.cached("python", &(script, Packed::new(&python), variables, here), ask)
        };
        tracing::debug!(?python, ?packages, "looked for PyTorch");
        let packages = packages.unwrap_or_else(|cause| Self { failure: Some(cause), ..Self::default() });
        Self { python: Some(python), ..packages }
    }
}
