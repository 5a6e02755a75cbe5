//! Each row of `tests/data/cases.tsv`, on the compiler that it names.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

use crate::assert_has;
use crate::support::{Done, Run, Sandbox, dryrun_images, images_in, names, tools, words};

/// A dry run's exit code and streams, less the process id in the names of temporary files.
pub fn comparable(done: &Done) -> (Option<i32>, [Vec<String>; 2]) {
    static PROCESS: LazyLock<Regex> = LazyLock::new(|| Regex::new("tmpxft_[0-9a-f]{8}").unwrap());
    let lines = |text: &String| text.lines().map(|line| PROCESS.replace_all(line, "tmpxft").into_owned()).collect();
    (done.code, [&done.stdout, &done.stderr].map(lines))
}

fn command(sandbox: &Sandbox, program: &Path, line: &str) -> Command {
    let mut command = sandbox.command(program);
    command.env("NVCC_SHIM_GPUS", "none");
    for argument in words(line) {
        match argument.split_once('=').filter(|(name, _)| name.starts_with("NVCC_")) {
            Some((name, value)) => command.env(name, value),
            None => command.arg(argument),
        };
    }
    let has_step = ["-dc", "-cubin", "-ptx"].iter().any(|step| line.contains(step));
    command.args(if has_step { &["k.cu"][..] } else { &["k.cu", "-c"] });
    command
}

/// The shim's warning, where one is due, must be all that differs.
fn assert_untouched(mut through: Done, direct: &Done, is_warned: bool, line: &str) {
    if is_warned {
        let (warning, rest) = through.stderr.split_once('\n').unwrap();
        assert_has!(warning, "nvcc-shim: warning: ", "will not run");
        through.stderr = rest.to_owned();
    }
    assert_eq!(comparable(&through), comparable(direct), "{line}");
}

#[test]
fn the_comparison_notices_a_flag_that_is_moved_repeated_or_lost() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let shim = sandbox.shim(&nvcc);
    let target = "-gencode arch=compute_75,code=sm_75 --dryrun";
    let direct = command(&sandbox, &nvcc, &format!("{target} -Ia -Ib")).done();
    for (gpus, is_warned) in [("none", false), ("7.0", true)] {
        let passes = |flags: &str| {
            let through = command(&sandbox, &shim, &format!("NVCC_SHIM_GPUS={gpus} {target} {flags}")).ok();
            std::panic::catch_unwind(|| assert_untouched(through, &direct, is_warned, flags)).is_ok()
        };
        assert_eq!(["-Ia -Ib", "-Ib -Ia", "-Ia -Ib -Ib", "-Ia"].map(passes), [true, false, false, false], "{gpus}");
    }
}

fn check_rows(version: &str) {
    let nvcc = tools::nvcc(version);
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&nvcc);
    let rows = include_str!("../data/cases.tsv").lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|row| row[0] == version).collect();
    assert!(!rows.is_empty());

    for row in rows {
        let (line, expected) = (row[2], row[3]);
        let through = command(&sandbox, &shim, line).arg("--dryrun").done();
        let log = sandbox.take_log();
        let outcomes: Vec<_> = log.iter().map(|record| record["outcome"].as_str().unwrap()).collect();
        match expected {
            "same" | "warn" => {
                assert_eq!(outcomes, if expected == "warn" { &["warned"][..] } else { &[] }, "{line}");
                let direct = command(&sandbox, &nvcc, line).arg("--dryrun").done();
                assert_untouched(through, &direct, expected == "warn", line);
            }
            "refuse" => {
                assert_eq!((through.code, &outcomes[..]), (Some(1), &["refused"][..]), "{line}");
                assert_has!(through.stderr, "nvcc-shim: error: Unsupported gpu architecture '", "hint: ");
                assert!(!through.stderr.contains("#$"), "{line}");
            }
            _ => {
                assert_eq!((through.code, &outcomes[..]), (Some(0), &["rewritten"][..]), "{line}\n{}", through.stderr);
                assert!(through.stderr.starts_with("nvcc-shim: "), "{line}");
                assert_eq!(dryrun_images(&through.stderr), names(expected), "{line}");
                assert_eq!(
                    serde_json::from_value::<BTreeSet<String>>(log[0]["built"].clone()).unwrap(),
                    names(expected),
                    "{line}"
                );
                check_real_object(&sandbox, &shim, line, expected);
            }
        }
    }
}

fn check_real_object(sandbox: &Sandbox, shim: &Path, line: &str, expected: &str) {
    command(sandbox, shim, line).line("-o out").ok();
    sandbox.take_log();
    if line.contains("-cubin") {
        assert!(std::fs::read(sandbox.path("out")).unwrap().starts_with(b"\x7fELF"));
    } else if line.contains("-ptx") {
        assert_has!(std::fs::read_to_string(sandbox.path("out")).unwrap(), expected.replace("compute_", ".target sm_"));
    } else {
        let mut listed = names(expected);
        listed.retain(|name| !name.starts_with("lto_"));
        assert_eq!(images_in(&sandbox.path("out")), listed, "{line}");
    }
}

macro_rules! on_each {
    ($($(#[$suite:meta])? $name:ident $version:literal,)*) => {
        $(#[test] $(#[$suite])? fn $name() { check_rows($version) })*

        #[test]
        fn every_row_has_a_compiler() {
            for row in include_str!("../data/cases.tsv").lines().skip(1) {
                assert!([$($version),*].contains(&row.split('\t').next().unwrap()), "{row}");
            }
        }
    };
}

on_each! {
    #[ignore = "tests/run.sh matrix"] cuda_11_2 "11.2",
    #[ignore = "tests/run.sh matrix"] cuda_11_8 "11.8",
    #[ignore = "tests/run.sh matrix"] cuda_12_0 "12.0",
    cuda_12_4 "12.4",
    cuda_12_8 "12.8",
    #[ignore = "tests/run.sh matrix"] cuda_12_9 "12.9",
    cuda_13_0 "13.0",
    #[ignore = "tests/run.sh matrix"] cuda_13_2 "13.2",
}
