//! Each way to install, from a copy of the checkout that is gone before the result is used.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::assert_has;
use crate::support::{Done, Run, Sandbox, checkout, images_in, names, tools};

/// Target folders. The routes that use the usual linker share one, to build the dependencies once.
const USUAL_LINKER: &str = "target/package";
const ZIG_LINKER: &str = "target/package-zig";

/// Runs shell code with this machine's own Rust, Python and network, in a folder that holds `copy`, a
/// repository of the files that are tracked or new.
fn with_copy(sandbox: &Sandbox, target: &str, code: &str) -> Done {
    let copy = "mkdir copy; git -C \"$0\" ls-files -z --cached --others --exclude-standard |
        tar -C \"$0\" -c --null --ignore-failed-read -T - | tar -x -C copy
        git -C copy init -q; git -C copy add -A
        git -C copy -c user.name=test -c user.email=test@example.invalid commit -qm copy";
    let mut command = Command::new("bash");
    command.current_dir(&sandbox.root).args(["-ec", &format!("{copy}\n{code}\nrm -rf copy")]).arg(checkout());
    // Optimising takes minutes for each route, and is no part of one.
    let unoptimised = [("OPT_LEVEL", "0"), ("LTO", "off"), ("CODEGEN_UNITS", "16")];
    command.envs(unoptimised.map(|(setting, value)| (format!("CARGO_PROFILE_RELEASE_{setting}"), value)));
    let target = checkout().join(target);
    fs::create_dir_all(&target).unwrap();
    // Cargo's own lock ends before the program is copied out, when another route could replace it.
    let turn = fs::File::create(target.join("route.lock")).unwrap();
    turn.lock().unwrap();
    command.env("CARGO_TARGET_DIR", target).ok()
}

fn assert_rewrites(sandbox: &Sandbox, bin: &str) {
    assert!(!sandbox.path("copy").exists() && !sandbox.path(bin).join("nvcc").exists());
    let mut run = sandbox.command(sandbox.path(bin).join("nvcc-shim"));
    run.line("run --nvcc").arg(tools::nvcc("12.4")).line("-- nvcc -c k.cu -arch=sm_120").ok();
    assert_eq!(images_in(&sandbox.path("k.o")), names("sm_90 compute_90"));
}

#[test]
#[ignore = "tests/run.sh package"]
fn cargo_install_from_git() {
    let sandbox = Sandbox::new();
    // The package is named because the repository also holds that of the fuzz targets.
    with_copy(&sandbox, USUAL_LINKER, "cargo install --locked --git \"file://$PWD/copy\" --root installed nvcc-shim");
    assert_rewrites(&sandbox, "installed/bin");
}

#[test]
#[ignore = "tests/run.sh package"]
fn pip_install_from_git_and_from_a_folder() {
    for source in ["\"git+file://$PWD/copy\"", "./copy"] {
        let sandbox = Sandbox::new();
        let code = format!("python3 -m venv venv; venv/bin/pip install --no-cache-dir {source}");
        with_copy(&sandbox, USUAL_LINKER, &code);
        assert_rewrites(&sandbox, "venv/bin");
    }
}

#[test]
#[ignore = "tests/run.sh package"]
fn the_wheel_runs_on_glibc_2_17() {
    let sandbox = Sandbox::new();
    let tools = tools::cached("package-tools").join("bin");
    let code = format!(
        "python3 -m venv venv; PATH='{}':$PATH
        (cd copy; maturin build --release --zig --compatibility manylinux2014 --out ../dist)
        auditwheel show dist/*.whl; venv/bin/pip install --no-index dist/*.whl; python3 -m zipfile --list dist/*.whl",
        tools.display()
    );
    let printed = with_copy(&sandbox, ZIG_LINKER, &code).stdout;
    assert_has!(printed.replace('\n', " "), "platform tag: \"manylinux_2_17_");
    assert!(printed.contains("scripts/nvcc-shim ") && !printed.contains("/nvcc "));

    let symbols = sandbox.command("objdump").line("-T venv/bin/nvcc-shim").ok().stdout;
    let minors = symbols
        .split("GLIBC_2.")
        .skip(1)
        .map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse::<u32>().unwrap());
    assert!(minors.max().unwrap() <= 17);
    assert_rewrites(&sandbox, "venv/bin");
}

#[test]
#[ignore = "tests/run.sh package"]
fn the_install_script() {
    let sandbox = Sandbox::new();
    sandbox.write("it's bin/nvcc-shim-exec", "a program of an earlier release");
    let code = "cp copy/install.sh .; for _ in 1 2; do copy/install.sh --bin-dir \"it's bin\"; done";
    let printed = with_copy(&sandbox, USUAL_LINKER, code).stdout;
    assert_has!(printed, "not on your PATH", r"/it'\''s bin'", "nvcc-shim run --auto -- ");
    assert_eq!(fs::read_dir(sandbox.path("it's bin")).unwrap().count(), 1);
    assert_rewrites(&sandbox, "it's bin");

    let script = sandbox.path("install.sh");
    for expected in ["Removed", "There is no"] {
        assert_has!(
            sandbox.command(&script).args(["--uninstall", "--bin-dir=it's bin"]).ok().stdout,
            expected,
            "toolkits are kept",
            "rm -r"
        );
    }
    assert_eq!(fs::read_dir(sandbox.path(".local/share/nvcc-shim/prefixes")).unwrap().count(), 1);
    assert_has!(sandbox.command(&script).arg("--prefix").exits(2).stderr, "unknown option");
    if !Path::new("/usr/bin/cargo").exists() {
        assert_has!(sandbox.command(&script).exits(1).stderr, "cargo is not on PATH");
    }
}

#[test]
#[ignore = "tests/run.sh package"]
fn the_demo() {
    let sandbox = Sandbox::new();
    assert_has!(
        with_copy(&sandbox, USUAL_LINKER, "copy/examples/demo.sh").stdout,
        "Unsupported gpu architecture",
        "+ PTX",
        "\nsaxpy.o\n",
        "rewritten  saxpy.cu"
    );
}
