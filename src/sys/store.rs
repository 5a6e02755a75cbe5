//! The one way in which our own files are stored: as JSON with a format number, and replaced in one step.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{lock, platform, text};

/// Starts the name of a file or a folder that is not finished yet.
pub const UNFINISHED: &str = ".nvcc-shim-new-";

/// A kind of file that one release writes and a later one reads.
pub trait Stored: Serialize + DeserializeOwned {
    /// A file with another number is not read. `tests/data` holds a sample of each released format.
    const FORMAT: u32 = 1;

    /// `None` for a file that is missing, damaged or of another format.
    fn load(path: &Path) -> Option<Self> {
        let file: Versioned<Self> = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        (file.format == Self::FORMAT).then_some(file.content)
    }

    fn to_json(&self) -> String {
        text::json(&Versioned { format: Self::FORMAT, content: self }) + "\n"
    }

    fn save(&self, path: &Path) -> io::Result<()> {
        write_if_changed(path, &self.to_json())
    }

    /// Changes the file while other processes wait for their turn. Nothing is written if nothing changes.
    fn update(path: &Path, change: impl FnOnce(&mut Self)) -> io::Result<()>
    where
        Self: Default,
    {
        let _turn = take_turn(path, Duration::from_secs(2));
        let mut content = Self::load(path).unwrap_or_default();
        let before = content.to_json();
        change(&mut content);
        if content.to_json() == before { Ok(()) } else { content.save(path) }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Waits for the right to write this file, which lasts until the result is dropped.
pub fn take_turn(path: &Path, patience: Duration) -> Option<fs::File> {
    platform::create_private_folder(path.parent()?).ok()?;
    lock::take(&path.with_extension("lock"), patience)
}

/// Replaces a file in one step, so that no reader sees a part of it. The file keeps its permissions, and a new one gets
/// those of any new file.
pub fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    platform::create_private_folder(folder)?;
    let mut file = tempfile::Builder::new().prefix(UNFINISHED).make_in(folder, |new| fs::File::create_new(new))?;
    file.write_all(content.as_ref())?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    Ok(file.persist(path).map(drop)?)
}

/// Leaves a file that has this content alone, so that its time stays and its folder may be read-only.
pub fn write_if_changed(path: &Path, content: &str) -> io::Result<()> {
    let is_current = !path.is_symlink() && fs::read(path).is_ok_and(|current| current == content.as_bytes());
    if is_current { Ok(()) } else { write_whole(path, content) }
}

/// Makes a folder in one step, unless it is there.
pub fn write_folder(folder: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder.parent().ok_or(io::ErrorKind::InvalidInput)?;
    platform::create_private_folder(parent)?;
    let unfinished = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(parent)?;
    fill(unfinished.path())?;
    // Another process may have been first.
    fs::rename(unfinished.path(), folder).or_else(|cause| if folder.is_dir() { Ok(()) } else { Err(cause) })
}
