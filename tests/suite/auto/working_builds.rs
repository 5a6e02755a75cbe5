//! A build that works without the shim works under `--auto`, and goes on working without it.

use super::workspace::{AUTO, NEEDS_CUDA_12, NEEDS_CUDA_13, Workspace};
use crate::assert_has;
use crate::support::{Run, tools};

const PRINTS_THE_RELEASE: &str = "#include <cstdio>\nint main() { printf(\"release %d\", CUDART_VERSION); }\n";

/// The folder `out` is configured with CUDA 13, which the source needs, while 12.4 is first on PATH.
fn cmake_folder_of_cuda_13() -> Workspace {
    tools::system("cmake");
    let lists =
        "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\noption(MINE \"\" OFF)\nadd_executable(program k.cu)\n";
    let source = format!("{NEEDS_CUDA_13}{PRINTS_THE_RELEASE}");
    let work = Workspace::new(&["12.4"], &[("CMakeLists.txt", lists), ("k.cu", &source)]);
    let nvcc = tools::nvcc("13.0");
    work.run(&format!("cmake -B out -DMINE=ON -DCMAKE_CUDA_ARCHITECTURES=86 -DCMAKE_CUDA_COMPILER={}", nvcc.display()));
    work
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_cmake_folders_nvcc_is_the_builds_own() {
    let work = cmake_folder_of_cuda_13();
    for build in
        [&format!("{AUTO} cmake --build out"), &format!("{AUTO} cmake -B out; {AUTO} make -C out"), "make -C out"]
    {
        assert_has!(work.run(&format!("touch k.cu; {build}; out/program")), "release 13000");
        assert_has!(work.read("out/CMakeCache.txt"), "MINE:BOOL=ON");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_cmake_folder_that_we_changed_in_vain_goes_back() {
    let work = cmake_folder_of_cuda_13();
    let (cache, source) = (work.read("out/CMakeCache.txt"), work.read("k.cu"));
    work.shell("nvcc-shim run --auto --cuda 12.4 -- cmake --build out").fails();
    assert_eq!(work.read("out/CMakeCache.txt"), cache);

    // The first error calls for CUDA 12, which then fails with another.
    work.write("k.cu", &format!("{NEEDS_CUDA_12}{source}"));
    assert_has!(work.shell(&format!("{AUTO} cmake --build out")).fails().both(), "clockRate");
    assert_eq!(work.read("out/CMakeCache.txt"), cache);

    work.write("k.cu", &source);
    assert_has!(work.run("cmake --build out; out/program"), "release 13000");
}

#[test]
fn two_build_folders_with_a_toolkit_each_can_be_used_by_turns() {
    let rules = "$O/k.o: k.cu\n\techo $@ >>ran; mkdir -p $O; nvcc -arch=sm_86 -c $< -o $@\n";
    let work = Workspace::new(&[], &[("Makefile", rules)]);
    for expected in ["b12.4/k.o b12.8/k.o", "", ""] {
        let build =
            |release| work.run(&format!("PATH={}/bin:$PATH {AUTO} make O=b{release}", tools::cuda(release).display()));
        let told = ["12.4", "12.8"].map(build).concat();
        assert_eq!(work.take_recipes(), expected, "{told}");
    }
}

/// Each attempt notes the release of its nvcc.
const NOTES_THE_RELEASE: &str =
    "all:\n\t@nvcc -V | grep -Po 'release \\K[0-9.]+' >>ran\n\t@nvcc -arch=sm_86 -ptx k.cu\n";

#[test]
fn a_lesson_goes_once_the_source_is_ported() {
    let work = Workspace::new(&["13.0", "12.4"], &[("Makefile", NOTES_THE_RELEASE), ("k.cu", NEEDS_CUDA_12)]);
    work.run(&format!("{AUTO} make"));
    assert_eq!(work.take_recipes(), "13.0 12.4");

    work.write("k.cu", NEEDS_CUDA_13);
    work.run(&format!("{AUTO} make"));
    assert!(work.take_recipes().ends_with("13.0"));
    work.run(&format!("{AUTO} make"));
    assert_eq!(work.take_recipes(), "13.0");
}

#[test]
fn a_line_that_only_looks_like_an_error_teaches_nothing_for_good() {
    let echo = "@echo 'k.cu(1): error: class \"cudaDeviceProp\" has no member \"clockRate\"'; test -e fixed";
    let rules = format!("{NOTES_THE_RELEASE}\t{echo}\n");
    let work = Workspace::new(&["13.0", "12.4"], &[("Makefile", &rules)]);
    work.shell(&format!("{AUTO} make")).exits(2);
    work.take_recipes();
    for _ in 0..2 {
        let told = work.run(&format!("touch fixed; {AUTO} make"));
        assert_eq!(work.take_recipes(), "13.0", "{told}");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_configure_step_is_not_called_a_build() {
    tools::system("cmake");
    let project = "cmake_minimum_required(VERSION 3.18)\nproject(plain NONE)\n";
    let told = Workspace::new(&["12.4"], &[("CMakeLists.txt", project)]).run(&format!("{AUTO} cmake -B out"));
    assert_has!(told, "nvcc-shim: the configure step passed");
}

#[test]
fn with_no_gpu_a_probe_finds_no_driver_among_the_stubs() {
    let rules =
        "FOUND := $(shell gcc main.c -lcuda -o /dev/null 2>/dev/null && echo yes)\nall:\n\t@echo found=$(FOUND).\n";
    let work = Workspace::new(&["12.4"], &[("Makefile", rules), ("main.c", "int main() {}")]);
    assert_has!(work.run(&format!("unset LD_LIBRARY_PATH; {AUTO} make")), "found=.");
    assert_has!(work.run(&format!("unset LD_LIBRARY_PATH; NVCC_SHIM_GPUS=8.6 {AUTO} make")), "found=yes.");
}

#[test]
fn no_override_drops_what_an_included_file_adds() {
    let below = "NVCC = /no/cuda/bin/nvcc\ninclude ../flags.mk\nall:\n\t$(NVCC) -ptx ../k.cu\n";
    let files =
        [("Makefile", "all:\n\tcd sub && make\n"), ("sub/Makefile", below), ("flags.mk", "NVCC += -DPRECISE\n")];
    let work = Workspace::new(&["12.4"], &files);
    assert_has!(work.shell(&format!("{AUTO} make")).exits(2).stderr, "sub/Makefile:1 names /no/cuda/bin/nvcc");
}
