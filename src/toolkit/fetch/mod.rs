//! Fetches toolkits and their parts from the catalogue's sources, into our folder of downloads.

mod archives;
mod conda;
mod folder;
mod installer;
mod package_manager;
mod programs;
mod wheels;

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use folder::{DownloadFolder, Staged};
pub use programs::{can_fetch_tool, fetched_tool, has_setuptools_before};

use crate::advice::{Error, Result};
use crate::cuda::{Catalogue, HostKind, Part, Release, Releases, Source};
use crate::resolve::PartFiles;
use crate::sys::platform::{self, NVCC};
use crate::sys::{Environment, glob, text};
use crate::toolkit::contents::root_of;
use crate::toolkit::facts::Survey;
use crate::toolkit::facts::downloads::{Contents, Fetched, list};
use crate::toolkit::{Compiler, probe};
use crate::{report, variables};

const NVIDIAS_LICENCE: &str = "NVIDIA's licence (https://docs.nvidia.com/cuda/eula)";

pub struct Fetcher<'a> {
    /// The Python that installs wheels, and that runs `py-rattler` where there is no conda.
    pub python: Option<PathBuf>,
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

fn host() -> HostKind {
    if is_a_jetson() { HostKind::Jetson } else { HostKind::OF_THIS_BUILD }
}

impl<'a> Fetcher<'a> {
    pub fn after(survey: &Survey<'a>) -> Self {
        Self { python: survey.packages.python().map(Path::to_owned), environment: survey.environment }
    }

    /// Takes the Python that `--auto` found for the build.
    pub fn in_a_build(environment: &'a Environment) -> Self {
        Self { python: environment.absolute_path(variables::PYTHON), environment }
    }

    /// Gives the path of the fetched nvcc. The toolkit comes with those of the parts that its source has, but for any
    /// that a source of parts alone has a better build of.
    pub fn toolkit(&self, releases: Releases, parts: &[Part]) -> FetchResult<PathBuf> {
        let is_it = |contents: &Contents| matches!(contents, Contents::Toolkit { cuda } if releases.contains(*cuda));
        let fetched = self.once(is_it, |folder| {
            let newest = Catalogue::published().rfind(|release| releases.contains(*release)).unwrap_or(releases.oldest);
            let mut parts = parts.to_vec();
            parts.retain(|part| self.offers(*part, newest).first().is_some_and(|(source, _)| source.has_toolkits()));
            let staged = self.toolkit_from_any_source(newest, releases, &parts, folder)?;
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
        self.parts_from_any_source(cuda, &lacking, &folder)
    }

    /// Each part goes through its own offers, and the parts that have come to the same offer are fetched together.
    fn parts_from_any_source(&self, cuda: Release, parts: &[Part], folder: &DownloadFolder) -> FetchResult<()> {
        let mut lacking: Vec<_> = parts.iter().map(|part| (*part, VecDeque::from(self.offers(*part, cuda)))).collect();
        let mut failures = Vec::new();
        while let Some(offer @ (source, release)) = lacking.iter().find_map(|(_, offers)| offers.front().copied()) {
            let mut asked = Vec::new();
            for (part, offers) in &mut lacking {
                asked.extend(offers.pop_front_if(|next| *next == offer).map(|_| *part));
            }
            match self.client(source, folder).map_err(FetchFailure::from).and_then(|it| it.parts(release, &asked)) {
                Ok(Some((staged, libraries))) => {
                    lacking.retain(|(part, _)| !libraries.contains(part));
                    folder.publish(&staged, Contents::Libraries { cuda, libraries })?;
                }
                Ok(None) => {}
                // A source that fails for one part would fail for the next.
                Err(failure) => {
                    lacking.iter_mut().for_each(|(_, offers)| offers.retain(|(other, _)| *other != source));
                    failures.push(failure.error);
                }
            }
        }
        if lacking.is_empty() {
            failures.iter().for_each(report::warn);
            return Ok(());
        }
        let names = text::list(lacking.iter().map(|(part, _)| part), ", ");
        let mut error = Error::new(format!("cannot fetch {names} for CUDA {cuda}: no source that answered has it"));
        let lacks_package = failures.is_empty();
        for failure in failures {
            error.details.extend([failure.message].into_iter().chain(failure.details));
            error.hints.extend(failure.hints);
        }
        let error =
            if lacks_package { error.hint("if the build needs it, name another release with --cuda") } else { error };
        Err(FetchFailure { error, lacks_package })
    }

    /// Of the sources that can be used on this machine, the first has the word on why there is no toolkit.
    fn toolkit_from_any_source(
        &self,
        newest: Release,
        releases: Releases,
        parts: &[Part],
        folder: &DownloadFolder,
    ) -> FetchResult<Staged> {
        let (mut verdict, mut unusable) = (None::<FetchFailure>, None);
        let sources = Catalogue::sources(newest, host());
        for source in sources.filter(|source| source.has_toolkits() && self.is_in_reach(*source, newest)) {
            unusable.take().iter().for_each(report::warn);
            match self.client(source, folder).map(|client| client.toolkit(releases, parts)) {
                Ok(Ok(staged)) => {
                    verdict.iter().filter(|first| !first.lacks_package).for_each(|first| report::warn(&first.error));
                    return Ok(staged);
                }
                Ok(Err(failure)) if verdict.is_none() => verdict = Some(failure),
                Ok(Err(failure)) if !failure.lacks_package => report::warn(&failure.error),
                Ok(Err(_)) => {}
                Err(error) => unusable = Some(error),
            }
        }
        let nowhere = || FetchFailure::lacking(Error::new(format!("CUDA {newest} can't be fetched for this machine")));
        Err(verdict.or(unusable.map(FetchFailure::from)).unwrap_or_else(nowhere))
    }

    /// A user who names a channel may have no way out to Python's index, so there that is asked last.
    fn offers(&self, part: Part, cuda: Release) -> Vec<(Source, Release)> {
        let mut offers = Catalogue::offers(part, cuda, host());
        offers.retain(|(source, release)| self.is_in_reach(*source, *release));
        if self.environment.get(variables::CHANNEL).is_some() {
            offers.sort_by_key(|(source, _)| !source.has_toolkits());
        }
        offers
    }

    /// A user who names a channel has no way out to NVIDIA either, unless they name a mirror of that too.
    fn is_in_reach(&self, source: Source, release: Release) -> bool {
        let is_set = |name| self.environment.get(name).is_some();
        let channel_has_it = || Catalogue::sources(release, host()).any(|other| other == Source::CondaForge);
        match source {
            Source::CondaForge => true,
            Source::NvidiasWheels => self.python.is_some(),
            Source::NvidiasArchives => !is_set(variables::CHANNEL) || is_set(variables::REDIST) || !channel_has_it(),
        }
    }

    /// Fails where the source can't be used on this machine.
    fn client(&'a self, source: Source, folder: &'a DownloadFolder) -> Result<Box<dyn SourceClient + 'a>> {
        Ok(match source {
            Source::CondaForge => Box::new(conda::CondaForge::open(self, folder)?),
            Source::NvidiasArchives => Box::new(archives::Archives::open(self.environment, folder)?),
            Source::NvidiasWheels => Box::new(wheels::Wheels::open(self, folder)?),
        })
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
