//! Replaces this process, with the signals and descriptors that it started with.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;

use super::start::restore_sigpipe;
use crate::sys::Environment;

/// Returns only on failure.
pub fn become_command(program: &OsStr, arguments: &[impl AsRef<OsStr>], environment: &Environment) -> io::Result<i32> {
    let mut command = environment.successor(program);
    // SAFETY: `exec` doesn't fork, and the hook makes one async-signal-safe call.
    Err(unsafe { command.args(arguments).pre_exec(restore_sigpipe) }.exec())
}
