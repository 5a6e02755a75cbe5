//! PyTorch's CUDA builds, as plain data. These feed hints only.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::history::is_tegra;
use super::{Gpu, Release};

/// What decides which wheels a Python can install. The default is a Python that nothing is known of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonPlatform {
    /// 11 for Python 3.11.
    pub minor: Option<u8>,
    /// 28 for glibc 2.28.
    pub glibc: Option<u8>,
    pub is_arm: Option<bool>,
}

/// The major and the minor.
pub type PytorchVersion = (u8, u8);

/// A build for Linux.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PytorchBuild {
    pub cuda: Release,
    /// The versions of `torch` that have this build.
    versions: RangeInclusive<PytorchVersion>,
    /// Whether plain `pip install` gets it. The others are only in PyTorch's own index.
    pub is_on_pypi: bool,
    /// The minors of Python 3 that at least one of the versions has a wheel for.
    pub pythons: RangeInclusive<u8>,
    /// The GPUs that the build has kernels for, Jetsons apart.
    gpus: RangeInclusive<u16>,
    jetsons: &'static [u16],
}

const fn on_pypi(
    versions: RangeInclusive<PytorchVersion>,
    (major, minor): (u64, u64),
    pythons: RangeInclusive<u8>,
    gpus: RangeInclusive<u16>,
) -> PytorchBuild {
    PytorchBuild { cuda: Release::new(major, minor), versions, is_on_pypi: true, pythons, gpus, jetsons: &[] }
}

const fn elsewhere(build: PytorchBuild) -> PytorchBuild {
    PytorchBuild { is_on_pypi: false, ..build }
}

/// Best first.
const FOR_X86: &[PytorchBuild] = &[
    on_pypi((2, 11)..=(2, 12), (13, 0), 10..=14, 75..=129),
    on_pypi((2, 8)..=(2, 10), (12, 8), 9..=14, 70..=129),
    on_pypi((2, 7)..=(2, 7), (12, 6), 9..=13, 50..=99),
    on_pypi((2, 5)..=(2, 6), (12, 4), 9..=13, 50..=99),
    on_pypi((2, 4)..=(2, 4), (12, 1), 8..=12, 50..=99),
    on_pypi((2, 0)..=(2, 0), (11, 7), 8..=11, 37..=89),
    on_pypi((1, 13)..=(1, 13), (11, 7), 7..=11, 37..=89),
    elsewhere(on_pypi((1, 10)..=(1, 10), (11, 3), 6..=9, 37..=89)),
    elsewhere(on_pypi((1, 9)..=(1, 9), (11, 1), 6..=9, 37..=89)),
    elsewhere(on_pypi((1, 8)..=(1, 8), (11, 1), 6..=9, 37..=89)),
    elsewhere(on_pypi((1, 7)..=(1, 7), (11, 0), 6..=9, 37..=89)),
    on_pypi((1, 6)..=(1, 6), (10, 2), 6..=8, 37..=75),
    on_pypi((1, 5)..=(1, 5), (10, 2), 6..=8, 37..=75),
];
/// PyPI's builds for Arm have no CUDA before 2.11.
const FOR_ARM: &[PytorchBuild] = &[
    PytorchBuild { jetsons: &[110], ..on_pypi((2, 11)..=(2, 13), (13, 0), 10..=14, 80..=129) },
    PytorchBuild { jetsons: &[87, 110], ..elsewhere(on_pypi((2, 12)..=(2, 16), (13, 2), 10..=14, 80..=129)) },
    elsewhere(on_pypi((2, 9)..=(2, 10), (12, 8), 10..=14, 80..=129)),
];
/// An older one is suggested only to a source that needs it.
const OLDEST_TO_SUGGEST: PytorchVersion = (1, 13);
/// From this version, the wheels need glibc 2.28.
const FIRST_FOR_NEWER_GLIBC: (PytorchVersion, u8) = ((2, 7), 28);

/// Parts of names that PyTorch has removed, with the last version that has them. The first row that fits counts.
const REMOVED: [(&str, PytorchVersion); 8] = [
    ("torch.utils.ffi", (0, 4)),
    ("gemv Blas_scal", (1, 5)),
    ("Blas_gemm Blas_ger dot", (1, 6)),
    ("THCBlas THCudaBlas", (1, 7)),
    ("container_abcs int_classes THBlas Blas_ THCReduceAll THCTensorRandom", (1, 8)),
    ("THCApply THCReduce THCSortUtils THCTensorInfo THCTensorMath.h THCTensorTypeUtils", (1, 9)),
    ("TH", (1, 10)),
    ("torch._six", (1, 13)),
];

pub fn last_pytorch_with(name: &str) -> Option<PytorchVersion> {
    REMOVED.into_iter().find(|(parts, _)| parts.split(' ').any(|part| name.contains(part))).map(|(_, last)| last)
}

/// What a PyTorch must suit.
#[derive(Clone, Copy, Default)]
pub struct PytorchDemands<'a> {
    pub gpus: &'a [Gpu],
    pub driver: Option<Release>,
    /// This toolkit's major is preferred.
    pub toolkit: Option<Release>,
    pub python: PythonPlatform,
}

