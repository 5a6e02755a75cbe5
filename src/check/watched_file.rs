//! A file that is read piece by piece, and remembers a read that the machine failed.
//!
//! `object` gives one error for bytes that a file lacks and for bytes that can't be had. Only the
//! first is damage.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use object::{ReadCache, ReadRef};

pub struct WatchedFile {
    cache: ReadCache<Recorder>,
    has_failed: Cell<bool>,
}

impl WatchedFile {
    pub fn new(file: File) -> Self {
        Self { cache: ReadCache::new(Recorder { file, error: None }), has_failed: Cell::new(false) }
    }

    /// An error means that whatever was concluded from the file is void.
    pub fn finish(self) -> io::Result<()> {
        match self.cache.into_inner().error {
            Some(cause) => Err(cause),
            // The file gave no error, so the cache found no room.
            None if self.has_failed.get() => Err(io::ErrorKind::OutOfMemory.into()),
            None => Ok(()),
        }
    }
}

impl<'a> ReadRef<'a> for &'a WatchedFile {
    fn len(self) -> Result<u64, ()> {
        self.cache.len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if offset.saturating_add(size) > self.len()? {
            return Err(());
        }
        self.cache.read_bytes_at(offset, size).inspect_err(|()| self.has_failed.set(true))
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        self.cache.read_bytes_at_until(range, delimiter)
    }
}

struct Recorder {
    file: File,
    error: Option<io::Error>,
}

impl Recorder {
    fn record(&mut self, cause: io::Error) -> io::Error {
        let kind = cause.kind();
        self.error = Some(cause);
        kind.into()
    }
}

impl Read for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).map_err(|cause| self.record(cause))
    }
}

impl Seek for Recorder {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position).map_err(|cause| self.record(cause))
    }
}
