//! Fetches NVIDIA's wheels, from the index that the user's pip or uv is set to.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::folder::{DownloadFolder, Staged};
use super::package_manager::{ManagerOutput, run};
use super::{FetchFailure, FetchResult, Fetcher, NVIDIAS_LICENCE, SourceClient};
use crate::advice::{Error, Result};
use crate::cuda::{Part, Release, Releases, Source};
use crate::sys::{Environment, glob, platform};

pub struct Wheels<'a> {
    python: &'a Path,
    environment: &'a Environment,
    folder: &'a DownloadFolder,
}

impl<'a> Wheels<'a> {
    pub fn open(fetcher: &Fetcher<'a>, folder: &'a DownloadFolder) -> Result<Self> {
        let python = fetcher.python.ok_or_else(|| Error::new("cannot fetch a wheel: there is no Python"))?;
        Ok(Self { python, environment: fetcher.environment, folder })
    }
}

impl SourceClient for Wheels<'_> {
    fn toolkit(&self, releases: Releases, _: &[Part]) -> FetchResult<Staged> {
        Err(FetchFailure::lacking(Error::new(format!("no wheel holds all of {}", releases.as_download()))))
    }

    fn parts(&self, cuda: Release, parts: &[Part]) -> FetchResult<Option<(Staged, Vec<Part>)>> {
        let Some(&part) = parts.iter().find(|part| Source::NvidiasWheels.specialises_in(**part)) else {
            return Ok(None);
        };
        let wheel = format!("nvidia-{}-cu{}", part.wheel(), cuda.major);
        self.folder.announce(
            &format!("{part} (about 300 MiB) as the wheel {wheel}"),
            "Python's index",
            NVIDIAS_LICENCE,
        );
        let staged = self.folder.stage()?;
        let packages = staged.root().with_file_name("packages");
        install(&wheel, &packages, self.python, self.environment)
            .map_err(|output| Error::new(format!("cannot fetch the wheel {wheel}")).detail(output.first_line()))?;
        // A wheel can't hold the link, such as `libnccl.so`, by which the linker finds a library.
        let add_link =
            |file: &Path| platform::link_file(file.file_name().unwrap_or_default().as_ref(), &file.with_extension(""));
        fs::rename(packages.join("nvidia").join(part.wheel()), staged.root())
            .and_then(|()| glob(&staged.root(), "lib/*.so.?").iter().try_for_each(|file| add_link(file)))
            .map_err(|cause| self.folder.cannot_write(&cause))?;
        Ok(Some((staged, vec![part])))
    }
}

/// Installs into a folder of ours, so that no Python environment changes.
pub fn install(
    requirement: &str,
    folder: &Path,
    python: &Path,
    environment: &Environment,
) -> Result<(), ManagerOutput> {
    let install = |command: &mut Command| {
        // pip refuses `--target` while either setting is on.
        command.env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0");
        run(command.args(["--quiet", "--only-binary", ":all:", requirement, "--target"]).arg(folder))
    };
    // An environment that uv made has no pip.
    install(environment.command(python).args(["-m", "pip", "install"])).or_else(|failure| {
        let Some(uv) = environment.find_program("uv") else { return Err(failure) };
        install(environment.command(uv).args(["pip", "install", "--python"]).arg(python))
    })
}
