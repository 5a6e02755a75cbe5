//! Runs the user's own conda, so that their mirrors and proxies apply; or else `py-rattler`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::folder::{DownloadFolder, Staged};
use super::installer::{ManagerOutput, install_wheel, run};
use super::{FetchFailure, Fetcher};
use crate::advice::{Error, Result};
use crate::sys::{Environment, folders, text};
use crate::variables;

const DEFAULT_CHANNEL: &str = "conda-forge";
/// py-rattler's interface still changes from one minor to the next.
const RATTLER: &str = "py-rattler>=0.22,<0.31";
const RATTLER_FOLDER: &str = ".py-rattler-0.30";
const LINES_OF_A_FAILURE: usize = 8;
/// A user who sets one of these variables has chosen where packages are kept.
const CACHE_VARIABLES: [&str; 2] = ["CONDA_PKGS_DIRS", "MAMBA_PKGS_DIRS"];

pub struct PackageManager<'a> {
    program: Program,
    /// The packages go here on their way in, so that none stays in a cache as a second copy.
    cache: PathBuf,
    environment: &'a Environment,
}

enum Program {
    Conda(PathBuf),
    Rattler { python: PathBuf, packages: PathBuf },
}

impl<'a> PackageManager<'a> {
    /// Installs py-rattler where there is no conda. That fails for a Python that is too old.
    pub fn find(fetcher: &Fetcher<'a>, folder: &DownloadFolder) -> Result<Self> {
        let environment = fetcher.environment;
        let on_path = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| environment.find_program(name));
        // In an activated shell each manager is a shell function, and these variables say where its program is.
        let mut named = ["MAMBA_EXE", "CONDA_EXE"].into_iter().filter_map(|name| environment.absolute_path(name));
        let program = match (on_path.or_else(|| named.find(|program| program.is_file())), &fetcher.python) {
            (Some(conda), _) => Program::Conda(conda),
            (None, Some(python)) => {
                Program::Rattler { python: python.into(), packages: install_rattler(python, folder, environment)? }
            }
            (None, None) => {
                return Err(Error::new("cannot download: there is no micromamba, mamba, conda or Python")
                    .hint("put one of them on PATH, or name a Python with --python"));
            }
        };
        Ok(Self { program, cache: folder.package_cache(), environment })
    }

    fn channel(&self) -> OsString {
        let Some(named) = self.environment.get(variables::CHANNEL) else { return DEFAULT_CHANNEL.into() };
        let named = text::os_string(named.as_encoded_bytes().trim_ascii());
        // A package manager would take a relative path for a channel's name.
        dunce::canonicalize(&named).map_or(named, PathBuf::into_os_string)
    }

    /// `packages` are all that the conda environment is to hold.
    pub fn install(&self, staged: &Staged, packages: &[String]) -> Result<(), ManagerOutput> {
        let root = staged.root();
        let is_new = !root.join("conda-meta").exists();
        let mut command = match &self.program {
            Program::Conda(conda) => {
                let mut command = self.environment.command(conda);
                command.arg(if is_new { "create" } else { "install" });
                // The pins in a `.condarc` are meant for the user's own environments.
                command.args(["--yes", "--no-pin", "--override-channels", "--channel"]).arg(self.channel());
                command.arg("--prefix").arg(root);
                command.args((is_new && conda.ends_with("conda")).then_some("--no-default-packages"));
                if CACHE_VARIABLES.iter().all(|name| self.environment.get(name).is_none()) {
                    // A symbolic link into this cache would soon lead nowhere.
                    command.env("CONDA_ALWAYS_SOFTLINK", "false").env("CONDA_ALLOW_SOFTLINKS", "false");
                    command.env("MAMBA_ALWAYS_SOFTLINK", "false").env("MAMBA_ALLOW_SOFTLINKS", "false");
                    command.env(CACHE_VARIABLES[0], &self.cache);
                }
                command
            }
            Program::Rattler { python, packages } => {
                // Earlier releases kept every package in this folder.
                let _ = folders::cache(self.environment).map(|ours| fs::remove_dir_all(ours.join("conda")));
                let mut command = self.environment.command(python);
                command.args(["-I", "-B", "-c", include_str!("create.py")]).arg(packages);
                command.arg(&self.cache).arg(root).arg(self.channel());
                command
            }
        };
        // The driver that counts may be another machine's, and the choice has weighed it already.
        run(command.env("CONDA_OVERRIDE_CUDA", "").env("CONDA_REGISTER_ENVS", "false").args(packages))
    }

    pub fn failure(&self, what: &str, output: &ManagerOutput) -> FetchFailure {
        let lines: Vec<&str> = output.0.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let last_lines = &lines[lines.len().saturating_sub(LINES_OF_A_FAILURE)..];
        let mut error = Error::new(format!("cannot fetch {what} from {self}"));
        error.details.extend(last_lines.iter().map(|line| line.chars().take(300).collect::<String>()));
        let lacks_package = output.lacks_package();
        let error = if output.mentions(&["No space left", "Disk quota"]) {
            error.hint("free some space, or set XDG_DATA_HOME to a folder that has it")
        } else if self.environment.get(variables::CHANNEL).is_some() {
            error.hint(format!("check NVCC_SHIM_CHANNEL, or unset it to use {DEFAULT_CHANNEL}"))
        } else if lacks_package {
            error.hint("conda-forge has no such package; if you named the release, name another")
        } else {
            error.hint(format!("check the network, or name a mirror of {DEFAULT_CHANNEL} in NVCC_SHIM_CHANNEL"))
        };
        FetchFailure { error, lacks_package }
    }
}

/// The channel's address is left out, since it can hold a token.
impl fmt::Display for PackageManager<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_named = self.environment.get(variables::CHANNEL).is_some();
        let program = match &self.program {
            Program::Conda(conda) => text::file_name(conda),
            Program::Rattler { .. } => "py-rattler".to_owned(),
        };
        write!(f, "{} with {program}", if is_named { variables::CHANNEL } else { DEFAULT_CHANNEL })
    }
}

/// Gives the folder of ours that holds py-rattler.
fn install_rattler(python: &Path, folder: &DownloadFolder, environment: &Environment) -> Result<PathBuf> {
    let packages = folder.path.join(RATTLER_FOLDER);
    if packages.is_dir() {
        return Ok(packages);
    }
    crate::report::say(&format!("installing py-rattler, a package manager, into {}", text::of(&packages)));
    let staged = folder.stage()?;
    install_wheel(RATTLER, &staged.root(), python, environment).map_err(|output| {
        Error::new(format!("there is no conda, and py-rattler can't be installed with {}", text::of(python)))
            .detail(output.first_line())
    })?;
    match fs::rename(staged.root(), &packages) {
        Err(cause) if !packages.is_dir() => Err(folder.cannot_write(&cause)),
        _ => Ok(packages),
    }
}
