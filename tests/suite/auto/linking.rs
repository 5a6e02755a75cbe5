//! What a build links under the shim starts in a plain shell, and points at the real toolkit.

use std::fs;
use std::path::{Path, PathBuf};

use super::Machine;
use super::whole_toolkit::write_cublas_wheel;
use crate::assert_has;
use crate::support::{Run, tools};

pub const USES_THE_RUNTIME: &str =
    "#include <cuda_runtime_api.h>\nint main(void) { int version; cudaRuntimeGetVersion(&version); return 0; }\n";
const USES_BOTH: &str = "#include <cuda_runtime_api.h>\n#include <cublas_v2.h>\n\
    int main() { int version; cudaRuntimeGetVersion(&version); return borrowed(); }\n";
const AUTO: &str = "PYTHONPATH=$PWD/site nvcc-shim run --auto --";
const REMOVE_PREFIXES: &str = "rm -r .local/share/nvcc-shim/prefixes";

fn run_path(machine: &Machine, file: &str) -> Vec<String> {
    let listed = machine.sandbox.command("readelf").args(["-d", file]).ok().stdout;
    let value = listed.lines().find_map(|line| line.split_once("path: [")?.1.strip_suffix(']'));
    value.map(|value| value.split(':').map(str::to_owned).collect()).unwrap_or_default()
}

fn libraries_of(version: &str) -> String {
    tools::cuda(version).join("targets/x86_64-linux/lib").display().to_string()
}

fn condas(version: &str, program: &str) -> PathBuf {
    tools::cuda(version).join(format!("bin/x86_64-conda-linux-gnu-{program}"))
}

fn with_borrowed_cublas() -> Machine {
    let machine = Machine::new(&["12.4"], "86");
    write_cublas_wheel(&machine);
    machine.sandbox.write("project/both.cpp", USES_BOTH);
    machine
}

#[test]
fn a_link_that_uses_no_shared_library_of_cuda_is_untouched() {
    let machine = Machine::new(&["12.4"], "86");
    machine.sandbox.write("plain.c", "int main(void) { return 0; }");
    machine.sandbox.write("flags", "plain.o -fuse-ld=gold -o 'a.out'");
    machine.shell("gcc -c -fPIC plain.c").ok();
    let archive = format!("-L{} -lcudart_static", libraries_of("12.4"));
    for link in ["plain.o -static-pie", "plain.o -Wl,-rpath,/own", "@flags", &format!("plain.o {archive}")] {
        machine.shell(&format!("gcc {link}; mv a.out direct; {AUTO} gcc {link}; cmp direct a.out; ./a.out")).ok();
    }
    let failed = machine.shell(&format!("{AUTO} gcc @flags -lno-such-library")).exits(1).stderr;
    assert_has!(failed, "ld.gold", "no-such-library");
}

#[test]
fn the_linker_is_the_one_that_gcc_would_run() {
    let machine = Machine::new(&["12.4"], "86");
    machine.sandbox.write("plain.c", "int main(void) { return 0; }");
    for linker in ["own/ld", "own/ld.gold", "on-path/ld.bfd"] {
        machine.sandbox.script(linker, &format!("echo {linker}"));
    }
    let other = machine.sandbox.setup(&tools::nvcc("12.8")).join("search/programs");
    let two_prefixes = format!("-B{} -Bown", other.display());
    for (options, expected) in [
        ("-Bown", "own/ld\n"),
        ("-Bown -fuse-ld=bfd -fuse-ld=gold", "own/ld.gold\n"),
        ("-fuse-ld=bfd", "on-path/ld.bfd\n"),
        (&two_prefixes, "own/ld\n"),
    ] {
        let code = format!("PATH=on-path:$PATH nvcc-shim run -- gcc plain.c {options}");
        assert_eq!(machine.shell(&code).ok().stdout, expected, "{options}");
    }
}