impl PytorchDemands<'_> {
    /// A build for another Python is given only where this Python has none.
    pub fn best(self) -> Option<PytorchBuild> {
        let has_other_major = |build: &PytorchBuild| self.toolkit.is_some_and(|it| it.major != build.cuda.major);
        let recent = self.that_run_here().filter(|build| build.newest() >= OLDEST_TO_SUGGEST);
        recent.min_by_key(|build| (!build.suits(self.python), has_other_major(build)))
    }

    /// The newest build for a source that needs this version or an older one.
    pub fn newest_up_to(self, last: PytorchVersion) -> Option<PytorchBuild> {
        self.that_run_here().find(|build| build.newest() <= last)
    }

    fn that_run_here(self) -> impl Iterator<Item = PytorchBuild> {
        let is_arm =
            self.python.is_arm.unwrap_or(cfg!(target_arch = "aarch64")) || self.gpus.iter().any(|gpu| is_tegra(gpu.0));
        let (first, glibc) = FIRST_FOR_NEWER_GLIBC;
        let runs_here = move |build: &&PytorchBuild| {
            self.gpus.iter().all(|gpu| build.has(*gpu))
                && self.driver.is_none_or(|driver| driver.major >= build.cuda.major)
                && (build.newest() < first || self.python.glibc.is_none_or(|own| own >= glibc))
        };
        if is_arm { FOR_ARM } else { FOR_X86 }.iter().filter(runs_here).cloned()
    }
}

impl PytorchBuild {
    pub fn newest(&self) -> PytorchVersion {
        *self.versions.end()
    }

    pub fn suits(&self, python: PythonPlatform) -> bool {
        python.minor.is_none_or(|minor| self.pythons.contains(&minor))
    }

    /// What to install. PyTorch before 2.3 works with no NumPy 2, and may import `pkg_resources.packaging`.
    pub fn requirements(&self) -> Vec<String> {
        let ((major, oldest), (_, newest)) = (*self.versions.start(), self.newest());
        let of_its_day = ["numpy<2", "setuptools<70"].into_iter().filter(|_| self.newest() < (2, 3));
        [format!("torch>={major}.{oldest},<{major}.{}", newest + 1)]
            .into_iter()
            .chain(of_its_day.map(Into::into))
            .collect()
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

    const X86: PythonPlatform = PythonPlatform { minor: Some(11), glibc: Some(36), is_arm: Some(false) };
    const ARM: PythonPlatform = PythonPlatform { is_arm: Some(true), ..X86 };

    fn shown(build: Option<PytorchBuild>) -> String {
        let with_source = |build: PytorchBuild| format!("{build}{}", if build.is_on_pypi { "" } else { " elsewhere" });
        build.map(with_source).unwrap_or_default()
    }

    #[test]
    fn the_build_suits_the_python_the_gpu_the_driver_and_the_toolkit() {
        let python = |minor| PythonPlatform { minor: Some(minor), ..X86 };
        for (python, gpu, driver, toolkit, expected) in [
            (X86, 120, "13.0", "12.8", "cu128"),
            (X86, 120, "13.0", "", "cu130"),
            (X86, 120, "12.8", "13.0", "cu128"),
            (X86, 61, "13.0", "13.0", "cu126"),
            (X86, 86, "11.4", "", "cu117"),
            (X86, 35, "11.4", "", ""),
            (python(8), 89, "13.0", "10.2", "cu121"),
            (python(8), 120, "13.0", "", "cu130"),
            (python(9), 89, "13.0", "13.0", "cu128"),
            (python(7), 89, "13.0", "", "cu117"),
            (PythonPlatform { glibc: Some(17), ..X86 }, 80, "13.0", "", "cu124"),
            (ARM, 90, "12.8", "", "cu128 elsewhere"),
            (ARM, 121, "13.0", "", "cu130"),
            (ARM, 110, "13.0", "12.8", "cu130"),
            (ARM, 87, "13.2", "12.6", "cu132 elsewhere"),
            (ARM, 87, "12.6", "12.6", ""),
        ] {
            let (driver, toolkit) = (Release::parse(driver), Release::parse(toolkit));
            let build = PytorchDemands { gpus: &[Gpu(gpu)], driver, toolkit, python }.best();
            assert_eq!(shown(build), expected, "{python:?} {gpu} {driver:?} {toolkit:?}");
        }
    }

    #[test]
    fn an_old_source_gets_the_newest_build_that_serves_the_gpu() {
        for (last, gpu, expected) in [
            ((1, 13), 89, "cu117"),
            ((1, 13), 90, ""),
            ((1, 10), 86, "cu113 elsewhere"),
            ((1, 6), 75, "cu102"),
            ((1, 6), 80, ""),
        ] {
            let demands = PytorchDemands { gpus: &[Gpu(gpu)], python: X86, ..PytorchDemands::default() };
            assert_eq!(shown(demands.newest_up_to(last)), expected, "{last:?} {gpu}");
        }
    }
}
