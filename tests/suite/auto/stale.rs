//! Build folders that an earlier build has left, for another GPU or from another toolkit.

use std::fs;
use std::time::SystemTime;

use super::Machine;
use crate::assert_has;
use crate::support::{KERNEL, Run, tools};

const AUTO: &str = "nvcc-shim run --auto --";
const REBUILD: &str = "nvcc-shim run --auto --rebuild --";
const FOR_75: &str = "nvcc -gencode arch=compute_75,code=sm_75";
/// The program prints the release that each of its objects has seen.
const MAIN: &str = "#include <cuda_runtime_api.h>\nint printf(const char *, ...), device(void);\n\
    int main(int count, char **words) { printf(\"%d %d\", CUDART_VERSION, device()); return count > 1 && cudaFree(0); }\n";
const DEVICE: &str = "__global__ void k() {}\nextern \"C\" int device() { return CUDART_VERSION; }\n";

/// The project is in the folder `p`, since the sandbox itself is the home folder.
fn project(versions: &[&str], gpus: &str, files: &[(&str, &str)]) -> Machine {
    let machine = Machine::new(versions, gpus);
    for (name, content) in [("k.cu", KERNEL)].iter().chain(files) {
        machine.sandbox.write(format!("p/{name}"), content);
    }
    machine
}

/// Gives all the output. The pause sets the command apart from the files of the last one.
#[track_caller]
fn run(machine: &Machine, code: &str) -> String {
    machine.shell(&format!("cd p; sleep 0.05; {code}")).ok().both()
}

fn modified(machine: &Machine, file: &str) -> SystemTime {
    machine.sandbox.path("p").join(file).metadata().unwrap().modified().unwrap()
}

#[track_caller]
fn assert_settled(machine: &Machine, command: &str, file: &str) -> String {
    let (before, told) = (modified(machine, file), run(machine, command));
    assert!(told.matches("nvcc-shim: ").count() <= 1 && !told.contains("having the build make"), "{told}");
    assert_eq!(modified(machine, file), before, "{told}");
    told
}

#[test]
fn files_of_another_command_are_built_again_by_the_advice_and_no_others() {
    let rules = format!("lib.a: k.o host.o\n\tar r $@ $^\nk.o: k.cu\n\t{FOR_75} -c $<\n");
    let machine = project(&["12.4"], "86", &[("Makefile", &rules), ("host.c", "int n;")]);
    run(&machine, "make");
    let untouched = ["host.o", "k.cu"].map(|file| modified(&machine, file));
    let told = assert_settled(&machine, &format!("cd ..; {AUTO} make -C p"), "k.o");
    assert_has!(told, "the build passed, but p/lib.a and 1 more file won't run on GPU 8.6");
    let advice = told.trim().split_once("To build that again: ").expect(&told).1;
    assert_has!(
        run(&machine, &format!("cd ..; {advice}")),
        "make again what was built for another GPU or driver: p/k.o",
        "will run on GPU 8.6"
    );
    run(&machine, "nvcc-shim check .");
    assert_eq!(["host.o", "k.cu"].map(|file| modified(&machine, file)), untouched);
    assert_settled(&machine, &format!("{AUTO} make"), "lib.a");
}

#[test]
fn files_of_the_same_command_follow_the_gpu_unless_a_variable_of_the_makefile_differs() {
    let rules = format!("k.fatbin: k.cu\n\t{FOR_75} $(REAL) -fatbin $< -o $@\n");
    let machine = project(&["12.4"], "86", &[("Makefile", &rules)]);
    run(&machine, &format!("MOCK_GPUS=75 REAL=-DDOUBLE {AUTO} make"));
    assert_has!(assert_settled(&machine, &format!("{AUTO} make"), "k.fatbin"), "--rebuild -- make");
    run(&machine, &format!("REAL=-DDOUBLE {AUTO} make -j2; nvcc-shim check ."));
}

