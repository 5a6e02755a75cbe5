use super::Build;
use crate::assert_has;
use crate::check::faults;
use crate::support::{Run, image_counts, tools};

fn with_cmake(version: &str, newest: bool) -> Build {
    tools::system("cmake");
    tools::system("ninja");
    let build = Build::new(version);
    if newest { build.with_programs(tools::cached("build-tools").join("bin")) } else { build }
}

fn language(build: &Build, generator: &str, architectures: &str, images: &str) {
    let code = format!(
        "rm -rf out; cmake -S cmake -B out -G '{generator}' -DARCHITECTURES='{architectures}'
        cmake --build out; out/program"
    );
    let printed = build.is_mended(&code).stdout;
    assert_has!(
        printed,
        "cudaSuccess cudaErrorInvalidValue",
        format!("toolkit programs: {}/.local/share", build.sandbox.root.display())
    );
    build.assert_holds("out/program", images);
    build.assert_holds_among_others("out/separable", images);
    build.assert_holds_among_others("out/optimised", images);
}

fn every_feature(newest: bool) {
    let build = with_cmake("12.4", newest);
    language(&build, "Unix Makefiles", "120", "sm_90 compute_90");
    // The folder also holds CMake's probes, and device-link objects with only `sm_90`.
    assert_eq!(faults(&build.sandbox, "--gpus 9.0,12.0 out"), [""; 0]);
    assert!(faults(&build.sandbox, "--gpus 8.6 out").contains(&"out/separable".to_owned()));
    language(&with_cmake("13.0", newest), "Ninja", "52;80", "sm_80 compute_75 compute_80");

    let build = with_cmake("12.4", newest).with("CMAKE_NINJA_FORCE_RESPONSE_FILE", "1");
    language(&build, "Ninja", "120", "sm_90 compute_90");
    assert_has!(
        std::fs::read_to_string(build.sandbox.path("out/CMakeFiles/rules.ninja")).unwrap(),
        "--options-file $RSP_FILE"
    );
}

fn legacy_module(newest: bool) {
    for version in ["11.8", "12.4"] {
        let cuda = tools::cuda(version);
        let build = with_cmake(version, newest).with("CMAKE_PREFIX_PATH", &cuda);
        // This module hands nvcc the C++ compiler, which must be old enough for it.
        let build = build.with("CXX", tools::system("g++-11"));
        // Without the shim, it can't find conda's libraries.
        let build = build.with("CMAKE_LIBRARY_PATH", cuda.join("targets/x86_64-linux/lib"));
        let printed =
            build.is_mended("rm -rf out; cmake -S cmake-legacy -B out; cmake --build out; out/program").stdout;
        assert_has!(printed, "cudaSuccess", format!("toolkit programs: {}/.local/share", build.sandbox.root.display()));
        build.assert_holds("out/program", "sm_90 compute_90");
    }
}

fn flag_check(newest: bool) {
    let build = with_cmake("12.4", newest);
    let code = "rm -rf out; cmake -S cmake-probe -B out";
    assert_has!(build.direct(code).ok().stdout, "90=[1] 120=[]");
    assert_has!(build.through_shim(code).ok().stdout, "90=[1] 120=[1]", "NVIDIA 12.4.131");
    assert_has!(build.through_shim(code).env("NVCC_SHIM_MODE", "strict").ok().stdout, "90=[1] 120=[]");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn debians_cmake() {
    [every_feature, legacy_module, flag_check].iter().for_each(|check| check(false));
}

#[test]
#[ignore = "tests/run.sh builds"]
fn the_newest_cmake() {
    [every_feature, legacy_module, flag_check].iter().for_each(|check| check(true));
}

#[test]
#[ignore = "tests/run.sh builds"]
fn link_time_optimisation_serves_a_named_gpu() {
    let build = with_cmake("12.4", true).with("NVCC_SHIM_GPUS", "8.6,9.0");
    let code = "cmake -S cmake -B out -G Ninja -DARCHITECTURES=86-real; cmake --build out -t optimised";
    let printed = build.through_shim(code).ok().both();
    assert!(printed.contains("adding compute_86 for GPU 9.0") && !printed.contains("will not run"), "{printed}");
    assert_eq!(image_counts(&build.sandbox.path("out/optimised"))["compute_86"], 2);
}

#[test]
#[ignore = "tests/run.sh builds"]
fn a_toolkit_from_a_wheel() {
    let build = with_cmake("wheel", true);
    assert_has!(build.direct("nvcc -c k.cu -arch=sm_52").fails().stderr, "Unsupported gpu architecture");
    // This wheel's nvlink can't do link-time optimisation, with the shim or without.
    let code = "eval \"$(nvcc-shim env)\"; cmake -S cmake -B out -G Ninja -DARCHITECTURES=52
        cmake --build out -t program separable; out/program";
    assert_has!(build.direct(code).ok().stdout, "cudaSuccess");
    build.assert_holds("out/program", "sm_75 compute_75");
}
