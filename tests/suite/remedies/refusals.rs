//! The hints under each kind of refusal.

use nvcc_shim::rewrite::Refusal;

use super::compile_for;
use super::fault::Fault;
use super::fault::Fix::{self, Followed};
use crate::doctor::Patient;

const INSTALLED: Fix<'_> = typed!("is installed: nvcc-shim run --nvcc ");

/// A new kind of refusal doesn't compile until it has a test.
const _: fn(&Refusal) -> fn() = |refusal| match refusal {
    Refusal::Specific(_) => a_target_for_one_chip,
    Refusal::NoCubin { .. } => an_output_with_no_room_for_ptx,
    Refusal::LosesGpus(_) => a_rewrite_that_would_lose_the_gpu,
    Refusal::PruneWithoutGpu => pruning_with_no_gpu,
    Refusal::Strict => a_rewrite_that_strict_mode_holds_back,
    Refusal::Garbled(_) | Refusal::NativeWithoutGpu(_) => a_target_that_names_no_gpu,
    Refusal::Unreadable(_) => options_that_the_shim_cannot_read,
};

fn under_the_shim(patient: Patient, build: &str) -> Fault {
    Fault::new(patient, build).after("eval \"$(nvcc-shim env)\"")
}

fn with_a_newer_toolkit(gpus: &'static str) -> Patient {
    Patient::new(&["12.4"], gpus).with_installed("12.8")
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_target_for_one_chip() {
    let forced = Followed("NVCC_SHIM_MODE=force", "export NVCC_SHIM_MODE=force");
    let by_hint = "<your build> || nvcc-shim log -n 1 >log
        eval $(grep -o 'nvcc-shim run --nvcc .* --' log) <your build>";
    under_the_shim(with_a_newer_toolkit("120"), &compile_for("sm_120a"))
        .checked()
        .hints("'sm_120a'", &[typed!("--auto --cuda '>=12.8' --"), INSTALLED, forced])
        .log(cause!("refused"), &[typed!("--auto --cuda '>=12.8' --"), Followed("`nvcc-shim log -n 1`", by_hint)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn an_output_with_no_room_for_ptx() {
    let fatbin = compile_for("sm_120");
    under_the_shim(with_a_newer_toolkit("120"), "nvcc -cubin k.cu -o out/k.cubin -arch=sm_120").checked().hints(
        "PTX can't be added with -cubin",
        &[typed!("--auto --cuda '>=12.8' --"), INSTALLED, Followed("-fatbin or -ptx", &fatbin)],
    );
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_rewrite_that_would_lose_the_gpu() {
    let patient = Patient::new(&["13.0"], "61").with_installed("12.4");
    let for_another = "NVCC_SHIM_MODE=force <your build>; export NVCC_SHIM_GPUS=8.6; <your build>";
    under_the_shim(patient, &compile_for("sm_61")).checked().hints(
        "would not run on GPU 6.1",
        &[typed!("--auto --cuda '<=12.9' --"), INSTALLED, Followed("for another machine", for_another)],
    );
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_rewrite_that_strict_mode_holds_back() {
    under_the_shim(with_a_newer_toolkit("120").with("NVCC_SHIM_MODE", "strict"), &compile_for("sm_120"))
        .checked()
        .hints("holds back this rewrite", &[INSTALLED, Followed("unset NVCC_SHIM_MODE", "unset NVCC_SHIM_MODE")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn pruning_with_no_gpu() {
    under_the_shim(Patient::new(&["12.4"], ""), &format!("env NVCC_SHIM_PRUNE=1 {}", compile_for("sm_86")))
        .hints("none is known", &[Followed("with NVCC_SHIM_GPUS=8.6", "export NVCC_SHIM_GPUS=8.6")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_target_that_names_no_gpu() {
    let named = Followed("tell the build which GPU", "DETECTED=86");
    let build = compile_for("sm_$DETECTED");
    under_the_shim(Patient::new(&["12.4"], ""), &build).hints("That names no GPU", &[named]);
    Fault::new(Patient::new(&["12.4"], ""), &build).log(cause!("unsupported-arch"), &[named]);
    // CUDA 11.2 has no `native` of its own.
    under_the_shim(Patient::new(&["11.2"], ""), &compile_for("native"))
        .hints("none is known", &[Followed("NVCC_SHIM_GPUS=8.6", "export NVCC_SHIM_GPUS=8.6")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn options_that_the_shim_cannot_read() {
    let patient = Patient::new(&["12.4"], "");
    patient.sandbox.write("options", " ".repeat(nvcc_shim::rewrite::nvcc::OPTIONS_FILE_LIMIT + 1) + "-O2");
    under_the_shim(patient, &format!("{} -optf options", compile_for("sm_86")))
        .hints("is over the limit", &[Followed("NVCC_SHIM_MODE=off", "export NVCC_SHIM_MODE=off")]);
}
