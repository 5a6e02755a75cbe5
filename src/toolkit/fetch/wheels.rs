//! Fetches NVIDIA's wheels, from the index that the user's pip or uv is set to.

use std::path::Path;
use std::{fs, io};

use super::folder::{DownloadFolder, Staged};
use super::installer::install_wheel;
use super::{FetchFailure, FetchResult, Fetcher, NVIDIAS_LICENCE, SourceClient};
use crate::advice::{Error, Result};
use crate::cuda::{Part, Release, Releases};
use crate::resolve::PartFiles;
use crate::sys::{Environment, glob, platform, text};

pub struct Wheels<'a> {
    python: &'a Path,
    environment: &'a Environment,
    folder: &'a DownloadFolder,
}

impl<'a> Wheels<'a> {
    pub fn open(fetcher: &'a Fetcher<'a>, folder: &'a DownloadFolder) -> Result<Self> {
        let python = fetcher.python.as_ref().ok_or_else(|| Error::new("cannot fetch a wheel: there is no Python"))?;
        Ok(Self { python, environment: fetcher.environment, folder })
    }
}

impl SourceClient for Wheels<'_> {
    fn toolkit(&self, releases: Releases, _: &[Part]) -> FetchResult<Staged> {
        Err(FetchFailure::lacking(Error::new(format!("no wheel holds all of {}", releases.as_download()))))
    }

    fn parts(&self, cuda: Release, parts: &[Part]) -> FetchResult<Option<(Staged, Vec<Part>)>> {
        let what = format!("{} for CUDA {cuda}", text::list(parts, ", "));
        self.folder.announce(&what, "Python's index", NVIDIAS_LICENCE);
        let staged = self.folder.stage()?;
        for part in parts {
            let (wheel, packages) = (requirement(*part, cuda), staged.root().with_file_name(part.to_string()));
            match install_wheel(&wheel, &packages, self.python, self.environment) {
                Ok(()) => join(&packages, &staged.root()).map_err(|cause| self.folder.cannot_write(&cause))?,
                Err(output) if output.lacks_wheel() => {}
                Err(output) => {
                    return Err(Error::new(format!("cannot fetch the wheel {wheel}"))
                        .detail(output.first_line())
                        .into());
                }
            }
        }
        let present: Vec<_> =
            parts.iter().copied().filter(|it| PartFiles::below(&staged.root(), *it).is_some()).collect();
        Ok((!present.is_empty()).then_some((staged, present)))
    }
}

/// Each library numbers its own versions, and NVIDIA's `cuda-toolkit` knows which of them belong to a release.
fn requirement(part: Part, cuda: Release) -> String {
    match part.archives().next() {
        Some(_) => format!("cuda-toolkit[{part}]=={cuda}.*"),
        None => format!("nvidia-{}-cu{}", part.wheel(), cuda.major),
    }
}

/// Moves the files of all the wheels into one `include` and one `lib`, where each library finds those that it loads.
fn join(packages: &Path, root: &Path) -> io::Result<()> {
    for name in ["include", "lib"] {
        let folder = root.join(name);
        fs::create_dir_all(&folder)?;
        for file in glob(packages, &format!("nvidia/*/{name}/*")) {
            let place = folder.join(file.file_name().unwrap_or_default());
            if !place.exists() {
                fs::rename(file, place)?;
            }
        }
    }
    // A wheel can't hold the link, such as `libnccl.so`, by which the linker finds a library.
    for file in glob(root, "lib/*.so.*") {
        let name = text::file_name(&file);
        let link = file.with_file_name(format!("{}.so", name.split(".so.").next().unwrap_or_default()));
        if !link.exists() {
            platform::link_file(name.as_ref(), &link)?;
        }
    }
    Ok(())
}