#[test]
fn a_stale_file_whose_rule_fails_is_put_back_and_the_command_passes_as_it_would_without_us() {
    let rules = format!("k.fatbin: k.cu\n\techo part >$@; test ! -e broken; {FOR_75} -fatbin $< -o $@\n");
    let machine = project(&["12.4"], "86", &[("Makefile", &rules.replace("; ", " && "))]);
    run(&machine, &format!("MOCK_GPUS=75 {AUTO} make; cp k.fatbin before; touch broken"));
    let told = run(&machine, &format!("{AUTO} make; cmp k.fatbin before; test ! -e .nvcc-shim-aside"));
    assert_has!(told, "the build passed, but k.fatbin won't run on GPU 8.6");
}

#[test]
fn objects_beside_the_makefiles_folder_are_judged_too() {
    let rules = format!("OBJ = ../obj\n$(OBJ)/k.fatbin: ../k.cu\n\tmkdir -p $(OBJ); {FOR_75} -fatbin $< -o $@\n");
    let machine = project(&["12.4"], "86", &[("src/Makefile", &rules)]);
    run(&machine, &format!("make -C src; sleep 0.05; {REBUILD} make -sC src; nvcc-shim check obj"));
}

#[test]
fn a_whole_build_keeps_no_pruned_object() {
    let rules = "k.fatbin: k.cu\n\tnvcc -fatbin $< -o $@ -gencode arch=compute_75,code=sm_75 -gencode arch=compute_86,code=sm_86\n";
    let machine = project(&["12.4"], "86", &[("Makefile", rules)]);
    run(&machine, "nvcc-shim run --auto --prune -- make");
    machine.shell("nvcc-shim check --gpus 7.5 p").exits(1);
    assert_has!(run(&machine, &format!("{AUTO} make; nvcc-shim check --gpus 7.5 .")), "what was built with --prune");
    assert_settled(&machine, "nvcc-shim run --auto --prune -- make", "k.fatbin");
}

#[test]
fn a_file_that_a_killed_run_left_aside_comes_back() {
    let rules = format!(
        "k.fatbin: k.cu\n\ttest -z \"$$KILL\" || {{ kill -KILL $$KILL; exit 1; }}\n\t{FOR_75} -fatbin $< -o $@\n"
    );
    let machine = project(&["12.4"], "86", &[("Makefile", &rules)]);
    run(&machine, "make");
    let time = modified(&machine, "k.fatbin");
    assert_eq!(machine.shell(&format!("cd p; KILL=$$ exec {REBUILD} make")).done().code, None);
    assert!(!machine.sandbox.path("p/k.fatbin").exists());
    run(&machine, &format!("{AUTO} make"));
    assert_eq!(modified(&machine, "k.fatbin"), time);
}

#[test]
fn a_prebuilt_file_is_never_touched_and_one_that_comes_out_no_better_is_made_once() {
    let machine = project(&["12.4"], "86", &[("Makefile", "all: vendor.fatbin\n")]);
    run(&machine, &format!("{FOR_75} -fatbin k.cu -o vendor.fatbin"));
    for command in [REBUILD, AUTO] {
        let told = assert_settled(&machine, &format!("{command} make"), "vendor.fatbin");
        assert_has!(told, "vendor.fatbin won't run on GPU 8.6, and this command does not make it again");
    }
    machine.sandbox.write("p/Makefile", "copy.fatbin: k.cu\n\tcp vendor.fatbin $@\n");
    run(&machine, &format!("{AUTO} make"));
    assert_has!(assert_settled(&machine, &format!("{AUTO} make"), "copy.fatbin"), "would not change that");
}

#[test]
fn asking_make_for_its_rules_runs_no_recipe_and_a_file_made_on_the_side_stays() {
    let rules = format!(
        "all: stamp\n\tfor d in sub; do (cd $$d && $(MAKE)) && echo run >>runs; done\n\tls -A >seen\n\
         stamp: k.cu\n\t{FOR_75} -c k.cu -o side.o; touch $@\n"
    );
    let below = format!("%.fatbin: ../%.cu\n\t{FOR_75} -fatbin $< -o $@\nall: k.fatbin\n");
    let machine = project(&["12.4"], "86", &[("Makefile", &rules), ("sub/Makefile", &below)]);
    run(&machine, &format!("MOCK_GPUS=75 {AUTO} make; cp seen seen-before; sleep 0.05"));
    let before = modified(&machine, "side.o");
    assert_has!(run(&machine, &format!("{REBUILD} make")), "side.o won't run on GPU 8.6");
    assert_eq!(modified(&machine, "side.o"), before);
    run(&machine, "nvcc-shim check sub; grep -v seen-before seen | cmp - seen-before");
    assert_eq!(run(&machine, "cat runs"), "run\nrun\n");
}

