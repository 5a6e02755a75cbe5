//! Fetches toolkits and their parts from the catalogue's sources, into our folder of downloads.

mod archives;
mod conda;
mod folder;
mod package_manager;
mod programs;
mod setuptools;
mod wheels;

use std::fs;
use std::path::{Path, PathBuf};

use crate::advice::{Error, Result};
use crate::cuda::{Catalogue, HostKind, Part, Release, Releases, Source};
use crate::resolve::PartFiles;
use crate::sys::platform::{self, NVCC};
use crate::sys::{Environment, glob, text};
use crate::toolkit::contents::root_of;
use crate::toolkit::facts::downloads::{Contents, Fetched, list};
use crate::toolkit::{Compiler, probe};
use crate::{report, variables};
use folder::{DownloadFolder, Staged};
pub use programs::{can_fetch_tool, fetched_tool};
pub use setuptools::has_setuptools_before;

const NVIDIAS_LICENCE: &str = "NVIDIA's licence (https://docs.nvidia.com/cuda/eula)";

pub struct Fetcher<'a> {
    /// The Python that installs wheels, and that runs `py-rattler` where there is no conda.
    pub python: Option<&'a Path>,
    pub environment: &'a Environment,
}

pub struct FetchFailure {
    pub error: Error,
    /// The source answered, and has no such package. Another release may still be there.
    pub lacks_package: bool,
}

type FetchResult<T> = Result<T, FetchFailure>;

impl FetchFailure {
    fn lacking(error: Error) -> Self {
        Self { error, lacks_package: true }
    }
}

impl From<Error> for FetchFailure {
    fn from(error: Error) -> Self {
        Self { error, lacks_package: false }
    }
}

impl From<FetchFailure> for Error {
    fn from(failure: FetchFailure) -> Self {
        failure.error
    }
}

/// Downloads from one source. Each method announces what it fetches before it starts.
trait SourceClient {
    /// Fetches the newest of these releases, with as many of the parts as the source has.
    fn toolkit(&self, releases: Releases, parts: &[Part]) -> FetchResult<Staged>;

    /// Gives the download and the parts that it holds. `None` where the source has none of the parts.
    fn parts(&self, cuda: Release, parts: &[Part]) -> FetchResult<Option<(Staged, Vec<Part>)>>;
}

fn is_a_jetson() -> bool {
    cfg!(target_arch = "aarch64") && Path::new("/etc/nv_tegra_release").exists()
}

