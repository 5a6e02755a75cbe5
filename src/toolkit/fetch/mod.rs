//! Fetches toolkits and their parts from the catalogue's sources, into the store.

mod archives;
mod conda;
mod gcc;
mod nccl;
mod package_manager;
mod store;
mod tool;
mod watchdog;

use std::ffi::OsStr;
use std::fs;
use std::io;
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
use aho_corasick::AhoCorasick;
use package_manager::PackageManager;
use store::{Staged, Store};
pub use tool::{can_fetch_tool, fetched_tool};

const NVIDIAS_LICENCE: &str = "NVIDIA's licence (https://docs.nvidia.com/cuda/eula)";

pub struct Fetcher<'a> {
    /// The Python that runs `py-rattler`, where there is no conda.
    pub python: Option<&'a Path>,
    pub environment: &'a Environment,
}

pub struct FetchFailure {
    pub error: Error,
    /// The source answered, and has no such package. Another release may still be there.
    pub lacks_package: bool,
}

impl From<Error> for FetchFailure {
    fn from(error: Error) -> Self {
        Self { error, lacks_package: false }
    }
}

/// A source that is ready for use. Each method says what it fetches, and under whose licence, before it starts.
trait Supplier {
    /// Fetches the newest of these releases, with as many of the parts as the source has.
    fn toolkit(&self, releases: Releases, parts: &[Part]) -> std::result::Result<Staged, FetchFailure>;

    /// Gives the download and the parts that it holds. `None` where the source has none of the parts.
    fn parts(&self, cuda: Release, parts: &[Part]) -> std::result::Result<Option<(Staged, Vec<Part>)>, FetchFailure>;
}

fn is_a_jetson() -> bool {
    cfg!(target_arch = "aarch64") && Path::new("/etc/nv_tegra_release").exists()
}

