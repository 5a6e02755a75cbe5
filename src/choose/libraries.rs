//! Which of NVIDIA's libraries a toolkit gains, and from where.

use std::path::PathBuf;

use super::fetch::{self, Fetched};
use super::installed::Installed;
use super::needs::Needs;
use super::telling::Downloads;
use crate::advice::{Error, Result};
use crate::cuda::{Library, OLDEST_DOWNLOAD, Release};
use crate::report;
use crate::sys::{Environment, text};
use crate::toolkit::contents::{LibraryFiles, has_library};

/// After `CUDNN` or `NCCL`, the variables by which builds find their own copy.
const OWN_COPY_ENDINGS: [&str; 7] = ["ROOT", "ROOT_DIR", "HOME", "PATH", "DIR", "INCLUDE_DIR", "INCLUDE_PATH"];
const SEARCH_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CMAKE_PREFIX_PATH"];

impl Needs<'_> {
    /// Those that the build should have.
    fn wanted_libraries(&self, is_fetched: bool) -> Vec<Library> {
        match (self.libraries, is_fetched, self.demands.pytorch.is_some()) {
            (Some(named), ..) => named.to_vec(),
            (None, true, true) => Library::MATH.to_vec(),
            (None, true, false) => [&Library::MATH[..], &[Library::Nvrtc]].concat(),
            // The user's own toolkit gains only what would stop nearly every extension.
            (None, false, true) => Library::IN_PYTORCHS_HEADERS.to_vec(),
            (None, false, false) => Vec::new(),
        }
    }

    /// The wanted ones, less those that Python's wheels supply.
    pub(super) fn libraries_to_fetch(&self, is_fetched: bool, major: u64) -> Vec<Library> {
        let mut wanted = self.wanted_libraries(is_fetched);
        if !(self.stands_alone && self.libraries.is_some()) {
            wanted.retain(|library| self.packages.library(*library, major).is_none());
        }
        wanted
    }

    /// Fetches the libraries that the toolkit should have and lacks. A toolkit that we fetched takes them in.
    pub fn fetch_libraries(&self, installed: &Installed) -> Result<()> {
        let (program, release) = (installed.compiler.identity(), installed.toolkit.release);
        let mut lacking = self.libraries_to_fetch(installed.is_fetched, release.major);
        lacking.retain(|library| !has_library(program, *library));
        if lacking.is_empty() {
            return Ok(());
        }
        let earlier = fetch::list(self.environment);
        let mut to_download = lacking.clone();
        to_download.retain(|library| files_in(&earlier, *library, release).is_none());

        let cannot = |why: &str| Error::new(format!("cannot fetch {}: {why}", text::list(&to_download, ", ")));
        match self.downloads() {
            _ if to_download.is_empty() => {}
            Ok(fetcher) if release >= OLDEST_DOWNLOAD => fetcher.libraries(release, &to_download)?,
            // Many builds need none of the usual ones.
            _ if self.libraries.is_none() => {}
            Err(Downloads::Offline) => {
                return Err(cannot("downloads are off").hint("run this where there is a network"));
            }
            Err(_) => return Err(cannot("nothing is fetched on Windows").hint("use NVIDIA's installer")),
            Ok(_) => {
                let hint =
                    format!("install NVIDIA's wheels for CUDA {} with pip; builds then get those", release.major);
                return Err(cannot(&format!("only CUDA {OLDEST_DOWNLOAD} and newer can be fetched")).hint(hint));
            }
        }
        if !installed.is_fetched {
            return Ok(());
        }
        let downloads = fetch::list(self.environment);
        let files: Vec<_> = lacking.into_iter().filter_map(|library| files_in(&downloads, library, release)).collect();
        fetch::link_into(program, &files)
    }

    pub(super) fn tell_of_libraries_left_out(&self, installed: &Installed) {
        let (program, major) = (installed.compiler.identity(), installed.toolkit.release.major);
        let mut left_out = self.wanted_libraries(true);
        left_out.retain(|library| !has_library(program, *library) && self.packages.library(*library, major).is_some());
        if !left_out.is_empty() {
            report::say(&format!(
                "--auto and --cuda borrow the libraries that Python's wheels have; \
                 to use this toolkit without those options, add: --libraries {}",
                text::list(left_out, ",")
            ));
        }
    }

    /// The libraries that the toolkit lacks, and that Python's wheels or an earlier download have.
    pub fn libraries_to_borrow(&self, installed: &Installed) -> Vec<LibraryFiles> {
        let (program, release) = (installed.compiler.identity(), installed.toolkit.release);
        let downloads = fetch::list(self.environment);
        let is_lacking =
            |library: &Library| !has_library(program, *library) && !has_own_copy(*library, self.environment);
        let find =
            |library| self.packages.library(library, release.major).or_else(|| files_in(&downloads, library, release));
        Library::ALL.into_iter().filter(is_lacking).filter_map(find).collect()
    }
}

fn files_in(downloads: &[Fetched], library: Library, release: Release) -> Option<LibraryFiles> {
    downloads.iter().find_map(|item| item.library(library, release))
}

/// Builds search `CUDA_HOME` first, so a borrowed cuDNN would hide the one that the user chose.
fn has_own_copy(library: Library, environment: &Environment) -> bool {
    let name = library.to_string().to_ascii_uppercase();
    let own_variables = OWN_COPY_ENDINGS.map(|ending| format!("{name}_{ending}"));
    let variables = own_variables.iter().map(String::as_str).chain(SEARCH_PATHS);
    let holds_header =
        |folder: PathBuf| ["", "include"].iter().any(|below| folder.join(below).join(library.header()).is_file());
    library.is_sold_apart() && variables.flat_map(|variable| environment.entries(variable)).any(holds_header)
}
