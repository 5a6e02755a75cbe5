//! Libraries that a toolkit lacks, borrowed from the active Python's wheels.

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

const USES_LIBRARIES: &str = "#include <cuda_runtime.h>\n#include <cublas_v2.h>\n#include <cusolverDn.h>\n\
    int main() { int v; return cudaRuntimeGetVersion(&v) * 0 + cublasGetProperty(MAJOR_VERSION, &v) \
    + cusolverGetProperty(MAJOR_VERSION, &v); }\n";

#[test]
#[ignore = "tests/run.sh auto"]
fn a_makefile_that_hard_codes_a_missing_toolkit_builds_and_starts() {
    tools::machine_without_cuda();
    let machine = Machine::new(&["12.4"], "86").with_pytorch();
    machine.sandbox.write("main.c", USES_LIBRARIES);
    machine.sandbox.write("op.cu", "#include <curand_kernel.h>\n#include <cudnn.h>\n__global__ void kernel() {}");
    let rules = "program:\n\tnvcc -I/usr/local/cuda/include -gencode arch=compute_30,code=sm_30 -c op.cu\n\
        \tgcc -I/usr/local/cuda/include main.c op.o -o program \
        -L/usr/local/cuda/lib64 -lcuda -lcudart -lcublas -lcurand -lcusolver -lcudnn -lstdc++\n";
    machine.sandbox.write("Makefile", rules);
    assert_has!(machine.shell("nvcc-shim run -- make").fails().stderr, "curand_kernel.h");
    machine.shell("nvcc-shim run --auto -- make; ./program; nvcc-shim check program").ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn cmake_finds_them_and_its_program_starts() {
    let mut machine = Machine::new(&["12.4"], "86").with_pytorch();
    machine.sandbox.write("project/main.cpp", USES_LIBRARIES);
    machine.sandbox.write("project/other.c", "int other(void) { return 0; }");
    // With a library of its own, the program has a RUNPATH that must name ours too.
    let lists = "cmake_minimum_required(VERSION 3.19)\nproject(example C CXX CUDA)\n\
        find_package(CUDAToolkit REQUIRED)\n\
        add_library(other SHARED other.c)\nadd_executable(program main.cpp)\n\
        target_link_libraries(program other CUDA::cudart CUDA::cublas CUDA::cusolver)\n";
    machine.sandbox.write("project/CMakeLists.txt", lists);
    tools::system("cmake");
    for folder in ["/usr/bin".into(), tools::cached("build-tools").join("bin")] {
        machine.folders.push(folder);
        let build = "sh -ec 'rm -rf out; cmake -S project -B out; cmake --build out'";
        let told = machine.shell(&format!("nvcc-shim run --auto -- {build}; out/program")).ok().stderr;
        assert!(!told.contains("went around"), "{told}");
        machine.folders.pop();
    }
}

/// The wheels are stand-ins, since only which files a build sees is at stake.
#[test]
fn environments_that_share_a_toolkit_see_only_their_own_libraries() {
    let machine = Machine::new(&["12.4", "13.0"], "86");
    for (file, content) in [
        ("a/nvidia/cublas/include/cublas_v2.h", "from a"),
        ("a/nvidia_cublas_cu12-1.dist-info/RECORD", ""),
        ("b/nvidia/cublas/include/cublas_v2.h", "from b"),
        ("b/nvidia_cublas_cu12-1.dist-info/RECORD", ""),
        ("older/nvidia/cublas/include/cublas_v2.h", "from older"),
        ("older/nvidia_cublas_cu11-1.dist-info/RECORD", ""),
        ("newer/nvidia/cu13/include/cublas_v2.h", "from newer"),
        ("newer/nvidia/cu13/include/cuda_only_in_the_wheel.h", ""),
    ] {
        machine.sandbox.write(file, content);
    }
    machine
        .sandbox
        .write("show.cu", "#include <cublas_v2.h>\n#if __has_include(<cuda_only_in_the_wheel.h>)\n#error\n#endif");
    for (packages, cuda, expected) in [
        ("a", 12, "from a"),
        ("b", 12, "from b"),
        ("a", 12, "from a"),
        ("older", 12, ""),
        ("newer", 12, ""),
        ("newer", 13, "from newer"),
    ] {
        let code =
            format!("PYTHONPATH=$PWD/{packages} nvcc-shim run --auto --cuda {cuda} -- nvcc -E show.cu -arch=sm_86");
        let done = machine.shell(&code).done();
        let seen = done.stdout.lines().find(|line| line.starts_with("from ")).unwrap_or_default();
        assert_eq!((seen, done.code == Some(0)), (expected, !expected.is_empty()), "{packages}: {}", done.stderr);
    }
}

#[test]
fn the_added_headers_bring_no_warnings_and_hide_none_of_the_builds_own() {
    let machine = Machine::new(&["12.4"], "86");
    machine.sandbox.write("site/nvidia/cublas/include/cublas_v2.h", "int borrowed(int unused) { return 0; }");
    machine.sandbox.write("site/nvidia_cublas_cu12-1.dist-info/RECORD", "");
    machine.sandbox.write("own/cuda.h", "#define IS_OWN 0");
    machine.sandbox.write("main.c", "#include <cublas_v2.h>\n#include <cuda.h>\nint main(void) { return IS_OWN; }");
    for compiler in ["gcc", "g++"] {
        let compile = format!("{compiler} -Wall -Wextra -Werror -isystem own -c main.c");
        machine.shell(&format!("PYTHONPATH=$PWD/site nvcc-shim run --auto -- {compile}")).ok();
    }
}
