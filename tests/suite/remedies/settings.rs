//! Variables that stop a build, or that lead it around the shim.

use super::fault::Fault;
use super::fault::Fix::Followed;
use super::{AUTO, COMPILE, RUN, compile_for, script};
use crate::doctor::Patient;
use crate::support::tools;

const ACTIVATE: &str = "eval \"$(nvcc-shim env)\"";

fn after(setup: &str) -> Fault {
    Fault::new(Patient::new(&["12.4"], ""), "nvcc -fatbin k.cu -o out/k.fatbin").after(setup)
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn nvccs_own_variables() {
    after("export NVCC_APPEND_FLAGS=-arch=sm_120").doctor(finding!(FlagsUnsupported), &[AUTO, RUN]);
    after("export NVCC_APPEND_FLAGS=-arch=sm_120a")
        .doctor(finding!(FlagsUnsupported), &[typed!("unset NVCC_APPEND_FLAGS")]);
    Fault::new(Patient::new(&["12.4"], "86"), &compile_for("sm_86"))
        .after("export NVCC_APPEND_FLAGS=-arch=sm_90")
        .checked()
        .doctor(finding!(ListMissesGpu), &[typed!("unset NVCC_APPEND_FLAGS")]);
    after("export NVCC_PREPEND_FLAGS='-include missing.h' NVCC_APPEND_FLAGS=-O2")
        .doctor(finding!(CompileFails), &[typed!("unset NVCC_PREPEND_FLAGS; unset NVCC_APPEND_FLAGS")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_folder_for_temporary_files_that_is_not_there() {
    after("export TMPDIR=/no/tmp").doctor(finding!(CompileNotTried), &[Followed("point TMPDIR at", "TMPDIR=$PWD/tmp")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn the_shims_own_variables() {
    after(&format!("{ACTIVATE}; export NVCC_SHIM_MODE=fast"))
        .doctor(finding!(BadSetting), &[Followed("set it to rewrite", "NVCC_SHIM_MODE=rewrite")]);
    after(&format!("{ACTIVATE}; export NVCC_SHIM_GPUS=ampere"))
        .doctor(finding!(BadSetting), &[Followed("write it like 8.6", "NVCC_SHIM_GPUS=8.6")]);

    let corrected = format!("NVCC_SHIM_NVCC='{}' nvcc-shim run -- <your build>", tools::nvcc("12.4").display());
    Fault::new(Patient::new(&[], "").with_installed("12.4").with("NVCC_SHIM_NVCC", "/no/nvcc"), COMPILE)
        .doctor(finding!(NoToolkit), &[Followed("correct NVCC_SHIM_NVCC", &corrected), typed!("run --nvcc ")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_mode_that_holds_the_shim_back() {
    let fault = || Fault::new(Patient::new(&["12.4"], "120").with_installed("12.8"), &compile_for("sm_120")).checked();
    let with_auto = typed!("unset NVCC_SHIM_MODE; nvcc-shim run --auto --");
    fault()
        .after("export NVCC_SHIM_MODE=off")
        .doctor(finding!(GpuTooNew), &[with_auto, typed!("unset NVCC_SHIM_MODE; nvcc-shim run --")]);
    fault()
        .after(&format!("export NVCC_SHIM_MODE=strict; {ACTIVATE}"))
        .doctor(finding!(GpuTooNew), &[with_auto, typed!("unset NVCC_SHIM_MODE")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_shim_that_is_bypassed() {
    let bin = tools::cuda("12.4").join("bin");
    Fault::new(Patient::new(&["12.4"], ""), &compile_for("sm_120"))
        .after(&format!("{ACTIVATE}; PATH='{}':$PATH", bin.display()))
        .doctor(finding!(ShimBypassed), &[typed!("$(nvcc-shim env)"), RUN]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_build_that_goes_around_the_shim() {
    // The shim's notice for the first compile shows that it was active.
    let compile = compile_for("sm_120");
    let fault = |way_around: &str| {
        Fault::new(Patient::new(&["12.4"], ""), &script(&format!("{compile}; {way_around}{compile}"))).after(ACTIVATE)
    };
    let real = format!("'{}'/", tools::cuda("12.4").join("bin").display());
    fault(&real).log(cause!("unsupported-arch"), &[Followed("call the nvcc on PATH", &compile)]);
    fault("/usr/local/cuda/bin/").log(cause!("nvcc-not-at-path"), &[Followed("to plain `nvcc`", &compile)]);
    fault("env -i ").log(cause!("no-toolkit"), &[Followed("let the build keep PATH", &compile)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_cuda_home_that_path_does_not_lead_to() {
    let home = format!("export CUDA_HOME='{}'", tools::cuda("12.8").display());
    let fault =
        |on_path: &[&str]| Fault::new(Patient::new(on_path, "120"), &compile_for("sm_120")).after(&home).checked();
    fault(&["12.4"]).doctor(finding!(ToolkitsDiffer), &[AUTO, RUN]);
    fault(&[]).doctor(finding!(NotOnPath), &[AUTO, RUN]);
}
