//! `doctor --log`, on the output of builds that really fail.

use std::path::Path;

use serde_json::Value;

use super::{text, with_the_systems_gcc};
use crate::support::{Part, Run, Sandbox, tools};
use crate::{assert_has, in_core_and_matrix};

/// One log as people save it.
fn saved_forms(log: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let wrapped = |text: &str, width| {
        text.chars().collect::<Vec<_>>().chunks(width).map(String::from_iter).collect::<Vec<_>>().join("\r\n")
    };
    let windows = format!("\u{feff}C:\\Users\\张伟\\项目> 构建失败\r\n{}", log.replace('\n', "\r\n"));
    let coloured = log.replace(' ', "\x1b[m\x1b[K \x1b[01;31m").replace('\n', "\x1b]8;;file:///a\x1b\\\x1b(B\n");
    vec![
        ("CRLF", windows.clone().into()),
        ("UTF-16LE", utf16(&wrapped(&windows, 120), u16::to_le_bytes)),
        ("UTF-16BE", utf16(&windows, u16::to_be_bytes)),
        ("UTF-16 after UTF-8", [b"odd".to_vec(), utf16(log, u16::to_le_bytes)].concat()),
        ("coloured", coloured.clone().into()),
        ("wrapped", wrapped(log, 17).into()),
        ("one line", log.replace('\n', " ").into()),
        ("pasted from a page", log.replace(' ', "\u{a0}").replace('\'', "\u{2019}").into()),
        ("Latin-1 around it", [b"\xe9chec ", log.as_bytes(), b" \xff"].concat()),
        ("repeated", log.repeat(200).into()),
    ]
}

/// The log's one finding, which must be the same in every saved form.
#[track_caller]
pub fn diagnosis(sandbox: &Sandbox, log: &str, id: &str, mends: &str) -> String {
    let read =
        |bytes: &[u8]| sandbox.manager("doctor --json --log").arg(sandbox.write("build.log", bytes)).exits(1).json();
    let report = read(log.as_bytes());
    let findings = report["findings"].as_array().unwrap();
    let found: Vec<_> =
        findings.iter().map(|finding| (text(&finding["id"]), finding["shim_mends"].as_str().unwrap_or(""))).collect();
    assert_eq!(found, [(id, mends)], "{log}");
    for (form, bytes) in saved_forms(log) {
        assert_eq!(read(&bytes), report, "{form}");
    }
    Value::to_string(&findings[0])
}

fn ninja_log(sandbox: &Sandbox, nvcc: &Path, flags: &str) -> String {
    let rules = format!(
        "rule cuda\n  command = '{}' -c $in -o $out {flags}\nbuild a.o: cuda k.cu\nbuild b.o: cuda k.cu\n",
        nvcc.display()
    );
    sandbox.write("build.ninja", rules);
    sandbox.command(tools::system("ninja")).line("-v -k 0").fails().both()
}

fn nvccs_own_failures(part: Part) {
    let sandbox = Sandbox::new();
    let log_of = |nvcc: &Path, flags: &str| match part {
        Part::Core => sandbox.command(nvcc).line("-c k.cu").line(flags).fails().both(),
        Part::Matrix => ninja_log(&sandbox, nvcc, flags),
    };
    let rows = [
        ("11.2", "-gencode arch=compute_89,code=sm_89", "unsupported-arch", "yes", "CUDA 11.8 is the first"),
        ("12.4", "-arch=sm_120", "unsupported-arch", "yes", "CUDA 12.8 is the first"),
        ("13.0", "-arch=sm_52", "unsupported-arch", "yes", "CUDA 12.9 is the last"),
        ("11.8", "-arch=sm_90a", "unsupported-arch", "sometimes", "CUDA 12.0 is the first"),
        ("12.4", "-gencode arch=compute_,code=sm_", "unsupported-arch", "no", "detection probably failed"),
        ("11.8", "-std=c++20", "option-too-new", "no", "CUDA 12.0 or newer"),
        ("12.4", "--compress-mode=size", "option-too-new", "no", "CUDA 12.8 or newer"),
        ("12.4", "-Dint=missing", "other-error", "no", "none of the causes"),
    ];
    // Every row is also read as ninja prints it.
    let rows = if part == Part::Core { part.rows(rows, |row| row.0) } else { rows.to_vec() };
    for (version, flags, id, mends, detail) in rows {
        let log = log_of(&tools::nvcc(version), flags);
        assert_has!(diagnosis(&sandbox, &log, id, mends), detail);
    }
    let refused = log_of(&sandbox.shim(&tools::nvcc("12.4")), "-arch=sm_120a");
    assert_has!(diagnosis(&sandbox, &refused, "refused", "no"), "sm_120a");
}
in_core_and_matrix!(nvccs_own_failures);

#[test]
fn the_shims_own_notices_are_no_cause() {
    let sandbox = Sandbox::new();
    let mut compile = sandbox.command(sandbox.shim(&tools::nvcc("12.4")));
    let log = compile.env("NVCC_SHIM_GPUS", "8.6").line("-c k.cu -arch=sm_120 -Dint=missing").fails().stderr;
    assert_has!(log, "no kernel image");
    diagnosis(&sandbox, &log, "other-error", "no");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_gcc_that_is_too_new() {
    let sandbox = Sandbox::new();
    let log = ninja_log(&sandbox, &with_the_systems_gcc(&sandbox).join("nvcc"), "");
    assert_has!(diagnosis(&sandbox, &log, "host-compiler", "no"), "g++-11");
}

/// These arise only on a GPU, so the words come from the real cudart.
#[test]
fn failures_at_run_time() {
    let sandbox = Sandbox::new();
    for (error, id) in
        [("cudaErrorNoKernelImageForDevice", "no-kernel-image"), ("cudaErrorUnsupportedPtxVersion", "driver-too-old")]
    {
        sandbox.write(
            "say.cu",
            format!("#include <cstdio>\nint main() {{ printf(\"CUDA error: %s\\n\", cudaGetErrorString({error})); }}"),
        );
        sandbox.command(tools::nvcc("12.4")).line("say.cu -o say").ok();
        diagnosis(&sandbox, &sandbox.command(sandbox.path("say")).ok().stdout, id, "sometimes");
    }
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn it_does_not_guess_at_a_cause_that_ninja_was_not_shown() {
    let sandbox = Sandbox::new();
    let log = ninja_log(&sandbox, &tools::nvcc("12.4"), "-arch=sm_120 2>/dev/null");
    assert_has!(diagnosis(&sandbox, &log, "cause-not-in-log", ""), "not in the log", "2>&1");
}

#[test]
fn a_log_with_no_failure_and_one_that_is_missing() {
    let sandbox = Sandbox::new();
    assert_has!(sandbox.manager("doctor --log k.cu").ok().stdout, "no failure");
    assert_has!(sandbox.manager("doctor --log missing").exits(1).stderr, "cannot read missing");
}

#[test]
fn a_log_larger_than_the_memory_limit_streams_from_standard_input() {
    let sandbox = Sandbox::new();
    let code =
        "{ head -c 80M /dev/zero; echo 'no kernel image is available'; } | (ulimit -v 65536; nvcc-shim doctor --log -)";
    assert_has!(
        sandbox.shell("bash", &[], code).exits(1).stdout,
        "error: the program has no code for this GPU",
        "The shim may mend this"
    );
}
