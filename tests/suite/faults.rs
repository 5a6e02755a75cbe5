//! Broken machines, races and kills. None of them may fail a good build.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::assert_has;
use crate::support::{MANAGER, Run, Sandbox, dryrun_images, names, tools};

const COMPILE: &str = "nvcc -c k.cu -arch=sm_120 -o tmp/k.o";

/// Runs shell code where it can mount. File modes alone wouldn't stop a test that runs as root.
pub fn with_own_mounts(sandbox: &Sandbox, folders: &[&Path], code: &str) -> Command {
    let tried = sandbox.command(tools::system("unshare")).line("-Urm true").done();
    assert_eq!(tried.code, Some(0), "this test needs user namespaces: {}", tried.stderr);
    let mut command = sandbox.shell("sh", folders, "exec unshare -Urm sh -ec \"$0\"");
    command.arg(code);
    command
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn no_home() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    // With no HOME the folder comes from the user database, so that is hidden too.
    let code = format!("mount --bind /dev/null /etc/passwd; {COMPILE}; nvcc-shim run -- {COMPILE}");
    let done = with_own_mounts(&sandbox, &[shim.parent().unwrap()], &code).env_remove("HOME").ok();
    assert_eq!(done.stderr.matches("no sm_120").count(), 2);
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_read_only_home_or_prefix() {
    let sandbox = Sandbox::new();
    let cuda = sandbox.copy_of_toolkit("cuda", &tools::cuda("12.4"));
    let bin = cuda.join("bin");
    let code = format!("mkdir -p .local; mount --bind -o ro .local .local; nvcc-shim run -- {COMPILE}");
    let run = || with_own_mounts(&sandbox, &[&bin], &code).ok().stderr;
    assert_has!(run(), "Read-only file system", "may not last", "no sm_120", "not in the log");
    sandbox.setup(&cuda);
    assert!(!run().contains("warning"));
    sandbox.write("cuda/include/cudnn.h", "");
    assert_has!(run(), "using it as it is", "no sm_120");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_full_disk_for_the_log() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    let code = format!("mkdir full; mount -t tmpfs -o size=4k none full; cat /dev/zero >full/fill || true; {COMPILE}");
    let mut command = with_own_mounts(&sandbox, &[shim.parent().unwrap()], &code);
    assert_has!(command.env("NVCC_SHIM_LOG", "full/log").ok().stderr, "not in the log", "No space left");
}

#[test]
fn a_closed_or_full_stderr() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    for code in [
        format!("{COMPILE} 2>&-"),
        format!("{COMPILE} 2>/dev/full"),
        format!("exec 2> >(:); wait $!; {COMPILE}"),
        format!("mkfifo pipe; exec 3<>pipe; timeout 0.5 cat /dev/zero >pipe; timeout 60 {COMPILE} 2>pipe"),
    ] {
        sandbox.shell("bash", &[shim.parent().unwrap()], &code).ok();
        assert_eq!(sandbox.take_log().len(), 1, "{code}");
    }
}

#[test]
fn a_deleted_working_folder() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let in_no_folder = |command: &str| {
        let code = format!("mkdir gone; cd gone; rmdir ../gone; {command} -E \"$HOME/k.cu\" -o \"$HOME/k.ii\"");
        sandbox.shell("bash", &[nvcc.parent().unwrap()], &code).ok();
    };
    in_no_folder("nvcc -arch=sm_90");
    in_no_folder("nvcc-shim run -- nvcc -arch=sm_120");
    assert_eq!(sandbox.take_log()[0]["cwd"], "");
}

#[test]
fn thirty_two_first_runs_at_once() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let start = |_| {
        sandbox
            .run(&nvcc)
            .line("nvcc -arch=sm_120 -V")
            .env("NVCC_SHIM_QUIET", "1")
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for child in (0..32).map(start).collect::<Vec<_>>() {
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    }
    assert_eq!(sandbox.take_log().len(), 32);
    assert_eq!(fs::read_dir(sandbox.path(".local/share/nvcc-shim/prefixes")).unwrap().count(), 1);
}

/// strace kills `setup` as it enters each call that changes the disk, the first time and in an upgrade.
#[test]
#[ignore = "tests/run.sh matrix"]
fn kill_9_at_any_point_of_setup() {
    let sandbox = Sandbox::new();
    let strace = tools::system("strace");
    let nvcc = tools::nvcc("11.8");
    let upgrade = sandbox.install("upgrade/nvcc-shim", MANAGER);
    let prefix = sandbox.path("prefix");
    let assert_works = || {
        assert_has!(sandbox.command(prefix.join("bin/nvcc")).line("-arch=sm_120 -V").ok().stderr, "no sm_120");
        assert!(prefix.join("include/cuda.h").exists() && prefix.join("bin/ptxas").exists());
    };
    let mut kills = 0;
    for is_upgrade in [false, true] {
        for calls in [
            "?mkdir,?mkdirat",
            "?symlink,?symlinkat",
            "?rename,?renameat,?renameat2",
            "write",
            "copy_file_range",
            "fchmod",
            "utimensat",
        ] {
            for nth in 1.. {
                let _ = fs::remove_dir_all(&prefix);
                if is_upgrade {
                    sandbox.manager("setup --prefix prefix --nvcc").arg(&nvcc).ok();
                    sandbox.write("prefix/nvcc-shim.json", "stale");
                }
                let mut traced = sandbox.command(&strace);
                traced.args(["-o", "/dev/null", "-e", &format!("inject={calls}:signal=KILL:when={nth}")]);
                let finished =
                    traced.arg(&upgrade).line("setup --prefix prefix --nvcc").arg(&nvcc).done().code == Some(0);
                if is_upgrade || prefix.exists() {
                    assert_works();
                }
                if finished {
                    break;
                }
                kills += 1;
                assert!(nth < 100, "setup never finishes under strace");
            }
        }
    }
    assert!(kills > 30, "{kills}");
    assert_works();
}