fn mixed_project(more: &str) -> Machine {
    let rules = format!(
        "CUDA_HOME ?= {}\nprogram: main.o k.o {more}\n\tnvcc -arch=sm_86 $^ -o $@\n%.o: %.cu\n\tnvcc -arch=sm_86 -c $<\n\
         main.o: main.c\n\tgcc -I$(CUDA_HOME)/targets/x86_64-linux/include -c $<\n",
        tools::cuda("13.0").display()
    );
    project(&["13.0", "12.4"], "86", &[("Makefile", &rules), ("main.c", MAIN), ("k.cu", DEVICE)])
}

#[test]
fn objects_of_another_major_are_built_again_where_a_link_would_mix_them() {
    let machine = mixed_project("");
    run(&machine, "make main.o k.o");
    assert_settled(&machine, "NVCC_SHIM_QUIET=1 nvcc-shim run --auto --cuda 12.4 -- make k.o", "k.o");
    let told = run(&machine, "nvcc-shim run --auto --cuda 12.4 -- make; ./program");
    assert_has!(told, "another toolkit than CUDA 12.4", "12040 12040");
    assert_settled(&machine, "nvcc-shim run --auto --cuda 12.4 -- make", "program");
    // A program that is up to date mixes nothing, and another toolkit is then the user's to ask for.
    assert_has!(run(&machine, &format!("{AUTO} make; ./program")), "12040 12040");
    assert_has!(run(&machine, &format!("{REBUILD} sh -c make; ./program")), "13000 13000");
}

#[test]
fn objects_of_a_failed_attempt_are_not_linked_with_the_next_toolkits() {
    let machine = mixed_project("old.o");
    machine.sandbox.write("p/old.cu", "int rate(cudaDeviceProp gpu) { return gpu.clockRate; }\n");
    assert_has!(run(&machine, &format!("{AUTO} make; ./program")), "using CUDA 12.4", "12040 12040");
}

