//! What a command gains so that its result runs on a known GPU and its driver, and that this breaks nothing.

use crate::assert_has;
use crate::auto::Machine;
use crate::objects::{CALLER, HELPER};
use crate::support::{KERNEL, Run, dryrun_images, images_in, names, tools};

/// GPU 8.9 has room for 1536 threads, so ptxas warns of this for that GPU and not for 7.0.
const FILLS_2048_THREADS: &str = "__global__ void __launch_bounds__(1024, 2) k(int *p) { *p = 1; }\n";
const FOR_70: &str = "nvcc -c bounds.cu -Werror all-warnings -gencode arch=compute_70,code=sm_70";
const ONLY_FOR_80: &str = "-gencode arch=compute_80,code=sm_80";
const AUTO: &str = "nvcc-shim run --auto --";

fn with_driver(driver: &str, gpus: &str) -> Machine {
    Machine::new(&["12.8"], gpus).with("MOCK_VERSION", driver)
}

#[test]
fn a_compile_that_runs_only_once_gains_no_cubin_that_could_fail_it() {
    let machine = Machine::new(&["12.4"], "").with("NVCC_SHIM_GPUS", "8.9");
    machine.sandbox.write("bounds.cu", FILLS_2048_THREADS);
    assert_has!(machine.shell(&format!("nvcc-shim run -- {FOR_70}")).ok().stderr, "adding compute_70 for GPU 8.9");
    machine.assert_holds("bounds.o", "sm_70 compute_70");
    for (flags, gains) in [("-Xptxas -v,-Werror", ""), ("-maxrregcount 32", ""), ("-Werror reorder", "sm_89")] {
        let compile = format!("nvcc-shim run -- nvcc --dryrun -c k.cu -gencode arch=compute_70,code=sm_70 {flags}");
        assert_eq!(dryrun_images(&machine.shell(&compile).ok().stderr), names(&format!("sm_70 compute_70 {gains}")));
    }
}

/// The `outcome` and `built` of each compile in the log.
fn logged(machine: &Machine) -> Vec<String> {
    let compiles = machine.sandbox.take_log().into_iter().filter(|record| record["outcome"] != "prepared");
    compiles.map(|record| format!("{} {}", record["outcome"], record["built"]).replace('"', "")).collect()
}

#[test]
fn under_auto_a_cubin_that_fails_is_taken_back() {
    let machine = Machine::new(&["12.4"], "89");
    machine.sandbox.write("bounds.cu", FILLS_2048_THREADS);
    let told = machine.shell(&format!("{AUTO} {FOR_70}")).ok().stderr;
    assert!(
        told.contains("adding compute_70 for GPU 8.9") && !told.contains("sm_89") && !told.contains("ptxas"),
        "{told}"
    );
    machine.assert_holds("bounds.o", "sm_70 compute_70");
    assert_eq!(logged(&machine), ["rewritten [sm_70,compute_70]"]);

    machine.sandbox.write("bounds.cu", KERNEL);
    machine.shell(&format!("{AUTO} {FOR_70}")).ok();
    machine.assert_holds("bounds.o", "sm_70 compute_70 sm_89");
}

#[test]
fn a_mistake_in_the_source_gives_the_commands_own_errors() {
    let machine = Machine::new(&["12.4"], "89");
    machine.sandbox.script("counting/gcc", "case \"$*\" in *bad.cu*) echo >>passes; esac; exec gcc \"$@\"");
    let compile = "nvcc -c bad.cu -ccbin counting/gcc -gencode arch=compute_70,code=sm_70";
    machine.sandbox.write("bad.cu", "__global__ void k() { oops; }");
    let passes = |start: &str| {
        assert_has!(machine.shell(&format!("rm -f passes; {start} {compile}")).fails().stderr, "oops");
        std::fs::read(machine.sandbox.path("passes")).unwrap()
    };
    assert_eq!(passes(AUTO), passes(""));

    machine.sandbox.write("bad.cu", "__global__ void k() { asm(\"oops;\"); }");
    logged(&machine);
    let told = machine.shell(&format!("{AUTO} {compile}")).fails().stderr;
    assert!(told.matches("ptxas fatal").count() == 1 && !told.contains("adding"), "{told}");
    assert_eq!(logged(&machine), [""; 0]);
}

