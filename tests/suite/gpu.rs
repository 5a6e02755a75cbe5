//! What only a real GPU can show. These use the machine's first GPU.

use std::process::Command;

use crate::support::{MANAGER, Run, Sandbox, checkout, tools};
use crate::{assert_has, need};

fn on_gpu(sandbox: &Sandbox, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = sandbox.command(program);
    command.env_remove("CUDA_VISIBLE_DEVICES");
    command.envs(
        ["CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    command
}

/// As nvcc numbers it.
fn first_gpu(sandbox: &Sandbox) -> Option<u32> {
    let report = on_gpu(sandbox, MANAGER).line("doctor --json").done().json();
    report["driver"]["devices"][0]["gpu"]
        .as_str()
        .map(|gpu| gpu.replace('.', "").parse().unwrap())
        .or_else(|| tools::missing("a GPU"))
}

fn build(command: &mut Command, flags: &str) {
    command.arg(checkout().join("tests/data/on_gpu.cu")).line("-o program").line(flags).ok();
}

#[test]
#[ignore = "tests/run.sh gpu"]
fn a_kernel_from_an_older_nvcc_gives_the_right_numbers() {
    let sandbox = Sandbox::new();
    let gpu = need!(first_gpu(&sandbox).and_then(|gpu| if gpu > 86 {
        Some(gpu)
    } else {
        tools::missing("a GPU that CUDA 11.2 lacks")
    }));
    let shim = sandbox.shim(&need!(tools::nvcc("11.2")));
    for separately in ["", "-rdc=true"] {
        build(&mut on_gpu(&sandbox, &shim), &format!("{separately} -gencode arch=compute_{gpu},code=sm_{gpu}"));
        assert_eq!(sandbox.take_log().len(), 1);
        assert_eq!(on_gpu(&sandbox, sandbox.path("program")).ok().stdout, "sum 10416, portable\n");
        on_gpu(&sandbox, MANAGER).line("check program").ok();
    }
}

#[test]
#[ignore = "tests/run.sh gpu"]
fn check_predicts_no_kernel_image() {
    let sandbox = Sandbox::new();
    let other = if need!(first_gpu(&sandbox)) / 10 == 6 { 70 } else { 60 };
    build(&mut sandbox.command(need!(tools::nvcc("11.2"))), &format!("-gencode arch=compute_{other},code=sm_{other}"));
    assert_has!(on_gpu(&sandbox, MANAGER).line("check program").exits(1).stdout, "no kernel image");
    assert_has!(on_gpu(&sandbox, sandbox.path("program")).exits(1).stdout, "no kernel image is available");
}

#[test]
#[ignore = "tests/run.sh gpu"]
fn the_driver_picks_sm_90a_beside_sm_90() {
    let sandbox = Sandbox::new();
    need!(first_gpu(&sandbox).and_then(|gpu| if gpu == 90 { Some(()) } else { tools::missing("a 9.0 GPU") }));
    let shim = sandbox.shim(&need!(tools::nvcc("12.4")));
    let (specific, too_new) = ("-gencode arch=compute_90a,code=sm_90a", "-gencode arch=compute_120,code=sm_120");
    for flags in [format!("{specific} {too_new}"), format!("{too_new} {specific}")] {
        build(&mut sandbox.command(&shim), &flags);
        assert_eq!(on_gpu(&sandbox, sandbox.path("program")).ok().stdout, "sum 10416, sm_90a\n");
    }
}
