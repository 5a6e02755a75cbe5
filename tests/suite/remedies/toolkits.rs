//! A toolkit that is missing, broken, or wrong for the GPU or the driver.

use super::fault::Fault;
use super::fault::Fix::{AskDoctor, Followed, NotRun};
use super::{AUTO, COMPILE, RUN, compile_for, script};
use crate::assert_has;
use crate::doctor::{Patient, first_fixes};
use crate::support::tools;

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_gpu_that_is_too_new() {
    Fault::new(Patient::new(&["12.4"], "120").with_installed("12.8"), &compile_for("sm_120"))
        .checked()
        .doctor(finding!(GpuTooNew), &[AUTO, RUN])
        .doctor(finding!(ToolkitShadowed), &[AUTO])
        .log(cause!("unsupported-arch"), &[AUTO, RUN]);
    Fault::new(Patient::new(&["12.4"], "120").with("NVCC_SHIM_OFFLINE", "1"), &compile_for("sm_120"))
        .checked()
        .doctor(finding!(GpuTooNew), &[AUTO, RUN]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_gpu_that_is_too_old() {
    let patient = || Patient::new(&["13.0"], "61").with_installed("12.4");
    Fault::new(patient(), &compile_for("sm_61"))
        .checked()
        .doctor(finding!(GpuTooOld), &[AUTO])
        .log(cause!("unsupported-arch"), &[AUTO]);
    Fault::new(patient().with("NVCC_SHIM_NVCC", tools::nvcc("13.0")), &compile_for("sm_61"))
        .checked()
        .doctor(finding!(GpuTooOld), &[typed!("run --auto --cuda 12.4 --")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_toolkit_that_shadows_another_where_no_gpu_is_known() {
    Fault::new(Patient::new(&["12.4", "12.8"], ""), &compile_for("sm_120a"))
        .doctor(finding!(ToolkitShadowed), &[typed!("run --nvcc ")])
        .log(cause!("unsupported-arch"), &[typed!("run --auto --cuda '>=12.8' --")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn no_nvcc() {
    Fault::new(Patient::new(&[], "86").with_installed("12.4"), &compile_for("sm_86"))
        .checked()
        .doctor(finding!(NoToolkit), &[AUTO])
        .log(cause!("no-toolkit"), &[AUTO]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn no_nvcc_and_no_network() {
    tools::machine_without_cuda();
    let patient = Patient::new(&[], "86").with("NVCC_SHIM_OFFLINE", "1");
    // The auto suite runs this command.
    let report = patient.finds("", &["error no-toolkit"]);
    assert_has!(first_fixes(&report).join("\n"), "where there is a network, run `nvcc-shim toolkit install");
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_cuda_home_that_is_wrong() {
    let cuda = tools::cuda("12.4").display().to_string();
    let fault = |home: &str| {
        let patient = Patient::new(&["12.4"], "").with("CUDA_HOME", home);
        Fault::new(patient, &script(&format!("\"$CUDA_HOME\"/bin/{COMPILE}")))
    };
    let corrected = format!("export CUDA_HOME='{cuda}'");
    fault("/usr/local/cuda").doctor(finding!(HomeHasNoNvcc), &[AUTO, RUN]).log(
        cause!("nvcc-not-at-path"),
        &[AUTO, Followed("plain `nvcc`", &format!("nvcc-shim run --auto -- {COMPILE}"))],
    );
    fault(&format!(":{cuda}")).log(cause!("malformed-home"), &[AUTO, Followed("top folder alone", &corrected)]);
    fault(&format!("{cuda}/bin"))
        .doctor(finding!(HomeHasNoNvcc), &[AUTO, RUN])
        .log(cause!("home-too-deep"), &[AUTO, Followed("the folder that holds bin", &corrected)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_variable_that_names_an_nvcc_that_is_gone() {
    let build = script(&COMPILE.replacen("nvcc", "\"$CUDACXX\"", 1));
    Fault::new(Patient::new(&["12.4"], "").with("CUDACXX", "/no/nvcc"), &build)
        .doctor(finding!(HomeHasNoNvcc), &[AUTO, RUN]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_gpu_that_only_cuda_11_has() {
    let patient = Patient::new(&["12.4"], "35").with("NVCC_SHIM_REDIST", tools::cached("redist-11.8"));
    Fault::new(patient, &compile_for("sm_35")).with_network().checked().doctor(finding!(GpuTooOld), &[AUTO]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn an_nvcc_that_is_linked_out_of_its_toolkit() {
    let patient = || {
        let mut patient = Patient::new(&[], "");
        patient.sandbox.link("bin/nvcc", tools::nvcc("12.4"));
        patient.folders.push(patient.sandbox.path("bin"));
        patient
    };
    Fault::new(patient(), COMPILE)
        .doctor(finding!(NvccIsALink), &[AUTO, RUN])
        .log(cause!("missing-runtime-header"), &[AUTO]);
    let headers = tools::cuda("12.4").join("targets/x86_64-linux/include");
    Fault::new(patient().with("CPATH", headers), COMPILE).log(cause!("missing-tool"), &[AUTO]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_toolkit_without_its_headers() {
    let mut patient = Patient::new(&[], "").with_installed("12.8");
    let cuda = patient.sandbox.copy_of_toolkit("broken", &tools::cuda("12.4"));
    std::fs::remove_dir_all(cuda.join("targets/x86_64-linux/include")).unwrap();
    patient.folders.push(cuda.join("bin"));
    let project = "cmake_minimum_required(VERSION 3.18)\nproject(a C)\nfind_package(CUDA REQUIRED)";
    patient.sandbox.write("CMakeLists.txt", project);
    Fault::new(patient, COMPILE)
        .doctor(finding!(IncompleteToolkit), &[AUTO])
        .log(cause!("missing-runtime-header"), &[AUTO])
        .then(&format!("{} -S . -B out", tools::system("cmake").display()))
        .log(cause!("cmake-found-part"), &[AUTO]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn another_toolkits_ptxas_on_path() {
    let fault = |target: &str| {
        let mut patient = Patient::new(&["12.8"], "");
        patient.sandbox.link("old/ptxas", tools::program("cuda-12.4", "ptxas"));
        patient.folders.insert(0, patient.sandbox.path("old"));
        let build = format!("nvcc -ptx k.cu -o out/k.ptx; ptxas -arch={target} out/k.ptx -o out/k.cubin");
        Fault::new(patient, &script(&build))
    };
    let without_it = "PATH=${PATH#*:}";
    fault("sm_120").log(cause!("ptxas-of-another-toolkit"), &[AUTO, Followed("remove the toolkit", without_it)]);
    fault("sm_86").log(cause!("mixed-toolkits"), &[AUTO, Followed("out of PATH", without_it)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_result_with_no_code_for_the_gpu() {
    let build = "nvcc -fatbin k.cu -o out/k.fatbin -gencode arch=compute_75,code=sm_75";
    // No GPU is here to say the words, so `check` decides whether they are said.
    let judge = "nvcc-shim check out || { echo 'CUDA error: no kernel image is available for execution'; false; }";
    let by_check = "NVCC_SHIM_GPUS=8.6 nvcc-shim run --auto -- <your build>";
    let prebuilt = NotRun("came prebuilt", "this one is built here");
    Fault::new(Patient::new(&["12.4"], "86"), build)
        .judged_by(judge)
        .hints("no kernel image", &[typed!("NVCC_SHIM_GPUS=8.6"), prebuilt])
        .log(cause!("no-kernel-image"), &[AUTO, Followed("`nvcc-shim check`", by_check)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_driver_that_cannot_compile_the_ptx() {
    // Only a cubin runs without the driver's compiler.
    let judge = "nvcc-shim check --json out | grep -q ':\"native\"' || \
        { echo 'CUDA error: the provided PTX was compiled with an unsupported toolchain.'; false; }";
    Fault::new(Patient::new(&["12.4"], "86").with("MOCK_VERSION", "12020"), &compile_for("sm_75"))
        .judged_by(judge)
        .doctor(finding!(DriverTooOld), &[AUTO])
        .log(cause!("driver-too-old"), &[AUTO, NotRun("update the driver", "the driver is a mock")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_driver_that_cannot_unpack_the_image() {
    let judge = "nvcc-shim check out || { echo 'CUDA error: device kernel image is invalid'; false; }";
    let build = format!("{} --compress-mode=size -Xfatbin -compress-all", compile_for("sm_86"));
    let by_check = Followed("`nvcc-shim check`", "export MOCK_VERSION=12040");
    Fault::new(Patient::new(&["12.8"], "86").with("MOCK_VERSION", "12020"), &build)
        .judged_by(judge)
        .log(cause!("invalid-image"), &[AUTO, by_check, NotRun("update the driver", "the driver is a mock")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_driver_of_an_older_major() {
    let patient = Patient::new(&["13.0"], "86").with_installed("12.4").with("MOCK_VERSION", "12060");
    // The test that cudart makes when it starts. The mock has too little of a driver for the real one.
    patient.sandbox.write(
        "start.cu",
        "#include <cstdio>\nextern \"C\" int cuDriverGetVersion(int *);\nint main() {\n\
         int driver; cuDriverGetVersion(&driver);\n\
         if (driver / 1000 < CUDART_VERSION / 1000) return puts(cudaGetErrorString(cudaErrorInsufficientDriver));\n}",
    );
    Fault::new(patient, "nvcc start.cu -Ldriver -l:libcuda.so.1 -o out/start")
        .judged_by("out/start")
        .doctor(finding!(DriverTooOld), &[AUTO])
        .log(cause!("driver-older-than-runtime"), &[AskDoctor, NotRun("update the driver", "the driver is a mock")]);
}

/// NPP is big, so the source declares the function as each release does.
#[test]
#[ignore = "tests/run.sh remedies"]
fn a_source_for_an_earlier_npp() {
    let patient = Patient::new(&["12.8"], "").with_installed("12.4");
    let source = "#include <cuda_runtime_api.h>\n#if CUDART_VERSION < 12080\n#define size_t int\n#endif\n\
        int nppiSegmentWatershedGetBufferSize_8u_C1R(size_t *);\n\
        int size, status = nppiSegmentWatershedGetBufferSize_8u_C1R(&size);\n";
    patient.sandbox.write("main.cpp", source);
    Fault::new(patient, "nvcc -c main.cpp -o out/main.o")
        .log(cause!("npp-counts-in-size-t"), &[typed!("run --auto --cuda '<")]);
}
