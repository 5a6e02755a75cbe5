//! Runs a command as a child, with as little difference from becoming it as can be.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use super::exec::end_with_us;
use super::start::restore_sigpipe;
use crate::sys::Environment;

const FORWARDED: [Signal; 10] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGXCPU,
    Signal::SIGWINCH,
    Signal::SIGCONT,
];

pub struct Ended(ExitStatus);

pub fn run_as_parent(program: &OsStr, arguments: &[OsString], environment: &Environment) -> io::Result<Ended> {
    let watched: SigSet = FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect();
    let mask = watched.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC)?;
    // With SIGCHLD ignored, the child's status would be lost.
    // SAFETY: the default action is no handler.
    let on_child = unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;

    let mut command = environment.successor(program);
    end_with_us(command.args(arguments));
    let restore = move || {
        // SAFETY: `on_child` came through an exec, so it is the default or to ignore, and no handler.
        unsafe { signal::signal(Signal::SIGCHLD, on_child) }?;
        mask.thread_set_mask()?;
        restore_sigpipe()
    };
    // SAFETY: the hook makes only async-signal-safe calls.
    let mut child = unsafe { command.pre_exec(restore) }.spawn()?;

    loop {
        if let Some(status) = child.try_wait()? {
            // A signal that came for both of us is spent, and must not end us before the report.
            fcntl(&signals, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
            while let Ok(Some(_)) = signals.read_signal() {}
            mask.thread_set_mask()?;
            return Ok(Ended(status));
        }
        let Ok(Some(received)) = signals.read_signal() else { continue };
        let Ok(signal) = Signal::try_from(received.ssi_signo as i32) else { continue };
        // A terminal sends its signals to the child too, but tells only the session's leader of a hang-up.
        let child_has_it = received.ssi_code == nix::libc::SI_KERNEL && signal != Signal::SIGHUP;
        if signal != Signal::SIGCHLD && !child_has_it {
            let _ = signal::kill(Pid::from_raw(child.id() as i32), signal);
        }
    }
}

impl Ended {
    pub fn has_failed(&self) -> bool {
        self.0.code().is_some_and(|code| code != 0)
    }

    /// Gives the exit code. After a signal this process ends by the same one, so that a shell's loop stops on Ctrl-C.
    pub fn pass_on(self) -> i32 {
        let Some(number) = self.0.signal() else { return self.0.code().unwrap_or(1) };
        if let Ok(signal) = Signal::try_from(number) {
            // Ours would replace the command's core file.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            // SAFETY: the default action is no handler.
            let _ = unsafe { signal::signal(signal, SigHandler::SigDfl) };
            let _ = signal::raise(signal);
        }
        128 + number
    }
}
