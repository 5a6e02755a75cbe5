//! Makefiles and CMake projects that work without us, and that our variables and options could upset.

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

#[test]
fn a_makefile_keeps_the_variables_that_it_has_another_use_for() {
    let machine = Machine::new(&["12.4"], "86");
    let rules = "CUDADIR ?= cuda\nifdef CUDA_ROOT\nGPU = on\nendif\nall:\n\t@echo $(CUDADIR) [$(GPU)]\n";
    machine.sandbox.write("Makefile", rules);
    assert_eq!(machine.shell("nvcc-shim run --auto -- make").ok().stdout, "cuda []\n");
}

#[test]
fn the_toolkit_that_a_makefile_defaults_to_is_the_builds_own() {
    let machine = Machine::new(&["12.4"], "86");
    let rules = format!("CUDA_HOME ?= {}\nall:\n\t@$(CUDA_HOME)/bin/nvcc -V\n", tools::cuda("12.8").display());
    machine.sandbox.write("Makefile", rules);
    for launcher in ["", "nvcc-shim run --", "nvcc-shim run --auto --"] {
        assert_has!(machine.shell(&format!("{launcher} make")).ok().stdout, "release 12.8");
    }
    assert_has!(machine.shell("nvcc-shim run --auto --cuda 12.4 -- make").ok().stdout, "release 12.4");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_cmake_project_keeps_its_flags_and_its_probes_and_its_folder_keeps_mending() {
    tools::system("cmake");
    let start = "cmake_minimum_required(VERSION 3.18)\nproject(p CXX";
    let lists = "if(NOT CMAKE_CXX_FLAGS)\nlist(APPEND CMAKE_CXX_FLAGS -DMINE=0)\nendif()\n\
        set(CMAKE_EXE_LINKER_FLAGS ${CMAKE_EXE_LINKER_FLAGS} -static)\nadd_executable(program main.cpp)\n\
        get_directory_property(OPTIONS COMPILE_OPTIONS)\nmessage(\"options: [${OPTIONS}]\")\n\
        set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE \"export MINE=1 && env\")\n\
        try_compile(PASSES ${CMAKE_BINARY_DIR}/probe ${CMAKE_SOURCE_DIR}/probe p)\nmessage(\"probe: ${PASSES}\")\n";
    for is_newest in [false, true] {
        let mut machine = Machine::new(&["12.4"], "86");
        machine.folders.extend(is_newest.then(|| tools::cached("build-tools").join("bin")));
        machine.sandbox.write("p/CMakeLists.txt", format!("{start})\n{lists}"));
        machine.sandbox.write("p/main.cpp", "int main() { return MINE; }");
        machine.sandbox.write("p/probe/CMakeLists.txt", format!("{start})\nadd_library(a a.cpp)\n"));
        machine.sandbox.write("p/probe/a.cpp", "float most = FLT_MAX;");
        for options in ["", "--auto"] {
            let build =
                format!("rm -rf out; nvcc-shim run {options} -- cmake -S p -B out; cmake --build out; out/program");
            assert_has!(
                machine.shell(&format!("{build}; ! ldd out/program")).ok().stderr,
                "probe: FALSE",
                "options: []"
            );
        }

        machine.sandbox.write("q/CMakeLists.txt", format!("{start} CUDA)\nadd_library(a a.cpp)\n"));
        machine.sandbox.write("q/a.cpp", "#include <cuda_runtime.h>\nfloat most = FLT_MAX;");
        let build = "nvcc-shim run --auto -- cmake -S q -B 'a b' -GNinja -DCMAKE_CXX_FLAGS=-O1; cmake --build 'a b'";
        assert_has!(machine.shell(build).ok().both(), "-include cfloat");
        machine.sandbox.write("r/mine.cmake", "message(\"my hook\")");
        let hook = "set(CMAKE_PROJECT_INCLUDE ${CMAKE_SOURCE_DIR}/mine.cmake CACHE FILEPATH \"\")";
        machine
            .sandbox
            .write("r/CMakeLists.txt", format!("cmake_minimum_required(VERSION 3.18)\n{hook}\nproject(r NONE)\n"));
        assert_has!(machine.shell("nvcc-shim run -- cmake -S r -B r/out").ok().stderr, "my hook");
        assert_eq!(
            machine.shell("nvcc-shim run -- cmake -version").ok().both(),
            machine.shell("cmake -version").ok().both()
        );

        // The folder outlives all that is ours.
        machine.shell("rm -r .local/share/nvcc-shim; cmake out; cmake --build out --clean-first; out/program").ok();
    }
}
