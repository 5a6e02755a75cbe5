mod copies;
mod exec;
mod files;
mod start;

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::PathBuf;

pub use copies::Copies;
pub use exec::become_command;
pub use files::{
    create_private_folder, file_id, is_executable, is_link, is_link_to, link_file, link_folder, make_executable,
    open_log, private_temp_folder, remove_link, replace_file,
};
use nix::poll::{PollFd, PollFlags, poll};
pub use start::start;

use crate::sys::Environment;

pub const NVCC: &str = "nvcc";
pub const DRIVER_LIBRARY: &str = "libcuda.so.1";

/// The running program, even after an upgrade has replaced its file.
pub fn own_executable() -> std::io::Result<PathBuf> {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() { Ok(link) } else { std::env::current_exe() }
}

pub fn host_name(_: &Environment) -> OsString {
    nix::unistd::gethostname().unwrap_or_default()
}

/// False for a full pipe that nobody reads, where a write would hang the build.
pub fn stderr_takes_writes() -> bool {
    let stderr = std::io::stderr();
    poll(&mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)], 1000_u16) != Ok(0)
}

/// cmd.exe doesn't run here, so there is no code page to follow.
pub fn encode_for_cmd(text: &str) -> Option<Vec<u8>> {
    Some(text.into())
}
