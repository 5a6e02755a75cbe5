//! A build that passes under `--auto` has the result that the user asked for, or says that it hasn't.

use super::workspace::{AUTO, NEEDS_CUDA_12, ONLY_FOR_75, REBUILD, Workspace, advised_rebuild};
use crate::assert_has;
use crate::support::{Run, tools};

#[test]
#[ignore = "tests/run.sh auto"]
fn requirements_that_can_be_read_only_once_never_end_in_an_empty_success() {
    let project = "[build-system]\nrequires = []\nbuild-backend = 'tiny_backend'\nbackend-path = ['.']\n";
    let recipe = "import subprocess; subprocess.check_call('nvcc -arch=sm_86 -fatbin k.cu -o out/k.so'.split())";
    let files = [
        ("op/pyproject.toml", project),
        ("op/tiny_backend.py", include_str!("../../data/tiny_backend.py")),
        ("op/name", "op"),
        ("op/recipe.py", recipe),
        ("op/k.cu", NEEDS_CUDA_12),
        ("r.txt", "./op\n"),
    ];
    let uv = format!("{} pip install --offline", tools::program("uv", "uv").display());
    for install in [
        format!("{AUTO} python -m pip install -r <(grep op r.txt)"),
        format!("cat r.txt | {AUTO} python -m pip install -r /dev/stdin"),
        format!("cat r.txt | {AUTO} {uv} -r -"),
        format!("{AUTO} {uv} -r - <r.txt"),
    ] {
        let work = Workspace::new(&["13.0", "12.4"], &files);
        work.run("/usr/bin/python3 -m venv --without-pip .venv");
        let site = tools::site_packages(&work.path(".venv"));
        work.machine.sandbox.write(site.join("pip.pth"), tools::cached("pips").join("new").display().to_string());
        let install = format!(". .venv/bin/activate; export PIP_NO_INDEX=1; {install}");

        let first = work.shell(&install).done();
        assert_has!(first.both(), "clockRate");
        if first.code != Some(0) {
            work.run(&install);
        }
        assert!(site.join("op/k.so").exists(), "{install}\n{}", first.both());
    }
}

#[test]
fn an_override_of_makes_nvcc_costs_no_sub_makefile_its_flags() {
    let top = |nvcc: &str, more: &str| format!("NVCC = {nvcc}\nall:\n\t$(NVCC) -arch=sm_86 -ptx ../k.cu\n\t{more}\n");
    let below = "NVCC = nvcc -DPRECISE\nall:\n\t$(NVCC) -E -x c++ ../../mode.h -o mode.txt\n";
    let (missing, installed) = ("/no/cuda/bin/nvcc", tools::nvcc("12.4").display().to_string());
    let files = [
        ("mode.h", "#ifdef PRECISE\nprecise\n#endif\n"),
        ("flat/Makefile", &top(missing, "")),
        ("a/Makefile", &top(missing, "$(MAKE) -C sub")),
        ("b/Makefile", &top(&installed, "$(MAKE) -C sub")),
        ("a/sub/Makefile", below),
        ("b/sub/Makefile", below),
    ];
    let work = Workspace::new(&["12.4"], &files);
    let make = |folder: &str| work.shell(&format!("mkdir -p here; cd here; {AUTO} make -C ../{folder}"));
    make("flat").ok();
    // Without the shim this build fails, so it may fail with it too.
    if make("a").done().code == Some(0) {
        assert_has!(work.read("a/sub/mode.txt"), "precise");
    }
    make("b").ok();
    assert_has!(work.read("b/sub/mode.txt"), "precise");
}

#[test]
fn the_standard_is_raised_for_all_files_or_for_none() {
    let sizes = "#include <cstdio>\n#include \"shared.h\"\nint of_thrust(), of_host();\n\
        int main() { printf(\"%zu %d %d\", sizeof(Shared), of_thrust(), of_host()); }\n";
    let rules = "program: main.o host.o thrust.o\n\tnvcc -arch=sm_86 $^ -o $@\n\
        %.o: %.cu\n\tnvcc -std=c++14 -arch=sm_86 -c $<\nhost.o: host.cpp\n\tg++ -std=c++14 -c $<\n";
    let files = [
        ("Makefile", rules),
        ("shared.h", "struct Shared {\n  int a;\n#if __cplusplus >= 201703L\n  int b;\n#endif\n};\n"),
        ("main.cu", sizes),
        ("host.cpp", "#include \"shared.h\"\nint of_host() { return sizeof(Shared); }\n"),
        (
            "thrust.cu",
            "#include <thrust/detail/config.h>\n#include \"shared.h\"\nint of_thrust() { return sizeof(Shared); }\n",
        ),
    ];
    // CUDA 13's Thrust needs C++17. With no older toolkit, the build may fail as it does without the shim.
    for (toolkits, must_pass) in [(&["13.0", "12.4"][..], true), (&["13.0"], false)] {
        let work = Workspace::new(toolkits, &files);
        let built = work.shell(&format!("{AUTO} make")).done();
        if must_pass || built.code == Some(0) || work.shell("make").done().code == Some(0) {
            assert_eq!(built.code, Some(0), "{}", built.both());
            let sizes = work.run("./program");
            assert!(["4 4 4", "8 8 8"].contains(&&*sizes), "{sizes}\n{}", built.both());
        }
    }
}