#[test]
fn a_source_for_later_gpus_gains_code_for_this_one_if_it_compiles() {
    let machine = Machine::new(&["12.4"], "89");
    let guarded = "__global__ void k(int *p) {\n#if __CUDA_ARCH__ >= 900\n*p = 1;\n#endif\n}";
    machine.sandbox.write("k.cu", guarded);
    let told = machine.shell(&format!("{AUTO} nvcc -c k.cu -arch=sm_90")).ok().stderr;
    assert_has!(told, "adding sm_89 for GPU 8.9", "switched off", "k.cu:3");
    machine.assert_holds("k.o", "sm_89 sm_90 compute_90");

    machine.sandbox.write("caller.cu", CALLER);
    machine.sandbox.write("helper.cu", HELPER);
    let build = "nvcc -arch=sm_90 -dc helper.cu; nvcc -arch=sm_90 -rdc=true caller.cu helper.o -o app";
    let done = machine.shell(&format!("{AUTO} sh -ec '{build}'; nvcc-shim check app")).ok();
    assert_has!(done.stdout, "runs natively");

    // Only ptxas knows that GPU 8.9 lacks this instruction.
    machine.sandbox.write("k.cu", "__global__ void k() { asm(\"barrier.cluster.arrive;\"); }");
    logged(&machine);
    let told = machine.shell(&format!("{AUTO} nvcc -dc k.cu -arch=sm_90")).done().stderr;
    assert_has!(told, "will not run on GPU 8.9", "the source did not compile");
    machine.assert_holds("k.o", "sm_90 compute_90");
    assert_eq!(logged(&machine), ["warned [sm_90,compute_90]"]);
}

#[test]
fn a_command_that_names_no_target_gains_a_cubin_where_the_driver_cannot_compile_its_ptx() {
    let machine = with_driver("12040", "89");
    machine.sandbox.write("caller.cu", CALLER);
    machine.sandbox.write("helper.cu", HELPER);
    machine.shell("nvcc -c k.cu -o plain.o").ok();
    assert_has!(machine.shell("nvcc-shim check plain.o").exits(1).stdout, "this PTX needs", "run --auto");

    let build = "nvcc -c k.cu; nvcc -dc caller.cu helper.cu; nvcc caller.o helper.o -o parts
        nvcc -shared -Xcompiler -fPIC k.cu -lm -o libk.so";
    let told = machine.shell(&format!("{AUTO} sh -ec '{build}'; nvcc-shim check k.o parts libk.so")).ok().stderr;
    assert!(!told.contains("will not run"), "{told}");
    machine.assert_holds("k.o", "sm_52 compute_52 sm_89");

    let steps = machine.shell(&format!("{AUTO} nvcc --dryrun -c k.cu")).ok().stderr;
    assert!(steps.contains("-D__CUDA_ARCH__=520") && !steps.contains("-D__CUDA_ARCH__=890"), "{steps}");
    let with_new_driver = machine.shell(&format!("{AUTO} nvcc --dryrun -c k.cu")).env("MOCK_VERSION", "12080").ok();
    assert_eq!(dryrun_images(&with_new_driver.stderr), names("sm_52 compute_52"));
}

#[test]
fn zstd_gives_way_where_the_driver_cannot_unpack_it() {
    let machine = with_driver("12020", "86");
    for flag in ["-compress-mode=size", "-Xfatbin=-compress-all,--compress-mode=balance"] {
        let compile = format!("nvcc -c -arch=sm_86 k.cu {flag}");
        assert_has!(machine.shell(&format!("{compile}; nvcc-shim check k.o")).exits(1).stdout, "zstd", "run --auto");
        assert_has!(machine.shell(&format!("{AUTO} {compile}; nvcc-shim check k.o")).ok().stderr, "using speed");
    }
    let compile = "nvcc --dryrun -c -arch=sm_86 k.cu -compress-mode size";
    for start in ["nvcc-shim run --".to_owned(), format!("MOCK_VERSION=12040 {AUTO}")] {
        assert_has!(machine.shell(&format!("{start} {compile}")).ok().stderr, "--compress-mode=size");
    }

    let machine = machine.with("NVCC_APPEND_FLAGS", "-compress-mode=size");
    let told = machine.shell("nvcc-shim doctor").exits(1).stdout;
    assert_has!(told, "-compress-mode=size", "run --auto");
    assert!(!told.contains("cubins run"), "{told}");
    machine.shell(&format!("{AUTO} sh -ec 'nvcc-shim doctor; nvcc -c -arch=sm_86 k.cu'; nvcc-shim check k.o")).ok();
}

