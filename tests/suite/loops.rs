//! Other programs named nvcc, before the shim, behind it, and calling it back.

use std::path::Path;

use crate::assert_has;
use crate::support::{MANAGER, Run, Sandbox, images_in, names, tools};

const COMPILE: &str = "timeout 60 nvcc -c k.cu -gencode arch=compute_120,code=sm_120";

fn assert_rewritten_once(sandbox: &Sandbox) {
    assert_eq!(sandbox.take_log().len(), 1);
    assert_eq!(images_in(&sandbox.path("k.o")), names("sm_90 compute_90"));
    std::fs::remove_file(sandbox.path("k.o")).unwrap();
}

#[test]
fn two_copies_of_the_shim() {
    let sandbox = Sandbox::new();
    let real = tools::cuda("12.4").join("bin");
    let in_prefix = sandbox.shim(&real.join("nvcc"));
    let shims = [
        sandbox.install("a/nvcc", MANAGER),
        sandbox.install("b/nvcc", MANAGER),
        sandbox.link("c/nvcc", MANAGER),
        in_prefix,
    ];
    let folders: Vec<&Path> = shims.iter().map(|shim| shim.parent().unwrap()).collect();
    for (first, second) in [(0, 1), (0, 2), (2, 0), (0, 3), (3, 0), (2, 3)] {
        sandbox.shell("sh", &[folders[first], folders[second], &real], COMPILE).ok();
        assert_rewritten_once(&sandbox);
    }
    sandbox.shell("sh", &[folders[0], folders[1], &real], &format!("nvcc-shim run -- {COMPILE}")).ok();
    assert_rewritten_once(&sandbox);
}

#[test]
fn a_wrapper_that_runs_the_nvcc_in_cuda_home() {
    let sandbox = Sandbox::new();
    let cuda = tools::cuda("12.4");
    sandbox.script("wrapper/nvcc", "exec \"$CUDA_HOME/bin/nvcc\" -DWRAPPED \"$@\"");
    let wrapper = sandbox.path("wrapper");
    sandbox
        .write("k.cu", format!("#ifndef WRAPPED\n#error the wrapper was left out\n#endif\n{}", crate::support::KERNEL));
    for code in [
        format!("nvcc-shim run --nvcc wrapper/nvcc -- {COMPILE}"),
        format!("nvcc-shim run --nvcc wrapper/nvcc -- nvcc-shim run -- {COMPILE}"),
        format!("export CUDA_HOME=$(nvcc-shim setup); {COMPILE}"),
    ] {
        sandbox.shell("sh", &[&wrapper], &code).env("CUDA_HOME", &cuda).ok();
        assert_rewritten_once(&sandbox);
    }
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_loop_with_no_way_out_ends_with_its_chain() {
    let sandbox = Sandbox::new();
    tools::machine_without_cuda();
    let shim = sandbox.install("shim/nvcc", MANAGER);
    let wrapper = sandbox.script("wrapper/nvcc", "exec nvcc \"$@\"");
    let done = sandbox.shell("sh", &[shim.parent().unwrap(), wrapper.parent().unwrap()], COMPILE).exits(126);
    assert_has!(done.stderr, "loop", format!("{0} -> {1} -> {0}", shim.display(), wrapper.display()), "hint: ");
}
