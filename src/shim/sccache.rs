//! sccache asks nvcc for its steps with a dry run, and then runs them itself.
//!
//! It takes a ptxas step only straight after the cicc step that makes its input, so it loses the second cubin of a
//! virtual arch, which is just what the shim adds. It takes both if the cicc step is listed again, and its cache
//! answers the repeat.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use crate::rewrite::nvcc::{Argument, Edited};
use crate::sys::Environment;

/// Whether sccache is asking for the steps. It ends that command with `--dryrun --keep`.
pub fn is_asking(arguments: &[OsString]) -> bool {
    matches!(arguments, [.., first, second] if first == "--dryrun" && second == "--keep")
}

/// Whether sccache would get steps that the shim has added.
pub fn needs_help(original: &[OsString], edited: &Edited) -> bool {
    is_asking(original) && edited.arguments.iter().any(|argument| matches!(argument, Argument::New(_)))
}

/// Gives nvcc's exit code.
pub fn list_steps(nvcc: &Path, arguments: &[OsString], environment: &Environment) -> io::Result<i32> {
    let output = environment.command(nvcc).args(arguments).output()?;
    io::stdout().write_all(&with_cicc_before_each_ptxas(&output.stdout))?;
    io::stdout().flush()?;
    io::stderr().write_all(&with_cicc_before_each_ptxas(&output.stderr))?;
    Ok(output.status.code().unwrap_or(1))
}

fn with_cicc_before_each_ptxas(steps: &[u8]) -> Vec<u8> {
    let mut listed = Vec::new();
    // The step before a run of ptxas steps is their cicc.
    let (mut cicc, mut follows_ptxas) = (&b""[..], false);
    for step in steps.split_inclusive(|byte| *byte == b'\n') {
        let is_ptxas = step.starts_with(b"#$ ptxas ");
        if !is_ptxas {
            cicc = step;
        } else if follows_ptxas {
            listed.extend(cicc);
        }
        listed.extend(step);
        follows_ptxas = is_ptxas;
    }
    listed
}
