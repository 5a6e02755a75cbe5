//! Runs the user's own conda, so that their mirrors and proxies apply; or else `py-rattler`.

use std::ffi::OsString;
use std::fmt;
use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::store::{Staged, Store};
use super::{FetchFailure, watchdog};
use crate::advice::{Error, Result};
use crate::sys::{Environment, folders, text};
use crate::variables;

const DEFAULT_CHANNEL: &str = "conda-forge";
/// py-rattler's interface still changes from one minor to the next.
const RATTLER: &str = "py-rattler>=0.22,<0.31";
const RATTLER_FOLDER: &str = ".py-rattler-0.30";
const LINES_OF_A_FAILURE: usize = 8;

pub struct PackageManager<'a> {
    program: Program,
    environment: &'a Environment,
}

enum Program {
    Conda(PathBuf),
    /// The Python that runs py-rattler.
    Rattler(PathBuf),
}

/// What a package manager printed when it failed.
pub struct ManagerOutput(String);

impl ManagerOutput {
    fn mentions(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.0.contains(sign))
    }

    pub fn first_line(&self) -> &str {
        self.0.lines().find(|line| !line.trim().is_empty()).unwrap_or_default()
    }

    /// Whether the solver read the channel and found no solution. A solver also fails when an index didn't load.
    pub fn lacks_package(&self) -> bool {
        let unsolved =
            ["Could not solve", "Cannot solve", "PackagesNotFound", "ResolvePackageNotFound", "Unsatisfiable"];
        self.mentions(&unsolved) && !self.mentions(&["Download error", "not loaded"])
    }
}

impl From<Error> for ManagerOutput {
    fn from(error: Error) -> Self {
        Self(error.message)
    }
}

impl<'a> PackageManager<'a> {
    pub fn find(python: Option<&Path>, environment: &'a Environment) -> Result<Self> {
        let on_path = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| environment.find_program(name));
        // In an activated shell each manager is a shell function, and these variables say where its program is.
        let mut named = ["MAMBA_EXE", "CONDA_EXE"].into_iter().filter_map(|name| environment.absolute_path(name));
        let conda = on_path.or_else(|| named.find(|program| program.is_file())).map(Program::Conda);
        let program = conda.or_else(|| python.map(|python| Program::Rattler(python.to_owned()))).ok_or_else(|| {
            Error::new("cannot download: there is no micromamba, mamba, conda or Python")
                .hint("put one of them on PATH, or name a Python with --python")
        })?;
        Ok(Self { program, environment })
    }

    fn channel(&self) -> OsString {
        let Some(named) = self.environment.get(variables::CHANNEL) else { return DEFAULT_CHANNEL.into() };
        let named = text::os_string(named.as_encoded_bytes().trim_ascii());
        // A package manager would take a relative path for a channel's name.
        dunce::canonicalize(&named).map_or(named, PathBuf::into_os_string)
    }

    pub fn create(&self, packages: &[String], store: &Store) -> std::result::Result<Staged, ManagerOutput> {
        let created = store.stage()?;
        self.install(&created, packages, store)?;
        Ok(created)
    }

    /// `packages` are all that the environment is to hold.
    pub fn install(
        &self,
        created: &Staged,
        packages: &[String],
        store: &Store,
    ) -> std::result::Result<(), ManagerOutput> {
        let is_new = !created.root().join("conda-meta").exists();
        let mut environment = self.environment.clone();
        // The driver that counts may be another machine's, and the choice has weighed it already.
        environment.set("CONDA_OVERRIDE_CUDA", "");
        environment.set("CONDA_REGISTER_ENVS", "false");
        let mut command = match &self.program {
            Program::Conda(conda) => {
                let mut command = environment.command(conda);
                command.arg(if is_new { "create" } else { "install" });
                // The pins in a `.condarc` are meant for the user's own environments.
                command.args(["--yes", "--no-pin", "--override-channels", "--channel"]).arg(self.channel());
                command.arg("--prefix").arg(created.root());
                if is_new && conda.ends_with("conda") {
                    command.arg("--no-default-packages");
                }
                command
            }
            Program::Rattler(python) => {
                let cache = folders::cache(&environment).unwrap_or_else(|| created.root().with_file_name("cache"));
                let rattler = self.install_rattler(python, store)?;
                let mut command = environment.command(python);
                command.args(["-I", "-B", "-c", include_str!("create.py")]).arg(rattler);
                command.arg(cache.join("conda")).arg(created.root()).arg(self.channel());
                command
            }
        };
        run(command.args(packages))
    }

    /// Fails for a Python that can't have py-rattler, such as one that is too old.
    pub fn make_ready(&self, store: &Store) -> Result<()> {
        let Program::Rattler(python) = &self.program else { return Ok(()) };
        let installed = self.install_rattler(python, store);
        installed.map(drop).map_err(|refusal| {
            Error::new(format!("there is no conda, and py-rattler can't be installed with {}", text::of(python)))
                .detail(refusal.first_line())
        })
    }

    /// Installs py-rattler into a folder of ours, so that no Python environment changes.
    fn install_rattler(&self, python: &Path, store: &Store) -> std::result::Result<PathBuf, ManagerOutput> {
        let folder = store.folder.join(RATTLER_FOLDER);
        if folder.is_dir() {
            return Ok(folder);
        }
        crate::report::say(&format!("installing py-rattler, a package manager, into {}", text::of(&folder)));
        let scratch = store.scratch()?;
        let new = scratch.path().join("packages");
        install_wheel(RATTLER, &new, python, self.environment)?;
        match fs::rename(&new, &folder) {
            Err(cause) if !folder.is_dir() => Err(store.cannot_write(&cause).into()),
            _ => Ok(folder),
        }
    }

    pub fn failure(&self, what: &str, refusal: &ManagerOutput) -> FetchFailure {
        let lines: Vec<&str> = refusal.0.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let last_lines = &lines[lines.len().saturating_sub(LINES_OF_A_FAILURE)..];
        let mut error = Error::new(format!("cannot fetch {what} from {self}"));
        error.details.extend(last_lines.iter().map(|line| line.chars().take(300).collect::<String>()));
        let lacks_package = refusal.lacks_package();
        let error = if refusal.mentions(&["No space left", "Disk quota"]) {
            error.hint("free some space, or set XDG_DATA_HOME to a folder that has it")
        } else if self.environment.get(variables::CHANNEL).is_some() {
            error.hint(format!("check NVCC_SHIM_CHANNEL, or unset it to use {DEFAULT_CHANNEL}"))
        } else if lacks_package {
            error.hint("the channel has no such package; if you named the release, name another")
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
            Program::Conda(conda) => text::of(conda.file_name().unwrap_or_default()),
            Program::Rattler(_) => "py-rattler".to_owned(),
        };
        write!(f, "{} with {program}", if is_named { variables::CHANNEL } else { DEFAULT_CHANNEL })
    }
}

