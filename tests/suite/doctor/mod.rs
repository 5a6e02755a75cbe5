//! `doctor`, on machines that really have each fault. Only the driver is a mock.

mod agreement;
mod log_causes;
pub mod logs;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{Run, Sandbox, checkout, tools};

const AUTO: &str = "nvcc-shim run --auto -- <your build>";
const RUN: &str = "nvcc-shim run -- <your build>";

pub struct Patient {
    pub sandbox: Sandbox,
    pub folders: Vec<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
    pub gpus: &'static str,
    driver: PathBuf,
}

impl Patient {
    /// The toolkits are on PATH in this order.
    pub fn new(versions: &[&str], gpus: &'static str) -> Self {
        let sandbox = Sandbox::new();
        let folders = versions.iter().map(|version| tools::cuda(version).join("bin")).collect();
        Self { driver: sandbox.mock_driver(&tools::cuda("12.4")), folders, variables: Vec::new(), gpus, sandbox }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// A toolkit in a conda environment that isn't active.
    pub fn with_installed(self, version: &str) -> Self {
        self.sandbox.link(format!("miniforge3/envs/{version}"), tools::cuda(version));
        self
    }

    /// The real PyTorch 2.7.1, which was built with CUDA 12.6.
    pub fn with_pytorch(mut self) -> Self {
        self.folders.insert(0, tools::cached("torch").join("bin"));
        self
    }

    /// What a user of conda's toolkit has had to add before PyTorch could build with it.
    pub fn with_pytorchs_headers(self, version: &str) -> Self {
        let wheels = tools::site_packages(&tools::cached("torch")).join("nvidia");
        let mut folders = ["cublas", "cusparse", "cusolver"].map(|name| wheels.join(name).join("include")).to_vec();
        folders.push(tools::cuda(version).join("targets/x86_64-linux/include"));
        self.with("CPATH", std::env::join_paths(folders).unwrap())
    }

    /// A fake PyTorch 1.7, which was built with CUDA 11.0.
    pub fn with_old_pytorch(self) -> Self {
        tools::system("python3");
        tools::system("ninja");
        self.with("PYTHONPATH", checkout().join("tests/data/old_torch")).with("PYTHONDONTWRITEBYTECODE", "1")
    }

    pub fn shell(&self, code: &str) -> Command {
        let mut command =
            self.sandbox.shell("bash", &self.folders.iter().map(PathBuf::as_path).collect::<Vec<_>>(), code);
        command.env("LD_LIBRARY_PATH", &self.driver).env("MOCK_GPUS", self.gpus).envs(self.variables.clone());
        command
    }

    /// Runs `doctor` after the code, and checks its findings and its exit code.
    #[track_caller]
    pub fn finds(&self, code: &str, expected: &[&str]) -> Value {
        let exit_code = expected.iter().any(|finding| finding.starts_with("error "));
        let mut report = self.shell(&format!("{code} nvcc-shim doctor --json")).exits(exit_code.into()).json();
        let findings = report["findings"].as_array_mut().unwrap();
        // `doctor` also sees the toolkits of the machine that runs the tests, and may find one of them better.
        let ours = [tools::cached("cuda-12.4").parent().unwrap().to_owned(), self.sandbox.root.clone()];
        let is_ours = |words: &str| ours.iter().any(|folder| words.contains(folder.to_str().unwrap()));
        findings.retain(|finding| finding["id"] != "toolkit-shadowed" || is_ours(text(&finding["message"])));
        let findings = report["findings"].as_array().unwrap();
        let found: Vec<_> =
            findings.iter().map(|finding| format!("{} {}", text(&finding["severity"]), text(&finding["id"]))).collect();
        assert_eq!(found, expected, "{report:#}");
        assert!(findings.iter().all(|finding| finding["fixes"][0].is_string()));
        report
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn first_message(report: &Value) -> &str {
    text(&report["findings"][0]["message"])
}

pub fn first_fixes(report: &Value) -> Vec<&str> {
    report["findings"][0]["fixes"].as_array().unwrap().iter().map(text).collect()
}

#[test]
fn a_healthy_machine_gets_no_finding_and_is_not_changed() {
    let patient = Patient::new(&["12.4", "12.8"], "89 89");
    let before = crate::prefix::listing(&patient.sandbox.root);
    let screen = patient.shell("nvcc-shim doctor").ok().stdout;
    assert_has!(
        screen,
        "No problem was found",
        "The arch is not the problem: CUDA 12.4 builds for GPU 8.9",
        "2 x Mock 89 (8.9)",
        "from PATH"
    );
    assert!(screen.lines().count() <= 24);
    assert_eq!(crate::prefix::listing(&patient.sandbox.root), before);
    assert_eq!(patient.finds("nvcc-shim run --", &[])["shim"], "active");
    assert_eq!(Patient::new(&["12.4"], "").finds("", &[])["driver"], Value::Null);
}

#[test]
fn a_gpu_that_is_too_new() {
    let patient = Patient::new(&["12.4"], "120");
    assert_eq!(first_fixes(&patient.finds("", &["error gpu-too-new"])), [AUTO, RUN]);
    patient.finds("nvcc-shim run --", &["note gpu-too-new"]);
    patient.finds("NVCC_SHIM_MODE=off nvcc-shim run --", &["error gpu-too-new"]);
}

#[test]
fn a_gpu_that_is_too_old() {
    let patient = Patient::new(&["13.0", "12.4"], "61");
    let report = patient.finds("nvcc-shim run --", &["error gpu-too-old"]);
    assert_has!(first_message(&report), "--auto would take CUDA 12.");
    assert_eq!(first_fixes(&report), [AUTO]);
}

#[test]
fn an_old_toolkit_that_shadows_a_better_one() {
    let patient = Patient::new(&["12.4", "13.0"], "61 120");
    patient.finds("", &["error gpu-too-new"]);
    let table = patient.shell("nvcc-shim doctor").exits(1).stdout;
    assert_has!(
        table,
        "  CUDA  GPU 6.1  GPU 12.0     nvcc",
        "* 12.4  native   through PTX  /",
        "  13.0  can't    native       /"
    );

    let patient = Patient::new(&["12.4", "12.8"], "120");
    let report = patient.finds("", &["error gpu-too-new", "warning toolkit-shadowed"]);
    assert_has!(text(&report["findings"][1]["message"]), "cuda-12.8/bin/nvcc");
    Patient::new(&["12.4", "12.8"], "").finds("", &["warning toolkit-shadowed"]);
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn toolkits_are_found_wherever_they_are_installed() {
    let mut patient = Patient::new(&["12.4"], "86");
    patient.sandbox.link("miniforge3/envs/old", tools::cuda("12.0"));
    patient.sandbox.link("local/cuda-11.8", tools::cuda("11.8"));
    patient.sandbox.link("opt/cuda", tools::cuda("12.9"));
    patient.folders.push(tools::cached("cuda-wheel").join("bin"));
    let folders: Vec<_> = patient.folders.iter().map(PathBuf::as_path).collect();
    let code = "mount --bind local /usr/local; mount --bind opt /opt; nvcc-shim doctor --json";
    let report = crate::faults::with_own_mounts(&patient.sandbox, &folders, code).ok().json();
    let found: Vec<_> =
        report["toolkits"].as_array().unwrap().iter().map(|toolkit| &text(&toolkit["cuda"])[..4]).collect();
    assert_eq!(found, ["12.4", "13.0", "12.9", "12.0", "11.8"]);

    patient.sandbox.link("local/cuda", "cuda-11.8");
    let report = crate::faults::with_own_mounts(&patient.sandbox, &[], code).ok().json();
    assert_eq!(report["toolkits"][0]["chosen_by"], json!("the default location"));
}

#[test]
fn a_shim_that_is_bypassed() {
    let patient = Patient::new(&["12.4"], "86");
    let bin = patient.folders[0].display();
    for (change, named) in
        [(format!("PATH={bin}:$PATH"), "before it on PATH"), (format!("export CUDACXX={bin}/nvcc"), "CUDACXX leads to")]
    {
        let code = format!("eval \"$(nvcc-shim env)\"; {change};");
        let report = patient.finds(&code, &["warning shim-bypassed"]);
        assert_has!(first_message(&report), named);
        patient.finds(&format!("{code} {};", first_fixes(&report)[0]), &[]);
    }
}

#[test]
fn a_driver_that_is_too_old() {
    Patient::new(&["12.4"], "86").finds("MOCK_VERSION=12020", &["warning driver-too-old"]);
    Patient::new(&["12.4"], "86").finds("MOCK_VERSION=12040", &[]);
    Patient::new(&["12.8"], "130")
        .finds("MOCK_VERSION=12060 nvcc-shim run --", &["error driver-too-old", "note gpu-too-new"]);
    let report = Patient::new(&["13.0", "12.4"], "86").finds("MOCK_VERSION=12060", &["error driver-too-old"]);
    assert_has!(first_message(&report), "--auto would take CUDA 12.");
}

#[test]
fn a_driver_that_answers_with_an_error() {
    let patient = Patient::new(&["12.4"], "86");
    let report = patient.finds("MOCK_FAULT=error", &["error driver-fails"]);
    assert_has!(first_message(&report), "error 803", "kernel module");
    patient.finds("MOCK_FAULT=crash", &["error driver-fails"]);
    patient.finds("MOCK_FAULT=error NVCC_SHIM_GPUS=8.6", &["warning driver-fails"]);
}

/// A CUDA 11 without the old gcc that the tests give it, so that it meets the system's.
pub fn with_the_systems_gcc(sandbox: &Sandbox, version: &str) -> PathBuf {
    let gcc = sandbox.command("g++").arg("-dumpversion").ok().stdout;
    let major: u32 = gcc.trim().split('.').next().unwrap().parse().unwrap();
    assert!(major > 11, "this test needs a system gcc newer than 11");
    let cuda = sandbox.copy_of_toolkit("without-gcc", &tools::cuda(version));
    std::fs::remove_dir_all(cuda.join(".host")).unwrap();
    cuda.join("bin")
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_gcc_that_is_too_new() {
    let mut patient = Patient::new(&[], "86");
    tools::system("g++-11");
    patient.folders.push(with_the_systems_gcc(&patient.sandbox, "11.8"));
    let report = patient.finds("", &["error host-compiler"]);
    assert_has!(first_message(&report), "(unsupported GNU version! gcc versions later than 11 are not supported!)");
    assert_has!(first_message(&report), "g++-11 works");
    patient.finds("nvcc-shim run --", &["note host-compiler"]);
    // nvcc stops at the target, before it gets to the host compiler.
    patient.finds(
        "NVCC_PREPEND_FLAGS=-arch=sm_120",
        &["error host-compiler", "error flags-unsupported", "warning list-misses-gpu"],
    );
    patient
        .finds("NVCC_PREPEND_FLAGS=-arch=sm_120 nvcc-shim run --", &["warning list-misses-gpu", "note host-compiler"]);
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_gcc_that_is_too_new_in_a_variable() {
    let patient = Patient::new(&["11.8"], "86");
    tools::system("g++-11");
    patient.finds("", &[]);
    for (variable, compiler) in [("CC", "gcc"), ("CUDAHOSTCXX", "g++")] {
        let report = patient.finds(&format!("{variable}=/usr/bin/{compiler}"), &["error host-compiler"]);
        assert_has!(first_message(&report), &format!("/usr/bin/{compiler}, from {variable}"));
    }
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn an_old_pytorch_that_would_reject_the_detected_gpu() {
    let patient = Patient::new(&["11.8"], "89").with_old_pytorch();
    let report = patient.finds("", &["error pytorch-rejects-list"]);
    assert_eq!(first_fixes(&report), [AUTO, "export TORCH_CUDA_ARCH_LIST=8.6+PTX"]);
    patient.finds("TORCH_CUDA_ARCH_LIST=8.6+PTX", &[]);
    patient.finds("MOCK_GPUS=86", &[]);
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn another_major_is_only_a_warning_for_a_pytorch_that_does_not_check() {
    let patient = Patient::new(&["12.4", "11.8"], "86").with_old_pytorch();
    let report = patient.finds("", &["error missing-header", "warning pytorch-cuda-mismatch"]);
    assert_has!(text(&report["findings"][1]["message"]), "This PyTorch doesn't check");
}

#[test]
fn settings_and_toolkits_that_cannot_work() {
    let patient = Patient::new(&["12.4"], "86");
    patient.finds("NVCC_SHIM_MODE=fast", &["error bad-setting"]);
    patient.finds("CUDA_HOME=/no/cuda", &["warning home-has-no-nvcc"]);
    patient.finds("CUDA_HOME=/no/cuda nvcc-shim run --", &[]);
    patient.finds("NVCC_SHIM_NVCC=/no/nvcc", &["error no-toolkit"]);
    patient.finds("NVCC_APPEND_FLAGS=-arch=sm_120", &["error flags-unsupported", "warning list-misses-gpu"]);
    patient.finds("NVCC_APPEND_FLAGS=-arch=sm_120 nvcc-shim run --", &["warning list-misses-gpu"]);
    patient.finds("NVCC_APPEND_FLAGS=-arch=sm_80", &[]);
    patient.finds("NVCC_APPEND_FLAGS='-include missing.h'", &["error compile-fails"]);
    assert_has!(patient.shell("nvcc-shim doctor --python /no/python").exits(1).stderr, "no Python at /no/python");

    patient.sandbox.write("broken/torch/__init__.py", "raise ImportError('libcudnn.so.9 is missing')");
    patient.sandbox.link("python/python3", tools::program("cuda-wheel", "python3").canonicalize().unwrap());
    let report = patient.finds("PATH=$PWD/python:$PATH PYTHONPATH=$PWD/broken", &["warning pytorch-not-checked"]);
    assert_has!(first_message(&report), "libcudnn.so.9 is missing");
}
