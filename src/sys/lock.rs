//! Lets one process at a time do a piece of work. A lock ends with its process, so none goes stale.

use std::fs::{File, TryLockError};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// False where the file system has no locks, or after `patience`: a holder that was stopped must not stop us.
pub fn acquire(try_lock: impl Fn() -> Result<(), TryLockError>, patience: Duration) -> bool {
    let start = Instant::now();
    loop {
        match try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < patience => {
                sleep((start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(200)));
            }
            result => return result.is_ok(),
        }
    }
}

/// Opens the file that stands for a lock. Closing it lets the next process in.
pub fn open(path: &std::path::Path) -> std::io::Result<File> {
    File::options().append(true).read(true).create(true).open(path)
}

/// Waits for a turn, which lasts until the file is dropped.
pub fn take(path: &std::path::Path, patience: Duration) -> Option<File> {
    open(path).ok().filter(|file| acquire(|| file.try_lock(), patience))
}
