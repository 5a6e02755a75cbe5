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

/// The wheels are fakes, since only which files a build sees is at stake.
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
    machine.write_wheel("cublas", "cublas_v2.h", "int borrowed(int unused) { return 0; }");
    machine.sandbox.write("own/cuda.h", "#define IS_OWN 0");
    machine.sandbox.write("main.c", "#include <cublas_v2.h>\n#include <cuda.h>\nint main(void) { return IS_OWN; }");
    for compiler in ["gcc", "g++"] {
        let compile = format!("{compiler} -Wall -Wextra -Werror -isystem own -c main.c");
        machine.shell(&format!("PYTHONPATH=$PWD/site nvcc-shim run --auto -- {compile}")).ok();
    }
}

/// A fake wheel, with a library that can be linked.
pub fn write_cublas_wheel(machine: &Machine) {
    machine.write_wheel("cublas", "cublas_v2.h", "extern \"C\" int borrowed();");
    machine.sandbox.write("site/nvidia/cublas/lib/cublas.c", "int borrowed(void) { return 0; }");
    let build = "gcc -shared -fPIC cublas.c -o libcublas.so.12 -Wl,-soname,libcublas.so.12";
    machine.shell(&format!("cd site/nvidia/cublas/lib; {build}")).ok();
    machine.sandbox.write("main.cu", "#include <cublas_v2.h>\nint main() { return borrowed(); }");
}

#[test]
fn a_plain_run_in_an_active_shell_keeps_what_auto_did() {
    let machine = Machine::new(&["12.4", "12.8"], "86");
    write_cublas_wheel(&machine);
    let activate = "export PYTHONPATH=$PWD/site; eval \"$(nvcc-shim env --auto)\"";
    machine
        .shell(&format!(
            "{activate}; nvcc-shim run -- nvcc main.cu k.cu -gencode arch=compute_75,code=sm_75 -lcublas; ./a.out"
        ))
        .ok();
    machine.shell("nvcc-shim check a.out").ok();

    let other = format!("{activate}; nvcc-shim run --nvcc {} -- nvcc -c main.cu", tools::nvcc("12.8").display());
    assert_has!(machine.shell(&other).fails().stderr, "cublas_v2.h");
}

#[test]
fn a_cudnn_that_the_user_names_is_not_hidden() {
    let machine = Machine::new(&["12.4"], "86");
    machine.write_wheel("cudnn", "cudnn.h", "from the wheel");
    machine.sandbox.write("own/include/cudnn.h", "from the user");
    machine.sandbox.write("show.c", "#include <cudnn.h>");
    for (variable, expected) in [("UNRELATED=own", "wheel"), ("CUDNN_ROOT=own", "user"), ("CPATH=own/include", "user")]
    {
        let show = "sh -c 'gcc -E -I$CUDA_HOME/include -Iown/include show.c'";
        let shown = machine.shell(&format!("{variable} PYTHONPATH=$PWD/site nvcc-shim run --auto -- {show}")).ok();
        assert_has!(shown.stdout, format!("from the {expected}"));
    }
}

#[test]
fn a_hard_coded_folder_of_the_toolkit_that_was_left_goes_behind_the_new_ones() {
    let machine = Machine::new(&["12.4", "13.0"], "120");
    machine.sandbox.link("old", tools::cuda("12.4").join("targets/x86_64-linux"));
    let main = "#include <cstdio>\n__global__ void kernel() {}\n\
        int main() { kernel<<<1, 1>>>(); printf(\"%d\", CUDART_VERSION); }";
    machine.sandbox.write("main.cu", main);
    let build = "nvcc main.cu -arch=sm_120 -I $PWD/old/include -L$PWD/old/lib/";
    machine.shell(&format!("nvcc-shim run --cuda 13 -- {build}")).fails();

    let done = machine.shell(&format!("nvcc-shim run --auto -- {build}; ./a.out")).ok();
    assert_eq!(done.stdout, "13000");
    assert_has!(done.stderr, "old/include is CUDA 12.4's; putting CUDA 13.0's", "old/lib is CUDA 12.4's");
    assert_eq!(machine.sandbox.take_log().pop().unwrap()["changes"][0]["reason"], "other-toolkit");

    let explain = |flags: &str| {
        let code = format!("nvcc-shim run --auto -- sh -c 'nvcc-shim explain -- -c k.cu -arch=sm_120 {flags}'");
        machine.shell(&code).ok().stdout
    };
    assert_has!(explain("-Iold/include"), "rewritten");
    assert_has!(explain("-I$CUDA_HOME/include -Iold/include"), "unchanged");
}

#[test]
fn a_library_that_is_named_and_cannot_be_fetched_is_told_of() {
    let machine = Machine::new(&["12.4"], "86");
    let told = machine.shell("nvcc-shim run --auto --libraries nccl -- true").ok().stderr;
    assert_has!(told, "warning: cannot fetch nccl: downloads are off");
    assert_has!(machine.shell("nvcc-shim run --cuda 124 -- true").exits(2).stderr, "like 12, 12.8");
    assert_has!(machine.shell("nvcc-shim run --cuda 11.2 -- true").exits(1).stderr, "install CUDA 11.2 from");
}
