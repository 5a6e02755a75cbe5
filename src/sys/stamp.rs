//! Tells cheaply whether a file has changed.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::platform;
use super::text::Packed;

/// A path, and what its file was like.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    path: Packed,
    pub state: String,
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self { path: Packed::new(path), state: state(path) }
    }

    pub fn path(&self) -> &Path {
        self.path.path()
    }

    pub fn is_current(&self) -> bool {
        state(self.path()) == self.state
    }
}

fn state(path: &Path) -> String {
    match fs::metadata(path) {
        Ok(metadata) => format!("{} {}", size_and_time(&metadata), platform::file_id(&metadata)),
        Err(_) => "missing".to_owned(),
    }
}

pub fn size_and_time(metadata: &Metadata) -> String {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    format!("{} {}", metadata.len(), modified.unwrap_or_default().as_nanos())
}
