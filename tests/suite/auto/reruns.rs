//! Builds that `--auto` runs again with what their failure taught, and commands that it must not.

use std::fs;

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

const USES_CLOCK_RATE: &str = "int rate(cudaDeviceProp gpu) { return gpu.clockRate; }\n";
const COMPILE: &str = "nvcc -ptx k.cu -arch=sm_86";

/// A project whose Makefile runs this recipe, and notes each run in the file `runs`.
fn project(machine: Machine, source: &str, recipe: &str) -> Machine {
    machine.sandbox.write("k.cu", source);
    machine.sandbox.write("Makefile", format!("all test:\n\t@echo run >>runs\n\t{recipe}\n"));
    machine
}

fn for_cuda_12(recipe: &str) -> Machine {
    project(Machine::new(&["13.0", "12.4"], "86"), USES_CLOCK_RATE, recipe)
}

/// Since the last call.
fn runs(machine: &Machine) -> usize {
    let path = machine.sandbox.path("runs");
    let count = fs::read_to_string(&path).unwrap().lines().count();
    fs::remove_file(path).unwrap();
    count
}

#[test]
fn a_removed_name_gets_an_older_toolkit_which_is_remembered_until_a_flag_overrules_it() {
    let machine = for_cuda_12(COMPILE);
    let told = machine.shell("nvcc-shim run --auto -- make").ok().stderr;
    assert_has!(told, "running the command again: the source uses cudaDeviceProp::clockRate", "using CUDA 12.4");
    assert_eq!(runs(&machine), 2);
    assert!(machine.sandbox.take_log().iter().any(|record| record["changes"][0]["reason"] == "learned"));

    let told = machine.shell("mkdir build; cd build; nvcc-shim run --auto -- make -C ..").ok().stderr;
    assert_eq!(told, "nvcc-shim: the build passed using CUDA 12.4, and will run on GPU 8.6\n");
    assert_eq!(runs(&machine), 1);
    assert_eq!(machine.shell("nvcc-shim toolkit list --json").ok().json()["toolkits"][0]["auto"], false);
    assert_has!(machine.shell("eval \"$(nvcc-shim env --auto)\"; nvcc -V").ok().stdout, "release 12.4");

    let told = machine.shell("nvcc-shim run --auto --cuda 13 -- make").exits(2).stderr;
    assert_has!(
        told,
        "the build failed because the source uses cudaDeviceProp::clockRate",
        "fix: nvcc-shim run --auto --cuda"
    );
    assert_eq!(runs(&machine), 1);
}

#[test]
fn any_other_command_runs_once_and_does_better_the_next_time() {
    for command in ["sh -c make", "make test", "--retries 0 make"] {
        let machine = for_cuda_12(COMPILE);
        let told = machine.shell(&format!("nvcc-shim run --auto {command}")).exits(2).stderr;
        assert_has!(told, "will do better by using CUDA 12 or older");
        assert_eq!(runs(&machine), 1, "{command}");
        machine.shell(&format!("nvcc-shim run --auto {command}")).ok();
    }
    let machine = for_cuda_12(COMPILE);
    machine.shell("nvcc-shim run --auto --retries 1 -- sh -c make").ok();
    assert_eq!(runs(&machine), 2);
}

#[test]
fn a_real_mistake_causes_no_second_run_and_a_second_run_in_vain_says_so() {
    let machine = project(Machine::new(&["13.0", "12.4"], "86"), "int n = mistake;", COMPILE);
    assert!(!machine.shell("nvcc-shim run --auto -- make").exits(2).stderr.contains("again"));
    assert_eq!(runs(&machine), 1);

    let machine = for_cuda_12(&format!("{COMPILE} && exit 7"));
    let told = machine.shell("nvcc-shim run --auto -- make").exits(2).stderr;
    assert_has!(told, "Error 7", "the first attempt had failed with: k.cu(1): error: class \"cudaDeviceProp\"");
    assert_eq!(runs(&machine), 2);
}

#[test]
fn a_need_that_no_toolkit_meets_is_named_and_causes_no_second_run() {
    let machine = project(Machine::new(&["13.0"], "86"), USES_CLOCK_RATE, COMPILE);
    assert_has!(machine.shell("nvcc-shim run --auto -- make").exits(2).stderr, "the build failed because", "fix: ");
    assert_eq!(runs(&machine), 1);
}

#[test]
fn any_error_after_a_switch_leads_back_to_the_builds_own_toolkit() {
    let source = "#if CUDART_VERSION > 12040\n#error nobody knows this fault\n#endif\n__global__ void k() {}";
    // The trial with the other toolkit must write none of the build's files.
    let recipe = "nvcc -fatbin k.cu -arch=sm_120 -MD -MF k.d -o=k.fatbin || { test ! -e k.fatbin -a ! -e k.d || touch disturbed; false; }";
    let machine = project(Machine::new(&["12.4", "12.8"], "120"), source, recipe);
    let told = machine.shell("nvcc-shim run --auto -- make").ok().stderr;
    assert_has!(told, "using CUDA 12.8", "k.cu compiles with the build's own toolkit", "using CUDA 12.4");
    machine.assert_holds("k.fatbin", "sm_90 compute_90");
    assert!(!machine.sandbox.path("disturbed").exists());
}

