//! The folder that holds our downloads. Each appears whole, by one rename, or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::replace_in_files;
use crate::advice::{Error, Result};
use crate::report;
use crate::sys::{Environment, folders, glob, lock, platform, text};
use crate::toolkit::contents::FETCHED_MARKER;
use crate::toolkit::facts::downloads::{Contents, FORMAT, Fetched, Marker, UNFINISHED};

const DATA_VARIABLE: &str = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_DATA_HOME" };
/// An hour lets another process fetch a gigabyte over a slow link. After that we download too, and the first download
/// to finish is kept.
const PATIENCE: Duration = Duration::from_secs(3600);

impl Fetched {
    /// The folder is renamed first, so that it stops looking usable at once, however long the deleting takes.
    pub fn remove(&self) -> Result<()> {
        let aside = self.folder.with_file_name(format!("{UNFINISHED}{}", self.contents.folder_name()));
        let _ = fs::remove_dir_all(&aside);
        let removed = fs::rename(&self.folder, &aside).and_then(|()| fs::remove_dir_all(&aside));
        removed.map_err(|cause| Error::io("remove", &self.folder, &cause).hint("check the folder's permissions"))
    }
}

/// A download that is not yet in the store. It is deleted unless it is published.
pub struct Staged(tempfile::TempDir);

impl Staged {
    /// This folder doesn't exist until the download makes it.
    pub fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }
}

/// The store, held by this process alone.
pub struct Store {
    pub folder: PathBuf,
    _turn: File,
}

impl Store {
    pub fn open(environment: &Environment) -> Result<Self> {
        let is_usable = |folder: &PathBuf| platform::can_write_in(folder) && platform::can_execute_in(folder);
        let base = folders::first_that_suits(environment, is_usable);
        let hint = &*format!("set {DATA_VARIABLE} to a folder that you can write to and run programs from");
        let folder =
            base.ok_or_else(|| Error::new("there is no folder to download into").hint(hint))?.join(folders::DOWNLOADS);
        let turn = fs::create_dir_all(&folder).and_then(|()| lock::open(&folder.join(".lock")));
        let turn = turn.map_err(|cause| Error::io("write to", &folder, &cause).hint(hint))?;

        let first_try = turn.try_lock();
        if matches!(first_try, Err(fs::TryLockError::WouldBlock)) {
            report::say("waiting for another nvcc-shim to finish its download");
        }
        if first_try.is_ok() || lock::acquire(|| turn.try_lock(), PATIENCE) {
            // We hold the lock, so any unfinished folder was left by a process that was killed.
            glob(&folder, &format!("{UNFINISHED}*")).iter().for_each(|path| drop(fs::remove_dir_all(path)));
        }
        Ok(Self { folder, _turn: turn })
    }

    /// A folder that nothing takes for a download, and that goes when it is dropped.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&self.folder).map_err(|cause| self.cannot_write(&cause))
    }

    pub fn stage(&self) -> Result<Staged> {
        self.scratch().map(Staged)
    }

    pub fn publish(&self, finished: &Path, contents: Contents) -> Result<Fetched> {
        let folder = self.folder.join(contents.folder_name());
        let marker = text::json(&Marker { format: FORMAT, contents: contents.clone() }) + "\n";
        let published = replace_in_files(finished, "lib/pkgconfig/*.pc", finished.as_os_str(), folder.as_os_str())
            .and_then(|()| fs::write(finished.join(FETCHED_MARKER), marker))
            .and_then(|()| fs::rename(finished, &folder));
        match published {
            // Where the file system has no locks, another process may have been first.
            Err(cause) if !folder.join(FETCHED_MARKER).is_file() => Err(self.cannot_write(&cause)),
            _ => Ok(Fetched { folder, contents }),
        }
    }

    pub fn cannot_write(&self, cause: &io::Error) -> Error {
        Error::io("write to", &self.folder, cause)
            .hint(format!("free some space there, or set {DATA_VARIABLE} to another folder"))
    }
}
