//! Downloads from conda-forge. This program has no network code: a package manager does the work.

mod conda;
mod gcc;
mod package_manager;
mod store;
mod tool;
mod watchdog;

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
use package_manager::PackageManager;
use store::{Staged, Store};
pub use tool::{can_fetch_tool, fetched_tool};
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
    /// Gives the path of its nvcc. The toolkit comes even where the source lacks some of the parts.
    pub fn toolkit(&self, releases: Releases, parts: &[Part]) -> std::result::Result<PathBuf, Failure> {
        let is_it = |contents: &Contents| matches!(contents, Contents::Toolkit { cuda } if releases.contains(*cuda));
        let fetched = self.once(is_it, |store| {
            let (staged, cuda) = conda::toolkit(self, releases, parts, store)?;
            Ok::<_, Failure>(store.publish(&staged.root(), Contents::Toolkit { cuda })?)
        })?;
        Ok(fetched.folder.join("bin").join(NVCC))
    }

    /// Where the source lacks some of the parts, the others are fetched all the same, and the failure names the rest.
    pub fn parts(&self, cuda: Release, parts: &[Part]) -> std::result::Result<(), Failure> {
        let contents = Contents::Libraries { cuda, libraries: parts.to_vec() };
        let fetch = |store: &Store| {
            let (staged, libraries) = conda::parts(self, cuda, parts, store)?;
            let lacking = text::list(parts.iter().filter(|part| !libraries.contains(part)), ", ");
            let has_some = !libraries.is_empty();
            let fetched = has_some.then(|| store.publish(&staged.root(), Contents::Libraries { cuda, libraries }));
            fetched.transpose()?.filter(|_| lacking.is_empty()).ok_or_else(|| {
                let error =
                    Error::new(format!("cannot fetch {lacking} for CUDA {cuda}: the source has no such package"));
                Failure {
                    error: error.hint("if the build needs it, name another release with --cuda"),
                    lacks_package: true,
                }
            })
        };
        self.once(|other| *other == contents, fetch).map(drop)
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
    let mut places = vec![(own_place, files.folder.path().to_owned())];
    for lib in &files.lib {
        // NVML is in the driver, so its part has only a stub to link against.
        places.extend(["", "stubs"].map(|below| (target.join("lib").join(below), lib.path().join(below))));
    }
    let mut links: Vec<(PathBuf, PathBuf)> = Vec::new();
    for (place, folder) in places {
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
