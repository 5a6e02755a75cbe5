//! Replaces this process, leaving no trace of Rust's start-up.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;

use crate::command::Word;
use crate::environment::Environment;

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static STREAM_WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Before `main`, Rust ignores SIGPIPE and opens /dev/null over closed streams. This runs earlier.
#[used]
// SAFETY: the C runtime calls each entry of this section as a C function, which this is.
#[unsafe(link_section = ".init_array")]
static REMEMBER_INHERITED_STATE: extern "C" fn() = remember_inherited_state;

extern "C" fn remember_inherited_state() {
    // SAFETY: with no new action, sigaction only fills in `action`, for which all zeros are valid.
    let handler = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &raw mut action);
        action.sa_sigaction
    };
    SIGPIPE_WAS_IGNORED.store(handler == libc::SIG_IGN, Ordering::Relaxed);
    for (descriptor, was_closed) in (0..).zip(&STREAM_WAS_CLOSED) {
        // SAFETY: F_GETFD takes any number and touches no memory.
        was_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == -1, Ordering::Relaxed);
    }
}

fn restore_inherited_state() -> io::Result<()> {
    if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    }
    for (descriptor, _) in (0..).zip(&STREAM_WAS_CLOSED).filter(|(_, was_closed)| was_closed.load(Ordering::Relaxed)) {
        // SAFETY: F_SETFD touches no memory, and the descriptor stays open until the exec.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    Ok(())
}

fn exec(command: &mut Command) -> io::Result<i32> {
    // SAFETY: `exec` doesn't fork, and the hook makes only async-signal-safe calls.
    Err(unsafe { command.pre_exec(restore_inherited_state) }.exec())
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
