//! The log's files: appending a record among many writers, rotation, and reading back.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{LOG_FORMAT, LogRecord};
use crate::advice::{self, Error};
use crate::sys::{lock, platform};

const ROTATE_AT: u64 = 10 << 20;
/// A writer that was stopped while it held the lock must not stop the other compiles.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// The older half of the log.
fn rotated(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(".1");
    name.into()
}

pub fn append(path: &Path, record: &str) -> io::Result<()> {
    let line = format!("{record}\n");
    let mut file = open(path, line.len() as u64 + 1)?;
    // Appends are whole without the lock on a local disk, but not on NFS.
    let is_locked = lock::acquire(|| file.try_lock(), LOCK_PATIENCE);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return file.write_all(line.as_bytes());
    }

    // A record that was cut short must not take this one with it. Without the lock, the last
    // byte may be from the middle of another writer's record.
    let follows_torn_line = is_locked && metadata.len() > 0 && last_byte(&mut file).is_ok_and(|byte| byte != b'\n');
    let line = if follows_torn_line { format!("\n{line}") } else { line };
    file.write_all(line.as_bytes())?;

    // Writers that hold the file open go on in it under its new name, so no record is lost.
    if metadata.len() >= ROTATE_AT && is_still_at(file.try_clone()?, path) {
        let _ = fs::rename(path, rotated(path));
    }
    Ok(())
}

#[derive(Default)]
pub struct Reading {
    /// The records, oldest first: each as it was written, with any keys that we don't know, and as we understand it.
    pub records: Vec<(Value, LogRecord)>,
    pub damaged: usize,
    /// How many records a later release wrote in a later format.
    pub newer: usize,
}

pub fn read(path: &Path) -> advice::Result<Reading> {
    let mut reading = Reading::default();
    for file in [&rotated(path), path] {
        let content = read_file(file).map_err(|cause| {
            Error::io("read the log", file, &cause).hint("NVCC_SHIM_LOG must name a file that you can read")
        })?;
        content.split(|byte| *byte == b'\n').for_each(|line| reading.add_line(line));
    }
    Ok(reading)
}

impl Reading {
    fn add_line(&mut self, line: &[u8]) {
        // An editor may have added a byte order mark.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        if line.is_empty() {
            return;
        }
        let value: Value = serde_json::from_slice(line).unwrap_or_default();
        match (value["format"].as_u64(), LogRecord::deserialize(&value)) {
            (Some(LOG_FORMAT), Ok(record)) => self.records.push((value, record)),
            (Some(format), _) if format > LOG_FORMAT => self.newer += 1,
            _ => self.damaged += 1,
        }
    }
}

/// A file of the log, or nothing where there is none. The lock keeps half-written records out, and
/// on Windows a read fails without it.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    match path.metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        Ok(metadata) if !metadata.is_file() => return Err(io::Error::other("it is not a regular file")),
        _ => {}
    }
    let (mut file, mut content) = (File::open(path)?, Vec::new());
    lock::acquire(|| file.try_lock_shared(), LOCK_PATIENCE);
    file.read_to_end(&mut content)?;
    Ok(content)
}

fn open(path: &Path, length: u64) -> io::Result<File> {
    match (platform::open_log(path, length), path.parent()) {
        (Err(cause), Some(folder)) if cause.kind() == io::ErrorKind::NotFound => {
            platform::create_private_folder(folder)?;
            platform::open_log(path, length)
        }
        (result, _) => result,
    }
}

fn last_byte(file: &mut File) -> io::Result<u8> {
    let mut byte = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut byte)?;
    Ok(byte[0])
}

/// Whether the open file still has this path. False after a rotation, and for a link such as `/dev/stderr`.
fn is_still_at(file: File, path: &Path) -> bool {
    let ours = same_file::Handle::from_file(file);
    !path.is_symlink() && ours.is_ok_and(|ours| same_file::Handle::from_path(path).is_ok_and(|named| named == ours))
}
