//! The libraries that NVIDIA's wheels bring to a Python.

use std::path::{Path, PathBuf};

use super::Packages;
use crate::cuda::Library;
use crate::sys::glob;
use crate::sys::text::Packed;
use crate::toolkit::contents::LibraryFiles;

impl Packages {
    /// Only a library that was built for this major of CUDA.
    pub fn library(&self, library: Library, major: u64) -> Option<LibraryFiles> {
        self.nvidia.iter().map(Packed::path).find_map(|nvidia| {
            // From CUDA 13, most wheels share one folder that names the major.
            let shared = || LibraryFiles::below(&nvidia.join(format!("cu{major}")), library);
            let Some(own) = own_folder(nvidia, &library.wheel(), major) else { return shared() };
            let mut files = LibraryFiles::below(&own, library).or_else(shared)?;
            files.lib.extend(own_folder(nvidia, "nvjitlink", major).map(|folder| Packed::new(folder.join("lib"))));
            Some(files)
        })
    }
}

/// The folder is the same for each major, so only the wheel's name tells which it holds.
fn own_folder(nvidia: &Path, wheel: &str, major: u64) -> Option<PathBuf> {
    let records = glob(nvidia.parent()?, &format!("nvidia_{wheel}_cu{major}-*.dist-info"));
    (!records.is_empty()).then(|| nvidia.join(wheel))
}
