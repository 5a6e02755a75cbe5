//! `doctor` and `check` on a real PyTorch.

use super::torch::with_torch;
use crate::assert_has;
use crate::check::{assert_agrees_with_cuobjdump, faults};
use crate::doctor::logs::diagnosis;
use crate::doctor::{Patient, first_fixes, first_message, text};
use crate::support::{Run, Sandbox, tools};

fn with_pytorch(versions: &[&str], gpus: &'static str) -> Patient {
    Patient::new(versions, gpus).with_pytorch().with_pytorchs_headers(versions[0])
}

#[test]
#[ignore = "tests/run.sh builds"]
fn a_toolkit_that_lacks_the_headers_that_pytorch_includes() {
    let patient = Patient::new(&["12.4"], "86").with_pytorch();
    assert_has!(first_message(&patient.finds("", &["error missing-header"])), "cusparse.h");
    patient.finds("nvcc-shim run --auto --", &[]);
}

#[test]
#[ignore = "tests/run.sh builds"]
fn arch_lists() {
    let patient = with_pytorch(&["12.4"], "86");
    assert_has!(text(&patient.finds("", &[])["pytorch"]), "2.7.1");
    for (list, finding, better) in
        [("7.5", "error list-misses-gpu", "8.6+PTX"), ("8.0,8.6", "error pytorch-rejects-list", "'8.0;8.6'")]
    {
        let report = patient.finds(&format!("TORCH_CUDA_ARCH_LIST={list}"), &[finding]);
        assert_eq!(first_fixes(&report)[1], format!("export TORCH_CUDA_ARCH_LIST={better}"));
    }
    patient.finds("TORCH_CUDA_ARCH_LIST=8.6+PTX", &[]);
    patient.finds("TORCH_CUDA_ARCH_LIST='8.6;12.0'", &["error list-unsupported"]);
    patient.finds("TORCH_CUDA_ARCH_LIST=7.5 NVCC_SHIM_GPUS=8.6 nvcc-shim run --", &[]);
    patient.finds("MOCK_GPUS=", &["warning pytorch-needs-list"]);
    let report = patient
        .finds("MOCK_GPUS= TORCH_CUDA_ARCH_LIST='8.6;10.3'", &["error list-unsupported", "error pytorch-rejects-list"]);
    assert_eq!(report["findings"][1]["fixes"][1], "export TORCH_CUDA_ARCH_LIST='8.6;10.0+PTX'");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn faults_that_no_shim_mends() {
    let report = with_pytorch(&["13.0", "12.4"], "86").finds("", &["error pytorch-cuda-mismatch"]);
    assert_has!(first_message(&report), "`load()` doesn't check", "--auto would take CUDA 12.");
    let report = with_pytorch(&["12.8"], "120").finds("", &["error pytorch-lacks-gpu"]);
    assert_has!(first_message(&report), "cu128");
    assert_has!(first_fixes(&report)[1], "torch>=2.8,<2.11");

    let patient = Patient::new(&["12.4"], "86");
    let python = tools::program("torch", "python");
    let code =
        format!("shim=$(command -v nvcc-shim); PATH=${{PATH%%:*}} \"$shim\" doctor --python '{}'", python.display());
    assert_has!(patient.shell(&code).exits(1).stdout, "ninja is not on PATH", "export PATH=");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn pytorchs_own_failures() {
    let pip = "cp sources/scale.cu torch; pip install --no-build-isolation --no-index --target site ./torch";
    for (version, list, code, id, mends) in [
        ("12.4", "12.0", "python torch/load.py", "unsupported-arch", "yes"),
        ("12.4", "12.1", "python torch/load.py", "pytorch-rejects-list", "no"),
        ("12.4", "", "python torch/load.py", "pytorch-needs-list", "no"),
        ("13.0", "8.6", pip, "pytorch-cuda-mismatch", "no"),
    ] {
        let build = with_torch(version, list);
        diagnosis(&build.sandbox, &build.direct(code).fails().both(), id, mends);
    }
}

#[test]
#[ignore = "tests/run.sh builds"]
fn check_reads_libtorch() {
    let sandbox = Sandbox::new();
    let package = tools::site_packages(&tools::cached("torch")).join("torch");
    assert_agrees_with_cuobjdump(&sandbox, &package.join("lib/libtorch_cuda.so"));
    assert_has!(
        sandbox.manager("check --gpus 12.0").arg(package).exits(1).stdout,
        "libtorch_cuda.so: holds sm_50",
        "GPU 12.0: no kernel image"
    );
}

#[test]
#[ignore = "tests/run.sh builds"]
fn check_passes_a_healthy_pytorch_for_its_own_gpus_only() {
    let sandbox = Sandbox::new();
    sandbox.link("site", tools::site_packages(&tools::cached("torch")));
    assert_eq!(faults(&sandbox, "--gpus 5.0,6.1,7.0,7.5,8.0,8.6,8.9,9.0 site"), [""; 0]);
    let of_pytorch = ["site/torch/lib/libtorch_cuda.so", "site/torch/lib/libtorch_cuda_linalg.so"];
    assert_eq!(faults(&sandbox, "--gpus 12.0 site"), of_pytorch);
}