#[test]
fn a_projects_own_check_of_nvcc_gets_that_release() {
    let check = "@nvcc -V | grep -q 'release 12.8' || { echo 'RuntimeError: CUDA 12.8 or higher is required'; false; }";
    let machine = project(Machine::new(&["12.4", "13.0", "12.8"], "86"), "", check);
    assert_has!(machine.shell("nvcc-shim run --auto -- make").ok().stderr, "using CUDA 12.8 or newer");
}

#[test]
fn a_pytorch_that_appears_during_the_command_is_heeded() {
    let install = "mkdir -p site/torch; touch site/torch/__init__.py; echo \"cuda = '12.6'\" >site/torch/version.py";
    let mismatch = "The detected CUDA version (13.0) mismatches the version that was used to compile PyTorch (12.6).";
    let recipe = format!("@{install}; nvcc -V | grep -q 'release 12' || {{ echo '{mismatch}'; false; }}");
    let machine = project(Machine::new(&["13.0", "12.4"], "86"), "", &recipe).with("PYTHONPATH", "site");
    assert_has!(machine.shell("nvcc-shim run --auto -- make").ok().stderr, "using CUDA 12.4", "PyTorch's CUDA 12.6");
}

#[test]
fn a_hard_coded_nvcc_is_overridden_where_make_has_a_variable_for_it() {
    let old = tools::cuda("12.4").display().to_string();
    for (definition, nvcc) in [
        ("NVCC := /no/cuda/bin/nvcc -O2".to_owned(), "$(NVCC)"),
        ("SDK = /no/cuda".to_owned(), "$(SDK)/bin/nvcc"),
        (format!("SDK = {old}"), "@$(SDK)/bin/nvcc"),
    ] {
        let machine = Machine::new(&["12.8"], "120");
        machine
            .sandbox
            .write("Makefile", format!("{definition}\nk.fatbin:\n\t{nvcc} -fatbin k.cu -arch=sm_120 -o $@\n"));
        assert_has!(
            machine.shell("nvcc-shim run --auto -- nice make -sC . k.fatbin").ok().stderr,
            "giving the build our nvcc"
        );
        machine.assert_holds("k.fatbin", "sm_120 compute_120");
    }
    let machine = project(Machine::new(&["12.8"], "120"), "", "/no/cuda/bin/nvcc -V");
    assert_has!(machine.shell("nvcc-shim run --auto -- make").exits(2).stderr, "Makefile:3 names /no/cuda/bin/nvcc");
    assert_eq!(runs(&machine), 1);
}

#[test]
fn an_interrupt_ends_it_all_and_a_kill_between_attempts_loses_nothing() {
    // This make turns the interrupt into a failure like any other.
    let machine = for_cuda_12(COMPILE);
    machine.sandbox.script("tools/make", "trap 'exit 2' INT; /usr/bin/make || { kill -INT $PPID; sleep 5; }");
    machine.shell("exec env --default-signal=INT nvcc-shim run --auto -- tools/make").exits(2);
    assert_eq!(runs(&machine), 1);

    machine.sandbox.script("tools/make", "test ! -e runs || exec kill -KILL $PPID; exec /usr/bin/make");
    assert_eq!(machine.shell("exec nvcc-shim run --auto -- tools/make").done().code, None);
    let _ = runs(&machine);
    machine.shell("nvcc-shim run --auto -- make").ok();
    assert_eq!(runs(&machine), 1);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_watched_build_keeps_its_terminal_and_a_script_its_own_streams() {
    let machine =
        project(Machine::new(&["12.4"], "86"), "", "@test -t 1 && test -t 2 && stty size <&2; printf 'a\\rb\\n'");
    let on_terminal = format!(
        "{} -qec 'stty rows 31 cols 97; nvcc-shim run --auto -- make' /dev/null",
        tools::system("script").display()
    );
    assert_has!(machine.shell(&on_terminal).ok().stdout, "31 97\r\na\rb\r\n");
    let shown = machine.shell("nvcc-shim run --auto -- readlink /proc/self/fd/1 >out; cat out").ok().stdout;
    assert_eq!(shown.trim(), machine.sandbox.path("out").display().to_string());
}

#[test]
#[ignore = "tests/run.sh auto"]
fn texture_references_get_cuda_11_with_a_rewrite() {
    let source = "texture<float, 1> samples;\n__global__ void k(float *out) { *out = tex1Dfetch(samples, 0); }";
    let machine = project(Machine::new(&["11.8", "12.8"], "120"), source, "nvcc -fatbin k.cu -arch=sm_120 -o k.fatbin");
    assert_has!(
        machine.shell("nvcc-shim run --auto -- make").ok().stderr,
        "using CUDA 12.8",
        "texture",
        "using CUDA 11.8"
    );
    machine.assert_holds("k.fatbin", "sm_90 compute_90");
}