#[test]
fn an_option_that_a_link_calls_for_reaches_the_objects() {
    let kernel = "template <bool B> __global__ void fill(float *x)";
    let definition = format!("{kernel} {{ *x = B; }}\ntemplate __global__ void fill<true>(float *);\n");
    let launch = format!("{kernel};\nint main() {{ fill<true><<<1, 1>>>(nullptr); }}\n");
    let rules = "program: k.o launch.o\n\tnvcc -arch=sm_86 $^ -o $@\n%.o: %.cu\n\tnvcc -arch=sm_86 -c $<\n";
    let machine = project(&["13.0"], "86", &[("Makefile", rules), ("k.cu", &definition), ("launch.cu", &launch)]);
    assert_has!(run(&machine, &format!("{AUTO} make")), "-static-global-template-stub=false", "with other settings");
    assert_settled(&machine, &format!("{AUTO} make"), "program");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn ninja_builds_again_what_its_log_calls_new_and_so_does_pytorchs_load() {
    tools::system("ninja");
    let rules = |source: &str| {
        format!("rule cuda\n  command = {FOR_75} -fatbin $in -o $out\n  restat = 1\nbuild k.fatbin: cuda {source}\n")
    };
    let machine = project(&["12.4"], "86", &[("build.ninja", &rules("k.cu"))]);
    run(&machine, &format!("ninja; sleep 0.05; {REBUILD} ninja; nvcc-shim check ."));
    assert_settled(&machine, &format!("{AUTO} ninja"), "k.fatbin");

    let folder = "../.cache/torch_extensions/py311_cu126/op";
    machine.sandbox.write(format!("p/{folder}/build.ninja"), rules("../../../../k.cu"));
    let load = format!("ninja -C {folder}");
    // The second time, the extension was built without us after our last look.
    for _ in 0..2 {
        run(&machine, &format!("rm -f {folder}/k.fatbin; {load}; {AUTO} sh -c '{load}'; nvcc-shim check {folder}"));
    }
    assert_settled(&machine, &format!("{AUTO} sh -c '{load}'"), &format!("{folder}/k.fatbin"));
}

#[test]
#[ignore = "tests/run.sh auto"]
fn setuptools_builds_an_extension_again_that_is_newer_than_its_sources() {
    let setup = format!(
        "from setuptools import Extension, setup\nfrom setuptools.command.build_ext import build_ext\n\
         class Build(build_ext):\n  def build_extensions(self):\n    self.compiler.src_extensions.append('.cu')\n    \
         self.compiler._compile = lambda out, source, *_: self.spawn('{FOR_75} -Xcompiler=-fPIC -c'.split() + [source, '-o', out])\n    \
         super().build_extensions()\nsetup(name='op', ext_modules=[Extension('op', ['k.cu'])], cmdclass={{'build_ext': Build}})\n"
    );
    let machine = project(&["12.4"], "86", &[("setup.py", &setup)]).with_pytorch();
    let build = "python setup.py build_ext --inplace";
    run(&machine, &format!("{build}; sleep 0.05; {AUTO} {build}; nvcc-shim check op*.so build"));
}

const LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(p C CUDA)\noption(MINE \"\" OFF)\n\
    find_package(CUDAToolkit REQUIRED)\nadd_executable(program main.c k.cu)\ntarget_link_libraries(program CUDA::cudart)\n";

fn cmake_project(mut machine: Machine, is_newest: bool) -> Machine {
    tools::system("cmake");
    machine.folders.extend(is_newest.then(|| tools::cached("build-tools").join("bin")));
    machine
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_cmake_folder_is_taken_over_with_its_options() {
    for (is_newest, generator, builds) in [
        (false, "Unix Makefiles", ["make -C out", "sh -c 'cmake -B out' && $AUTO make -C out"]),
        (true, "Ninja", ["cmake --build out", "cmake -B out && cd out && $AUTO cmake .. && $AUTO ninja && cd .."]),
    ] {
        let files = [("CMakeLists.txt", LISTS), ("main.c", MAIN), ("k.cu", DEVICE)];
        let machine = cmake_project(project(&["12.4", "12.8"], "86", &files), is_newest);
        let options = "-DMINE=ON -DCMAKE_CUDA_ARCHITECTURES=86 -DCUDA_NOTE='caf\u{e9} = a:b' -DCMAKE_C_FLAGS=-DMINE";
        run(&machine, &format!("cmake -B out -G '{generator}' {options}; cmake --build out"));
        for (build, release, number) in [(builds[0], "12.8", "12080"), (builds[1], "12.4", "12040")] {
            let auto = format!("AUTO='nvcc-shim run --auto --cuda {release} --'; $AUTO");
            let told = run(&machine, &format!("{auto} {build}; out/program; ldd out/program"));
            assert_has!(told, "taking over", format!("{number} {number}"));
            let cache = fs::read_to_string(machine.sandbox.path("p/out/CMakeCache.txt")).unwrap();
            assert_has!(
                cache,
                "MINE:BOOL=ON",
                "=caf\u{e9} = a:b\n",
                "CMAKE_C_FLAGS:STRING=-DMINE\n",
                "TURES:UNINITIALIZED=86"
            );
            let other = if release == "12.8" { "cuda-12.4" } else { "cuda-12.8" };
            assert!(!cache.contains(other) && !told.contains("went around"), "{told}\n{cache}");
            assert_settled(&machine, &format!("{auto} cmake --build out"), "out/program");
        }
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_script_has_its_own_cmake_folder_taken_over_and_no_other() {
    let script = "set -e\nmkdir -p out\ncd \"$PWD/out\"\ncmake ..\nmake\n";
    let files = [("CMakeLists.txt", LISTS), ("main.c", MAIN), ("k.cu", DEVICE), ("build.sh", script)];
    let machine = cmake_project(project(&["12.4", "12.8"], "86", &files), false);
    run(&machine, "sh build.sh; cp -r out other");
    assert_has!(run(&machine, "nvcc-shim run --auto --cuda 12.8 -- sh build.sh; out/program"), "12080 12080");
    assert!(!run(&machine, "cat other/CMakeCache.txt").contains("cuda-12.8"));
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_cmake_folder_that_auto_configured_follows_a_change_of_toolkit() {
    let files = [("CMakeLists.txt", LISTS), ("main.c", MAIN), ("k.cu", DEVICE)];
    let machine = cmake_project(project(&["12.4", "12.8"], "86", &files), false);
    run(&machine, "nvcc-shim run --auto --cuda 12.4 -- cmake -B out -DCMAKE_CUDA_HOST_COMPILER=/usr/bin/g++-11");
    let told = run(&machine, "nvcc-shim run --auto --cuda 12.8 -- cmake --build out; out/program; ldd out/program");
    assert_has!(told, "12080 12080");
    let cache = run(&machine, "cat out/CMakeCache.txt; readelf -d out/program");
    assert!(!cache.contains("cuda-12.4") && cache.contains("=/usr/bin/g++-11\n"), "{cache}");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn cmake_finds_a_part_that_a_second_attempt_supplies() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_library(user STATIC user.cpp)\ntarget_link_libraries(user CUDA::curand)\n";
    for is_newest in [false, true] {
        let files = [("CMakeLists.txt", lists), ("user.cpp", "#include <curand.h>\nint n = FROM_THE_WHEEL;")];
        let machine = cmake_project(project(&["12.4"], "86", &files), is_newest);
        machine.write_wheel("curand", "curand.h", "#define FROM_THE_WHEEL 1");
        machine.sandbox.write("site/nvidia/curand/lib/libcurand.so.10", "");
        let site = machine.sandbox.path("site");
        let machine = machine.with("PYTHONPATH", site.display());
        machine.shell("cd p; cmake -B out -DMINE=1").fails();
        let told = run(&machine, &format!("{AUTO} cmake -B out; {AUTO} cmake --build out"));
        assert_has!(told, "curand");
        assert_has!(fs::read_to_string(machine.sandbox.path("p/out/CMakeCache.txt")).unwrap(), "MINE:UNINITIALIZED=1");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn findcudas_folder_is_taken_over_where_a_makefile_or_setup_py_leads_to_it() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(CUDA REQUIRED)\n\
        file(WRITE ${CMAKE_SOURCE_DIR}/found \"${CUDA_VERSION} ${CUDA_CUDART_LIBRARY}\")\n";
    let script = "import os; os.system('cmake -B build/temp.linux/op')";
    let files = [("CMakeLists.txt", lists), ("Makefile", "all:\n\tcmake -B out\n"), ("setup.py", script)];
    let machine = cmake_project(project(&["12.4", "12.8"], "86", &files), false);
    for (build, is_hidden) in [("make", true), ("python3 setup.py build", false)] {
        let ours = format!("nvcc-shim run --auto --cuda 12.8 -- {build}");
        let told = run(&machine, &format!("{build}; sleep 0.05; {ours}"));
        assert_eq!(told.contains("will do better by taking over"), is_hidden, "{told}");
        run(&machine, &ours);
        assert_has!(run(&machine, "cat found"), "12.8 ", "/prefixes/");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_meson_folder_gets_a_fix_that_keeps_its_options() {
    tools::system("ninja");
    let build = "project('p', 'c')\nexecutable('program', 'main.c', dependencies: dependency('cuda'))\n";
    let main = format!("{MAIN}int device() {{ return MINE; }}\n");
    let machine = cmake_project(project(&["12.4", "12.8"], "86", &[("meson.build", build), ("main.c", &main)]), true)
        .with("CC", "gcc");
    run(&machine, &format!("CUDA_PATH={} meson setup out -Dc_args=-DMINE=7", tools::cuda("12.4").display()));
    let first = format!("export PATH={}/bin:$PATH", tools::cuda("12.8").display());
    let told = run(&machine, &format!("{first}; {AUTO} ninja -C out"));
    let fix = told.lines().find_map(|line| line.split_once("keeps its options: ")).expect(&told).1;
    let told = run(&machine, &format!("{first}; {fix}; {AUTO} ninja -C out; out/program"));
    assert!(told.contains("12080 7") && !told.contains("went around"), "{told}");
}
