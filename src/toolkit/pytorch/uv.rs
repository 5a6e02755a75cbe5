//! Which environment a uv command builds in.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::sys::{Environment, child, text};

/// These commands use the project's environment, whichever environment is active.
const PROJECT_COMMANDS: [&str; 5] = ["run", "sync", "add", "remove", "lock"];

/// What uv itself reads of its command line.
struct UvCommand<'a> {
    subcommand: String,
    /// The file in `uv run FILE.py`.
    script: Option<PathBuf>,
    options: Vec<(String, Option<OsString>)>,
    environment: &'a Environment,
}

impl<'a> UvCommand<'a> {
    /// `help` is the output of `uv run --help`, which shows the options that take a value.
    fn read(arguments: &[OsString], help: &str, environment: &'a Environment) -> Self {
        let takes_a_value = |name: &str| {
            let mut synopses = help.lines().filter_map(|line| line.trim_start().split_once(" <"));
            synopses.any(|(names, _)| names.split(", ").any(|known| known == name))
        };
        let mut command = Self { subcommand: String::new(), script: None, options: Vec::new(), environment };
        let mut words = arguments.iter().take_while(|word| *word != "--");
        while let Some(word) = words.next().map(|word| word.as_encoded_bytes()) {
            let (name, attached) = match word {
                [b'-', b'-', ..] => match word.iter().position(|byte| *byte == b'=') {
                    Some(sign) => (&word[..sign], Some(&word[sign + 1..])),
                    None => (word, None),
                },
                [b'-', _, rest @ ..] => {
                    (&word[..2], (!rest.is_empty()).then(|| rest.strip_prefix(b"=").unwrap_or(rest)))
                }
                _ if command.subcommand.is_empty() => {
                    command.subcommand = text::of_bytes(word);
                    continue;
                }
                // The other words belong to the program that uv runs.
                _ if command.subcommand == "run" => {
                    command.script = word.ends_with(b".py").then(|| text::os_string(word).into());
                    break;
                }
                _ => continue,
            };
            let name = text::of_bytes(name);
            let value =
                attached.map(text::os_string).or_else(|| takes_a_value(&name).then(|| words.next().cloned())?);
            command.options.push((name, value));
        }
        command
    }

    fn value(&self, names: &[&str], variable: &str) -> Option<OsString> {
        let given = self.options.iter().rfind(|(name, _)| names.contains(&name.as_str()));
        given.and_then(|(_, value)| value.clone()).or_else(|| self.environment.get(variable))
    }

    fn has(&self, flag: &str) -> bool {
        self.options.iter().any(|(name, _)| name == flag)
    }

    fn is_on(&self, flag: &str, variable: &str) -> bool {
        let is_true = |value: OsString| ["1", "true", "yes", "on"].iter().any(|yes| value.eq_ignore_ascii_case(yes));
        self.has(flag) || self.environment.get(variable).is_some_and(is_true)
    }

    fn of_project(&self, here: &Path) -> Option<PathBuf> {
        if !PROJECT_COMMANDS.contains(&self.subcommand.as_str()) || self.is_on("--no-project", "UV_NO_PROJECT") {
            return None;
        }
        let named = self.value(&["--project"], "UV_PROJECT").map(PathBuf::from);
        let start = dunce::canonicalize(here.join(named.or(self.script.clone()).unwrap_or_default())).ok()?;
        let with_table = |table: &str| {
            start.ancestors().find(|folder| {
                let manifest = fs::read_to_string(folder.join("pyproject.toml")).unwrap_or_default();
                manifest.lines().any(|line| line.trim_start().starts_with(table))
            })
        };
        let root = with_table("[tool.uv.workspace]").or_else(|| with_table("[project]"))?;
        let active = self.environment.get("VIRTUAL_ENV").filter(|_| self.has("--active"));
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
            return pythons.find(|python| super::python::virtual_environment_of(python).is_none());
        }
        let is_base = |name: &OsStr| name == "base" || name == "root";
        let in_conda = environment.get("CONDA_DEFAULT_ENV").is_some_and(|name| !is_base(&name));
        let active = environment.get("VIRTUAL_ENV").or(environment.get("CONDA_PREFIX").filter(|_| in_conda));
        let nearby = || here.ancestors().map(|folder| folder.join(".venv")).find(|venv| venv.is_dir());
        active.map(|active| here.join(active)).or_else(nearby)
    }
}

/// A Python, or an environment's folder, which uv may have yet to make. `None` where uv takes the Python on PATH.
pub fn destination(uv: &Path, arguments: &[OsString], environment: &Environment) -> Option<PathBuf> {
    let help = child::output(environment.command(uv).args(["run", "--help"]), Duration::from_secs(10)).ok()?.text();
    let command = UvCommand::read(arguments, &help, environment);
    let directory = command.value(&["--directory"], "UV_WORKING_DIR").unwrap_or_else(|| ".".into());
    let here = dunce::canonicalize(directory).ok()?;
    command.of_project(&here).or_else(|| command.outside_a_project(&here))
}
