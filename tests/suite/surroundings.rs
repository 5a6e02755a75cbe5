//! Homes, pipes and settings under which a build works without the shim, and so must with it.

use std::fs;

use crate::assert_has;
use crate::faults::with_own_mounts;
use crate::support::{Run, Sandbox, tools};

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_home_that_is_mounted_noexec() {
    let sandbox = Sandbox::new();
    let bin = tools::cuda("12.4").join("bin");
    let code = "eval \"$(nvcc-shim env)\"; mount --bind -o noexec .local .local; mount -o remount,bind,noexec .local
        nvcc-shim doctor --json >doctor.json || true; eval \"$(nvcc-shim env --undo)\"
        nvcc-shim run -- nvcc -c k.cu -arch=sm_120; ! nvcc-shim setup --prefix .local/own";
    let told = with_own_mounts(&sandbox, &[&bin], code).ok().stderr;
    assert_has!(told, "is mounted noexec", "XDG_DATA_HOME", "has no sm_120", "give --prefix another folder");
    assert_has!(fs::read_to_string(sandbox.path("doctor.json")).unwrap(), r#""shim":"bypassed""#);
}

#[test]
fn a_home_with_a_space_and_a_build_that_quotes_nothing() {
    let sandbox = Sandbox::new();
    let home = sandbox.write("A Person/.profile", "").parent().unwrap().to_owned();
    let build = ["sh", "-c", "$CUDA_HOME/bin/nvcc -V -arch=sm_120"];
    let run = |variable| sandbox.run(&tools::nvcc("12.4")).args(build).env(variable, &home).done();
    let moved = run("HOME");
    assert_eq!(moved.code, Some(0));
    assert_has!(moved.stderr, "don't quote a path", "XDG_DATA_HOME", "has no sm_120");
    assert_has!(run("XDG_DATA_HOME").stderr, "and will fail", "XDG_DATA_HOME");
}

#[test]
fn an_nvcc_that_cannot_be_probed_still_builds() {
    let sandbox = Sandbox::new();
    let real = sandbox.script("odd/nvcc", "case $1 in --*) exit 3 ;; esac\necho compiled");
    let run = |mode| {
        sandbox
            .shell("sh", &[real.parent().unwrap()], "nvcc-shim run -- nvcc -c k.cu")
            .env("NVCC_SHIM_MODE", mode)
            .done()
    };
    assert_eq!(run("off").both(), "compiled\n");
    assert_has!(run("rewrite").both(), "compiled\n", "runs without the shim");
    assert_eq!(run("strict").code, Some(1));
    sandbox.manager("run -- true").env("NVCC_SHIM_MODE", "off").env("NVCC_SHIM_NVCC", "/no/nvcc").ok();
}

#[test]
fn a_refusal_waits_for_a_slow_reader() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    let code = "{ timeout 0.3 cat /dev/zero; nvcc -c k.cu -arch=sm_120a; } 2>&1 | { sleep 3; tr -d '\\0'; }";
    let printed = sandbox.shell("bash", &[shim.parent().unwrap()], code).ok().stdout;
    assert_has!(printed, "Unsupported gpu architecture 'sm_120a'");
}

#[test]
fn no_way_to_write_on_or_off_names_a_log() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    for (value, records) in [("0", 0), ("OFF", 0), ("false", 0), ("none", 0), ("No\r", 0), ("1", 1), ("on", 1)] {
        sandbox.command(&shim).env("NVCC_SHIM_LOG", value).line("-arch=sm_120 -V").ok();
        assert_eq!((sandbox.take_log().len(), sandbox.path(value).exists()), (records, false), "{value}");
    }
}

/// Another user can't enter a private home, so the program must name no folder in it.
#[test]
fn run_or_a_prefix_outside_the_home_keeps_it_out_of_a_program() {
    let (sandbox, shared) = (Sandbox::new(), Sandbox::new());
    sandbox.write("main.cpp", crate::prefix::USES_CUDART);
    let build = format!("{}; readelf -d main | grep PATH", crate::prefix::BUILD_FROM_CUDA_HOME);
    let own_prefix =
        format!("export CUDA_HOME=$(nvcc-shim setup --prefix $SHARED/p); PATH=$CUDA_HOME/bin:$PATH; {build}");
    for (code, named) in [(&*own_prefix, shared.root.clone()), ("nvcc-shim run -- sh -c \"$0\"", tools::cuda("12.4"))] {
        let mut command = sandbox.shell("sh", &[&tools::cuda("12.4").join("bin")], code);
        let printed = command.arg(&build).env("SHARED", &shared.root).ok().stdout;
        assert_has!(printed, format!("[{}/", named.display()));
        assert!(!printed.contains(sandbox.root.to_str().unwrap()));
    }
}

/// `_NVCC_SHIM_UNDO` is as the first release set it.
#[test]
fn a_shell_that_the_first_release_activated_is_told_to_start_afresh() {
    let sandbox = Sandbox::new();
    for line in ["env --undo", "env"] {
        let done = sandbox.manager(line).env("_NVCC_SHIM_UNDO", "1,PATH:added:/p~20q/bin").exits(1);
        assert_eq!(done.stdout, "");
        assert_has!(done.stderr, "open a new terminal");
    }
}
