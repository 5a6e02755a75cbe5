//! The members of a wheel, unpacked one at a time into a temporary file.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::advice::{Error, Result};
use crate::cuda::images::MAGIC_SIZE;
use crate::sys::text;

pub const MAGIC: &[u8] = b"PK\x03\x04";
const LIMIT_IN_GIB: u64 = 16;

type Wheel = ZipArchive<BufReader<File>>;

pub fn open(path: &Path, file: File) -> Result<Wheel> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|cause| cannot_unpack(path, cause))?;
    let mut size: u64 = 0;
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(|cause| cannot_unpack(path, cause))?;
        size = size.saturating_add(member.size());
    }
    if size > LIMIT_IN_GIB << 30 {
        return Err(Error::new(format!("{} unpacks to over {LIMIT_IN_GIB} GiB", text::of(path)))
            .hint("if you trust it, unzip it and check the folder"));
    }
    Ok(archive)
}

/// Gives the member's path below the wheel's, and its content. Gives `None` where `is_wanted` rejects
/// that path and the first bytes.
pub fn unpack(
    archive: &mut Wheel,
    wheel: &Path,
    index: usize,
    is_wanted: fn(&Path, &[u8]) -> bool,
) -> Result<Option<(PathBuf, File)>> {
    let member = archive.by_index(index).map_err(|cause| cannot_unpack(wheel, cause))?;
    if !member.is_file() {
        return Ok(None);
    }
    // The name is only shown. Nothing is written under it.
    let path = wheel.join(text::of_bytes(member.name_raw()).trim_start_matches(['/', '\\']));
    let stated_size = member.size();
    // One byte more reaches the checksum, or shows that the stated size was false.
    let mut content = member.take(stated_size + 1);

    let mut start = Vec::new();
    content.by_ref().take(MAGIC_SIZE).read_to_end(&mut start).map_err(|cause| cannot_unpack(&path, cause))?;
    if !is_wanted(&path, &start) {
        return Ok(None);
    }
    let mut copy = tempfile::tempfile().map_err(|cause| no_room(&path, &cause))?;
    copy.write_all(&start).map_err(|cause| no_room(&path, &cause))?;
    match io::copy(&mut content, &mut copy) {
        Ok(_) if content.limit() == 0 => Err(cannot_unpack(&path, "it is larger than the wheel says")),
        Ok(_) => Ok(Some((path, copy))),
        // The decoder's own errors have no number.
        Err(cause) if cause.raw_os_error().is_some() => Err(no_room(&path, &cause)),
        Err(cause) => Err(cannot_unpack(&path, cause)),
    }
}

fn cannot_unpack(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot unpack {}: {cause}", text::of(path)))
        .hint("build or download the wheel again, or unzip it and check the folder")
}

fn no_room(path: &Path, cause: &io::Error) -> Error {
    Error::io("make a temporary copy of", path, cause).hint("point TMPDIR at a folder with free space")
}