impl Fetcher<'_> {
    /// Gives the path of the fetched nvcc. The toolkit comes even where the source lacks some of the parts.
    pub fn toolkit(&self, releases: Releases, parts: &[Part]) -> std::result::Result<PathBuf, FetchFailure> {
        let is_it = |contents: &Contents| matches!(contents, Contents::Toolkit { cuda } if releases.contains(*cuda));
        let fetched = self.once(is_it, |store| {
            let newest = Catalogue::published().rfind(|release| releases.contains(*release)).unwrap_or(releases.oldest);
            let staged = self.ask_each_source(newest, store, |supplier| supplier.toolkit(releases, parts))?;
            Ok::<_, FetchFailure>(store.publish(&staged.root(), Contents::Toolkit { cuda: self.release_in(&staged)? })?)
        })?;
        Ok(fetched.folder.join("bin").join(NVCC))
    }

    /// Where no source has some of the parts, the others are fetched all the same, and the failure names the rest.
    pub fn parts(&self, cuda: Release, parts: &[Part]) -> std::result::Result<(), FetchFailure> {
        let contents = || list(self.environment).into_iter().map(|item| item.contents);
        let earlier: Vec<_> = contents().collect();
        if earlier.contains(&Contents::Libraries { cuda, libraries: parts.to_vec() }) {
            return Ok(());
        }
        let store = Store::open(self.environment)?;
        let mut lacking = parts.to_vec();
        // Another process may have fetched some of them while this one waited for the store.
        for new in contents().filter(|new| new.cuda() == Some(cuda) && !earlier.contains(new)) {
            lacking.retain(|part| !matches!(&new, Contents::Libraries { libraries, .. } if libraries.contains(part)));
        }
        lacking.retain(|part| {
            !(self.takes_the_wheel_of(*part) && self.nccl(*part, cuda, &store).inspect_err(report::warn).is_ok())
        });
        if lacking.is_empty() {
            return Ok(());
        }
        self.ask_each_source(cuda, &store, |supplier| {
            if let Some((staged, libraries)) = supplier.parts(cuda, &lacking)? {
                lacking.retain(|part| !libraries.contains(part));
                store.publish(&staged.root(), Contents::Libraries { cuda, libraries })?;
            }
            if lacking.is_empty() {
                return Ok(());
            }
            let names = text::list(&lacking, ", ");
            let error = Error::new(format!("cannot fetch {names} for CUDA {cuda}: the source has no such package"))
                .hint(
                    "if the build needs it, install NVIDIA's wheel of it with pip, or name another release with --cuda",
                );
            Err(FetchFailure { error, lacks_package: true })
        })
    }

    /// The next source is asked where a source can't be used on this machine, or lacks what is wanted.
    fn ask_each_source<T>(
        &self,
        release: Release,
        store: &Store,
        mut ask: impl FnMut(&dyn Supplier) -> std::result::Result<T, FetchFailure>,
    ) -> std::result::Result<T, FetchFailure> {
        let host = if is_a_jetson() { HostKind::Jetson } else { HostKind::OF_THIS_BUILD };
        let is_set = |name| self.environment.get(name).is_some();
        // A user who names a channel and no other mirror may have no way out to NVIDIA.
        let has_only_a_channel = is_set(variables::CHANNEL) && !is_set(variables::REDIST);
        let mut sources: Vec<_> = Catalogue::sources(release, host).collect();
        if has_only_a_channel && sources.contains(&Source::CondaForge) {
            sources = vec![Source::CondaForge];
        }

        let (mut lack, mut unusable) = (None::<FetchFailure>, None);
        for source in sources {
            unusable.take().iter().for_each(report::warn);
            let answer = match source {
                Source::CondaForge => conda::CondaForge::open(self, store).map(|supplier| ask(&supplier)),
                Source::NvidiasArchives => {
                    archives::Archives::open(self.environment, store).map(|supplier| ask(&supplier))
                }
            };
            match (answer, &lack) {
                (Err(error), _) => unusable = Some(error),
                (Ok(Err(failure)), _) if failure.lacks_package => lack = Some(failure),
                // The first source works, and may have another release.
                (Ok(Err(failure)), Some(_)) => report::warn(&failure.error),
                (Ok(answer), _) => return answer,
            }
        }
        Err(lack.or(unusable.map(FetchFailure::from)).unwrap_or_else(|| FetchFailure {
            error: Error::new(format!("no source has CUDA {release} for this machine")),
            lacks_package: true,
        }))
    }

    /// Asks the nvcc of a download, which also shows that it runs here.
    fn release_in(&self, staged: &Staged) -> Result<Release> {
        let nvcc = staged.root().join("bin").join(NVCC);
        let compiler = Compiler::inspect(&nvcc).map_err(|cause| Error::io("read the download's", &nvcc, &cause))?;
        Ok(probe(&compiler, self.environment)?.release)
    }

    /// Of many processes that want one thing at once, the first fetches it and the others find it.
    fn once<E: From<Error>>(
        &self,
        is_it: impl Fn(&Contents) -> bool,
        fetch: impl FnOnce(&Store) -> std::result::Result<Fetched, E>,
    ) -> std::result::Result<Fetched, E> {
        let find = || list(self.environment).into_iter().rfind(|item| is_it(&item.contents));
        if let Some(fetched) = find() {
            tracing::debug!(?fetched, "an earlier download has it");
            return Ok(fetched);
        }
        let store = Store::open(self.environment)?;
        find().map_or_else(|| fetch(&store), Ok)
    }

    fn announce(&self, what: &str, licence: &str, store: &Store) -> Result<PackageManager<'_>> {
        let manager = PackageManager::find(self.python, self.environment)?;
        let folder = text::of(&store.folder);
        report::say(&format!("fetching {what} from {manager} into {folder}, under {licence}"));
        Ok(manager)
    }
}

/// Changes text in the files of a download that is not yet published.
fn replace_in_files(root: &Path, pattern: &str, old: &OsStr, new: &OsStr) -> io::Result<()> {
    let finder = AhoCorasick::new([old.as_encoded_bytes()]).map_err(io::Error::other)?;
    for file in glob(root, pattern) {
        let content = finder.replace_all_bytes(&fs::read(&file)?, &[new.as_encoded_bytes()]);
        // The file may be a hard link into the package manager's cache.
        fs::remove_file(&file)?;
        fs::write(&file, content)?;
    }
    Ok(())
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
