//! Which toolkit `--auto` and `--cuda` take. Pure: the facts are gathered first.

use std::cmp::Reverse;
use std::fmt;

use semver::VersionReq;

use super::installed::Installed;
use crate::cuda::releases::{first_with, known_gpus, last_with};
use crate::cuda::{Fit, Gpu, Kind, OLDEST_DOWNLOAD, Release};

/// A later major is fetched only when PyTorch or the user asks for it, since we don't know which GPUs it drops.
const NEWEST_KNOWN_MAJOR: u64 = 13;
const LAST_OF_CUDA_12: Release = Release::new(12, 9);
/// Stands for the last release of a major that is still growing, and bounds the majors too.
const OPEN_END: u64 = 30;

/// What a toolkit must be like.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    pub gpus: Vec<Gpu>,
    /// The newest release that the driver supports.
    pub driver: Option<Release>,
    /// The release that PyTorch was built with.
    pub pytorch: Option<Release>,
    /// From `--cuda`.
    pub range: Option<VersionReq>,
}

#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    /// It suits, and has every GPU.
    Installed(&'a Installed),
    Download(Download),
    /// It suits, and reaches the GPUs through a rewrite.
    Rewriting(&'a Installed),
}

impl<'a> Choice<'a> {
    pub fn installed(self) -> Option<&'a Installed> {
        match self {
            Self::Installed(toolkit) | Self::Rewriting(toolkit) => Some(toolkit),
            Self::Download(_) => None,
        }
    }
}

/// Releases of one major that would all do. The package manager takes the newest that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Download {
    pub lowest: Release,
    /// `None` for the end of the major.
    pub highest: Option<Release>,
}

/// Why a toolkit is not the best choice, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    OutOfRange,
    NoHeaders,
    OtherHeaders(Release),
    OtherMajorThanPytorch(Release),
    NewerThanDriver(Release),
    CannotReach(Gpu),
    /// A rewrite reaches it.
    LacksGpu(Gpu),
}

impl Demands {
    /// `installed` has the one that the build would have used first. `None` when the demands conflict.
    pub fn choose<'a>(&self, installed: &'a [Installed], may_download: bool) -> Option<Choice<'a>> {
        let complete = installed.iter().filter(|toolkit| self.shortfall(toolkit).is_none());
        if let Some(toolkit) = complete.min_by_key(|toolkit| self.distance(toolkit, installed)) {
            return Some(Choice::Installed(toolkit));
        }
        if let Some(download) = self.download(installed).filter(|_| may_download) {
            return Some(Choice::Download(download));
        }
        let rewriting =
            installed.iter().filter(|toolkit| matches!(self.shortfall(toolkit), Some(Shortfall::LacksGpu(_))));
        let best = rewriting.min_by_key(|toolkit| (Reverse(self.reach(toolkit)), self.distance(toolkit, installed)));
        best.map(Choice::Rewriting)
    }

    /// These demands, and then fewer and fewer of them. `--cuda` has the last word, so its range always stays.
    pub fn relaxed_for_range(&self) -> Vec<Self> {
        let mut all = vec![self.clone()];
        if self.range.is_some() {
            all.push(Self { gpus: Vec::new(), ..self.clone() });
            all.push(Self { pytorch: None, driver: None, ..self.clone() });
            all.push(Self { range: self.range.clone(), ..Self::default() });
        }
        all
    }

    pub fn shortfall(&self, installed: &Installed) -> Option<Shortfall> {
        let (release, supported) = (installed.toolkit.release, &installed.toolkit.supported);
        if self.range.as_ref().is_some_and(|range| !release.is_in(range)) {
            return Some(Shortfall::OutOfRange);
        }
        match installed.headers {
            None => return Some(Shortfall::NoHeaders),
            Some(headers) if headers != release => return Some(Shortfall::OtherHeaders(headers)),
            Some(_) => {}
        }
        if let Some(pytorch) = self.pytorch.filter(|pytorch| pytorch.major != release.major) {
            return Some(Shortfall::OtherMajorThanPytorch(pytorch));
        }
        // A driver runs the cubins of its whole major, but compiles PTX only up to its own release.
        let needs_ptx = self.gpus.iter().any(|gpu| supported.best_fit(*gpu) == Fit::Ptx);
        let is_too_old = |driver: &Release| driver.major < release.major || (needs_ptx && *driver < release);
        if let Some(driver) = self.driver.filter(is_too_old) {
            return Some(Shortfall::NewerThanDriver(driver));
        }
        let mut gpus = self.gpus.iter().copied();
        let unreachable = gpus.clone().find(|gpu| supported.best_fit(*gpu) == Fit::Missing);
        let lacking = gpus.find(|gpu| supported.same_chip(gpu.cubin()).is_none());
        unreachable.map(Shortfall::CannotReach).or(lacking.map(Shortfall::LacksGpu))
    }

    /// Least for the build's own toolkit, and then for those that are likeliest to behave like it.
    fn distance(&self, candidate: &Installed, installed: &[Installed]) -> impl Ord + use<> {
        let release = candidate.toolkit.release;
        (
            candidate.origin.is_none(),
            self.pytorch != Some(release),
            self.driver.is_some_and(|driver| driver < release),
            own_major(installed) != Some(release.major),
            Reverse(release.in_full()),
        )
    }

    /// The stand-in of each GPU. A higher one keeps more of the source's features.
    fn reach(&self, candidate: &Installed) -> Vec<Option<u16>> {
        let supported = &candidate.toolkit.supported;
        self.gpus.iter().map(|gpu| supported.highest_up_to(Kind::Cubin, gpu.0)).collect()
    }

    pub fn download(&self, installed: &[Installed]) -> Option<Download> {
        let mut releases: Vec<Release> = downloadable().filter(|release| self.would_do(*release)).collect();
        if let Some(own) = self.pytorch.filter(|own| releases.contains(own)) {
            return Some(Download::exactly(own));
        }
        let driver_takes = |release: &Release| self.driver.is_none_or(|driver| *release <= driver);
        if releases.iter().any(driver_takes) {
            releases.retain(driver_takes);
        }
        let own_major = own_major(installed);
        let majors = releases.iter().map(|release| release.major);
        let is_unknown = |major: u64| major > NEWEST_KNOWN_MAJOR;
        let major = majors
            .min_by_key(|&major| (Some(major) != own_major, is_unknown(major), major.abs_diff(NEWEST_KNOWN_MAJOR)))?;
        releases.retain(|release| release.major == major);
        let highest = releases.last().copied().filter(|release| release.minor != OPEN_END);
        Some(Download { lowest: *releases.first()?, highest })
    }

    fn would_do(&self, release: Release) -> bool {
        self.range.as_ref().is_none_or(|range| release.is_in(range))
            && self.pytorch.is_none_or(|pytorch| pytorch.major == release.major)
            && self.driver.is_none_or(|driver| driver.major >= release.major)
            && self.gpus.iter().all(|gpu| has_gpu(release, *gpu))
    }
}