#[test]
fn run_asks_the_driver_again_inside_an_active_shell() {
    let machine = with_driver("12080", "86");
    let compile = format!("nvcc --dryrun -c k.cu {ONLY_FOR_80}");
    let after = |change: &str| {
        let code = format!("eval \"$(nvcc-shim env --auto)\"; export {change}");
        dryrun_images(&machine.shell(&code).ok().stderr)
    };
    assert_eq!(after(&format!("MOCK_GPUS=120; {compile}")), names("sm_80"));
    assert_eq!(after(&format!("MOCK_GPUS=120; {AUTO} {compile}")), names("sm_80 compute_80 sm_120"));
    assert_eq!(after(&format!("MOCK_VERSION=12040; {AUTO} nvcc --dryrun -c k.cu")), names("sm_52 compute_52 sm_86"));
}

fn with_build_tools(driver: &str, gpus: &str) -> Machine {
    let mut machine = with_driver(driver, gpus);
    machine.folders.push(tools::cached("build-tools").join("bin"));
    let project = "cmake_minimum_required(VERSION 3.24)\nproject(k CUDA)\nadd_library(k STATIC k.cu)
        message(\"archs: ${CMAKE_CUDA_ARCHITECTURES}.\")";
    machine.sandbox.write("CMakeLists.txt", project);
    machine
}

#[test]
#[ignore = "tests/run.sh auto"]
fn cmakes_probes_are_left_alone() {
    let machine = with_build_tools("12040", "89");
    let told = machine.shell(&format!("{AUTO} cmake -B build")).ok().stderr;
    assert_has!(told, "archs: 52.");
    let log = machine.sandbox.take_log();
    assert!(log.iter().all(|record| record["outcome"] == "prepared"), "{log:?}");
    machine.shell("cmake --build build; nvcc-shim check build/libk.a").ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_cmake_folder_builds_as_it_was_configured() {
    let machine = with_build_tools("12080", "120");
    let configure = "cmake -B build -DCMAKE_CUDA_ARCHITECTURES=80-real";
    machine.shell(&format!("{AUTO} {configure}")).ok();
    let builds = |start: &str| {
        machine.shell(&format!("{start} cmake --build build --clean-first")).ok();
        images_in(&machine.sandbox.path("build/libk.a"))
    };
    for start in ["nvcc-shim run --", "MOCK_GPUS= CUDA_VISIBLE_DEVICES=1"] {
        assert_eq!(builds(start), names("sm_80 compute_80 sm_120"), "{start}");
    }
    assert_eq!(builds("NVCC_SHIM_GPUS=9.0"), names("sm_80 compute_80 sm_90"));
    assert_eq!(builds("NVCC_SHIM_MODE=off"), names("sm_80"));

    // Without `--auto`, nothing is added. Of images that are all of no use, pruning keeps one.
    machine.shell(&format!("rm build/CMakeCache.txt; nvcc-shim run --prune -- {configure}';90-real'")).ok();
    assert_eq!(builds(""), names("sm_80"));
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_meson_folder_builds_as_it_was_configured() {
    let machine = with_build_tools("12080", "120");
    // Meson puts the first compiler cache that it finds in front of nvcc. This one starts no server.
    machine.sandbox.script("caches/sccache", "test \"$1\" = --version || exec \"$@\"");
    let project = "project('k', 'cuda')\nstatic_library('k', 'k.cu', cuda_args: '-gencode=arch=compute_80,code=sm_80')";
    machine.sandbox.write("meson.build", project);
    machine.shell(&format!("PATH=$PWD/caches:$PATH; {AUTO} meson setup build; ninja -C build")).ok();
    machine.assert_holds("build/libk.a.p/k.cu.o", "sm_80 compute_80 sm_120");
}
