//! The parts of CUDA that NVIDIA's wheels bring to a Python.

use std::path::Path;

use super::Packages;
use crate::cuda::{Part, Releases};
use crate::resolve::{PartFiles, SparePart};
use crate::sys::glob;
use crate::sys::text::{self, Packed};

impl Packages {
    pub fn wheels(&self) -> Vec<SparePart> {
        self.nvidia.iter().flat_map(|nvidia| parts_below(nvidia.path())).collect()
    }
}

fn parts_below(nvidia: &Path) -> Vec<SparePart> {
    let spare = |mut files: PartFiles, major| {
        // From CUDA 13 the folder may be there for the runtime's libraries alone.
        let part = files.part;
        let has_import_library =
            |lib: &Packed| glob(lib.path(), "x64/*.lib").iter().any(|file| part.owns(&text::file_name(file)));
        files.lib.retain(|lib| cfg!(unix) || has_import_library(lib));
        SparePart { files, releases: Releases::major(major), is_a_wheel: true }
    };
    // A wheel's folder is the same for each major, so only the wheel's name tells which major it holds.
    let records = glob(nvidia.parent().unwrap_or(nvidia), "nvidia_*_cu*.dist-info");
    let majors_of = |wheel: &str| -> Vec<u64> {
        let start = format!("nvidia_{wheel}_cu");
        records
            .iter()
            .filter_map(|record| text::file_name(record).strip_prefix(&start)?.split('-').next()?.parse().ok())
            .collect()
    };

    let mut spares = Vec::new();
    let nvjitlink = majors_of("nvjitlink");
    for part in Part::all() {
        for major in majors_of(part.wheel()) {
            let Some(mut files) = PartFiles::below(&nvidia.join(part.wheel()), part) else { continue };
            files.lib.extend(nvjitlink.contains(&major).then(|| Packed::new(nvidia.join("nvjitlink").join("lib"))));
            spares.push(spare(files, major));
        }
    }
    // From CUDA 13, most wheels share one folder that names the major.
    for folder in glob(nvidia, "cu*") {
        if let Ok(major) = text::file_name(&folder)["cu".len()..].parse() {
            spares.extend(Part::all().filter_map(|part| Some(spare(PartFiles::below(&folder, part)?, major))));
        }
    }
    spares
}
