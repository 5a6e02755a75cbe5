//! Which Python a command builds with.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::frontend::Frontend;
use super::frontend_command;
use crate::advice::Result;
use crate::build::words::Words;
use crate::sys::text::program_name;
use crate::sys::{Environment, child, read_text, text};
use crate::toolkit::pytorch::{Packages, named_python, python_of, virtual_environment_of};

/// These commands use the project's environment, whichever environment is active.
const PROJECT_COMMANDS: [&str; 5] = ["run", "sync", "add", "remove", "lock"];

/// A PyTorch that the command's builds will not use is left out, so that it has no say in the choice of their toolkit.
pub fn packages(named: Option<&Path>, command: &[OsString], environment: &Environment) -> Result<Packages> {
    let packages = all_packages(named, command, environment)?;
    let is_unused = frontend_command(command).zip(packages.pytorch_version()).is_some_and(|(command, version)| {
        command.is_isolated()
            && (command.may_replace_pytorch(&version) || command.builds_with_another_pytorch(&version))
    });
    Ok(if is_unused { packages.without_pytorch() } else { packages })
}

/// The packages of the Python that the user names, or that the command builds with, or else of the one on PATH.
pub fn all_packages(named: Option<&Path>, command: &[OsString], environment: &Environment) -> Result<Packages> {
    let find = |python: Option<&Path>| Packages::find(python, environment);
    let Some(program) = command.first().and_then(|program| locate(program.as_ref(), environment)) else {
        return find(named);
    };
    let name = program_name(program.as_os_str());
    if name == "uv" {
        let packages = match named.is_none().then(|| uv_destination(&program, &command[1..], environment)).flatten() {
            // An environment that uv has yet to make holds nothing.
            Some(place) => find(Some(&place)).unwrap_or_default(),
            None => find(named)?,
        };
        return Ok(packages.installed_by(Some(program), environment));
    }
    let pip = frontend_command(command).filter(|command| command.frontend == Frontend::Pip);
    let of_option = pip.and_then(|pip| named_python(pip.words.values(&["--python"]).last()?.as_ref(), environment));
    // Tools such as poetry and conda run under one Python, and start the build under another.
    let builds_with = |packages: &Packages| ["python", "pip"].contains(&&*name) || packages.torch_folder().is_some();
    let of_command = of_option.or_else(|| python_of(program)).filter(|_| named.is_none());
    let of_command = of_command.and_then(|python| find(Some(&python)).ok()).filter(builds_with);
    of_command.map_or_else(|| find(named), Ok)
}

fn locate(program: &Path, environment: &Environment) -> Option<PathBuf> {
    match program.components().count() {
        1 => environment.find_program(program),
        _ => std::path::absolute(program).ok(),
    }
}

/// What uv itself reads of its command line.
struct UvCommand<'a> {
    words: Words,
    environment: &'a Environment,
}

impl<'a> UvCommand<'a> {
    /// `help` is the output of `uv run --help`, which shows the options that take a value.
    fn read(arguments: &[OsString], help: &str, environment: &'a Environment) -> Self {
        let takes_a_value = |name: &str| {
            let mut synopses = help.lines().filter_map(|line| line.trim_start().split_once(" <"));
            synopses.any(|(names, _)| names.split(", ").any(|known| known == name))
        };
        let read_until = |end: usize| Words::read(&arguments[..end], takes_a_value);
        // Any further words belong to the program that uv runs.
        let names_the_program = |words: &Words| matches!(&words.operands[..], [subcommand, _] if subcommand == "run");
        let words = (0..arguments.len()).map(read_until).find(names_the_program);
        Self { words: words.unwrap_or_else(|| read_until(arguments.len())), environment }
    }

    fn value(&self, names: &[&str], variable: &str) -> Option<OsString> {
        // uv takes `-p=3.12` for `-p 3.12`.
        let given = self.words.values(names).last().map(OsStr::as_encoded_bytes);
        let given = given.map(|value| text::os_string(value.strip_prefix(b"=").unwrap_or(value)));
        given.or_else(|| self.environment.get(variable))
    }

    fn is_on(&self, flag: &str, variable: &str) -> bool {
        let is_true = |value: OsString| ["1", "true", "yes", "on"].iter().any(|yes| value.eq_ignore_ascii_case(yes));
        self.words.has(&[flag]) || self.environment.get(variable).is_some_and(is_true)
    }

    fn of_project(&self, here: &Path) -> Option<PathBuf> {
        let (subcommand, operands) = self.words.operands.split_first()?;
        if !PROJECT_COMMANDS.contains(&subcommand.to_str()?) || self.is_on("--no-project", "UV_NO_PROJECT") {
            return None;
        }
        let named = self.value(&["--project"], "UV_PROJECT").map(PathBuf::from);
        let script = operands.first().filter(|file| subcommand == "run" && file.as_encoded_bytes().ends_with(b".py"));
        let start = dunce::canonicalize(here.join(named.or(script.map(PathBuf::from)).unwrap_or_default())).ok()?;
        let with_table = |table: &str| {
            start.ancestors().find(|folder| {
                read_text(folder.join("pyproject.toml")).lines().any(|line| line.trim_start().starts_with(table))
            })
        };
        let root = with_table("[tool.uv.workspace]").or_else(|| with_table("[project]"))?;
        let active = self.environment.get("VIRTUAL_ENV").filter(|_| self.words.has(&["--active"]));
        let own = || root.join(self.environment.get("UV_PROJECT_ENVIRONMENT").unwrap_or_else(|| ".venv".into()));
        Some(active.map_or_else(own, |active| here.join(active)))
    }

    fn outside_a_project(&self, here: &Path) -> Option<PathBuf> {
        let environment = self.environment;
        // A version such as `3.11` names no environment, and the search goes on.
        let named = self.value(&["--python", "-p"], "UV_PYTHON").and_then(|named| {
            Some(here.join(&named)).filter(|path| path.exists()).or_else(|| environment.find_program(named))
        });
        if named.is_some() {
            return named;
        }
        if self.is_on("--system", "UV_SYSTEM_PYTHON") {
            let mut pythons = ["python", "python3"].into_iter().flat_map(|name| environment.programs_named(name));
            return pythons.find(|python| virtual_environment_of(python).is_none());
        }
        let is_base = |name: &OsStr| name == "base" || name == "root";
        let in_conda = environment.get("CONDA_DEFAULT_ENV").is_some_and(|name| !is_base(&name));
        let active = environment.get("VIRTUAL_ENV").or(environment.get("CONDA_PREFIX").filter(|_| in_conda));
        let nearby = || here.ancestors().map(|folder| folder.join(".venv")).find(|venv| venv.is_dir());
        active.map(|active| here.join(active)).or_else(nearby)
    }
}

/// A Python, or an environment's folder, which uv may have yet to make. `None` where uv takes the Python on PATH.
fn uv_destination(uv: &Path, arguments: &[OsString], environment: &Environment) -> Option<PathBuf> {
    let help = child::output(environment.command(uv).args(["run", "--help"]), Duration::from_secs(10)).ok()?.text();
    let command = UvCommand::read(arguments, &help, environment);
    let directory = command.value(&["--directory"], "UV_WORKING_DIR").unwrap_or_else(|| ".".into());
    let here = dunce::canonicalize(directory).ok()?;
    command.of_project(&here).or_else(|| command.outside_a_project(&here))
}
