//! Replaces this process with the real nvcc.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use crate::nvcc::Argument;
use crate::sys::{Environment, platform};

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
