//! The log, written and read.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::assert_has;
use crate::support::{Run, Sandbox, tools};

fn compile_in_parallel(sandbox: &Sandbox, shim: &Path, count: usize) {
    let start = |index| {
        let mut command = sandbox.command(shim);
        command
            .args(["-arch=sm_120", &format!("{index}.cu")])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in (0..count).map(start).collect::<Vec<_>>() {
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn a_record_has_the_documented_keys_and_no_other_word_of_the_command() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let line =
        "-c k.cu -DKEY=hunter2 -DHUNTER2_ARCH=120 -o hunter2.o -I hunter2.cu -gencode arch=compute_120,code=sm_120";
    sandbox.command(sandbox.shim(&nvcc)).line(line).ok();
    assert!(!fs::read_to_string(sandbox.log_path()).unwrap().to_lowercase().contains("hunter2"));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&sandbox.log_path()), mode(sandbox.log_path().parent().unwrap())), (0o600, 0o700));

    let record = sandbox.take_log().remove(0);
    assert!(regex::Regex::new("^[0-9-]{10}T[0-9:]{8}Z$").unwrap().is_match(record["time"].as_str().unwrap()));
    assert_has!(record["message"].as_str().unwrap(), "CUDA 12.4 has no sm_120", "a macro still holds 120");
    let expected = json!({
        "format": 1, "time": record["time"], "outcome": "rewritten", "cwd": sandbox.root, "sources": ["k.cu"],
        "nvcc": nvcc, "cuda": "12.4.131", "asked": ["sm_120"], "built": ["sm_90", "compute_90"],
        "changes": [{"from": "sm_120", "to": ["sm_90", "compute_90"], "reason": "too-new"}],
        "message": record["message"],
    });
    assert_eq!(record, expected);
}

#[test]
fn five_hundred_parallel_compiles_give_five_hundred_whole_records() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&sandbox.spy(&tools::nvcc("12.4")));
    compile_in_parallel(&sandbox, &shim, 500);
    sandbox.command(&shim).arg("-arch=sm_120a").exits(1);

    let summary = sandbox.manager("log --summary").ok().stdout;
    assert_eq!(summary, "sm_120 -> sm_90 + PTX, 500 times\nrefused: Unsupported gpu architecture 'sm_120a', 1 time\n");
    assert_eq!(sandbox.manager("log --json").ok().stdout, fs::read_to_string(sandbox.log_path()).unwrap());
    assert_eq!(sandbox.manager("log --json -n 1").ok().json()["outcome"], "refused");
    assert_has!(sandbox.manager("log -n 2").ok().stdout, "rewritten", ".cu in /", "\n  CUDA 12.4 has no sm_120");
    let piped = sandbox.shell("bash", &[], "set -o pipefail; nvcc-shim log --json | head -c 1").ok();
    assert_eq!((&*piped.stdout, &*piped.stderr), ("{", ""));
    let sources: std::collections::BTreeSet<_> =
        sandbox.take_log().iter().map(|record| record["sources"].to_string()).collect();
    assert_eq!(sources.len(), 501);
}

#[test]
fn rotation_bounds_the_log_and_loses_no_record() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&sandbox.spy(&tools::nvcc("12.4")));
    let older = sandbox.write(sandbox.log_path().with_extension("jsonl.1"), "to be dropped\n");
    sandbox.write(sandbox.log_path(), " ".repeat((10 << 20) - 20_000) + "\n");
    compile_in_parallel(&sandbox, &shim, 200);
    let done = sandbox.manager("log --summary").ok();
    assert_eq!((&*done.stdout, &*done.stderr), ("sm_120 -> sm_90 + PTX, 200 times\n", ""));
    assert!(sandbox.log_path().metadata().unwrap().len() < 1 << 20 && older.metadata().unwrap().len() < 11 << 20);
}

#[test]
fn a_torn_line_is_skipped_and_spoils_no_other() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    sandbox.write(sandbox.log_path(), b"{\"format\":2}\n\xff\n{\"format\":1,\"time\":\"20");
    sandbox.command(shim).line("-arch=sm_120 -V").ok();
    let done = sandbox.manager("log --json").ok();
    assert_eq!(done.json()["outcome"], "rewritten");
    assert_has!(done.stderr, "skipped 2 torn or damaged lines", "1 record from a newer nvcc-shim");
}

#[test]
fn a_log_that_cannot_be_written_fails_no_compile() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    sandbox.command("mkfifo").arg("fifo").ok();
    for log in ["/dev/full", "/proc/nowhere/log", "k.cu/log", ".", "fifo", "off"] {
        let done = sandbox.command(&shim).env("NVCC_SHIM_LOG", log).line("-arch=sm_120 -V").ok();
        assert_eq!(done.stderr.contains("not in the log"), !["fifo", "off"].contains(&log), "{log}");
    }
    assert_has!(
        sandbox.shell("bash", &[], "ulimit -f 0; \"$0\" -arch=sm_120 -V").arg(&shim).ok().stderr,
        "not in the log"
    );
    assert!(!sandbox.path("off").exists());
}

#[test]
fn an_empty_log_says_where_it_is() {
    let sandbox = Sandbox::new();
    let done = sandbox.manager("log --json").env("XDG_STATE_HOME", sandbox.path("state")).ok();
    assert_eq!(done.stdout, "");
    assert_has!(done.stderr, "no records in", "state/nvcc-shim/log.jsonl");
}