/// The whole library is for the GPUs 7.5 and 8.6.
fn library_with_a_subfolder() -> Workspace {
    let top = "lib.a: src/k.o\n\trm -f $@; ar rc $@ $^\nsrc/k.o: FORCE\n\t$(MAKE) -C src\nFORCE:\n";
    let below = format!("k.o: ../k.cu\n\tnvcc {ONLY_FOR_75} -gencode arch=compute_86,code=sm_86 -c $<\n");
    Workspace::new(&["12.4"], &[("Makefile", top), ("src/Makefile", &below)])
}

#[test]
fn a_whole_build_says_that_another_commands_objects_are_pruned_and_its_advice_works() {
    for pruning in ["nvcc-shim run --auto --prune -- make -C src", "eval \"$(nvcc-shim env --prune)\"; make"] {
        let work = library_with_a_subfolder();
        work.run(pruning);
        let object = work.state("src/k.o");
        let told = work.shell(&format!("{AUTO} make")).ok().stderr;
        assert!(work.state("src/k.o") == object && !work.runs_on("7.5", "lib.a"), "{pruning}\n{told}");
        assert_has!(told, "pruned");

        let told = work.run(advised_rebuild(&told));
        assert!(work.runs_on("7.5", "lib.a"), "{pruning}\n{told}");
    }
}

#[test]
fn a_whole_build_makes_again_what_the_same_command_pruned() {
    let work = library_with_a_subfolder();
    work.run("nvcc-shim run --auto --prune -- make");
    assert!(!work.runs_on("7.5", "lib.a"));
    let told = work.run(&format!("{AUTO} make"));
    assert!(work.runs_on("7.5", "lib.a"), "{told}");
}

#[test]
fn a_rebuild_makes_again_what_is_of_another_gpu_or_toolkit_and_nothing_else() {
    let rules = ".PHONY: all\nall: fit.o other_gpu.o other_toolkit.o host.o\nhost.o: host.c\n\techo $@ >>ran; gcc -c $<\n\
        %.o: k.cu\n\techo $@ >>ran; nvcc -arch=sm_$(GPU) -c $< -o $@\n";
    let work = Workspace::new(&["12.4"], &[("Makefile", rules), ("host.c", "int n;")]);
    let other_toolkit = format!("PATH={}/bin:$PATH", tools::cuda("13.0").display());
    work.run(&format!("make other_gpu.o GPU=90; {other_toolkit} make other_toolkit.o GPU=86; make GPU=86"));
    work.take_recipes();
    for expected in ["other_gpu.o other_toolkit.o", ""] {
        let told = work.run(&format!("{REBUILD} make GPU=86"));
        assert_eq!(work.take_recipes(), expected, "{told}");
    }
}

#[test]
fn the_last_line_says_how_the_build_ended_and_a_run_with_no_news_says_little() {
    let work =
        Workspace::new(&["12.4"], &[("Makefile", &format!("k.fatbin: k.cu\n\tnvcc {ONLY_FOR_75} -fatbin $<\n"))]);
    let build = |code| work.shell(&format!("{AUTO} make")).exits(code).stderr;
    let assert_ends = |told: String, start: &str| assert!(told.lines().last().unwrap().starts_with(start), "{told}");
    assert_ends(build(0), "nvcc-shim: the build passed");
    let told = build(0);
    assert!(told.lines().count() <= 1, "{told}");
    work.write("k.cu", "int n = mistake;");
    assert_ends(build(2), "nvcc-shim: the build failed");
}

#[test]
fn a_compilers_command_answers_only_for_its_own_files() {
    let work = Workspace::new(&["12.4"], &[]);
    work.run(&format!("NVCC_SHIM_GPUS=7.5 {AUTO} nvcc {ONLY_FOR_75} -fatbin k.cu -o other.fatbin"));
    assert_has!(work.run(&format!("{AUTO} nvcc -arch=sm_86 -fatbin k.cu")), "and will run on GPU 8.6");
}

#[test]
fn lines_that_are_switched_off_are_found_in_a_compile_with_threads() {
    let work = Workspace::new(&["12.4"], &[]);
    work.write("k.cu", "__global__ void k(float *p) {\n#if __CUDA_ARCH__ >= 1000\n*p = 1;\n#endif\n}\n");
    let told = work.run(&format!("NVCC_SHIM_GPUS=12.0 {AUTO} nvcc -arch=sm_120 --threads 4 -c k.cu"));
    assert_has!(told, "switched off these lines", "k.cu:3");
}

#[test]
fn a_gcc_that_gains_its_cpp_compiler_is_asked_again() {
    let gcc = "#!/bin/sh\ntest -e installed && exec g++ \"$@\"\necho cc1plus\n";
    let work = Workspace::new(&["12.4"], &[("gcc", gcc)]);
    let compile =
        format!("{AUTO} sh -c 'COLLECT_GCC=$PWD/gcc $CUDA_HOME/search/compilers/cc1plus --version </dev/null'");
    assert_has!(work.shell(&format!("chmod +x gcc; {compile}")).exits(1).stderr, "install g++");
    work.run(&format!("touch installed; {compile}"));
}
