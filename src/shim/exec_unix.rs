//! Starts the real nvcc: in this process's place, or as its child.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use crate::rewrite::nvcc::Argument;
use crate::sys::Environment;
use crate::sys::platform::{self, Ended};
use crate::sys::watcher::Watcher;

pub fn run_compiler(
    nvcc: &Path,
    arguments: &[Argument],
    original: &[OsString],
    environment: &Environment,
    watcher: Option<&mut dyn Watcher>,
) -> io::Result<Ended> {
    let texts: Vec<&OsStr> = arguments.iter().map(|argument| argument.text(original)).collect();
    platform::run_as_parent(nvcc.as_os_str(), &texts, environment, watcher)
}

/// Returns only on failure. nvcc finds its toolkit from `argv[0]`, so that is its full path.
pub fn become_compiler(
    nvcc: &Path,
    arguments: &[Argument],
    original: &[OsString],
    environment: &Environment,
) -> io::Result<i32> {
    let texts: Vec<&OsStr> = arguments.iter().map(|argument| argument.text(original)).collect();
    platform::become_command(nvcc.as_os_str(), &texts, environment)
}
