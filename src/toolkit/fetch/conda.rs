//! Fetches from conda-forge, and knows which of its packages make a toolkit and its parts.

use super::package_manager::{ManagerOutput, PackageManager};
use super::store::{Staged, Store};
use super::{FetchFailure, Fetcher, NVIDIAS_LICENCE, Supplier, is_a_jetson};
use crate::advice::Error;
use crate::cuda::{ONE_BUILD_FOR_ARM, Part, Release, Releases};
use crate::sys::text;

/// nvcc and the runtime, with no gcc.
const COMPILER: [&str; 2] = ["cuda-nvcc-impl", "cuda-cudart-dev"];
/// The stub for `-lcuda`, and small headers that many builds include.
const EXTRAS: [&str; 4] = ["cuda-driver-dev", "cuda-profiler-api", "cuda-nvml-dev", "cuda-nvtx-dev"];

pub struct CondaForge<'a> {
    fetcher: &'a Fetcher<'a>,
    store: &'a Store,
}

impl<'a> CondaForge<'a> {
    /// Fails where no package manager can be had.
    pub fn open(fetcher: &'a Fetcher<'a>, store: &'a Store) -> Result<Self, Error> {
        PackageManager::find(fetcher.python, fetcher.environment)?.make_ready(store)?;
        Ok(Self { fetcher, store })
    }
}

impl Supplier for CondaForge<'_> {
    fn toolkit(&self, releases: Releases, parts: &[Part]) -> Result<Staged, FetchFailure> {
        let Self { fetcher, store } = *self;
        let download = releases.as_download();
        let what = match parts {
            [] => format!("{download} (60 to 100 MiB)"),
            _ => format!("{download} with {} (up to about 1.5 GiB)", text::list(parts, ", ")),
        };
        let manager = fetcher.announce(&what, NVIDIAS_LICENCE, store)?;
        let failed = |refusal| manager.failure(&download, &refusal);
        let compiler = |releases| [&COMPILER.map(String::from)[..], &limits(releases, is_a_jetson())].concat();
        let created = manager.create(&compiler(releases), store).map_err(failed)?;

        // The parts are installed second, since a solver would take an older release to get what the newest lacks.
        let cuda = fetcher.release_in(&created)?;
        let mut wanted: Vec<_> = parts.iter().map(|part| part.conda_package()).collect();
        wanted.extend(EXTRAS.into_iter().filter(|extra| parts.iter().all(|part| part.conda_package() != *extra)));
        let mut filling =
            Filling { manager: &manager, created: &created, store, held: compiler(Releases::exactly(cuda)) };
        let lacking = filling.add_what_exists(&wanted).map_err(failed)?;
        if !lacking.is_empty() {
            crate::report::say(&format!("warning: the channel has no {} for CUDA {cuda}", lacking.join(", ")));
        }
        Ok(created)
    }

    fn parts(&self, cuda: Release, parts: &[Part]) -> Result<Option<(Staged, Vec<Part>)>, FetchFailure> {
        let Self { fetcher, store } = *self;
        let what = format!("{} for CUDA {cuda}", text::list(parts, ", "));
        let manager = fetcher.announce(&what, NVIDIAS_LICENCE, store)?;
        let created = store.stage()?;
        let held = limits(Releases::exactly(cuda), is_a_jetson());
        let wanted: Vec<_> = parts.iter().map(|part| part.conda_package()).collect();
        let lacking = Filling { manager: &manager, created: &created, store, held }.add_what_exists(&wanted);
        let lacking = lacking.map_err(|refusal| manager.failure(&what, &refusal))?;
        let present: Vec<_> = parts.iter().copied().filter(|part| !lacking.contains(&part.conda_package())).collect();
        Ok((!present.is_empty()).then_some((created, present)))
    }
}

/// A conda environment that gains packages step by step.
struct Filling<'a> {
    manager: &'a PackageManager<'a>,
    created: &'a Staged,
    store: &'a Store,
    held: Vec<String>,
}

impl Filling<'_> {
    /// Gives the packages that the channel lacks. A solver's error also names packages that are there, so the list is
    /// halved until each that fails stands alone.
    fn add_what_exists(&mut self, wanted: &[&'static str]) -> Result<Vec<&'static str>, ManagerOutput> {
        let all: Vec<_> = self.held.iter().cloned().chain(wanted.iter().map(|name| (*name).to_owned())).collect();
        match self.manager.install(self.created, &all, self.store) {
            Ok(()) => {
                self.held = all;
                Ok(Vec::new())
            }
            Err(refusal) if !refusal.lacks_package() => Err(refusal),
            Err(_) if wanted.len() <= 1 => Ok(wanted.to_vec()),
            Err(_) => {
                let (first, second) = wanted.split_at(wanted.len() / 2);
                Ok([self.add_what_exists(first)?, self.add_what_exists(second)?].concat())
            }
        }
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