#[test]
fn every_kind_of_link_finds_the_real_libraries() {
    let machine = with_borrowed_cublas();
    machine.sandbox.write("flags", "both.o -lcublas -lcudart -fuse-ld=gold -Wl,-rpath,/own\\ folder");
    machine.shell(&format!("{AUTO} g++ -c -fPIC project/both.cpp")).ok();
    let conda = format!("{} both.o -lcublas -lcudart", condas("12.4", "g++").display());
    let links = [
        ("g++ both.o -lcublas -lcudart -Wl,-rpath,/own", Some("/own")),
        ("LD_RUN_PATH=/own g++ both.o -l:libcublas.so.12 $CUDA_HOME/lib64/libcudart.so", Some("/own")),
        ("g++ both.o -L$CUDA_HOME/lib64 -lcublas -lcudart -Wl,-rpath,$CUDA_HOME/lib64", None),
        ("g++ @flags", Some("/own folder")),
        (&conda, None),
        ("nvcc both.o -cudart shared -lcublas -arch=sm_86", None),
    ];
    let wheel = machine.sandbox.path("site/nvidia/cublas/lib").display().to_string();
    for (index, (link, own)) in links.iter().enumerate() {
        machine.shell(&format!("{AUTO} sh -c '{link} -o program{index}'")).ok();
        let entries = run_path(&machine, &format!("program{index}"));
        assert!(own.is_none_or(|own| entries[0] == own), "{link}: {entries:?}");
        assert!(entries.contains(&wheel) && entries.contains(&libraries_of("12.4")), "{link}: {entries:?}");
        assert!(!entries.iter().any(|entry| entry.contains("prefixes") || entry.contains("stubs")), "{entries:?}");
    }
    machine.shell(&format!("{AUTO} g++ -shared both.o -lcublas -lcudart -o libboth.so")).ok();
    machine.shell(&format!("{REMOVE_PREFIXES}; g++ $PWD/libboth.so -o program; for p in program*; do ./$p; done")).ok();
}

#[test]
fn a_wheel_that_looks_for_another_only_beside_itself_still_loads() {
    let machine = with_borrowed_cublas();
    machine.write_wheel("cusolver", "cusolverDn.h", "");
    machine
        .sandbox
        .write("site/nvidia/cusolver/lib/a.c", "int borrowed(void);\nint solve(void) { return borrowed(); }");
    machine.sandbox.write("main.c", "int solve(void);\nint main(void) { return solve(); }");
    let build = "gcc -shared -fPIC a.c ../../cublas/lib/libcublas.so.12 -o libcusolver.so.11 \
        -Wl,-soname,libcusolver.so.11,-rpath,'$ORIGIN'";
    machine.shell(&format!("cd site/nvidia/cusolver/lib; {build}")).ok();
    machine.shell(&format!("{AUTO} sh -c 'gcc main.c -lcusolver -Wl,-rpath,$CUDA_HOME/lib64'; ./a.out")).ok();
}

