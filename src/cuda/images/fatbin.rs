//! The headers of the fatbins in one stretch of a file.

use object::ReadRef;

use crate::cuda::{Arch, Kind, Suffix, Target};

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const HEADER_SIZE: u64 = 16;
/// The part of an entry's header that every release has.
const ENTRY_SIZE: u64 = 48;
const CHIP_FLAG: u64 = 0x10_0000;
const FAMILY_FLAG: u64 = 0x20_0000;
/// `nvcc -concat` packs several images into one entry, and their headers into its header.
const CONCATENATED: u64 = 0x100;
const FULL_ENTRY_SIZE: usize = 64;
const LONGEST_CONCATENATED_HEADER: u64 = 1 << 20;
const PADDING_STEP: u64 = 4096;

pub struct Fatbin {
    /// From the start of the stretch.
    pub offset: u64,
    pub images: Vec<Target>,
}

/// The error is the place in the file where a header makes no sense.
pub fn read_all<'a>(data: impl ReadRef<'a>, start: u64, size: u64) -> Result<Vec<Fatbin>, u64> {
    let end = start.checked_add(size).filter(|end| data.len().is_ok_and(|length| *end <= length)).ok_or(start)?;
    let bytes = |at: u64, size: u64, limit: u64| {
        at.checked_add(size).filter(|end| *end <= limit).and_then(|_| data.read_bytes_at(at, size).ok()).ok_or(at)
    };

    let mut fatbins = Vec::new();
    let mut at = start;
    while at < end {
        if bytes(at, 1, end)? == [0] {
            at += bytes(at, PADDING_STEP.min(end - at), end)?.iter().take_while(|byte| **byte == 0).count() as u64;
            continue;
        }
        let header = bytes(at, HEADER_SIZE, end)?;
        let (header_size, payload_size) = (number(header, 6, 2), number(header, 8, 8));
        let is_sound = header.starts_with(&MAGIC) && header_size >= HEADER_SIZE;
        let fatbin_end = past(at, header_size, payload_size, end).filter(|_| is_sound).ok_or(at)?;

        let mut images = Vec::new();
        let mut entry_at = at + header_size;
        while entry_at < fatbin_end {
            let entry = bytes(entry_at, ENTRY_SIZE, fatbin_end)?;
            let (header_size, payload_size) = (number(entry, 4, 4), number(entry, 8, 8));
            let next = past(entry_at, header_size, payload_size, fatbin_end)
                .filter(|_| header_size >= ENTRY_SIZE)
                .ok_or(entry_at)?;
            if number(entry, 0, 2) == CONCATENATED {
                images.extend(
                    concatenated(bytes(entry_at, header_size.min(LONGEST_CONCATENATED_HEADER), next)?)
                        .ok_or(entry_at)?,
                );
            } else {
                images.extend(image(entry));
            }
            entry_at = next;
        }
        fatbins.push(Fatbin { offset: at - start, images });
        at = fatbin_end;
    }
    Ok(fatbins)
}

fn past(at: u64, header_size: u64, payload_size: u64, limit: u64) -> Option<u64> {
    at.checked_add(header_size)?.checked_add(payload_size).filter(|end| *end <= limit)
}

/// A little-endian field. What lies beyond the bytes reads as zero.
pub fn number(bytes: &[u8], offset: usize, size: usize) -> u64 {
    bytes.iter().skip(offset).take(size).rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

/// `None` for a kind of entry that is not code which we know.
fn image(entry: &[u8]) -> Option<Target> {
    let kind = match number(entry, 0, 2) {
        1 => Kind::Ptx,
        2 => Kind::Cubin,
        8 => Kind::Lto,
        _ => return None,
    };
    let flags = number(entry, 40, 8);
    let suffix = match (flags & CHIP_FLAG, flags & FAMILY_FLAG) {
        (0, 0) => Suffix::Plain,
        (0, _) => Suffix::Family,
        _ => Suffix::Chip,
    };
    Some(Arch { number: number(entry, 28, 4).try_into().ok()?, suffix }.target(kind))
}

/// After its own header come a count, a size, and the inner headers. Those don't hold their own
/// sizes, so each is found by the version that it shares with the outer one.
fn concatenated(header: &[u8]) -> Option<Vec<Target>> {
    let mut rest = header.get(FULL_ENTRY_SIZE + 8..)?;
    let mut images = Vec::new();
    for _ in 0..number(header, FULL_ENTRY_SIZE, 4) {
        while number(rest, 2, 2) != number(header, 2, 2) {
            rest = rest.get(8..)?;
        }
        let (inner, after) = rest.split_at_checked(FULL_ENTRY_SIZE)?;
        images.extend(image(inner));
        rest = after;
    }
    Some(images)
}
