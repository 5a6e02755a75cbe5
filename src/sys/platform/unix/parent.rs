//! Runs a command as a child, with as little difference from becoming it as can be.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use super::start::{end_with_us, restore_sigpipe};
use super::watch;
use crate::sys::Environment;
use crate::sys::platform::Ended;
use crate::sys::watcher::Watcher;

const SILENCE_IN_MILLISECONDS: u16 = 1000;
/// Nothing tells us when the child changes its terminal's modes, so we look this often.
const LOOK_AT_A_TERMINAL_IN_MILLISECONDS: u16 = 50;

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

/// Without a watcher, the child has our own streams.
pub fn run_as_parent(
    program: &OsStr,
    arguments: &[impl AsRef<OsStr>],
    environment: &Environment,
    mut watcher: Option<&mut dyn Watcher>,
) -> io::Result<Ended> {
    let watched: SigSet = FORWARDED.into_iter().chain([Signal::SIGCHLD]).collect();
    let mask = watched.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let signals = SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
    // With SIGCHLD ignored, the child's status would be lost.
    // SAFETY: the default action is no handler.
    let on_child = unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;

    let mut command = environment.successor(program);
    end_with_us(command.args(arguments));
    let mut channels = if watcher.is_some() { watch::connect(&mut command)? } else { Vec::new() };
    let restore = move || {
        // SAFETY: `on_child` came through an exec, so it is the default or to ignore, and no handler.
        unsafe { signal::signal(Signal::SIGCHLD, on_child) }?;
        mask.thread_set_mask()?;
        restore_sigpipe()
    };
    // SAFETY: the hook makes only async-signal-safe calls.
    let mut child = unsafe { command.pre_exec(restore) }.spawn()?;
    // The command holds the channels' other ends.
    drop(command);

    let (mut was_interrupted, mut silence) = (false, 0);
    loop {
        let status = child.try_wait()?;
        // A signal that came for both of us is spent here, and must not end us before the report.
        while let Ok(Some(received)) = signals.read_signal() {
            let Ok(signal) = Signal::try_from(received.ssi_signo as i32) else { continue };
            was_interrupted |= matches!(signal, Signal::SIGHUP | Signal::SIGINT | Signal::SIGQUIT | Signal::SIGTERM);
            if signal == Signal::SIGWINCH {
                channels.iter().for_each(watch::Channel::follow_window_size);
            }
            // A terminal sends its signals to the child too, but tells only the session's leader of a hang-up.
            let child_has_it = received.ssi_code == nix::libc::SI_KERNEL && signal != Signal::SIGHUP;
            if status.is_none() && signal != Signal::SIGCHLD && !child_has_it {
                let _ = signal::kill(Pid::from_raw(child.id() as i32), signal);
            }
        }
        if let Some(watcher) = &mut watcher {
            channels.retain_mut(|channel| channel.pump(*watcher));
        }
        if let Some(status) = status {
            // SAFETY: `on_child` came through an exec, so it is the default or to ignore, and no handler.
            unsafe { signal::signal(Signal::SIGCHLD, on_child) }?;
            mask.thread_set_mask()?;
            channels.into_iter().for_each(|channel| drop(channel.hand_over()));
            return Ok(Ended { status, was_interrupted });
        }
        // The signals that were read above may have included the child's end.
        if child.try_wait()?.is_none() {
            let sources = channels.iter().map(|channel| channel.reader.as_fd()).chain([signals.as_fd()]);
            let mut sources: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
            let has_a_terminal = channels.iter().any(watch::Channel::is_a_terminal);
            let patience = if has_a_terminal { LOOK_AT_A_TERMINAL_IN_MILLISECONDS } else { SILENCE_IN_MILLISECONDS };
            silence = if poll(&mut sources, patience) == Ok(0) { silence + patience } else { 0 };
            if silence >= SILENCE_IN_MILLISECONDS {
                watcher.iter_mut().for_each(|watcher| watcher.silence());
                silence = 0;
            }
        }
    }
}

impl Ended {
    /// Whether SIGKILL ended the command, which is how the kernel ends a process when memory runs out.
    pub fn was_killed(&self) -> bool {
        self.status.signal() == Some(Signal::SIGKILL as i32)
    }

    /// Gives the exit code. After a signal this process ends by the same one, so that a shell's loop stops on Ctrl-C.
    pub fn pass_on(self) -> i32 {
        let Some(number) = self.status.signal() else { return self.status.code().unwrap_or(1) };
        if let Ok(signal) = Signal::try_from(number) {
            // Our own core file would replace the command's.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            // SAFETY: the default action is no handler.
            let _ = unsafe { signal::signal(signal, SigHandler::SigDfl) };
            let _ = signal::raise(signal);
        }
        128 + number
    }
}
