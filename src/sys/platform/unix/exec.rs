//! Starts programs with the signals and descriptors that this process started with.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::start::restore_sigpipe;
use crate::sys::Environment;

/// Returns only on failure.
pub fn become_command(program: &OsStr, arguments: &[impl AsRef<OsStr>], environment: &Environment) -> io::Result<i32> {
    let mut command = environment.successor(program);
    // SAFETY: `exec` doesn't fork, and the hook makes one async-signal-safe call.
    Err(unsafe { command.args(arguments).pre_exec(restore_sigpipe) }.exec())
}

/// Has the child killed when we end, however that comes about.
pub fn end_with_us(command: &mut Command) {
    let parent = Pid::this();
    let hook = move || {
        set_pdeathsig(Signal::SIGKILL)?;
        // We may have ended before that call.
        if Pid::parent() == parent { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the hook makes only async-signal-safe calls.
    unsafe { command.pre_exec(hook) };
}
