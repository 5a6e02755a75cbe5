//! CUDA 11.8, which refuses the system's gcc, on a machine that also has gcc 11.

use serde_json::json;

use crate::assert_has;
use crate::auto::Machine;
use crate::doctor::with_the_systems_gcc;
use crate::support::{Run, tools};

const TOO_NEW: &str = "unsupported GNU version";

fn machine() -> Machine {
    tools::system("g++-11");
    let mut machine = Machine::new(&[], "86");
    machine.folders.push(with_the_systems_gcc(&machine.sandbox, "11.8"));
    machine
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_compile_gets_one_that_works_however_it_names_the_bad_one() {
    let machine = machine();
    machine.sandbox.write("flags", "-ccbin g++");
    for compile in [
        "nvcc -c k.cu",
        "nvcc -c k.cu -ccbin g++-11 -ccbin /usr/bin",
        "nvcc -c k.cu -optf flags",
        "env NVCC_APPEND_FLAGS=--compiler-bindir=c++ nvcc -c k.cu",
    ] {
        assert_has!(machine.shell(compile).fails().stderr, TOO_NEW);
        assert_has!(machine.shell(&format!("nvcc-shim run -- {compile}")).ok().stderr, "using /usr/bin/g++-11");
        let changes = machine.sandbox.take_log().remove(0)["changes"].take();
        assert_eq!((&changes[0]["to"], &changes[0]["reason"]), (&json!(["/usr/bin/g++-11"]), &json!("host-compiler")));
    }
    machine.shell("$(nvcc-shim setup --prefix own)/bin/nvcc -c k.cu -arch=sm_120").ok();
    machine.assert_holds("k.o", "sm_90 compute_90");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_command_that_works_or_that_the_user_forces_is_untouched() {
    let machine = machine();
    machine.sandbox.write("main.cpp", "int main() {}");
    let build = "nvcc -c k.cu -ccbin g++-11; nvcc -c main.cpp; nvcc k.o main.o; nvcc -V >/dev/null
        nvcc -c k.cu -allow-unsupported-compiler; nvcc -c k.cu -DA,__NV_NO_HOST_COMPILER_CHECK=1
        nvcc -c k.cu -Xcompiler -D__NV_NO_HOST_COMPILER_CHECK";
    machine.shell(build).ok();
    assert_eq!(machine.shell(&format!("nvcc-shim run -- sh -ec '{build}'")).ok().stderr, "");
    assert!(machine.sandbox.take_log().is_empty());
}

/// The default works here, so nothing but the command can show the fault.
#[test]
fn auto_mends_a_makefiles_own_missing_compiler_in_its_link_too() {
    let machine = Machine::new(&["12.4"], "86");
    machine.sandbox.write("main.cpp", "int main() {}");
    let build = "sh -ec 'for step in \"-c k.cu\" \"-c main.cpp\" \"k.o main.o\"; do \
        nvcc -ccbin g++-4.8 -arch=sm_86 $step; done; ./a.out'";
    assert_has!(machine.shell(build).fails().stderr, "g++-4.8");
    let told = machine.shell(&format!("nvcc-shim run --auto -- {build}")).ok().stderr;
    assert_has!(told, "CUDA 12.4 fails with the host compiler g++-4.8; using /", "(3 times)");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn it_obeys_the_modes_and_shows_in_explain() {
    let machine = machine();
    let run = |mode| machine.shell("nvcc-shim run -- nvcc -c k.cu").env("NVCC_SHIM_MODE", mode).exits(1).stderr;
    assert_has!(run("strict"), "holds back", "using /usr/bin/g++-11");
    assert_has!(run("off"), TOO_NEW);
    let explained = machine.shell("nvcc-shim explain -- -c k.cu").ok().stdout;
    assert_has!(explained, "rewritten", "nvcc -c k.cu -ccbin=/usr/bin/g++-11");
    assert_has!(machine.shell("nvcc-shim explain -- -c k.cu -ccbin=/usr/bin/g++-11").ok().stdout, "unchanged");
}

/// Here the default works, so only the variable can show the fault.
#[test]
#[ignore = "tests/run.sh matrix"]
fn each_variable_is_tried_and_the_answer_lasts_until_the_compiler_changes() {
    for variable in ["CC", "CXX", "CUDAHOSTCXX"] {
        let machine = Machine::new(&["11.8"], "86");
        let named = machine.sandbox.link("mine/g++", "/usr/bin/g++");
        let run = || {
            let mut run = machine.shell(&format!("nvcc-shim run -- nvcc --dryrun -c k.cu -ccbin ${variable}"));
            run.env(variable, &named).env("NVCC_SHIM_TRACE", "debug").ok().stderr
        };
        assert_has!(run(), "finding out", "; using /");
        assert!(!run().contains("finding out"));
        std::fs::remove_file(&named).unwrap();
        machine.sandbox.link("mine/g++", tools::system("g++-11"));
        assert!(!run().contains("; using /"));
    }
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn nvcc_ccbin_is_tried_and_a_gcc_that_is_newer_than_the_systems_library_is_passed_over() {
    let mut machine = Machine::new(&["12.8"], "86");
    let gcc = |cuda| tools::cuda(cuda).join("bin/x86_64-conda-linux-gnu-g++").display().to_string();
    machine.sandbox.script("mine/g++-14", &format!("exec {} \"$@\"", gcc("12.8")));
    machine.folders.push(machine.sandbox.path("mine"));
    let machine = machine.with("NVCC_CCBIN", gcc("13.0"));
    assert_has!(machine.shell("nvcc -c k.cu").fails().stderr, TOO_NEW);
    machine.shell("nvcc -c k.cu -ccbin g++-14").ok();
    assert_has!(machine.shell("nvcc-shim run -- nvcc -c k.cu").ok().stderr, "using /usr/bin/g++-12");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_cross_compiler_is_never_replaced_by_a_native_one() {
    let machine = machine();
    let body = "case $1 in -dumpmachine) echo aarch64-linux-gnu ;; *) exec g++ \"$@\" ;; esac";
    machine.sandbox.script("cross/g++", body);
    let told = machine.shell("nvcc-shim run -- nvcc -c k.cu -ccbin $PWD/cross/g++").exits(1).stderr;
    assert_has!(told, "install gcc 11 or older", TOO_NEW);
}
