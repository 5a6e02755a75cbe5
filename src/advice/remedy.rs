//! The things that a user can do about a problem. Errors, `doctor` and reports all print these.

use std::fmt;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use super::Installer;
use crate::cuda::history::{first_with, is_tegra, last_with};
use crate::cuda::{Arch, Catalogue, Gpu, Part, PytorchBuild, Release, Releases};
use crate::sys::{quoted, shell, text};
use crate::variables;

/// The placeholder for the user's own command.
const BUILD: &str = "<your build>";

/// Each remedy but `Advice` is shown as a command to type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Run,
    RunAuto,
    RunWithCuda(Releases),
    /// Fetches libraries that a toolkit lacks.
    RunWithLibraries {
        libraries: Vec<Part>,
        cuda: Option<Releases>,
    },
    RunWithNvcc {
        release: Release,
        nvcc: PathBuf,
    },
    RunForGpus(Vec<Gpu>),
    Activate,
    SetVariable {
        name: String,
        value: String,
    },
    UnsetVariable(&'static str),
    PrependToPath(PathBuf),
    Remove(Vec<PathBuf>),
    PipInstall {
        installer: Installer,
        arguments: String,
    },
    /// Makes a new environment. `PytorchDemands` picks the build.
    InstallPytorch {
        installer: Installer,
        build: PytorchBuild,
    },
    /// Adds `--no-build-isolation` to a build that pip or uv runs.
    WithoutBuildIsolation,
    /// Gives Triton the ptxas of this release, which is fetched if need be.
    TritonPtxasFrom(Release),
    /// Two commands, to be typed in this order.
    Both(Box<[Self; 2]>),
    /// Words, where no one command would do.
    Advice(String),
}

impl Remedy {
    pub fn set(name: &str, value: impl Into<String>) -> Self {
        Self::SetVariable { name: name.to_owned(), value: value.into() }
    }

    /// The ways out where the PyTorch is at fault. A new environment is the last, since it lacks the user's packages.
    /// `build` is what `PytorchDemands::best` gave for these GPUs.
    pub fn other_pytorch(installer: &Installer, build: Option<PytorchBuild>, gpus: &[Gpu]) -> Vec<Self> {
        let replace = match build {
            // On Windows, plain pip has only builds without CUDA.
            Some(build) if cfg!(windows) => format!("install PyTorch's {build} build, as its site describes").into(),
            Some(build) => Self::InstallPytorch { installer: installer.clone(), build },
            None if gpus.iter().any(|gpu| is_tegra(gpu.0)) => {
                "install NVIDIA's build of PyTorch for your JetPack".into()
            }
            None => {
                "no build of PyTorch that nvcc-shim knows suits these GPUs and this driver; see PyTorch's site".into()
            }
        };
        vec!["if the build runs under another Python, name that one with --python".into(), replace]
    }

    /// A sort key: another PyTorch comes after every other remedy.
    pub fn replaces_pytorch(&self) -> bool {
        matches!(self, Self::InstallPytorch { .. })
    }

    /// A way to a toolkit that has this arch. `None` where we know of none.
    pub fn toolkit_with(arch: Arch) -> Option<Self> {
        let (first, last) = (first_with(arch), last_with(arch));
        // A limit that every download meets would only lengthen the command.
        let oldest = first.filter(|first| last.is_none() || *first > Catalogue::oldest_to_fetch());
        first.or(last).map(|_| Self::toolkit_in(Releases::between(oldest, last)))
    }

    pub fn toolkit_in(releases: Releases) -> Self {
        if releases.end <= Catalogue::oldest_to_fetch() {
            Self::Advice(format!("install {} from NVIDIA's archive, and name it with --nvcc", releases.in_words()))
        } else {
            Self::RunWithCuda(releases)
        }
    }

    /// Adds `--libraries` to a `run --auto`. Any other remedy stays as it is.
    pub fn with_libraries(self, libraries: &[Part]) -> Self {
        let libraries = libraries.to_vec();
        match self {
            _ if libraries.is_empty() => self,
            Self::RunAuto => Self::RunWithLibraries { libraries, cuda: None },
            Self::RunWithCuda(cuda) => Self::RunWithLibraries { libraries, cuda: Some(cuda) },
            other => other,
        }
    }

