//! `run --report`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use crate::assert_has;
use crate::auto::Machine;
use crate::support::{Run, tools};

const GUARDED: &str = "#include <cuda_fp8.h>
#include \"fast.cuh\"
__global__ void kernel(int *out) {
  *out = FIRST;
#if __CUDA_ARCH__ >= 1200
  *out += 1;
  *out += 2;
#elif __CUDA_ARCH__ >= 900
  *out += 3;
#endif
}
";
const HEADER: &str = "#define FIRST 1\n#ifdef __CUDA_ARCH_FEAT_SM120_ALL\n__device__ int special;\n#endif\n";

fn machine() -> Machine {
    let machine = Machine::new(&["12.4"], "120");
    machine.sandbox.write("op.cu", GUARDED);
    machine.sandbox.write("fast.cuh", HEADER);
    machine
}

#[test]
fn each_kind_is_told_once_with_a_count_and_nothing_otherwise() {
    let machine = machine().with("NVCC_SHIM_LOG", "off");
    let hidden = "for flag in 120 120 120 120a 120a 90; do nvcc --dryrun -c k.cu -arch=sm_$flag; done >/dev/null 2>&1";
    let told = machine.shell(&format!("nvcc-shim run --report -- sh -c '{hidden}'")).ok().stderr;
    assert_has!(told, "CUDA 12.4 has no sm_120;", "(3 times)", "refused: Unsupported", "(2 times)", "hint: ");
    assert_eq!(told.matches("has no sm_120;").count(), 1);
    assert_eq!(machine.shell("nvcc-shim run --report -- nvcc -c k.cu -arch=sm_90").ok().both(), "");
    assert_eq!(std::fs::read_dir(machine.sandbox.path("tmp")).unwrap().count(), 0);
}