#[test]
fn plain_run_adds_no_run_path_and_leaves_no_prefix_in_one() {
    let machine = Machine::new(&["12.4"], "86");
    machine.sandbox.write("main.c", USES_THE_RUNTIME);
    let link = "gcc main.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lcudart";
    machine.shell(&format!("nvcc-shim run -- sh -ec '{link} -o bare; {link} -Wl,-rpath,$CUDA_HOME/lib64'")).ok();
    assert_eq!(run_path(&machine, "bare"), [""; 0]);
    assert!(run_path(&machine, "a.out").contains(&libraries_of("12.4")));
    machine.shell(&format!("{REMOVE_PREFIXES}; ./a.out")).ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn cmakes_program_points_at_the_real_toolkit() {
    let machine = Machine::new(&["12.4"], "86");
    tools::system("cmake");
    machine.sandbox.write("project/main.c", USES_THE_RUNTIME);
    let lists = "cmake_minimum_required(VERSION 3.19)\nproject(example C)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_executable(program main.c)\ntarget_link_libraries(program CUDA::cudart)\n";
    machine.sandbox.write("project/CMakeLists.txt", lists);
    machine.shell(&format!("nvcc-shim run -- cmake -S project -B out; cmake --build out; {REMOVE_PREFIXES}")).ok();
    assert!(run_path(&machine, "out/program").iter().all(|entry| Path::new(entry).starts_with(tools::cuda("12.4"))));
    machine.shell("out/program").ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_folder_that_auto_configured_builds_and_installs_in_a_plain_shell() {
    let mut machine = with_borrowed_cublas();
    // Meson would start the machine's sccache, whose server outlives the test.
    machine.sandbox.script("no-cache/sccache", "exec \"$@\"");
    machine.folders.extend([machine.sandbox.path("no-cache"), tools::cached("build-tools").join("bin")]);
    machine.sandbox.write("project/op.cu", "#include <cublas_v2.h>\n__global__ void kernel() {}");
    let lists = "cmake_minimum_required(VERSION 3.19)\nproject(example CXX CUDA)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_executable(program both.cpp op.cu)\ntarget_link_libraries(program CUDA::cudart cublas)\n\
        set_target_properties(program PROPERTIES CUDA_SEPARABLE_COMPILATION ON)\ninstall(TARGETS program)\n";
    machine.sandbox.write("project/CMakeLists.txt", lists);
    let meson = "project('example', 'cpp', 'cuda')\nexecutable('program', 'both.cpp', 'op.cu', install: true,\n\
        dependencies: dependency('cuda', modules: ['cublas'], static: false), install_rpath: '$ORIGIN/../lib')\n";
    machine.sandbox.write("project/meson.build", meson);
    for steps in [
        "cmake -S project -B out -DCMAKE_INSTALL_PREFIX=$PWD/there; cmake --build out; cmake --install out",
        "meson setup out project --prefix $PWD/there; meson install -C out",
    ] {
        machine.shell(&format!("rm -rf out there; {AUTO} {steps}; out/program")).ok();
        let entries = run_path(&machine, "there/bin/program");
        assert!(!entries.iter().any(|entry| entry.is_empty() || entry.contains("prefixes")), "{steps}: {entries:?}");
        machine.shell("there/bin/program").ok();
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_build_gets_one_compiler_where_its_own_cannot_link_with_nvccs() {
    let machine = Machine::new(&["12.4"], "86");
    tools::system("cmake");
    // This is conda's gcc 14, which CUDA 12.4 refuses.
    for name in ["gcc", "cc", "g++", "c++"] {
        machine.sandbox.script(format!("conda/{name}"), &format!("exec {} \"$@\"", condas("12.8", name).display()));
    }
    machine.sandbox.write("project/main.cpp", "#include <iostream>\nint main() { std::cout << 7; }");
    let lists = "cmake_minimum_required(VERSION 3.19)\nproject(example CXX CUDA)\n\
        add_executable(program main.cpp ../k.cu)\n";
    machine.sandbox.write("project/CMakeLists.txt", lists);
    let build = "nvcc-shim run --auto -- sh -ec 'cmake -S project -B out; cmake --build out' >&2";
    let done = machine.shell(&format!("PATH=$PWD/conda:$PATH CXX=$PWD/conda/c++ {build}; out/program")).ok();
    assert_eq!(done.stdout, "7");
    assert_has!(done.stderr, "setting CC=", "setting CXX=");

    // The system's own compilers link with each other, so the build keeps its own.
    let older = format!("nvcc-shim run --auto --nvcc {} -- sh -c 'echo \"[$CXX]\"'", tools::nvcc("11.8").display());
    assert_eq!(machine.shell(&format!("NVCC_CCBIN=g++-12 {older}")).ok().stdout, "[]\n");
}

#[test]
fn gcc_sees_the_headers_that_cuda_13_moved() {
    let machine = Machine::new(&["13.0"], "86");
    machine.sandbox.write("main.cpp", "#include <cuda/std/version>\n#include <thrust/version.h>\n");
    machine.shell("nvcc-shim run --auto -- g++ -std=c++17 -c main.cpp").ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn gcc_sees_the_headers_of_a_toolkit_in_the_usual_place() {
    let machine = Machine::new(&[], "86");
    machine.sandbox.write("main.c", USES_THE_RUNTIME);
    let install = format!("mount -t tmpfs none /usr/local; ln -s {} /usr/local/cuda", tools::cuda("12.4").display());
    machine.with_own_mounts(&format!("{install}; nvcc-shim run --auto -- gcc main.c -lcudart; ./a.out")).ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_makefiles_own_toolkit_variable_is_set_and_its_switches_are_not() {
    let machine = Machine::new(&["12.4"], "86");
    let rules = "CUDAPATH ?= /nowhere\nSDK ?= /usr/local/cuda-9.0\nCUDAROOT ?= /nowhere\nall:\n\
        \t@$(CUDAPATH)/bin/nvcc -V >&2\n\t@$(SDK)/bin/nvcc -V >&2\n\t@echo $(CUDAROOT) [$(CUDA)$(CUDA_DIR)]\n";
    machine.sandbox.write("project/Makefile", rules);
    machine.shell("nvcc-shim run -- make -s -C project").fails();
    assert_eq!(machine.shell("CUDAROOT=/mine nvcc-shim run --auto -- make -s -C project").ok().stdout, "/mine []\n");
}

#[test]
fn a_fetched_toolkit_in_a_home_with_a_space_can_be_called_with_no_quotes() {
    let machine = Machine::new(&[], "86");
    let root = machine.sandbox.path("my home/.local/share/nvcc-shim/toolkits/cuda-12.4");
    machine.sandbox.copy_of_toolkit(&root, &tools::cuda("12.4"));
    fs::remove_file(root.join("bin/nvcc")).unwrap();
    machine.sandbox.install(root.join("bin/nvcc"), tools::nvcc("12.4"));
    fs::write(root.join(".nvcc-shim-fetched"), r#"{"format":1,"kind":"toolkit","cuda":"12.4.131"}"#).unwrap();
    machine.sandbox.write("main.c", USES_THE_RUNTIME);
    let build = "sh -c '$CUDA_HOME/bin/nvcc k.cu main.c -cudart shared -arch=sm_86'";
    let told = machine
        .shell(&format!("HOME=\"$PWD/my home\" nvcc-shim run --auto --cuda 12.4 -- {build}; ./a.out"))
        .ok()
        .stderr;
    assert_has!(told, "my home", "some builds don't quote");
}
