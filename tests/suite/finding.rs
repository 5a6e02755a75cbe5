//! Which real nvcc is picked, and what is said when there is none or it can't be asked.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::assert_has;
use crate::support::{MANAGER, Run, Sandbox, dryrun_images, names, tools};

fn picked(command: &mut Command) -> String {
    command.line("explain --json -- -c k.cu").ok().json()["cuda"].as_str().unwrap()[..4].to_owned()
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn the_order_of_places() {
    let sandbox = Sandbox::new();
    let cuda = ["11.2", "12.0", "12.4", "12.8", "12.9", "13.0"].map(tools::cuda);
    let places = [
        ("NVCC_SHIM_NVCC", cuda[1].join("bin/nvcc")),
        ("CUDA_HOME", cuda[2].clone()),
        ("CUDA_PATH", cuda[3].clone()),
        ("CUDACXX", cuda[4].join("bin/nvcc")),
    ];
    let command = |from: usize| {
        let mut command = sandbox.command(MANAGER);
        command.env("PATH", sandbox.path_with(&[&cuda[5].join("bin")])).envs(places[from..].iter().cloned());
        command
    };
    assert_eq!(
        (0..5).map(|from| picked(&mut command(from))).collect::<Vec<_>>(),
        ["12.0", "12.4", "12.8", "12.9", "13.0"]
    );
    assert_has!(command(0).line("explain --nvcc").arg(&cuda[0]).line("-- -c").ok().stdout, "CUDA 11.2");
    assert_eq!(picked(command(4).env("CUDA_HOME", &sandbox.root)), "13.0");
}

#[test]
fn a_prefix_stands_for_its_toolkit() {
    let sandbox = Sandbox::new();
    let prefix = sandbox.setup(&tools::nvcc("12.4"));
    assert_eq!(picked(sandbox.command(MANAGER).env("CUDA_HOME", &prefix)), "12.4");
    assert_eq!(picked(sandbox.command(MANAGER).env("PATH", prefix.join("bin"))), "12.4");
    assert_eq!(sandbox.setup(&prefix.join("bin/nvcc")), prefix);
    assert_eq!(sandbox.setup(&sandbox.link("elsewhere/nvcc", prefix.join("bin/nvcc"))), prefix);
}

#[test]
fn a_bare_link_works_with_no_set_up() {
    let sandbox = Sandbox::new();
    sandbox.link("bare/nvcc", MANAGER);
    let real = tools::cuda("12.4").join("bin");
    let done = sandbox.shell("sh", &[&sandbox.path("bare"), &real], "nvcc -c k.cu -arch=sm_120").ok();
    assert_has!(done.stderr, "CUDA 12.4 has no sm_120");
    assert!(!sandbox.path(".local/share").exists());
}

#[test]
fn the_real_nvcc_may_be_a_link_or_a_script() {
    let sandbox = Sandbox::new();
    let cuda = tools::cuda("12.4");
    let nvcc = cuda.join("bin/nvcc");
    let hop = sandbox.link("hop/nvcc-12", &nvcc);
    for real in [
        sandbox.link("link/nvcc", hop),
        cuda.join("targets/x86_64-linux/bin/nvcc"),
        sandbox.script("fixed/nvcc", &format!("exec {} \"$@\"", nvcc.display())),
        sandbox.install("bare/nvcc", sandbox.write("no-interpreter", format!("exec '{}' \"$@\"", nvcc.display()))),
        sandbox.script("flags/nvcc", &format!("exec '{}' -lineinfo \"$@\"", nvcc.display())),
    ] {
        sandbox.run(&real).line("nvcc -c k.cu -arch=sm_120").ok();
        assert!(sandbox.setup(&real).join("include/cuda_runtime.h").exists(), "{real:?}");
    }
}

#[test]
fn a_wrapper_that_leads_elsewhere_is_asked_again() {
    let sandbox = Sandbox::new();
    let (old, new) = (tools::nvcc("12.4"), tools::nvcc("12.8"));
    let shim =
        sandbox.shim(&sandbox.script("wrapper/nvcc", &format!("exec \"${{CHOICE:-{}}}\" \"$@\"", old.display())));
    let images = |choice| {
        dryrun_images(&sandbox.command(&shim).env("CHOICE", choice).line("--dryrun -c k.cu -arch=sm_120").ok().stderr)
    };
    assert_eq!(images(&old), names("sm_90 compute_90"));
    assert_eq!(images(&new), names("sm_120 compute_120"));
}

/// No CUDA 11.0 can be fetched, so this hides from 11.2 what 11.0 lacked.
#[test]
#[ignore = "tests/run.sh matrix"]
fn a_release_without_list_gpu_arch_works() {
    let sandbox = Sandbox::new();
    let body = format!(
        "real='{}'\ncase $* in\n*list-gpu* | *-ls*) echo 'nvcc fatal : Unknown option' >&2; exit 1 ;;\n\
         --help) \"$real\" --help | sed \"s/_86'/_80'/g; /list-gpu/d\" ;;\n*) exec \"$real\" \"$@\" ;;\nesac",
        tools::nvcc("11.2").display()
    );
    let done = sandbox.run(&sandbox.script("old/nvcc", &body)).line("nvcc --dryrun -c k.cu -arch=sm_86").ok();
    assert_eq!(dryrun_images(&done.stderr), names("sm_80 compute_80"));
}

#[test]
fn a_bad_flag_variable_does_not_spoil_the_probe() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.manager("setup --nvcc");
    assert_has!(command.arg(tools::nvcc("12.4")).env("NVCC_PREPEND_FLAGS", "--bad").ok().stdout, "cuda-12.4");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn no_real_nvcc() {
    tools::machine_without_cuda();
    let sandbox = Sandbox::new();
    let shim = sandbox.link("bare/nvcc", MANAGER);
    assert_has!(sandbox.command(&shim).arg("-V").exits(127).stderr, "no real nvcc", "CUDA_HOME", "hint: ");
    assert_has!(sandbox.manager("run -- true").exits(1).stderr, "no real nvcc");
    assert_has!(sandbox.manager("setup --nvcc /no/such").exits(1).stderr, "no nvcc at /no/such", "--nvcc");
    assert_has!(sandbox.command(&shim).env("NVCC_SHIM_NVCC", "/no/such").exits(127).stderr, "NVCC_SHIM_NVCC");
}

#[test]
fn an_empty_or_relative_path_entry_is_never_searched() {
    let sandbox = Sandbox::new();
    let shim = sandbox.link("bare/nvcc", MANAGER);
    sandbox.script("nvcc", "touch planted");
    sandbox.script("here/nvcc", "touch planted");
    let path = format!(":.:here:{}:/usr/bin", tools::cuda("12.4").join("bin").display());
    assert_has!(sandbox.command(shim).env("PATH", &path).arg("-V").ok().stdout, "release 12.4");
    assert_eq!(picked(sandbox.command(MANAGER).env("PATH", &path)), "12.4");
    assert!(!sandbox.path("planted").exists());
}

#[test]
fn a_toolkit_that_was_deleted_or_cannot_run() {
    let sandbox = Sandbox::new();
    let real = sandbox.spy(&tools::nvcc("12.4"));
    let prefix = sandbox.setup(&real);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o644)).unwrap();
    assert_has!(
        sandbox.command(prefix.join("bin/nvcc")).arg("-V").exits(126).stderr,
        "cannot run the real nvcc",
        "Permission denied"
    );
    fs::remove_dir_all(sandbox.path("spy")).unwrap();
    assert_has!(
        sandbox.command(prefix.join("bin/nvcc")).arg("-V").exits(127).stderr,
        "is gone",
        real.to_str().unwrap(),
        "hint: "
    );
    assert_has!(sandbox.manager("run -- true").env("CUDA_HOME", &prefix).exits(1).stderr, "is gone");
    sandbox.manager("remove").env("CUDA_HOME", &prefix).ok();
    assert!(!prefix.exists());
}

#[test]
fn a_probe_that_fails_is_named_and_fails_no_compile() {
    let sandbox = Sandbox::new();
    let real = sandbox
        .script("odd/nvcc", "case $1 in --*) echo 'error: licence server is down' >&2; exit 3 ;; esac\necho \"$@\"");
    assert_has!(
        sandbox.manager("setup --nvcc").arg(&real).exits(1).stderr,
        "`nvcc --help` failed",
        "licence server is down",
        "hint: "
    );
    let done =
        sandbox.command(sandbox.link("bare/nvcc", MANAGER)).env("NVCC_SHIM_NVCC", &real).arg("-arch=sm_120").ok();
    assert_eq!(done.stdout, "-arch=sm_120\n");
    assert_has!(done.stderr, "licence server is down", "unchecked");
}
