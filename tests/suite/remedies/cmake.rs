//! CMake's own variables, and its memory of an nvcc.

use super::fault::Fault;
use super::fault::Fix::Followed;
use super::{AUTO, RUN, script};
use crate::doctor::Patient;
use crate::support::tools;

/// The result goes into `out`, and the build folder is `folder`.
fn project(gpus: &'static str, folder: &str, setup: &str) -> Fault {
    tools::system("cmake");
    let patient = Patient::new(&["12.4"], gpus);
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(example CUDA)\nadd_library(kernel STATIC k.cu)";
    patient.sandbox.write("CMakeLists.txt", lists);
    let build = format!("cmake -B {folder}; cmake --build {folder}; cp {folder}/libkernel.a out/copy.a");
    Fault::new(patient, &script(&build)).after(setup).checked()
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn its_variables() {
    project("120", "out/build", "export CUDAARCHS=120; export NVCC_SHIM_OFFLINE=1")
        .doctor(finding!(ListUnsupported), &[AUTO, RUN]);
    project("86", "out/build", "export CUDAARCHS=90-real")
        .doctor(finding!(ListMissesGpu), &[typed!("export CUDAARCHS=86")]);

    let plain = Followed("plain `nvcc`", "CUDACXX=nvcc nvcc-shim run --auto -- <your build>");
    project("86", "out/build", "export CUDACXX=/no/nvcc CUDAARCHS=86")
        .log(cause!("nvcc-not-at-some-path"), &[AUTO, plain]);

    let mut missing = project("86", "out/build", "export CUDAHOSTCXX=/usr/bin/g++-4.8");
    missing.doctor(finding!(HostCompiler), &[typed!("unset CUDAHOSTCXX")]);
    missing.see_it_pass("nvcc-shim run --auto -- <your build>");
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_build_folder_that_keeps_the_old_nvcc() {
    let mut fault = project("120", "kept", "export CUDAARCHS=120; export NVCC_SHIM_OFFLINE=1");
    fault.log(cause!("unsupported-arch"), &[AUTO]);

    // Plain `run` fails in a folder that is kept, and only the report shows that the shim was active.
    let mut kept = project("120", "kept", "export CUDAARCHS=120; cmake -B kept &>/dev/null || true");
    kept.then("nvcc-shim run --report -- cmake -B kept");
    let followed = "rm -r kept; <your build>; nvcc-shim run -- cmake --build kept";
    kept.judged_by("nvcc-shim check kept")
        .log(cause!("unsupported-arch"), &[Followed("Delete a build folder", followed)]);
}
