//! Downloads from conda-forge. This program has no network code: a package manager does the work.

mod gcc;
mod package_manager;
mod store;

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::advice::{Error, Result};
use crate::cuda::{Part, Release, Releases};
use crate::facts::downloads::{Contents, Fetched, list};
use crate::report;
use crate::resolve::PartFiles;
use crate::sys::platform::{self, NVCC};
use crate::sys::{Environment, glob, text};
use crate::toolkit::contents::root_of;
use crate::toolkit::{Compiler, probe};
use aho_corasick::AhoCorasick;
use package_manager::{Created, PackageManager};
use store::Store;

/// nvcc and the runtime, with no gcc.
const COMPILER: [&str; 2] = ["cuda-nvcc-impl", "cuda-cudart-dev"];
/// The stub for `-lcuda`, and small headers that many builds include. A mirror that lacks one still serves most.
const EXTRAS: [&str; 4] = ["cuda-driver-dev", "cuda-profiler-api", "cuda-nvml-dev", "cuda-nvtx-dev"];
const NVIDIAS_LICENCE: &str = "NVIDIA's licence (https://docs.nvidia.com/cuda/eula)";

pub struct Fetcher<'a> {
    /// For `py-rattler`, where there is no conda.
    pub python: Option<&'a Path>,
    pub environment: &'a Environment,
}

pub struct Failure {
    pub error: Error,
    /// The source answered, and has no such package. Another release may still be there.
    pub lacks_package: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, lacks_package: false }
    }
}

impl Fetcher<'_> {
    /// Gives the path of its nvcc.
    pub fn toolkit(&self, releases: Releases, libraries: &[Part]) -> std::result::Result<PathBuf, Failure> {
        let download = releases.as_download();
        let is_it = |contents: &Contents| matches!(contents, Contents::Toolkit { cuda } if releases.contains(*cuda));
        let fetched = self.once(is_it, |store| {
            let what = match libraries {
                [] => format!("{download} (60 to 100 MiB)"),
                _ => format!("{download} with {} (up to about 1.5 GiB)", text::list(libraries, ", ")),
            };
            let manager = self.announce(&what, NVIDIAS_LICENCE, store)?;
            let required = |releases| [&COMPILER.map(String::from)[..], &packages(libraries, releases)].concat();
            let failed = |failure: String| manager.failure(&download, &failure);
            let created = manager.create(&required(releases), store).map_err(failed)?;

            let nvcc = created.root().join("bin").join(NVCC);
            let compiler = Compiler::inspect(&nvcc).map_err(|cause| Error::io("read the download's", &nvcc, &cause))?;
            let cuda = probe(&compiler, self.environment)?.release;
            add_extras(&manager, &created, &required(Releases::exactly(cuda)), store).map_err(failed)?;
            Ok::<_, Failure>(store.publish(&created.root(), Contents::Toolkit { cuda })?)
        })?;
        Ok(fetched.folder.join("bin").join(NVCC))
    }

    pub fn parts(&self, cuda: Release, libraries: &[Part]) -> std::result::Result<(), Failure> {
        let contents = Contents::Libraries { cuda, libraries: libraries.to_vec() };
        let fetch = |store: &Store| {
            let what = format!("{} for CUDA {cuda}", text::list(libraries, ", "));
            let manager = self.announce(&what, NVIDIAS_LICENCE, store)?;
            let packages = packages(libraries, Releases::exactly(cuda));
            let created = manager.create(&packages, store).map_err(|failure| manager.failure(&what, &failure))?;
            Ok(store.publish(&created.root(), contents.clone())?)
        };
        self.once(|other| *other == contents, fetch).map(drop)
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

/// These come second, since a package manager would take an older release to get one that the newest lacks.
fn add_extras(
    manager: &PackageManager<'_>,
    created: &Created,
    required: &[String],
    store: &Store,
) -> std::result::Result<(), String> {
    let mut extras = EXTRAS.map(String::from).to_vec();
    while !extras.is_empty() {
        match manager.update(created, &[required, &extras].concat(), store) {
            Err(failure) if extras.iter().any(|extra| failure.contains(extra)) => {
                extras.retain(|extra| !failure.contains(extra));
            }
            result => return result,
        }
    }
    Ok(())
}

/// `cuda-version` holds every other package to one release.
fn packages(libraries: &[Part], releases: Releases) -> Vec<String> {
    let version = format!("cuda-version>={},<{}", releases.oldest, releases.end);
    libraries.iter().map(|library| library.conda_package().to_owned()).chain([version]).collect()
}

/// Changes text in the files of a download that is not yet published.
fn replace_in_files(root: &Path, pattern: &str, old: &OsStr, new: &OsStr) -> io::Result<()> {
    let finder = AhoCorasick::new([old.as_encoded_bytes()]).map_err(io::Error::other)?;
    for file in glob(root, pattern) {
        let content = finder.replace_all_bytes(&fs::read(&file)?, &[new.as_encoded_bytes()]);
        // It may be a hard link into the package manager's cache.
        fs::remove_file(&file)?;
        fs::write(&file, content)?;
    }
    Ok(())
}

/// Adds a part to a toolkit that we fetched, so that its own nvcc finds the part.
pub fn link_into(program: &Path, files: &PartFiles) -> Result<()> {
    let root = root_of(program);
    let target = glob(root, "targets/*").pop().unwrap_or_else(|| root.to_owned());
    let own_place = if files.part.program().is_some() { root.join("bin") } else { target.join("include") };
    let mut links: Vec<(PathBuf, PathBuf)> = Vec::new();
    for (place, folder) in files.lib.iter().map(|lib| (target.join("lib"), lib)).chain([(own_place, &files.folder)]) {
        let entries = fs::read_dir(folder.path()).into_iter().flatten().flatten();
        let owned = entries.filter(|entry| files.owns(&entry.file_name().to_string_lossy()));
        links.extend(owned.map(|entry| (entry.path(), place.join(entry.file_name()))));
    }
    // The header that shows the part to be there comes last, so that work which was cut short is done again.
    links.sort_by_key(|(file, _)| files.part.header().is_some_and(|header| file.ends_with(header)));
    for (file, link) in links.iter().filter(|(_, link)| !link.exists()) {
        match platform::link_file(file, link) {
            Err(cause) if !link.exists() => return Err(Error::io("write", link, &cause)),
            _ => {}
        }
    }
    Ok(())
}
