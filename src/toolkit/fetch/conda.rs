//! Fetches from conda-forge, and knows which of its packages make a toolkit and its parts.

use super::folder::{DownloadFolder, Staged};
use super::installer::ManagerOutput;
use super::package_manager::PackageManager;
use super::{FetchResult, Fetcher, NVIDIAS_LICENCE, SourceClient, is_a_jetson};
use crate::advice::Result;
use crate::cuda::{ONE_BUILD_FOR_ARM, Part, Release, Releases};
use crate::sys::text;

/// nvcc and the runtime, with no gcc.
const COMPILER: [&str; 2] = ["cuda-nvcc-impl", "cuda-cudart-dev"];
/// The stub for `-lcuda`, and small headers that many builds include.
const EXTRAS: [&str; 4] = ["cuda-driver-dev", "cuda-profiler-api", "cuda-nvml-dev", "cuda-nvtx-dev"];

pub struct CondaForge<'a> {
    fetcher: &'a Fetcher<'a>,
    folder: &'a DownloadFolder,
    manager: PackageManager<'a>,
}

impl<'a> CondaForge<'a> {
    /// Fails where no package manager can be had.
    pub fn open(fetcher: &'a Fetcher<'a>, folder: &'a DownloadFolder) -> Result<Self> {
        Ok(Self { fetcher, folder, manager: PackageManager::find(fetcher, folder)? })
    }

    /// Adds to the packages that are `held`, and gives those that the channel lacks. A solver's error also names
    /// packages that are there, so the list is halved until each that fails stands alone.
    fn add_what_exists<'p>(
        &self,
        staged: &Staged,
        held: &mut Vec<String>,
        wanted: &[&'p str],
    ) -> Result<Vec<&'p str>, ManagerOutput> {
        let all: Vec<_> = held.iter().cloned().chain(wanted.iter().map(|name| (*name).to_owned())).collect();
        match self.manager.install(staged, &all) {
            Ok(()) => {
                *held = all;
                Ok(Vec::new())
            }
            Err(output) if !output.lacks_package() => Err(output),
            Err(_) if wanted.len() <= 1 => Ok(wanted.to_vec()),
            Err(_) => {
                let (first, second) = wanted.split_at(wanted.len() / 2);
                Ok([self.add_what_exists(staged, held, first)?, self.add_what_exists(staged, held, second)?].concat())
            }
        }
    }
}

impl SourceClient for CondaForge<'_> {
    fn toolkit(&self, releases: Releases, parts: &[Part]) -> FetchResult<Staged> {
        let download = releases.as_download();
        let what = match parts {
            [] => format!("{download} (60 to 100 MiB)"),
            _ => format!("{download} with {}", text::list(parts, ", ")),
        };
        self.folder.announce(&what, &self.manager, NVIDIAS_LICENCE);
        let failed = |output| self.manager.failure(&download, &output);
        let compiler = |releases| [&COMPILER.map(String::from)[..], &limits(releases, is_a_jetson())].concat();
        let staged = self.folder.stage()?;
        self.manager.install(&staged, &compiler(releases)).map_err(failed)?;

        // The parts are installed second, since a solver would take an older release to get what the newest lacks.
        let cuda = self.fetcher.release_in(&staged)?;
        let mut wanted: Vec<_> = parts.iter().map(|part| part.conda_package()).collect();
        wanted.extend(EXTRAS.into_iter().filter(|extra| parts.iter().all(|part| part.conda_package() != *extra)));
        let lacking = self.add_what_exists(&staged, &mut compiler(Releases::exactly(cuda)), &wanted).map_err(failed)?;
        if !lacking.is_empty() {
            crate::report::say(&format!("warning: the conda channel has no {} for CUDA {cuda}", lacking.join(", ")));
        }
        Ok(staged)
    }

    fn parts(&self, cuda: Release, parts: &[Part]) -> FetchResult<Option<(Staged, Vec<Part>)>> {
        let what = format!("{} for CUDA {cuda}", text::list(parts, ", "));
        self.folder.announce(&what, &self.manager, NVIDIAS_LICENCE);
        let staged = self.folder.stage()?;
        let wanted: Vec<_> = parts.iter().map(|part| part.conda_package()).collect();
        let lacking = self.add_what_exists(&staged, &mut limits(Releases::exactly(cuda), is_a_jetson()), &wanted);
        let lacking = lacking.map_err(|output| self.manager.failure(&what, &output))?;
        let present: Vec<_> = parts.iter().copied().filter(|part| !lacking.contains(&part.conda_package())).collect();
        Ok((!present.is_empty()).then_some((staged, present)))
    }
}

/// The constraints that pin every other package to these releases, and to this kind of machine.
fn limits(releases: Releases, is_a_jetson: bool) -> Vec<String> {
    let version = format!("cuda-version>={},<{}", releases.oldest, releases.end);
    let tegra = (is_a_jetson && releases.oldest < ONE_BUILD_FOR_ARM).then(|| "arm-variant=*=tegra".to_owned());
    [version].into_iter().chain(tegra).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jetson_asks_for_its_own_packages_until_cuda_13() {
        let asked = |major, is_a_jetson| limits(Releases::major(major), is_a_jetson).join(" ");
        assert_eq!(asked(12, true), "cuda-version>=12.0,<13.0 arm-variant=*=tegra");
        assert_eq!(asked(12, false), "cuda-version>=12.0,<13.0");
        assert_eq!(asked(13, true), "cuda-version>=13.0,<14.0");
    }
}
