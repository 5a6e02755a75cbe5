//! Replaces this process, with the signals and descriptors that it started with.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::start::restore_sigpipe;
use crate::command::Word;
use crate::environment::Environment;

fn exec(command: &mut Command) -> io::Result<i32> {
    // SAFETY: `exec` doesn't fork, and the hook makes one async-signal-safe call.
    Err(unsafe { command.pre_exec(restore_sigpipe) }.exec())
}

/// Returns only on failure. nvcc finds its toolkit from `argv[0]`, so that is its full path.
pub fn become_compiler(
    nvcc: &Path,
    words: &[Word],
    original: &[OsString],
    environment: &Environment,
) -> io::Result<i32> {
    exec(environment.command(nvcc).args(words.iter().map(|word| word.text(original))))
}

/// Returns only on failure.
pub fn become_command(program: &OsStr, arguments: &[OsString], environment: &Environment) -> io::Result<i32> {
    exec(environment.command(program).args(arguments))
}
