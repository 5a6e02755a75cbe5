//! Asks a real nvcc about itself.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Compiler;
use crate::advice::{Error, ErrorKind, Result};
use crate::cuda::{Release, Supported};
use crate::rewrite::nvcc::help::{parse_help, parse_version};
use crate::rewrite::nvcc::{FLAG_VARIABLES, Toolkit};
use crate::sys::Environment;
use crate::sys::child::{Finished, Running};
use crate::sys::quoted;
use crate::sys::text;
use crate::sys::{Memo, Stamp};

/// Long enough for a first read over a busy network file system.
const DEADLINE: Duration = Duration::from_secs(60);

pub fn probe(compiler: &Compiler, environment: &Environment) -> Result<Toolkit> {
    Ok(ask(compiler, environment)?.toolkit(compiler))
}

/// Keeps the answer, unless the nvcc is a wrapper that may lead elsewhere each time.
pub fn probe_once(compiler: &Compiler, memo: &Memo, environment: &Environment) -> Result<Toolkit> {
    let Some(program) = &compiler.program else { return probe(compiler, environment) };
    let answer =
        memo.answer("nvcc", &Stamp::of(program), || ask(compiler, environment).map(|answer| (answer, Vec::new())))?;
    Ok(answer.toolkit(compiler))
}

#[derive(Serialize, Deserialize)]
struct Answer {
    release: Release,
    targets: Vec<String>,
    value_options: Vec<String>,
    output_modes: Vec<String>,
}

impl Answer {
    fn toolkit(self, compiler: &Compiler) -> Toolkit {
        let supported = Supported::from_names(self.targets.iter().map(String::as_str));
        Toolkit::new(compiler.path.clone(), self.release, supported, &self.value_options.join(" "))
            .with_output_modes(self.output_modes)
    }
}

fn ask(compiler: &Compiler, environment: &Environment) -> Result<Answer> {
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
    let targets = parsed.supported.names().collect();
    // The options are stored sorted, so that no compile has to sort them.
    parsed.value_options.sort_unstable();
    Ok(Answer { release, targets, value_options: parsed.value_options, output_modes: parsed.output_modes })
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
