//! No kind of remedy, finding or cause goes without a test here, unless it is listed with the reason.

use std::collections::BTreeSet;
use std::fs;

use nvcc_shim::advice::Remedy;
use nvcc_shim::cuda::{Gpu, PytorchBuild, Release};
use nvcc_shim::diagnose::CAUSES;
use regex::Regex;

use crate::assert_has;
use crate::support::checkout;

/// Findings of `doctor`, and why no test can follow their fixes.
const UNPROVED_FINDINGS: [(&str, &str); 3] = [
    ("driver-fails", "the fix is a reboot or an administrator's, and the driver is a mock"),
    ("no-msvc", "it needs Visual Studio"),
    ("pytorch-not-checked", "the fix only shows the error"),
];

/// Entries of `causes.txt`, likewise.
const UNPROVED_CAUSES: [(&str, &str); 7] = [
    ("no-cuda-toolset msvc-too-new no-msvc", "it needs Visual Studio"),
    ("no-gpu pytorch-lacks-gpu pytorch-dropped-gpu", "PyTorch says this only with a real driver"),
    (
        "isolated-pytorch-mismatch built-for-another-pytorch library-of-another-release pytorch-without-cuda \
         removed-from-pytorch triton-ptx-version",
        "it needs a second PyTorch, or Triton, which are gigabytes",
    ),
    (
        "compiler-too-old host-compiler glibc-types no-python-headers",
        "it needs another system: an old gcc, clang, ARM's glibc, or a Python without headers",
    ),
    ("out-of-memory", "it needs a limit on the memory of several processes together"),
    ("cmake-cannot-use-nvcc cause-not-in-log trace-of-a-failure", "the log doesn't show the fault"),
    ("other-error error-line", "the fault is one that we don't know"),
];

fn sources_in(folder: &str) -> String {
    let files = checkout().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|file| file.is_file()).map(|file| fs::read_to_string(file).unwrap()).collect()
}

/// What the pattern's one group matches.
fn all(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// `method` is the one of `Fault` that proves them.
#[track_caller]
fn assert_each_is_proved_or_listed(names: &BTreeSet<String>, method: &str, listed: &[(&str, &str)]) {
    let proved = all(&format!(r#"\.{method}\(\s*"([a-z0-9-]+)""#), &sources_in("tests/suite/remedies"));
    let unproved: BTreeSet<&str> = names.difference(&proved).map(String::as_str).collect();
    let listed: BTreeSet<&str> = listed.iter().flat_map(|(names, _)| names.split(' ')).collect();
    let strays: Vec<_> = unproved.symmetric_difference(&listed).collect();
    assert!(strays.is_empty(), "each must be either proved or listed: {strays:?}");
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn every_finding() {
    // The ids are the only strings of this shape, but for serde's setting.
    let mut ids = all(r#""([a-z]+(?:-[a-z]+)+)""#, &sources_in("src/doctor"));
    ids.remove("kebab-case");
    assert_each_is_proved_or_listed(&ids, "doctor", &UNPROVED_FINDINGS);
    let manual = fs::read_to_string(checkout().join("docs/diagnosis.md")).unwrap();
    for id in ids {
        assert_has!(manual, &format!("`{id}`"));
    }
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn every_cause() {
    let names = CAUSES.iter().filter(|cause| !cause.is_clue()).map(|cause| cause.name.to_owned()).collect();
    assert_each_is_proved_or_listed(&names, "log", &UNPROVED_CAUSES);
}

/// How a test's `Typed` starts for a remedy of this kind. A new kind needs a line here, and one in the list below.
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
        Remedy::InstallPytorch { .. } => "pip install --force-reinstall ",
        Remedy::WithoutBuildIsolation => "<your build> --no-build-isolation",
        Remedy::TritonPtxasFrom(_) => "export TRITON_PTXAS_PATH=",
        Remedy::Both(_) => "unset NVCC_SHIM_MODE; ",
        Remedy::Advice(_) => return None,
    })
}

#[test]
#[ignore = "tests/run.sh remedies"]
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
        Remedy::InstallPytorch {
            installer: Default::default(),
            build: PytorchBuild::that_suits(&[], None, None).unwrap(),
        },
        Remedy::WithoutBuildIsolation,
        Remedy::TritonPtxasFrom(release),
        Remedy::Both(Box::new([unset, Remedy::Run])),
    ];
    let typed = all(r#"Typed\("([^"]+)"\)"#, &sources_in("tests/suite/remedies"));
    for remedy in one_of_each {
        let start = as_typed(&remedy).unwrap();
        assert_has!(remedy, start);
        assert!(typed.iter().any(|words| words.starts_with(start)), "no test types: {remedy}");
    }
}
