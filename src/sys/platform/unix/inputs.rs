//! The streams that a command inherits to read from, and whether a second run of it would find the same in them.

use std::os::fd::{AsRawFd, BorrowedFd, RawFd};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{Whence, isatty, lseek};

use crate::sys::glob;

pub struct Inputs(Vec<(BorrowedFd<'static>, State)>);

#[derive(PartialEq, Eq)]
enum State {
    File { position: libc::off_t },
    Pipe { waiting: libc::c_int, is_closed: bool },
}

impl Inputs {
    pub fn inherited() -> Self {
        let numbers = glob("/dev/fd".as_ref(), "*").into_iter().filter(|path| path.exists());
        let numbers = numbers.filter_map(|path| path.file_name()?.to_str()?.parse::<RawFd>().ok());
        // SAFETY: each is open now, and only the inherited ones are kept, which nothing in this process closes.
        let streams =
            numbers.filter(|number| ![1, 2].contains(number)).map(|number| unsafe { BorrowedFd::borrow_raw(number) });
        let is_an_inherited_input = |stream: &BorrowedFd<'_>| {
            fcntl(stream, FcntlArg::F_GETFD).is_ok_and(|flags| flags & FdFlag::FD_CLOEXEC.bits() == 0)
                && fcntl(stream, FcntlArg::F_GETFL).is_ok_and(|flags| flags & OFlag::O_WRONLY.bits() == 0)
                && isatty(stream) != Ok(true)
        };
        Self(streams.filter(is_an_inherited_input).map(|stream| (stream, state_of(stream))).collect())
    }

    /// Sets each file back to where it stood. False where a pipe may have been read from.
    pub fn rewind(&self) -> bool {
        self.0.iter().all(|(stream, before)| match before {
            State::File { position } => lseek(stream, *position, Whence::SeekSet).is_ok(),
            State::Pipe { .. } => state_of(*stream) == *before,
        })
    }
}

fn state_of(stream: BorrowedFd<'_>) -> State {
    if let Ok(position) = lseek(stream, 0, Whence::SeekCur) {
        return State::File { position };
    }
    let mut waiting: libc::c_int = 0;
    // SAFETY: FIONREAD takes a pointer to an int.
    unsafe { libc::ioctl(stream.as_raw_fd(), libc::FIONREAD, &raw mut waiting) };
    let mut polled = [PollFd::new(stream, PollFlags::empty())];
    State::Pipe { waiting, is_closed: poll(&mut polled, PollTimeout::ZERO) == Ok(1) }
}
