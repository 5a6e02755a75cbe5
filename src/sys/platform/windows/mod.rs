pub mod command_line;
mod copies;
mod exec;
mod files;

use std::ffi::OsString;
use std::path::PathBuf;
use std::ptr::null;

pub use copies::Copies;
pub use exec::{become_command, run_as_parent, run_with_spelled_arguments};
pub use files::*;
use windows_sys::Win32::Globalization::{CP_UTF8, GetOEMCP, WC_NO_BEST_FIT_CHARS, WideCharToMultiByte};
use windows_sys::Win32::System::Console::GetConsoleOutputCP;

use crate::sys::Environment;

pub const NVCC: &str = "nvcc.exe";
pub const DRIVER_LIBRARY: &str = "nvcuda.dll";

/// A compile's processes are not followed here, so its share of the memory is never measured.
pub fn peak_of_children() -> u64 {
    0
}

pub fn own_executable() -> std::io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn host_name(environment: &Environment) -> OsString {
    environment.get("COMPUTERNAME").unwrap_or_default()
}

pub fn stderr_takes_writes(_patience: Option<std::time::Duration>) -> bool {
    true
}

/// Text as cmd.exe reads it from a pipe. `None` when the console's code page lacks a character.
pub fn encode_for_cmd(text: &str) -> Option<Vec<u8>> {
    // SAFETY: neither call takes an argument. The first gives 0 when there is no console.
    let code_page = unsafe { Some(GetConsoleOutputCP()).filter(|page| *page != 0).unwrap_or_else(|| GetOEMCP()) };
    if text.is_ascii() || code_page == CP_UTF8 {
        return Some(text.into());
    }
    let wide: Vec<u16> = text.encode_utf16().collect();
    let mut bytes = vec![0; wide.len() * 4];
    let (wide_length, capacity) = (wide.len().try_into().ok()?, bytes.len().try_into().ok()?);
    let mut was_lossy = 0;
    // SAFETY: both lengths are those of the buffers that they follow.
    let length = unsafe {
        WideCharToMultiByte(
            code_page,
            WC_NO_BEST_FIT_CHARS,
            wide.as_ptr(),
            wide_length,
            bytes.as_mut_ptr(),
            capacity,
            null(),
            &raw mut was_lossy,
        )
    };
    bytes.truncate(length.try_into().ok()?);
    (length > 0 && was_lossy == 0).then_some(bytes)
}

/// A pipe can't be looked into here, so only a command that names its standard input is known to read it.
pub struct Inputs;

impl Inputs {
    pub fn inherited() -> Self {
        Self
    }

    pub fn rewind(&self) -> bool {
        true
    }
}