#[test]
fn upgrading_the_shim_during_a_build_breaks_no_compile() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let shim = sandbox.shim(&nvcc);
    let managers = [sandbox.install("one/nvcc-shim", MANAGER), MANAGER.into()];
    let is_upgrading = AtomicBool::new(true);
    let compiles = std::thread::scope(|scope| {
        let build = scope.spawn(|| {
            let running = std::iter::repeat(()).take_while(|()| is_upgrading.load(Ordering::Relaxed));
            // A dropped target makes the shim start itself again, to ask the driver.
            running
                .map(|()| assert_has!(sandbox.command(&shim).line("-arch=sm_35 -V").ok().stdout, "release 12.4"))
                .count()
        });
        let upgrades = managers.iter().cycle().take(30).map(|manager| {
            let code = sandbox.command(manager).line("setup --nvcc").arg(&nvcc).done().code;
            (code, shim.metadata().and_then(|metadata| metadata.modified()).ok())
        });
        let upgrades: Vec<_> = upgrades.collect();
        is_upgrading.store(false, Ordering::Relaxed);
        assert!(upgrades.windows(2).all(|pair| pair[0].0 == Some(0) && pair[0].1 != pair[1].1));
        build.join().unwrap()
    });
    assert_eq!(sandbox.take_log().len(), compiles);
}

#[test]
fn a_damaged_record_is_rebuilt_or_reported() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let prefix = sandbox.setup(&nvcc);
    let (record, shim) = (prefix.join("nvcc-shim.json"), prefix.join("bin/nvcc"));
    let whole = fs::read_to_string(&record).unwrap();
    for damaged in ["", &whole[..100], "[]", &whole.replace("\"format\":1", "\"format\":9"), &whole.replace("sm_", "x")]
    {
        sandbox.write(&record, damaged);
        assert_has!(sandbox.command(&shim).line("-arch=sm_120 -V").ok().stderr, "no sm_120");
        sandbox.manager("run -- true").env("CUDA_HOME", &prefix).ok();
        assert_eq!(fs::read_to_string(&record).unwrap(), whole);
    }

    sandbox.write(&record, "");
    sandbox.write(prefix.join(".nvcc-shim-prefix"), "");
    assert_has!(sandbox.command(&shim).arg("-V").exits(127).stderr, "is damaged", "nvcc-shim setup --prefix");
    sandbox.manager("setup --prefix").arg(&prefix).arg("--nvcc").arg(&nvcc).ok();
    sandbox.command(&shim).arg("-V").ok();
}

#[test]
fn a_toolkit_that_is_upgraded_in_place_is_noticed() {
    let sandbox = Sandbox::new();
    let cuda = sandbox.copy_of_toolkit("cuda", &tools::cuda("12.4"));
    let prefix = sandbox.setup(&cuda);
    let images =
        || dryrun_images(&sandbox.command(prefix.join("bin/nvcc")).line("--dryrun -c k.cu -arch=sm_120").ok().stderr);
    assert_eq!(images(), names("sm_90 compute_90"));
    fs::remove_dir_all(&cuda).unwrap();
    sandbox.copy_of_toolkit("cuda", &tools::cuda("12.8"));
    assert_eq!(images(), names("sm_120 compute_120"));
    sandbox.run(&cuda).arg("true").ok();
    assert_has!(fs::read_to_string(prefix.join("version.txt")).unwrap(), "12.8");
}

#[test]
fn awkward_paths_stay_text_in_the_log_and_on_the_terminal() {
    let sandbox = Sandbox::new();
    let name = OsStr::from_bytes(b"a 'b\"$(touch ran)\nforged \x1b[2J\xff");
    let real = tools::nvcc("12.4");
    let nvcc = sandbox.script(Path::new(name).join("nvcc"), &format!("exec '{}' \"$@\"", real.display()));
    let source = [name, ".cu".as_ref()].join(OsStr::new(""));
    let refused = sandbox.run(&nvcc).current_dir(sandbox.path(name)).line("nvcc -arch=sm_120a -c").arg(source).exits(1);
    let shown = [
        refused.stderr,
        sandbox.manager("log").ok().stdout,
        sandbox.manager("explain --nvcc").arg(&nvcc).line("-- -c").ok().stdout,
    ];
    for text in shown {
        assert_has!(text, r"$(touch ran)\nforged \u{1b}[2J\xff");
        assert!(!text.contains(['\x1b', '\u{fffd}']) && !text.contains("\nforged"), "{text}");
    }
    assert_has!(sandbox.take_log()[0]["cwd"].as_str().unwrap(), "\nforged \x1b[2J\\xff");
}
