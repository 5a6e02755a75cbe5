//! The command that puts a package into one Python's environment.

use std::path::PathBuf;

use crate::cuda::PytorchBuild;
use crate::sys::quoted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installer {
    pub python: PathBuf,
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
        Self { python: "python".into(), tool: InstallTool::Pip, project: None }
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

    pub fn replace_pytorch(&self, build: &PytorchBuild) -> String {
        let (python, requirement) = (quoted(&self.python), quoted(build.requirement));
        // Another build of the same version would satisfy the installer.
        let reinstall = format!("--force-reinstall {requirement}");
        // uv knows where PyTorch keeps each of its builds, and pip doesn't.
        let from_pytorch = format!("--torch-backend {build} {reinstall}");
        match (&self.tool, &self.project, build.is_on_pypi) {
            (InstallTool::Uv(uv), Some(project), true) => {
                let add = format!("{} add --no-sync --project {} {requirement}", quoted(uv), quoted(project));
                format!("{add}; {}", self.install(&reinstall))
            }
            (_, _, true) => self.install(&reinstall),
            (InstallTool::Uv(_), Some(_), false) => format!("{}; export UV_NO_SYNC=1", self.install(&from_pytorch)),
            (InstallTool::Uv(_), None, false) => self.install(&from_pytorch),
            (_, _, false) => {
                format!("{}; {python} -m uv pip install --python {python} {from_pytorch}", self.install("uv"))
            }
        }
    }
}
