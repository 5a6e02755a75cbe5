//! The things that a user can do about a problem. Errors, `doctor` and reports all print these.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use crate::cuda::{Gpu, Release};
use crate::sys::{quoted, shell, text};

/// Stands for the user's own command.
const BUILD: &str = "<your build>";

/// Each but `Advice` is shown as a command to type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Run,
    RunWithNvcc {
        release: Release,
        nvcc: PathBuf,
    },
    RunForGpus(Vec<Gpu>),
    /// With no version, the newest.
    InstallCuda(Option<String>),
    Activate,
    SetVariable {
        name: &'static str,
        value: String,
    },
    UnsetVariable(&'static str),
    PrependToPath(PathBuf),
    PipInstall {
        python: PathBuf,
        arguments: String,
    },
    /// Words, where no one command would do.
    Advice(String),
}

impl Remedy {
    pub fn set(name: &'static str, value: impl Into<String>) -> Self {
        Self::SetVariable { name, value: value.into() }
    }

    /// As it stands under an error, where nothing else says why it helps.
    pub fn as_hint(&self) -> String {
        match self {
            Self::RunWithNvcc { release, .. } => format!("CUDA {release} is installed: {self}"),
            Self::InstallCuda(Some(_)) => format!("install a toolkit that has it, such as with: {self}"),
            Self::InstallCuda(None) => format!("to install one without root: {self}"),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run => write!(f, "nvcc-shim run -- {BUILD}"),
            Self::RunWithNvcc { nvcc, .. } => write!(f, "nvcc-shim run --nvcc {} -- {BUILD}", quoted(nvcc)),
            Self::RunForGpus(gpus) => write!(f, "NVCC_SHIM_GPUS={} {}", text::list(gpus, ","), Self::Run),
            Self::InstallCuda(Some(version)) => write!(f, "{}={version}", Self::InstallCuda(None)),
            Self::InstallCuda(None) => f.write_str("conda install -c conda-forge cuda-nvcc"),
            Self::Activate if cfg!(windows) => f.write_str("nvcc-shim env | Invoke-Expression"),
            Self::Activate => f.write_str("eval \"$(nvcc-shim env)\""),
            Self::SetVariable { name, value } => f.write_str(&shell::set_variable(name, value)),
            Self::UnsetVariable(name) if cfg!(windows) => write!(f, "$env:{name} = $null"),
            Self::UnsetVariable(name) => write!(f, "unset {name}"),
            Self::PrependToPath(folder) => write!(f, "export PATH={}:\"$PATH\"", quoted(folder)),
            Self::PipInstall { python, arguments } => write!(f, "{} -m pip install {arguments}", quoted(python)),
            Self::Advice(words) => f.write_str(words),
        }
    }
}

impl<T: Into<String>> From<T> for Remedy {
    fn from(words: T) -> Self {
        Self::Advice(words.into())
    }
}

impl Serialize for Remedy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
