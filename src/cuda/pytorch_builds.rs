//! PyTorch's CUDA builds, as plain data. These feed hints only.

use std::fmt;
use std::ops::RangeInclusive;

use super::{Gpu, Release};

/// A build that plain `pip install` gets on Linux, with no other index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PytorchBuild {
    pub cuda: Release,
    /// The versions of `torch` whose default build this is.
    pub requirement: &'static str,
    /// The GPUs that it has kernels for.
    gpus: RangeInclusive<u16>,
}

/// Newest first.
const BUILDS: [PytorchBuild; 4] = [
    PytorchBuild { cuda: Release::new(13, 0), requirement: "torch>=2.11,<2.13", gpus: 75..=129 },
    PytorchBuild { cuda: Release::new(12, 8), requirement: "torch>=2.8,<2.11", gpus: 70..=129 },
    PytorchBuild { cuda: Release::new(12, 6), requirement: "torch>=2.7,<2.8", gpus: 50..=99 },
    PytorchBuild { cuda: Release::new(11, 7), requirement: "torch>=2.0,<2.1", gpus: 37..=89 },
];

impl PytorchBuild {
    /// The newest that has kernels for the GPUs and that the driver can run, in the toolkit's major where one is.
    pub fn that_suits(gpus: &[Gpu], driver: Option<Release>, toolkit: Option<Release>) -> Option<Self> {
        let suits = |build: &Self| {
            gpus.iter().all(|gpu| build.gpus.contains(&gpu.0))
                && driver.is_none_or(|driver| driver.major >= build.cuda.major)
        };
        let has_other_major = |build: &Self| toolkit.is_some_and(|toolkit| toolkit.major != build.cuda.major);
        BUILDS.into_iter().filter(suits).min_by_key(has_other_major)
    }
}

/// As PyTorch names it: `cu128`.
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
        for (gpu, driver, toolkit, expected) in [
            (120, "13.0", "12.8", "cu128"),
            (120, "13.0", "", "cu130"),
            (120, "12.8", "13.0", "cu128"),
            (61, "13.0", "13.0", "cu126"),
            (86, "11.4", "", "cu117"),
            (35, "11.4", "", ""),
        ] {
            let build = PytorchBuild::that_suits(&[Gpu(gpu)], Release::parse(driver), Release::parse(toolkit));
            assert_eq!(build.map(|build| build.to_string()).unwrap_or_default(), expected, "{gpu} {driver} {toolkit}");
        }
    }
}
