//! What only a real GPU can show. These use the machine's first GPU.

use std::process::Command;

use crate::assert_has;
use crate::support::{MANAGER, Run, Sandbox, checkout, tools};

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
fn first_gpu(sandbox: &Sandbox) -> u32 {
    let report = on_gpu(sandbox, MANAGER).line("doctor --json").done().json();
    let gpu = report["driver"]["devices"][0]["gpu"].as_str().expect("this test needs a GPU");
    gpu.replace('.', "").parse().unwrap()
}

fn build(command: &mut Command, flags: &str) {
    command.arg(checkout().join("tests/data/on_gpu.cu")).line("-o program").line(flags).ok();
}

#[test]
#[ignore = "tests/run.sh gpu"]
fn a_kernel_from_an_older_nvcc_gives_the_right_numbers() {
    let sandbox = Sandbox::new();
    let gpu = first_gpu(&sandbox);
    assert!(gpu > 86, "this test needs a GPU that CUDA 11.2 lacks");
    let shim = sandbox.shim(&tools::nvcc("11.2"));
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
    let other = if first_gpu(&sandbox) / 10 == 6 { 70 } else { 60 };
    build(&mut sandbox.command(tools::nvcc("11.2")), &format!("-gencode arch=compute_{other},code=sm_{other}"));
    assert_has!(on_gpu(&sandbox, MANAGER).line("check program").exits(1).stdout, "no kernel image");
    assert_has!(on_gpu(&sandbox, sandbox.path("program")).exits(1).stdout, "no kernel image is available");
}

#[test]
#[ignore = "tests/run.sh gpu"]
fn the_driver_picks_sm_90a_beside_sm_90() {
    let sandbox = Sandbox::new();
    assert_eq!(first_gpu(&sandbox), 90, "this test needs a 9.0 GPU");
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    let (specific, too_new) = ("-gencode arch=compute_90a,code=sm_90a", "-gencode arch=compute_120,code=sm_120");
    for flags in [format!("{specific} {too_new}"), format!("{too_new} {specific}")] {
        build(&mut sandbox.command(&shim), &flags);
        assert_eq!(on_gpu(&sandbox, sandbox.path("program")).ok().stdout, "sum 10416, sm_90a\n");
    }
}
