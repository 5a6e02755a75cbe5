//! PyTorch's CUDA builds, as plain data. These feed hints only.

use std::fmt;
use std::ops::RangeInclusive;

use super::history::is_tegra;
use super::{Gpu, Release};

/// A build for Linux.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PytorchBuild {
    pub cuda: Release,
    /// The versions of `torch` that have this build.
    pub requirement: &'static str,
    /// Whether plain `pip install` gets it. The others are only in PyTorch's own index.
    pub is_on_pypi: bool,
    /// The GPUs that the build has kernels for, Jetsons apart.
    gpus: RangeInclusive<u16>,
    jetsons: &'static [u16],
}

const fn for_x86(cuda: Release, requirement: &'static str, gpus: RangeInclusive<u16>) -> PytorchBuild {
    PytorchBuild { cuda, requirement, is_on_pypi: true, gpus, jetsons: &[] }
}

/// PyPI's builds for Arm have no CUDA.
const fn for_arm(cuda: Release, requirement: &'static str, jetsons: &'static [u16]) -> PytorchBuild {
    PytorchBuild { cuda, requirement, is_on_pypi: false, gpus: 80..=129, jetsons }
}

/// Best first.
const FOR_X86: &[PytorchBuild] = &[
    for_x86(Release::new(13, 0), "torch>=2.11,<2.13", 75..=129),
    for_x86(Release::new(12, 8), "torch>=2.8,<2.11", 70..=129),
    for_x86(Release::new(12, 6), "torch>=2.7,<2.8", 50..=99),
    for_x86(Release::new(11, 7), "torch>=2.0,<2.1", 37..=89),
];
const FOR_ARM: &[PytorchBuild] = &[
    for_arm(Release::new(13, 0), "torch>=2.9", &[110]),
    for_arm(Release::new(13, 2), "torch", &[87, 110]),
    for_arm(Release::new(12, 8), "torch>=2.9,<2.11", &[]),
];

impl PytorchBuild {
    /// The best build that has kernels for the GPUs and that the driver can run. The toolkit's major is preferred.
    pub fn that_suits(gpus: &[Gpu], driver: Option<Release>, toolkit: Option<Release>) -> Option<Self> {
        let is_arm = cfg!(target_arch = "aarch64") || gpus.iter().any(|gpu| is_tegra(gpu.0));
        Self::best_of(if is_arm { FOR_ARM } else { FOR_X86 }, gpus, driver, toolkit)
    }

    fn best_of(builds: &[Self], gpus: &[Gpu], driver: Option<Release>, toolkit: Option<Release>) -> Option<Self> {
        let suits = |build: &&Self| {
            gpus.iter().all(|gpu| build.has(*gpu)) && driver.is_none_or(|driver| driver.major >= build.cuda.major)
        };
        let has_other_major = |build: &&Self| toolkit.is_some_and(|toolkit| toolkit.major != build.cuda.major);
        builds.iter().filter(suits).min_by_key(has_other_major).cloned()
    }

    fn has(&self, Gpu(number): Gpu) -> bool {
        if is_tegra(number) { self.jetsons.contains(&number) } else { self.gpus.contains(&number) }
    }
}

/// Shows the build as PyTorch names it: `cu128`.
impl fmt::Display for PytorchBuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cu{}{}", self.cuda.major, self.cuda.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_build_suits_the_gpu_the_driver_and_the_toolkit() {
        for (builds, gpu, driver, toolkit, expected) in [
            (FOR_X86, 120, "13.0", "12.8", "cu128"),
            (FOR_X86, 120, "13.0", "", "cu130"),
            (FOR_X86, 120, "12.8", "13.0", "cu128"),
            (FOR_X86, 61, "13.0", "13.0", "cu126"),
            (FOR_X86, 86, "11.4", "", "cu117"),
            (FOR_X86, 35, "11.4", "", ""),
            (FOR_ARM, 90, "12.8", "", "cu128"),
            (FOR_ARM, 121, "13.0", "", "cu130"),
            (FOR_ARM, 110, "13.0", "12.8", "cu130"),
            (FOR_ARM, 87, "13.2", "12.6", "cu132"),
            (FOR_ARM, 87, "12.6", "12.6", ""),
        ] {
            let build = PytorchBuild::best_of(builds, &[Gpu(gpu)], Release::parse(driver), Release::parse(toolkit));
            assert_eq!(build.map(|build| build.to_string()).unwrap_or_default(), expected, "{gpu} {driver} {toolkit}");
        }
    }
}