#[test]
fn the_lines_that_a_rewrite_switched_off() {
    let machine = machine();
    let root = machine.sandbox.root.display();
    machine.sandbox.write("flags", "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_120a,code=sm_120a");
    let lines = |flags: &str| {
        let told = machine.shell(&format!("nvcc-shim run --report -- nvcc -c op.cu {flags}")).ok().stderr;
        let places = told.lines().filter_map(|line| line.split_once(&format!("{root}/")));
        places.map(|(_, place)| place).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(lines("-arch=sm_120 -MD -MF op.d"), "op.cu:6-7");
    assert_has!(std::fs::read_to_string(machine.sandbox.path("op.d")).unwrap(), "op.o", "fast.cuh");
    assert_eq!(lines("-optf flags"), "fast.cuh:3 op.cu:6-7");
    assert_eq!(lines("-gencode arch=compute_90,code=sm_120"), "");
    assert_eq!(lines("-arch=sm_100"), "");
    machine.sandbox.write("macro.cuh", "#if __CUDA_ARCH__ >= 1000\n#define STORE(out) (*(out) = 1)\n#endif\n");
    assert_eq!(lines("-arch=sm_100 -include macro.cuh"), "macro.cuh:2");

    assert_has!(
        machine.shell("nvcc-shim explain -- -c op.cu -arch=sm_120").ok().stdout,
        format!("leaves out:  {root}/op.cu:6-7")
    );
    let explained = machine.shell("nvcc-shim explain --json -- -c op.cu -arch=sm_120").ok().json();
    assert_eq!(explained["switched_off"], serde_json::json!({ format!("{root}/op.cu"): [6, 7] }));
    assert!(!machine.shell("nvcc-shim run -- nvcc -c op.cu -arch=sm_120").ok().stderr.contains("op.cu"));
}

#[test]
fn a_source_that_cannot_be_preprocessed_for_the_newer_arch_still_compiles() {
    let machine = machine();
    machine.sandbox.write("op.cu", "#if __CUDA_ARCH__ >= 1200\n#include <only_in_newer_toolkits.h>\n#endif\n");
    let told = machine.shell("nvcc-shim run --report -- nvcc -c op.cu -arch=sm_120").ok().stderr;
    assert!(!told.contains("only_in_newer"), "{told}");
}

#[test]
fn a_build_that_goes_around_the_shim() {
    let machine = machine();
    let (cuda, nvcc) = (tools::cuda("12.8"), tools::nvcc("12.8"));
    let told = |command: &str| machine.shell(&format!("nvcc-shim run --report -- {command}")).done().stderr;
    assert_has!(told(&format!("env CUDA_PATH={} true", cuda.display())), "went around the shim", "CUDA_PATH=");
    let in_code = format!("sh -c 'true -DCMAKE_CUDA_COMPILER:FILEPATH={}; false'", nvcc.display());
    assert_has!(told(&in_code), "went around the shim", "-DCMAKE_CUDA_COMPILER", "never called the shim");
    assert_has!(told(&format!("{} -V", nvcc.display())), "went around the shim", "write plain `nvcc`");
    assert_has!(told(&format!("env CUDA_PATH={} sh -c 'nvcc -V'", cuda.display())), "may have gone around the shim");
    assert_eq!(told("sh -c 'true CUDA_PATH=$CUDA_HOME NVCC=nvcc'"), "");

    let (nvcc, root) = (nvcc.display(), machine.sandbox.root.display());
    let cache = format!("CMAKE_CUDA_COMPILER:FILEPATH={nvcc}\r\nCMAKE_HOME_DIRECTORY:INTERNAL={root}\r\n");
    machine.sandbox.write("old/build/CMakeCache.txt", cache);
    let cmake = machine.sandbox.script("tools/cmake", "");
    machine.shell("touch -d yesterday old/build old/build/*").ok();
    assert_eq!(told("true"), "");
    assert_has!(told(&format!("{} --build old/build", cmake.display())), "old/build/CMakeCache.txt names another nvcc");
    assert_has!(told("touch old/build/new.o"), "old/build/CMakeCache.txt names another nvcc");
}

#[test]
fn the_command_sees_no_difference() {
    let machine = machine();
    let spy = machine.sandbox.spy(&tools::nvcc("12.4"));
    for state in ["", "trap '' PIPE INT CHLD;", "exec 7</dev/null <&-;"] {
        let seen = |start: &str| {
            let printed = machine.shell(&format!("{state} SPY=process exec {start} {} -c", spy.display())).ok().stdout;
            printed.lines().skip(1).map(str::to_owned).collect::<Vec<_>>()
        };
        assert_eq!(seen("nvcc-shim run --report --"), seen(""), "{state}");
    }
    let done = machine
        .shell("echo in | nvcc-shim run --report -- sh -c 'cat; echo err >&2; nvcc -V >/dev/null; exit 42'")
        .exits(42);
    assert_eq!((&*done.stdout, &*done.stderr), ("in\n", "err\n"));
    let killed = machine.shell("exec nvcc-shim run --report -- sh -c 'kill -TERM $$'").output().unwrap();
    assert_eq!(killed.status.signal(), Some(15));
    machine.shell("nvcc-shim run --report -- no-such-program").exits(127);
}

#[test]
fn signals_reach_the_command_and_killing_run_ends_it() {
    let machine = machine();
    let start = || -> (Child, BufReader<_>) {
        let waits =
            "trap \"exit 7\" TERM USR1 INT; echo ready; for second in $(seq 600); do sleep 0.1; done; echo lived";
        let mut run = machine.shell(&format!("exec nvcc-shim run --report -- sh -c '{waits}'"));
        let mut run = run.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(run.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        (run, output)
    };
    for signal in ["TERM", "USR1"] {
        let (mut run, _output) = start();
        machine.shell(&format!("kill -{signal} {}", run.id())).ok();
        assert_eq!(run.wait().unwrap().code(), Some(7), "{signal}");
    }
    let (mut run, output) = start();
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(output.lines().count(), 0);
}
