mod copies;
mod files;
mod inputs;
mod parent;
mod start;
mod watch;

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

pub use copies::Copies;
pub use files::*;
pub use inputs::Inputs;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{UsageWho, getrusage};
pub use parent::run_as_parent;
pub use start::{become_command, end_with_us, start};

use crate::sys::Environment;

pub const NVCC: &str = "nvcc";
pub const DRIVER_LIBRARY: &str = "libcuda.so.1";

/// The running program, even after an upgrade has replaced its file.
pub fn own_executable() -> std::io::Result<PathBuf> {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() { Ok(link) } else { std::env::current_exe() }
}

/// The most memory, in bytes, that any one process below us has used and then ended.
pub fn peak_of_children() -> u64 {
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or(0, |usage| usage.max_rss() as u64 * 1024)
}

pub fn host_name(_: &Environment) -> OsString {
    nix::unistd::gethostname().unwrap_or_default()
}

/// False for a pipe that stays full for longer than `patience`. With none, this waits until it is read.
pub fn stderr_takes_writes(patience: Option<Duration>) -> bool {
    let stderr = std::io::stderr();
    let timeout = patience.and_then(|patience| patience.try_into().ok()).unwrap_or(PollTimeout::NONE);
    poll(&mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)], timeout) != Ok(0)
}

/// cmd.exe doesn't run here, so there is no code page to follow.
pub fn encode_for_cmd(text: &str) -> Option<Vec<u8>> {
    Some(text.into())
}