/// Installs into a folder of ours, from the index that the user's pip or uv is set to.
pub fn install_wheel(
    requirement: &str,
    folder: &Path,
    python: &Path,
    environment: &Environment,
) -> std::result::Result<(), ManagerOutput> {
    let mut environment = environment.clone();
    // pip refuses `--target` while either setting is on.
    environment.set("PIP_USER", "0");
    environment.set("PIP_REQUIRE_VIRTUALENV", "0");
    let install = |command: &mut Command| {
        run(command.args(["--quiet", "--only-binary", ":all:", requirement, "--target"]).arg(folder))
    };

    // An environment that uv made has no pip.
    install(environment.command(python).args(["-m", "pip", "install"])).or_else(|failure| {
        let Some(uv) = environment.find_program("uv") else { return Err(failure) };
        install(environment.command(uv).args(["pip", "install", "--python"]).arg(python))
    })
}

/// Progress shows on a terminal, and never on our standard output.
fn run(command: &mut Command) -> std::result::Result<(), ManagerOutput> {
    #[cfg(unix)]
    crate::sys::platform::end_with_us(command);
    tracing::debug!(program = ?command.get_program(), "starting a package manager");
    let progress = if io::stderr().is_terminal() { io::stderr().into() } else { Stdio::null() };
    let child = command.stdin(Stdio::null()).stdout(progress).stderr(Stdio::piped()).spawn();
    let failed = |cause| ManagerOutput(format!("{}: {cause}", text::of(command.get_program())));
    let mut child = child.map_err(failed)?;
    let pipe = child.stderr.take();
    let reader = std::thread::spawn(|| {
        let mut printed = Vec::new();
        pipe.map(|mut pipe| pipe.read_to_end(&mut printed));
        printed
    });
    let status = watchdog::wait(&mut child).map_err(failed)?;
    if status.success() {
        return Ok(());
    }
    let printed = anstream::adapter::strip_bytes(&reader.join().unwrap_or_default()).into_vec();
    Err(ManagerOutput(format!("{}\n({status})", text::of_bytes(&printed))))
}
