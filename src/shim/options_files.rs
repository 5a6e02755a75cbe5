//! Reads the options files that a command names.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;

use crate::rewrite::nvcc::Loaded;

pub fn load(name: &OsStr, limit: usize, drain_pipes: bool) -> Loaded {
    tracing::debug!(?name, drain_pipes, "reading an options file");
    let read = |metadata: fs::Metadata| {
        // nvcc takes a folder for an empty file.
        if metadata.is_dir() {
            return Ok(Loaded::File(Vec::new()));
        } else if !metadata.is_file() && !drain_pipes {
            return Ok(Loaded::Unread);
        } else if metadata.len() > limit as u64 {
            return Ok(Loaded::TooLarge);
        }
        let mut content = Vec::with_capacity(metadata.len() as usize + 1);
        File::open(name)?.take(limit as u64 + 1).read_to_end(&mut content)?;
        Ok(if metadata.is_file() { Loaded::File(content) } else { Loaded::Drained(content) })
    };
    fs::metadata(name).and_then(read).unwrap_or_else(|cause| Loaded::Failed(cause.to_string()))
}