fn own_major(installed: &[Installed]) -> Option<u64> {
    installed.first().map(|installed| installed.toolkit.release.major)
}

fn downloadable() -> impl Iterator<Item = Release> {
    let all =
        (OLDEST_DOWNLOAD.major..OPEN_END).flat_map(|major| (0..=OPEN_END).map(move |minor| Release::new(major, minor)));
    all.filter(|release| release.major != LAST_OF_CUDA_12.major || *release <= LAST_OF_CUDA_12)
}

/// By the release history, since a toolkit that isn't here yet can't be asked.
fn has_gpu(release: Release, gpu: Gpu) -> bool {
    let arch = gpu.cubin().arch;
    known_gpus().any(|known| known == gpu)
        && first_with(arch).is_none_or(|first| first <= release)
        && last_with(arch).is_none_or(|last| release <= last)
}

impl Download {
    pub fn exactly(release: Release) -> Self {
        Self { lowest: release, highest: Some(release) }
    }

    pub fn includes(self, release: Release) -> bool {
        release.major == self.lowest.major
            && self.lowest <= release
            && self.highest.is_none_or(|highest| release <= highest)
    }

    /// As `--cuda` takes it.
    pub fn range(self) -> String {
        match self.highest {
            Some(highest) if highest == self.lowest => highest.to_string(),
            Some(highest) => format!(">={},<={highest}", self.lowest),
            None => format!(">={},<{}", self.lowest, self.lowest.major + 1),
        }
    }
}

impl fmt::Display for Download {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.highest {
            Some(highest) if highest == self.lowest => write!(f, "CUDA {highest}"),
            Some(highest) => write!(f, "the newest CUDA from {} to {highest}", self.lowest),
            None => write!(f, "the newest CUDA {}", self.lowest.major),
        }
    }
}

/// Reads after a toolkit's name.
impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange => f.write_str("is not what --cuda asks for"),
            Self::NoHeaders => f.write_str("has no runtime headers"),
            Self::OtherHeaders(headers) => write!(f, "has the runtime headers of CUDA {headers}"),
            Self::OtherMajorThanPytorch(pytorch) => write!(f, "is of another major than PyTorch's CUDA {pytorch}"),
            Self::NewerThanDriver(driver) => write!(f, "is too new for the driver, which supports CUDA {driver}"),
            Self::CannotReach(gpu) => write!(f, "can build nothing for GPU {gpu}"),
            Self::LacksGpu(gpu) => write!(f, "lacks GPU {gpu}"),
        }
    }
}
