//! Little-endian fields and parts of files, with their bounds checked.

use std::ops::Range;

use object::ReadRef;

fn array_at<const SIZE: usize>(bytes: &[u8], offset: usize) -> Option<[u8; SIZE]> {
    bytes.get(offset..)?.first_chunk().copied()
}

pub fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    array_at(bytes, offset).map(u16::from_le_bytes)
}

pub fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    array_at(bytes, offset).map(u32::from_le_bytes)
}

pub fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    array_at(bytes, offset).map(u64::from_le_bytes)
}

/// A part of a file, such as a section or an archive's member, read only where it is looked at.
#[derive(Clone, Copy)]
pub struct Stretch<R> {
    file: R,
    pub start: u64,
    pub size: u64,
}

impl<'a, R: ReadRef<'a>> Stretch<R> {
    pub fn whole(file: R) -> Self {
        Self { file, start: 0, size: file.len().unwrap_or(0) }
    }

    /// Gives `None` where the part would reach past the end.
    pub fn part(self, offset: u64, size: u64) -> Option<Self> {
        let end = offset.checked_add(size)?;
        (end <= self.size).then(|| Self { file: self.file, start: self.start + offset, size })
    }

    pub fn bytes(self, offset: u64, size: u64) -> Option<&'a [u8]> {
        let part = self.part(offset, size)?;
        self.file.read_bytes_at(part.start, part.size).ok()
    }

    /// Gives fewer than `size` bytes where the stretch ends first.
    pub fn bytes_up_to(self, offset: u64, size: u64) -> &'a [u8] {
        self.bytes(offset, size.min(self.size.saturating_sub(offset))).unwrap_or_default()
    }

    /// The offset of the next byte that is not zero, or of the end.
    pub fn skip_zeros(self, mut offset: u64) -> u64 {
        const STEP: u64 = 4096;
        while self.bytes(offset, 1) == Some(&[0]) {
            let zeros = self.bytes_up_to(offset, STEP).iter().take_while(|byte| **byte == 0).count();
            offset += zeros.max(1) as u64;
        }
        offset
    }
}

impl<'a, R: ReadRef<'a>> ReadRef<'a> for Stretch<R> {
    fn len(self) -> Result<u64, ()> {
        Ok(self.size)
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        self.bytes(offset, size).ok_or(())
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        let size = range.end.checked_sub(range.start).ok_or(())?;
        let part = self.part(range.start, size).ok_or(())?;
        self.file.read_bytes_at_until(part.start..part.start + part.size, delimiter)
    }
}