    /// The line that starts a program which opens these libraries by name. `folders` is shell code for the place of each
    /// library's own folder. Those come last, and hold no other library that could hide one of the program's.
    pub fn load(libraries: &[Part], folders: &str) -> Self {
        let ours = text::list(libraries.iter().map(|library| format!("{folders}/{library}")), ":");
        Self::Advice(format!(r#"LD_LIBRARY_PATH="${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}"{ours} <your program>"#))
    }

    pub fn install_gcc(cuda: Release) -> Self {
        let major = cuda.newest_gcc();
        Self::Advice(format!("install gcc {major} or older (the package g++-{major} on Debian and Ubuntu)"))
    }

    /// The remedy with the user's own command in it.
    pub fn for_command(&self, command: &str) -> String {
        self.to_string().replace(BUILD, command)
    }

    /// The wording under an error, which must itself say why the command helps.
    pub fn as_hint(&self) -> String {
        match self {
            Self::RunWithNvcc { release, .. } => format!("CUDA {release} is installed: {self}"),
            Self::RunWithCuda(_) => format!("--auto finds or fetches a toolkit that would do: {self}"),
            Self::RunAuto => format!("--auto finds or fetches what the build needs: {self}"),
            Self::InstallPytorch { build, .. } => format!("make an environment with PyTorch's {build} build: {self}"),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run => write!(f, "nvcc-shim run -- {BUILD}"),
            Self::RunAuto => write!(f, "nvcc-shim run --auto -- {BUILD}"),
            Self::RunWithCuda(cuda) => write!(f, "nvcc-shim run --auto --cuda {} -- {BUILD}", quoted(cuda.as_typed())),
            Self::RunWithLibraries { libraries, cuda } => {
                let cuda = cuda.map(|cuda| format!(" --cuda {}", quoted(cuda.as_typed()))).unwrap_or_default();
                write!(f, "nvcc-shim run --auto{cuda} --libraries {} -- {BUILD}", text::list(libraries, ","))
            }
            Self::RunWithNvcc { nvcc, .. } => write!(f, "nvcc-shim run --nvcc {} -- {BUILD}", quoted(nvcc)),
            Self::RunForGpus(gpus) if cfg!(windows) => {
                write!(f, "{}; {}", shell::set_variable(variables::GPUS, &text::list(gpus, ",")), Self::RunAuto)
            }
            Self::RunForGpus(gpus) => write!(f, "NVCC_SHIM_GPUS={} {}", text::list(gpus, ","), Self::RunAuto),
            Self::Activate if cfg!(windows) => f.write_str("nvcc-shim env | Invoke-Expression"),
            Self::Activate => f.write_str("eval \"$(nvcc-shim env)\""),
            Self::SetVariable { name, value } => f.write_str(&shell::set_variable(name, value)),
            Self::UnsetVariable(name) if cfg!(windows) => write!(f, "$env:{name} = $null"),
            Self::UnsetVariable(name) => write!(f, "unset {name}"),
            Self::PrependToPath(folder) if cfg!(windows) => {
                write!(f, "{} + $env:PATH", shell::set_variable("PATH", &format!("{};", text::of(folder))))
            }
            Self::PrependToPath(folder) => write!(f, "export PATH={}:\"$PATH\"", quoted(folder)),
            Self::Remove(files) => {
                write!(f, "rm {}", text::list(files.iter().map(quoted), if cfg!(windows) { ", " } else { " " }))
            }
            Self::PipInstall { installer, arguments } => f.write_str(&installer.install(arguments)),
            Self::InstallPytorch { installer, build } => f.write_str(&installer.new_environment(build)),
            Self::WithoutBuildIsolation => write!(f, "{BUILD} --no-build-isolation"),
            Self::TritonPtxasFrom(release) => {
                let nvcc = format!("$(nvcc-shim toolkit install {release} --libraries none)");
                if cfg!(windows) {
                    write!(f, "$env:TRITON_PTXAS_PATH = Join-Path (Split-Path {nvcc}) ptxas.exe")
                } else {
                    write!(f, "export TRITON_PTXAS_PATH=\"$(dirname \"{nvcc}\")/ptxas\"")
                }
            }
            Self::Both(steps) => write!(f, "{}; {}", steps[0], steps[1]),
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
