//! Fetches from NVIDIA's redistributable archives. Each component is one archive, and each release has a manifest.

mod manifest;
mod mirror;
mod unpack;

use std::env::consts::ARCH;
use std::fmt::Display;
use std::path::Path;
use std::{fs, io};

use manifest::{Archive, Manifest};
use mirror::Mirror;

use super::folder::{DownloadFolder, Staged};
use super::{FetchFailure, FetchResult, NVIDIAS_LICENCE, SourceClient, is_a_jetson};
use crate::advice::{Error, Result};
use crate::cuda::{Catalogue, Part, Release, Releases};
use crate::sys::{Environment, glob, platform, text};
use crate::variables;

/// The server has no index, so each update of a release is asked for. 11.4 had the most, with four.
const LAST_UPDATE: u32 = 4;
/// Starts the name of an unfinished download. The file outlives a kill, so that the next try can resume.
const PARTIAL: &str = ".partial-";

pub struct Archives<'a> {
    mirror: Mirror,
    is_named: bool,
    folder: &'a DownloadFolder,
}

impl<'a> Archives<'a> {
    pub fn open(environment: &Environment, folder: &'a DownloadFolder) -> Result<Self> {
        let is_named = environment.get(variables::REDIST).is_some();
        let mirror = Mirror::open(environment)
            .map_err(|why| Error::new(format!("cannot fetch from {}: {why}", name(is_named))).hint(hint(is_named)))?;
        Ok(Self { mirror, is_named, folder })
    }

    fn error(&self, what: &str, detail: impl Display) -> Error {
        let error = Error::new(format!("cannot fetch {what} from {}", name(self.is_named)));
        error.detail(detail.to_string()).hint(hint(self.is_named))
    }

    fn io_error(&self, what: &str, file: &str, cause: &io::Error) -> Error {
        let mut error = self.error(what, format!("{file}: {cause}"));
        if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            error.hints = self.folder.cannot_write(cause).hints;
            self.remove_partials();
        }
        error
    }

    /// The manifest of the release's newest update that has a compiler for this machine.
    fn manifest(&self, release: Release, what: &str) -> Result<Option<Manifest>> {
        let platform = manifest::platform(cfg!(windows), ARCH, is_a_jetson(), release);
        let mut refusal = None;
        for name in (0..=LAST_UPDATE).rev().map(|update| format!("redistrib_{release}.{update}.json")) {
            let text = match self.mirror.read_manifest(&name, &self.folder.path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                // A mirror such as an S3 bucket answers so for a file that it lacks.
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                    refusal = Some(self.io_error(what, &name, &cause));
                    continue;
                }
                text => text.map_err(|cause| self.io_error(what, &name, &cause))?,
            };
            let manifest = Manifest::parse(&text, platform).map_err(|why| self.error(what, format!("{name} {why}")))?;
            if manifest.has_compiler() {
                return Ok(Some(manifest));
            }
        }
        refusal.map_or(Ok(None), Err)
    }

    fn fetch(&self, what: &str, archives: Result<Vec<Archive>, String>) -> Result<Staged> {
        let archives = archives.map_err(|why| self.error(what, format!("the manifest {why}")))?;
        let size = archives.iter().map(|archive| archive.size).fold(0, u64::saturating_add).div_ceil(1 << 20);
        self.folder.announce(&format!("{what} ({size} MiB)"), name(self.is_named), NVIDIAS_LICENCE);

        let staged = self.folder.stage()?;
        for archive in &archives {
            let partial = self.folder.path.join(format!("{PARTIAL}{}", archive.sha256));
            let unpacked = self
                .mirror
                .get(archive, &partial)
                .and_then(|file| unpack::unpack(&file, archive.name(), &staged.root()));
            unpacked.map_err(|cause| self.io_error(what, archive.name(), &cause))?;
        }
        arrange(&staged.root()).map_err(|cause| self.folder.cannot_write(&cause))?;
        self.remove_partials();
        Ok(staged)
    }

    fn remove_partials(&self) {
        glob(&self.folder.path, &format!("{PARTIAL}*")).iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

impl SourceClient for Archives<'_> {
    fn toolkit(&self, releases: Releases, parts: &[Part]) -> FetchResult<Staged> {
        let asked = releases.as_download();
        let unknown = Some(releases.oldest).filter(|oldest| *oldest > Catalogue::newest_known());
        for release in Catalogue::published().chain(unknown).rev().filter(|release| releases.contains(*release)) {
            let Some(manifest) = self.manifest(release, &asked)? else { continue };
            let with = text::list(parts.iter().filter(|part| manifest.has(**part)), ", ");
            let what = format!("CUDA {release}{}{with}", if with.is_empty() { "" } else { " with " });
            return Ok(self.fetch(&what, manifest.toolkit(parts))?);
        }
        Err(FetchFailure::lacking(self.error(&asked, "it has no such release for this machine")))
    }

    fn parts(&self, cuda: Release, parts: &[Part]) -> FetchResult<Option<(Staged, Vec<Part>)>> {
        let what = |parts: &[Part]| format!("{} for CUDA {cuda}", text::list(parts, ", "));
        let Some(manifest) = self.manifest(cuda, &what(parts))? else { return Ok(None) };
        let present: Vec<_> = parts.iter().copied().filter(|part| manifest.has(*part)).collect();
        if present.is_empty() {
            return Ok(None);
        }
        Ok(Some((self.fetch(&what(&present), manifest.parts(&present))?, present)))
    }
}

fn name(is_named: bool) -> &'static str {
    if is_named { variables::REDIST } else { "NVIDIA's archives" }
}

fn hint(is_named: bool) -> String {
    match is_named {
        true => format!("check {}, or unset it to use NVIDIA's server", variables::REDIST),
        false => format!("check the network, or name a mirror of NVIDIA's archives in {}", variables::REDIST),
    }
}

/// Moves files from where the archives have them to where nvcc and CMake look.
fn arrange(root: &Path) -> io::Result<()> {
    if cfg!(unix) {
        let has_only_lib = root.join("lib").is_dir() && root.join("lib64").symlink_metadata().is_err();
        return if has_only_lib { platform::link_folder("lib".as_ref(), &root.join("lib64")) } else { Ok(()) };
    }
    for (pattern, folder) in [("lib/*.lib", "lib/x64"), ("lib/*.dll", "bin"), ("visual_studio_integration", "extras")] {
        for old in glob(root, pattern).into_iter().filter(|old| old.exists()) {
            fs::create_dir_all(root.join(folder))?;
            fs::rename(&old, root.join(folder).join(old.file_name().unwrap_or_default()))?;
        }
    }
    Ok(())
}
