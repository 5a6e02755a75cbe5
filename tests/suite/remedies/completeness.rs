//! No kind of remedy, finding or cause goes without a test here, unless it is listed with the reason.

use std::collections::BTreeSet;
use std::fs;

use nvcc_shim::advice::Remedy;
use nvcc_shim::cuda::{Gpu, PytorchDemands, Release};
use nvcc_shim::diagnose::CAUSES;
use nvcc_shim::doctor::Id;
use strum::IntoEnumIterator;

use super::proof::Claim;
use crate::assert_has;
use crate::support::checkout;

/// Findings of `doctor`, and why no test can follow their fixes.
const UNPROVED_FINDINGS: [(Id, &str); 2] = [
    (Id::DriverFails, "the fix is a reboot or an administrator's, and the driver is a mock"),
    (Id::PytorchNotChecked, "the fix only shows the error"),
];

/// Causes in a log, likewise.
const UNPROVED_CAUSES: &[(&str, &str)] = &[
    ("no-cuda-toolset msvc-too-new no-msvc no-cl-for-pytorch msvc-without-its-headers", "it needs Visual Studio"),
    ("no-gpu pytorch-lacks-gpu pytorch-dropped-gpu", "PyTorch says this only with a real driver"),
    (
        "isolated-pytorch-mismatch built-for-another-pytorch library-of-another-release pytorch-without-cuda \
         triton-ptx-version",
        "it needs a second PyTorch, or Triton, which are gigabytes",
    ),
    (
        "compiler-too-old gcc-too-old gcc-lacks-a-header-of-c17 gcc-lacks-a-header-of-c20 \
         host-compiler glibc-types no-python-headers",
        "it needs another system: an old gcc, clang, ARM's glibc, or a Python without headers",
    ),
    (
        "dispatch-on-type file-that-pytorch-replaced name-that-pytorch-replaced",
        "compiles with PyTorch's headers are slow, and `auto::mends` proves all three in one",
    ),
    ("download-failed wheel-download missing-samples-header", "the fix is to reach a site that the tests can't"),
    ("no-numpy-distutils", "it needs NumPy under a second Python"),
    (
        "skipped-nvtx-header library-loaded-by-name cudarcs-own-check cmake-has-no-architectures",
        "`auto::parts` and `auto::hard_coded` type their fixes, beside those of the report",
    ),
    ("no-cmake", "its fixes are those of `no-ninja`, with a far larger download"),
    ("out-of-memory", "it needs a limit on the memory of several processes together"),
    ("cmake-cannot-use-nvcc cause-not-in-log trace-of-a-failure", "the log doesn't show the fault"),
    ("other-error error-line", "the fault is one that we don't know"),
];

/// Also fails for a name that is claimed or listed and doesn't exist.
#[track_caller]
fn assert_each_is_proved_or_listed(names: &BTreeSet<&str>, proved: &BTreeSet<&str>, listed: &BTreeSet<&str>) {
    assert_eq!(proved & listed, BTreeSet::new(), "these are proved, so take them off the list");
    assert_eq!(names ^ &(proved | listed), BTreeSet::new(), "each must exist, and be either proved or listed");
}

#[test]
fn every_finding() {
    let ids: BTreeSet<&str> = Id::iter().map(Into::into).collect();
    let proved =
        inventory::iter().filter_map(|claim| if let Claim::Finding(id) = claim { Some(id.into()) } else { None });
    assert_each_is_proved_or_listed(&ids, &proved.collect(), &UNPROVED_FINDINGS.map(|(id, _)| id.into()).into());
    let manual = fs::read_to_string(checkout().join("docs/reference.md")).unwrap();
    for id in ids {
        assert_has!(manual, &format!("`{id}`"));
    }
}

#[test]
fn every_cause() {
    let names = CAUSES.iter().filter(|cause| !cause.is_clue()).map(|cause| cause.name.as_str());
    let proved = inventory::iter().filter_map(|claim| if let Claim::Cause(name) = claim { Some(*name) } else { None });
    let listed = UNPROVED_CAUSES.iter().flat_map(|(names, _)| names.split(' '));
    assert_each_is_proved_or_listed(&names.collect(), &proved.collect(), &listed.collect());
}

/// How a test's `typed!` starts for a remedy of this kind. A new kind needs a line here, and one in the list below.
fn as_typed(remedy: &Remedy) -> Option<&'static str> {
    Some(match remedy {
        Remedy::Run => "nvcc-shim run -- ",
        Remedy::RunAuto => "nvcc-shim run --auto -- ",
        Remedy::RunWithCuda(_) => "run --auto --cuda ",
        Remedy::RunWithLibraries { .. } => "run --auto --libraries ",
        Remedy::RunWithNvcc { .. } => "run --nvcc ",
        Remedy::RunForGpus(_) => "NVCC_SHIM_GPUS=",
        Remedy::Activate => "$(nvcc-shim env)",
        Remedy::SetVariable { .. } => "export TORCH_CUDA_ARCH_LIST=",
        Remedy::UnsetVariable(_) => "unset NVCC_SHIM_MODE",
        Remedy::PrependToPath(_) => "export PATH=",
        Remedy::PipInstall { .. } => "python -m pip install ninja",
        Remedy::InstallPytorch { .. } => "python -m venv .venv-torch",
        Remedy::Remove(_) => "rm ",
        Remedy::WithoutBuildIsolation => "<your build> --no-build-isolation",
        Remedy::TritonPtxasFrom(_) => "export TRITON_PTXAS_PATH=",
        Remedy::Both(_) => "unset NVCC_SHIM_MODE; ",
        Remedy::Advice(_) => return None,
    })
}

#[test]
fn every_kind_of_command() {
    let (release, unset) = (Release::new(12, 8), Remedy::UnsetVariable("NVCC_SHIM_MODE"));
    let one_of_each = [
        Remedy::Run,
        Remedy::RunAuto,
        Remedy::RunWithCuda(nvcc_shim::cuda::Releases::major(12)),
        Remedy::RunWithLibraries { libraries: Vec::new(), cuda: None },
        Remedy::RunWithNvcc { release, nvcc: "nvcc".into() },
        Remedy::RunForGpus(vec![Gpu(86)]),
        Remedy::Activate,
        Remedy::set("TORCH_CUDA_ARCH_LIST", "8.6"),
        unset.clone(),
        Remedy::PrependToPath("bin".into()),
        Remedy::PipInstall { installer: Default::default(), arguments: "ninja".into() },
        Remedy::InstallPytorch { installer: Default::default(), build: PytorchDemands::default().best().unwrap() },
        Remedy::Remove(vec!["lock".into()]),
        Remedy::WithoutBuildIsolation,
        Remedy::TritonPtxasFrom(release),
        Remedy::Both(Box::new([unset, Remedy::Run])),
    ];
    for remedy in one_of_each {
        let start = as_typed(&remedy).unwrap();
        assert_has!(remedy, start);
        let types_it = |claim: &Claim| matches!(claim, Claim::Typed(words) if words.starts_with(start));
        assert!(inventory::iter::<Claim>().any(types_it), "no test types: {remedy}");
    }
}
