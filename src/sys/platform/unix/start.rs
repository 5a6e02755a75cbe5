//! How this program starts, and hands its signals and descriptors on to another.
//!
//! Rust's own start-up reads `/proc/self/maps` on every compile, and changes SIGPIPE and closed streams with no way back
//! for the compiler to inherit them.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use nix::unistd::Pid;

use crate::sys::{Environment, text};

// Loading libgcc_s would take longer than all that the shim does.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Makes the process safe to write from, and gives its arguments.
///
/// # Safety
///
/// `strings` must point to `count` strings, each NUL-terminated.
pub unsafe fn start(count: c_int, strings: *const *const c_char) -> Vec<OsString> {
    // SAFETY: ignoring a signal installs no handler.
    let inherited = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    SIGPIPE_WAS_IGNORED.store(inherited == libc::SIG_IGN, Ordering::Relaxed);

    for stream in 0..3 {
        // SAFETY: F_GETFD takes any number, and touches no memory.
        if unsafe { libc::fcntl(stream, libc::F_GETFD) } == -1 {
            // This takes the stream's number until the exec, so that no file of ours can.
            let _ = open("/dev/null", OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty()).map(IntoRawFd::into_raw_fd);
        }
    }

    // SAFETY: the caller passes `count` strings, each NUL-terminated.
    let argument = |index: c_int| unsafe { CStr::from_ptr(*strings.offset(index as isize)) };
    (0..count).map(|index| text::os_string(argument(index).to_bytes())).collect()
}

/// Runs just before the exec, after std has set SIGPIPE to its default.
pub fn restore_sigpipe() -> io::Result<()> {
    if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    }
    Ok(())
}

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
