//! The script of the GPU pack, with a mock driver and a program that says what it is told to.

use crate::assert_has;
use crate::support::{KERNEL, MANAGER, Run, Sandbox, checkout, tools};

const PUPPET: &str = r#"
#include <cstdio>
#include <cstdlib>
int main() {
  const char *outcome = getenv(getenv("CUDA_DISABLE_PTX_JIT") ? "WITHOUT_JIT" : "WITH_JIT");
  puts(outcome);
  return outcome[0] != 's';
}
"#;
const RIGHT: &str = "sum 10416, portable";
const NO_IMAGE: &str = "no kernel image is available for execution on the device";
const NO_JIT: &str = "PTX JIT compilation was disabled";

#[test]
fn the_script_fails_unless_the_gpu_does_what_check_predicted() {
    let sandbox = Sandbox::new();
    let script = sandbox.install("a pack/run.sh", checkout().join("tests/gpu-pack/run.sh"));
    sandbox.link("a pack/nvcc-shim", MANAGER);
    let driver = sandbox.mock_driver(&tools::cuda("12.4"));
    let run = |gpus: &str, with_jit: &str, without_jit: &str| {
        let mut command = sandbox.command("/bin/sh");
        // With nothing on PATH, the script can use only the shell.
        command.arg(&script).env("PATH", "/nowhere").env("LD_LIBRARY_PATH", &driver).env("MOCK_GPUS", gpus);
        command.env("WITH_JIT", with_jit).env("WITHOUT_JIT", without_jit);
        command
    };
    assert_has!(run("86", RIGHT, RIGHT).exits(2).stderr, "no programs");

    sandbox.write("puppet.cu", format!("{KERNEL}{PUPPET}"));
    sandbox.command(tools::nvcc("12.4")).line("puppet.cu -arch=sm_80 -o puppet").ok();
    let program = sandbox.install("a pack/programs/puppet", sandbox.path("puppet"));
    for (gpu, with_jit, without_jit) in [("86", RIGHT, RIGHT), ("120", RIGHT, NO_JIT), ("75", NO_IMAGE, NO_IMAGE)] {
        assert_has!(run(gpu, with_jit, without_jit).ok().stdout, "1 of 1 programs");
    }
    for (gpu, with_jit, without_jit) in [
        ("86", "sum 0, portable", "sum 0, portable"),
        ("86", RIGHT, NO_JIT),
        ("86", NO_IMAGE, NO_IMAGE),
        ("120", RIGHT, RIGHT),
        ("120", "sum 1, portable", NO_JIT),
        ("75", RIGHT, RIGHT),
        ("75", "out of memory", "out of memory"),
    ] {
        assert_has!(run(gpu, with_jit, without_jit).exits(1).stdout, "WRONG  puppet", "0 of 1 programs");
    }
    assert_has!(run("", RIGHT, RIGHT).exits(2).stderr, "There is no GPU here", "Nothing was tested");
    assert_has!(run("86 120", RIGHT, RIGHT).exits(2).stderr, "CUDA_VISIBLE_DEVICES=0");

    std::fs::rename(&program, program.with_file_name("sm_90a-puppet")).unwrap();
    run("86", RIGHT, RIGHT).exits(1);
    run("86", "sum 10416, sm_90a", "sum 10416, sm_90a").ok();
}
