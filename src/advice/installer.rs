//! The command that puts a package into one Python's environment, or another PyTorch into a new one.

use std::path::PathBuf;

use crate::cuda::{PythonPlatform, PytorchBuild};
use crate::sys::{quoted, text};

/// uv has no wheel for an older Python 3.
const OLDEST_PYTHON_OF_UV: u8 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installer {
    pub python: PathBuf,
    pub platform: PythonPlatform,
    pub tool: InstallTool,
    /// The uv project that owns the environment. The project's next sync undoes whatever its lock file doesn't name.
    pub project: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstallTool {
    Pip,
    /// The path of uv, whose environments have no pip.
    Uv(PathBuf),
    /// There is no pip and no uv, so `ensurepip` must run first.
    Neither,
}

/// The default is plain `python -m pip`, for a Python that nothing is known of.
impl Default for Installer {
    fn default() -> Self {
        Self { python: "python".into(), platform: PythonPlatform::default(), tool: InstallTool::Pip, project: None }
    }
}

impl Installer {
    pub fn install(&self, arguments: &str) -> String {
        let python = quoted(&self.python);
        match &self.tool {
            InstallTool::Pip => format!("{python} -m pip install {arguments}"),
            InstallTool::Uv(uv) => format!("{} pip install --python {python} {arguments}", quoted(uv)),
            InstallTool::Neither => format!("{python} -m ensurepip; {python} -m pip install {arguments}"),
        }
    }

    /// Makes an environment with this PyTorch, and activates it. The user's own keeps its PyTorch, which other
    /// packages were built for.
    pub fn new_environment(&self, build: &PytorchBuild) -> String {
        let ((major, minor), python) = (build.newest(), quoted(&self.python));
        let folder = format!(".venv-torch{major}.{minor}-{build}");
        let requirements = text::list(build.requirements().iter().map(quoted), " ");
        let with_pip = |folder: &str, packages: &str| {
            format!("{python} -m venv {folder} && {folder}/bin/python -m pip install {packages}")
        };
        // Only uv fetches a Python, and knows where PyTorch keeps each of its builds.
        let with_uv = |uv: &str, seed: &str| {
            let base = if build.suits(self.platform) { python.clone() } else { format!("3.{}", build.pythons.end()) };
            let index = if build.is_on_pypi { String::new() } else { format!(" --torch-backend {build}") };
            format!(
                "{uv} venv --no-project --allow-existing{seed} --python {base} {folder} && \
                 {uv} pip install --python {folder}{index} {requirements}"
            )
        };
        let install = match &self.tool {
            InstallTool::Uv(uv) => with_uv(&quoted(uv), ""),
            _ if build.is_on_pypi && build.suits(self.platform) => with_pip(&folder, &requirements),
            _ if self.platform.minor.is_some_and(|minor| minor < OLDEST_PYTHON_OF_UV) => {
                format!("install uv, and then: {}", with_uv("uv", " --seed"))
            }
            _ => format!("{} && {}", with_pip(".venv-uv", "uv"), with_uv(".venv-uv/bin/uv", " --seed")),
        };
        let leave_the_lock_file = match self.project {
            Some(_) => " && export UV_PROJECT_ENVIRONMENT=\"$VIRTUAL_ENV\" UV_NO_SYNC=1",
            None => "",
        };
        format!("{install} && . {folder}/bin/activate{leave_the_lock_file}")
    }
}
