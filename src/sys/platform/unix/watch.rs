//! The channels that carry a child's output to us. The child can't tell them from our own streams: a terminal is
//! replaced by a terminal, and two streams that led to one place still do.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::openpty;
use nix::sys::stat::fstat;
use nix::sys::termios::{LocalFlags, OutputFlags, SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::ttyname;

use crate::sys::processes::Process;
use crate::sys::watcher::{Stream, Watcher};

/// This many reads empty any pipe. The limit keeps a daemon that goes on writing from holding us for ever.
const MOST_READS_AT_THE_END: usize = 64;

pub(super) struct Channel {
    stream: Stream,
    pub reader: File,
    /// The modes of the child's terminal, as we last saw them. A pipe has none.
    modes: Option<Termios>,
    /// The path of the child's terminal.
    terminal: Option<PathBuf>,
}

/// Points the command's output at new channels.
pub(super) fn connect(command: &mut Command) -> io::Result<Vec<Channel>> {
    let place = |stream: BorrowedFd<'_>| fstat(stream).ok().map(|file| (file.st_dev, file.st_ino));
    let (errors, errors_writer) = Channel::open(Stream::Stderr)?;
    if place(io::stdout().as_fd()) == place(io::stderr().as_fd()) {
        command.stdout(errors_writer.try_clone()?).stderr(errors_writer);
        return Ok(vec![errors]);
    }
    let (output, output_writer) = Channel::open(Stream::Stdout)?;
    command.stdout(output_writer).stderr(errors_writer);
    Ok(vec![output, errors])
}

fn own(stream: Stream) -> io::Result<OwnedFd> {
    match stream {
        Stream::Stdout => io::stdout().as_fd().try_clone_to_owned(),
        Stream::Stderr => io::stderr().as_fd().try_clone_to_owned(),
    }
}

fn terminal_like(own: &OwnedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    let mut settings = tcgetattr(own)?;
    // The real terminal turns line feeds into line ends, and that must not be done twice.
    settings.output_flags.remove(OutputFlags::OPOST);
    let pty = openpty(None, &settings)?;
    for end in [&pty.master, &pty.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    }
    Ok((pty.master, pty.slave))
}

impl Channel {
    fn open(stream: Stream) -> io::Result<(Self, OwnedFd)> {
        let own = own(stream)?;
        // Where no terminal can be had, the output only loses its colours.
        let (reader, writer) = match own.is_terminal().then(|| terminal_like(&own)) {
            Some(Ok(ends)) => ends,
            _ => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        };
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (modes, terminal) = (tcgetattr(&reader).ok(), ttyname(&writer).ok());
        let channel = Self { stream, modes, terminal, reader: reader.into() };
        channel.follow_window_size();
        Ok((channel, writer))
    }

    pub fn follow_window_size(&self) {
        let Ok(own) = own(self.stream) else { return };
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: both requests take a pointer to a `winsize`, and they only fail on a pipe.
        unsafe {
            if libc::ioctl(own.as_raw_fd(), libc::TIOCGWINSZ, &raw mut size) == 0 {
                libc::ioctl(self.reader.as_raw_fd(), libc::TIOCSWINSZ, &raw const size);
            }
        }
    }

    pub fn is_a_terminal(&self) -> bool {
        self.modes.is_some()
    }

    /// curses sets its modes on the terminal that it writes to, and reads its keys from the real one.
    fn follow_modes(&mut self) -> Option<()> {
        let mut modes = tcgetattr(&self.reader).ok().filter(|modes| Some(modes) != self.modes.as_ref())?;
        self.modes = Some(modes.clone());
        let own = own(self.stream).ok()?;
        modes.output_flags |= tcgetattr(&own).ok()?.output_flags & OutputFlags::OPOST;
        tcsetattr(&own, SetArg::TCSADRAIN, &modes).ok()
    }

    /// A pager takes its keys from the terminal that its errors go to, which is ours. Any other program reads the real
    /// one, and must not lose a key to us.
    fn pass_keys_to_a_pager(&mut self) -> Option<()> {
        self.modes.as_ref().filter(|modes| !modes.local_flags.contains(LocalFlags::ICANON))?;
        let (mut own, terminal) = (File::from(own(self.stream).ok()?), self.terminal.as_deref()?);
        let has_keys = poll(&mut [PollFd::new(own.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1);
        let is_a_pager = |process: Process| process.is(&["more"]) || process.has_opened_to_read(terminal);
        (has_keys && Process::this().family().into_iter().any(is_a_pager)).then_some(())?;
        let mut keys = [0; 256];
        let length = own.read(&mut keys).ok()?;
        self.reader.write_all(&keys[..length]).ok()
    }

    /// A job that the child has left in the background would die at its next write, so `cat` takes our place.
    pub fn hand_over(self) -> io::Result<()> {
        fcntl(&self.reader, FcntlArg::F_SETFL(OFlag::empty()))?;
        let mut relay = Command::new("cat");
        relay.stdin(self.reader).stdout(own(self.stream)?).stderr(Stdio::null()).current_dir("/").process_group(0);
        relay.spawn().map(drop)
    }

    /// Hands on what there is to read, and tells whether the channel stays open. When the watcher fails, the channel
    /// closes, so that the child learns of a reader that has gone.
    pub fn pump(&mut self, watcher: &mut dyn Watcher) -> bool {
        self.follow_modes();
        self.pass_keys_to_a_pager();
        let mut buffer = [0; 16 << 10];
        for _ in 0..MOST_READS_AT_THE_END {
            match self.reader.read(&mut buffer) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break,
                Ok(length) if length > 0 && watcher.output(self.stream, &buffer[..length]).is_ok() => {}
                _ => return false,
            }
        }
        true
    }
}