impl Fetcher<'_> {
    /// Gives the path of the fetched nvcc. The toolkit comes with those of the parts that its source has, but for any
    /// that a source of parts alone has a better build of.
    pub fn toolkit(&self, releases: Releases, parts: &[Part]) -> FetchResult<PathBuf> {
        let is_it = |contents: &Contents| matches!(contents, Contents::Toolkit { cuda } if releases.contains(*cuda));
        let fetched = self.once(is_it, |folder| {
            let newest = Catalogue::published().rfind(|release| releases.contains(*release)).unwrap_or(releases.oldest);
            let (sources, mut parts) = (self.sources(newest), parts.to_vec());
            parts.retain(|part| !sources.iter().any(|source| source.specialises_in(*part)));
            let staged = self.ask_each_source(newest, folder, |client| client.toolkit(releases, &parts))?;
            Ok(folder.publish(&staged, Contents::Toolkit { cuda: self.release_in(&staged)? })?)
        })?;
        Ok(fetched.join("bin").join(NVCC))
    }

    /// Where no source has some of the parts, the others are fetched all the same, and the failure names the rest.
    pub fn parts(&self, cuda: Release, parts: &[Part]) -> FetchResult<()> {
        let contents = || list(self.environment).into_iter().map(|item| item.contents);
        let earlier: Vec<_> = contents().collect();
        if earlier.contains(&Contents::Libraries { cuda, libraries: parts.to_vec() }) {
            return Ok(());
        }
        let folder = DownloadFolder::open(self.environment)?;
        let mut lacking = parts.to_vec();
        // Another process may have fetched some of them while this one waited for its turn.
        for new in contents().filter(|new| new.cuda() == Some(cuda) && !earlier.contains(new)) {
            lacking.retain(|part| !matches!(&new, Contents::Libraries { libraries, .. } if libraries.contains(part)));
        }
        if lacking.is_empty() {
            return Ok(());
        }
        self.ask_each_source(cuda, &folder, |client| {
            if let Some((staged, libraries)) = client.parts(cuda, &lacking)? {
                lacking.retain(|part| !libraries.contains(part));
                folder.publish(&staged, Contents::Libraries { cuda, libraries })?;
            }
            if lacking.is_empty() {
                return Ok(());
            }
            let names = text::list(&lacking, ", ");
            let error =
                Error::new(format!("cannot fetch {names} for CUDA {cuda}: there is no such package to download"));
            let hint =
                "if the build needs it, install NVIDIA's wheel of it with pip, or name another release with --cuda";
            Err(FetchFailure::lacking(error.hint(hint)))
        })
    }

    /// A user who names a channel may have no way out to Python's index, nor to NVIDIA without a mirror of that too.
    fn sources(&self, release: Release) -> Vec<Source> {
        let host = if is_a_jetson() { HostKind::Jetson } else { HostKind::OF_THIS_BUILD };
        let is_set = |name| self.environment.get(name).is_some();
        let all: Vec<_> = Catalogue::sources(release, host).collect();
        let is_in_reach = |source: &Source| match source {
            Source::CondaForge => true,
            Source::NvidiasWheels => !is_set(variables::CHANNEL) && self.python.is_some(),
            Source::NvidiasArchives => {
                !is_set(variables::CHANNEL) || is_set(variables::REDIST) || !all.contains(&Source::CondaForge)
            }
        };
        all.iter().copied().filter(is_in_reach).collect()
    }

    /// The next source is asked where a source can't be used on this machine, or lacks what is wanted.
    fn ask_each_source<T>(
        &self,
        release: Release,
        folder: &DownloadFolder,
        mut ask: impl FnMut(&dyn SourceClient) -> FetchResult<T>,
    ) -> FetchResult<T> {
        let (mut lack, mut unusable) = (None::<FetchFailure>, None);
        for source in self.sources(release) {
            unusable.take().iter().for_each(report::warn);
            let answer = match source {
                Source::CondaForge => conda::CondaForge::open(self, folder).map(|client| ask(&client)),
                Source::NvidiasArchives => {
                    archives::Archives::open(self.environment, folder).map(|client| ask(&client))
                }
                Source::NvidiasWheels => wheels::Wheels::open(self, folder).map(|client| ask(&client)),
            };
            match answer {
                Err(error) => unusable = Some(error),
                // A source of a few parts never has the last word.
                Ok(Err(failure)) if !source.has_toolkits() => {
                    unusable = (!failure.lacks_package).then_some(failure.error)
                }
                Ok(Err(failure)) if failure.lacks_package => lack = Some(failure),
                // The first source works, and may have another release.
                Ok(Err(failure)) if lack.is_some() => report::warn(&failure.error),
                Ok(answer) => return answer,
            }
        }
        let nowhere = || FetchFailure::lacking(Error::new(format!("CUDA {release} can't be fetched for this machine")));
        Err(lack.or(unusable.map(FetchFailure::from)).unwrap_or_else(nowhere))
    }

    /// Asks the nvcc of a download, which also shows that it runs here.
    fn release_in(&self, staged: &Staged) -> Result<Release> {
        Ok(probe(&Compiler::at(&staged.root().join("bin").join(NVCC))?, self.environment)?.release)
    }

    /// Gives the download's folder. Of many processes that want one thing at once, the first fetches it.
    fn once(
        &self,
        is_it: impl Fn(&Contents) -> bool,
        fetch: impl FnOnce(&DownloadFolder) -> FetchResult<PathBuf>,
    ) -> FetchResult<PathBuf> {
        let find = || list(self.environment).into_iter().rfind(|item| is_it(&item.contents));
        if let Some(Fetched { folder, .. }) = find() {
            tracing::debug!(?folder, "an earlier download has it");
            return Ok(folder);
        }
        let folder = DownloadFolder::open(self.environment)?;
        find().map_or_else(|| fetch(&folder), |fetched| Ok(fetched.folder))
    }
}

/// Adds a part to a toolkit that we fetched, so that its own nvcc finds the part.
pub fn link_into(program: &Path, files: &PartFiles) -> Result<()> {
    let root = root_of(program);
    let target = glob(root, "targets/*").pop().unwrap_or_else(|| root.to_owned());
    let lib = target.join(if cfg!(windows) { r"lib\x64" } else { "lib" });
    let mut links: Vec<(PathBuf, PathBuf)> = Vec::new();
    for (place, folder) in files.places(&target.join("include"), &lib) {
        let place = root.join(place);
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let owned = entries.filter(|entry| files.owns(&entry.file_name().to_string_lossy()));
        links.extend(owned.map(|entry| (entry.path(), place.join(entry.file_name()))));
    }
    // The header that shows the part to be there comes last, so that work which was cut short is done again.
    links.sort_by_key(|(file, _)| files.proof().starts_with(file));
    for (file, link) in links.iter().filter(|(_, link)| !link.exists()) {
        let make_link = if file.is_dir() { platform::link_folder } else { platform::link_file };
        match link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make_link(file, link)) {
            Err(cause) if !link.exists() => return Err(Error::io("write", link, &cause)),
            _ => {}
        }
    }
    Ok(())
}
