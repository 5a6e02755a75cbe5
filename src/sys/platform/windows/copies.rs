//! Rewritten options files, in the user's own temporary folder until nvcc has ended.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::Duration;

use tempfile::TempPath;
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

const PREFIX: &str = "optf";
/// An older copy belongs to a shim that was killed. nvcc reads its own as it starts.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Copies(Vec<TempPath>);

impl Copies {
    pub fn add(&mut self, content: &[impl AsRef<[u8]>]) -> io::Result<OsString> {
        let folder = super::private_folder_in(&std::env::temp_dir());
        super::claim_private_folder(&folder)?;
        if self.0.is_empty() {
            sweep(&folder);
        }
        let mut file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(folder)?;
        content.iter().try_for_each(|piece| file.write_all(piece.as_ref()))?;
        let name = name_for_nvcc(file.path());
        self.0.push(file.into_temp_path());
        Ok(name)
    }
}

fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) && age > Some(ABANDONED_AFTER) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// nvcc.exe reads names in the system's code page. A short name is ASCII, where the disk has one.
fn name_for_nvcc(path: &Path) -> OsString {
    if path.as_os_str().is_ascii() {
        return path.into();
    }
    let long: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut short = [0; 1024];
    // SAFETY: `long` is NUL-terminated, and the length is that of `short`.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), short.len() as u32) };
    short.get(..length as usize).filter(|name| !name.is_empty()).map_or_else(|| path.into(), OsString::from_wide)
}
