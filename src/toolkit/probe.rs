//! Asks a real nvcc about itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Compiler;
use crate::advice::{Error, ErrorKind, Result};
use crate::cuda::{Release, Supported};
use crate::rewrite::nvcc::help::{parse_help, parse_version};
use crate::rewrite::nvcc::{FLAG_VARIABLES, Toolkit};
use crate::sys::child::{Finished, Running};
use crate::sys::{Environment, Stamp, quoted, text};

/// Long enough for a first read over a busy network file system.
const DEADLINE: Duration = Duration::from_secs(60);

/// What an nvcc says of itself. Each list is a text with a space between its names, which is quick to read back.
#[derive(Debug, Serialize, Deserialize)]
pub struct Description {
    pub cuda: Release,
    targets: String,
    value_options: String,
    /// `None` in a record of the first release.
    output_modes: Option<String>,
}

impl Description {
    /// `None` where the description doesn't tell all, so that nvcc must be asked again.
    pub fn complete_toolkit(&self, nvcc: &Path) -> Option<Toolkit> {
        Some(self.toolkit(nvcc)).filter(|toolkit| self.output_modes.is_some() && toolkit.supported.floor() > 0)
    }

    fn toolkit(&self, nvcc: &Path) -> Toolkit {
        let supported = Supported::from_names(self.targets.split(' '));
        let output_modes = self.output_modes.iter().flat_map(|modes| modes.split_whitespace()).map(str::to_owned);
        let mut toolkit = Toolkit::new(nvcc.to_owned(), self.cuda, supported, &self.value_options);
        toolkit.grammar.output_modes = output_modes.collect();
        toolkit
    }
}

pub fn probe(compiler: &Compiler, environment: &Environment) -> Result<Toolkit> {
    Ok(describe(compiler, environment)?.toolkit(&compiler.path))
}

/// Keeps the answer, unless the nvcc is a wrapper that may lead elsewhere each time.
pub fn probe_once(compiler: &Compiler, environment: &Environment) -> Result<Toolkit> {
    let Some(program) = &compiler.program else { return probe(compiler, environment) };
    let ask = || describe(compiler, environment).map(|description| (description, Vec::new()));
    Ok(environment.cached("nvcc-description", &Stamp::of(program), ask)?.toolkit(&compiler.path))
}

pub fn describe(compiler: &Compiler, environment: &Environment) -> Result<Description> {
    tracing::debug!(nvcc = ?compiler.path, "probing");
    let help = start(compiler, &["--help"], environment)?;
    let version = start(compiler, &["--version"], environment)?;
    let (help, version) = (finish(compiler, help), finish(compiler, version));
    let (help, version) = (help?, version?);

    let failure = |option: &str, missing: &str, output: &Finished| {
        let what = if output.succeeded { format!("printed no {missing}") } else { "failed".to_owned() };
        Error::new(format!("cannot tell what {} supports: `nvcc {option}` {what}", text::of(&compiler.path)))
            .detail(output.complaint())
            .hint(format!(
                "check that `{} {option}` works, or choose another nvcc with --nvcc or NVCC_SHIM_NVCC",
                quoted(&compiler.path)
            ))
    };
    let mut parsed = parse_help(&help.text()).ok_or_else(|| failure("--help", "list of GPU targets", &help))?;
    let release = parse_version(&version.text()).ok_or_else(|| failure("--version", "version", &version))?;
    tracing::debug!(%release, "nvcc answered");
    // The options are stored sorted, so that no compile has to sort them.
    parsed.value_options.sort_unstable();
    let (value_options, output_modes) = (parsed.value_options.join(" "), Some(parsed.output_modes.join(" ")));
    Ok(Description { cuda: release, targets: text::list(parsed.supported.names(), " "), value_options, output_modes })
}

/// The toolkit's own nvcc, which a wrapper leads to in this environment.
pub fn locate_behind_wrapper(wrapper: &Compiler, environment: &Environment) -> Option<PathBuf> {
    let running = start(wrapper, &["--dryrun", "-E", "-x", "cu", "nvcc-shim-probe.cu"], environment).ok()?;
    let output = finish(wrapper, running).ok()?;
    let mut lines = output.stderr.split(|byte| *byte == b'\n').chain(output.stdout.split(|byte| *byte == b'\n'));
    let folder = lines.find_map(|line| line.strip_prefix(b"#$ _HERE_="))?;
    let folder = dunce::canonicalize(text::os_string(folder.trim_ascii_end())).ok()?;
    Some(folder.join(crate::sys::platform::NVCC)).filter(|nvcc| nvcc.is_file())
}

fn start(compiler: &Compiler, arguments: &[&str], environment: &Environment) -> Result<Running> {
    let mut environment = environment.clone();
    // A bad flag in nvcc's variables fails even `--version`.
    FLAG_VARIABLES.into_iter().for_each(|name| environment.unset(name));
    Running::start(compiler.command(&environment).args(arguments)).map_err(|cause| compiler.cannot_run(&cause))
}

fn finish(compiler: &Compiler, running: Running) -> Result<Finished> {
    running.finish(DEADLINE).map_err(|cause| compiler.cannot_run(&cause).kind(ErrorKind::Failure))
}
