//! `env` in real shells, and what activation does with the user's own variables.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use crate::assert_has;
use crate::support::{Run, Sandbox, tools};

type Variables = BTreeMap<String, Vec<u8>>;

const AWKWARD: &[u8] = b"a b'c\"d$(touch ran)`touch ran`\\!x*\n\t\x1b[31m\xff\xc3\xa9{value}~%";

fn variables(printed: &[u8]) -> Variables {
    let pairs = printed.split(|byte| *byte == 0).filter_map(|entry| {
        let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
        Some((String::from_utf8_lossy(name).into_owned(), value[1..].to_vec()))
    });
    pairs.filter(|(name, _)| !["_", "SHLVL"].contains(&name.as_str())).collect()
}

fn seen_by(command: &mut Command) -> (BTreeMap<String, String>, String) {
    let done = command.line("env -0").ok();
    (
        variables(&done.raw_stdout)
            .into_iter()
            .map(|(name, value)| (name, String::from_utf8(value).unwrap()))
            .collect(),
        done.stderr,
    )
}

/// `evaluate` runs the output of the command that stands for `{}`.
fn round_trip(shell: &Path, name: &str, evaluate: &str) {
    let sandbox = Sandbox::new();
    let cuda = tools::cuda("12.4");
    let data = sandbox.path(OsStr::from_bytes(AWKWARD));
    let env = |options: &str| evaluate.replace("{}", &format!("nvcc-shim env --shell {name} {options}"));
    let steps = [
        "env -0 >before",
        &env(""),
        "env -0 >once",
        "nvcc -arch=sm_120 -V >version",
        &env(""),
        "env -0 >twice",
        &env("--undo"),
        "env -0 >after",
    ];
    let mut command = sandbox.shell(shell, &[], &steps.join("\n"));
    command.env("XDG_DATA_HOME", &data).env("CUDA_HOME", &cuda).env("CUDA_PATH", "");
    let done = command.env("NVCC", OsStr::from_bytes(&[b"nvcc -DA=", AWKWARD].concat())).ok();

    let stage = |name: &str| variables(&std::fs::read(sandbox.path(name)).unwrap());
    assert_has!(done.stderr, "CUDA 12.4 has no sm_120");
    let others = done.stderr.lines().filter(|line| !line.contains("don't quote a path like"));
    assert_eq!(others.count(), 1, "{}", done.stderr);
    assert!(stage("once")["CUDA_HOME"].starts_with(data.as_os_str().as_bytes()));
    assert!(stage("once")["NVCC"].ends_with(AWKWARD));
    assert_eq!(stage("twice"), stage("once"));
    assert_eq!(stage("after"), stage("before"));
    assert!(!sandbox.path("ran").exists());

    let script = sandbox.manager("env --shell").arg(name).env("XDG_DATA_HOME", &data).env("CUDA_HOME", &cuda).ok();
    assert!(!script.stdout.contains(['\x1b', '\u{fffd}']));
}

#[test]
fn sh() {
    round_trip(Path::new("sh"), "sh", "eval \"$({})\"");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn dash() {
    round_trip(&tools::system("dash"), "sh", "eval \"$({})\"");
}

#[test]
fn bash() {
    round_trip(Path::new("bash"), "sh", "eval \"$({})\"");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn zsh() {
    round_trip(&tools::system("zsh"), "sh", "eval \"$({})\"");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn fish() {
    round_trip(&tools::system("fish"), "fish", "{} | source");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn csh() {
    round_trip(&tools::system("tcsh"), "csh", "eval \"`{}`\"");
}

/// PowerShell holds only Unicode.
#[test]
#[ignore = "tests/run.sh matrix"]
fn powershell() {
    let sandbox = Sandbox::new();
    let data = sandbox.path("a b'c\"d$(touch ran)`n\n\x1b\u{2019}\u{1f600}");
    let show = "$env:CUDA_HOME; $env:CUDACXX -eq $null";
    let code = format!(
        "nvcc-shim env --shell powershell | Invoke-Expression; {show}; \
         nvcc-shim env --shell pwsh --undo | Invoke-Expression; {show}"
    );
    let (cuda, mut command) = (tools::cuda("12.4"), sandbox.shell(tools::program("powershell", "pwsh"), &[], &code));
    command.env("DOTNET_ROOT", tools::cached("powershell").join("lib/dotnet")).env("POWERSHELL_TELEMETRY_OPTOUT", "1");
    let printed = command.env("XDG_DATA_HOME", &data).env("CUDA_HOME", &cuda).ok().stdout;
    assert_has!(
        printed,
        format!("{}/nvcc-shim/prefixes/cuda-12.4-", data.display()),
        format!("\nFalse\n{}\nTrue\n", cuda.display())
    );
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_users_value_picks_the_toolkit_and_keeps_its_flags() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let prefix = sandbox.setup(&nvcc).display().to_string();
    let mut command = sandbox.manager("run --");
    command.env("PATH", sandbox.path_with(&[&tools::cuda("12.8").join("bin")]));
    command
        .env("CUDACXX", format!("{} -ccbin g++", nvcc.display()))
        .env("PYTORCH_NVCC", format!("ccache {}", nvcc.display()));
    command.env("NVCC", "nvcc -O3").env("CUDA_ROOT", tools::cuda("12.4")).env("CCACHE_EXTRAFILES", "/mine");
    let (seen, stderr) = seen_by(&mut command);

    assert_eq!(stderr.lines().count(), 1);
    assert_has!(stderr, "first on PATH, conflicts", "from CUDACXX");
    assert_eq!([&seen["CUDA_HOME"], &seen["CUDA_PATH"], &seen["CUDA_ROOT"]], [&prefix; 3]);
    assert_eq!(seen["CUDACXX"], format!("{prefix}/bin/nvcc -ccbin g++"));
    assert_eq!(seen["PYTORCH_NVCC"], format!("ccache {prefix}/bin/nvcc"));
    assert_eq!(seen["NVCC"], format!("{prefix}/bin/nvcc -O3"));
    assert!(seen["CCACHE_EXTRAFILES"].ends_with(":/mine") && !seen.contains_key("NVCC_SHIM_GPUS"));
}

#[test]
fn a_value_that_is_not_honoured_is_reported() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.manager("run --");
    command.env("CUDA_HOME", tools::cuda("12.4")).env("CUDA_PATH", "/no/cuda");
    let (seen, stderr) = seen_by(command.env("NVCC", tools::nvcc("12.8")).env("CUDACXX", "clang++"));
    assert_has!(
        stderr,
        "CUDA_PATH=/no/cuda leads to no nvcc",
        "cuda-12.8/bin/nvcc conflicts",
        "--nvcc",
        "CUDACXX=clang++ is not nvcc"
    );
    assert_eq!(seen["CUDACXX"], "clang++");
    assert_has!(seen["NVCC"], "prefixes/cuda-12.4");
}

#[test]
fn an_nvcc_on_path_that_a_variable_overrules_is_reported() {
    let sandbox = Sandbox::new();
    let (named, on_path) = (tools::cuda("12.4"), tools::cuda("12.8").join("bin"));
    let run = |name| seen_by(sandbox.manager("run --").env("PATH", sandbox.path_with(&[&on_path])).env(name, &named));
    assert_has!(run("CUDA_HOME").1, "cuda-12.8/bin/nvcc, which is first on PATH, conflicts", "from CUDA_HOME");
    assert_eq!(run("NVCC_SHIM_NVCC").1, "");
    let (seen, stderr) = run("CUDA_ROOT");
    assert_has!(seen["CUDA_HOME"], "cuda-12.8");
    assert_has!(stderr, "CUDA_ROOT=", "conflicts");
}

#[test]
fn a_relative_log_stays_where_it_was_named() {
    let sandbox = Sandbox::new();
    sandbox.run(&tools::nvcc("12.4")).env("NVCC_SHIM_LOG", "mine").line("sh -c 'cd tmp; nvcc -arch=sm_120 -V'").ok();
    assert!(sandbox.path("mine").exists());
}

#[test]
fn activating_again_follows_conda_activate_and_module_load() {
    let sandbox = Sandbox::new();
    let cuda = ["wheel", "12.4", "12.8", "13.0"].map(tools::cuda);
    let code = r#"release() { "$1" -V | grep -o 'release [0-9.]*'; }
        activate() { eval "$(nvcc-shim env "$@")"; release nvcc; release "$CUDA_HOME/bin/nvcc"; }
        path=$PATH
        activate --nvcc "$1"; activate
        PATH=$2/bin:$PATH; activate
        export CUDA_HOME=$3; activate
        echo "$PATH" | grep -o prefixes/ | wc -l
        eval "$(nvcc-shim env --undo)"
        test "$PATH" = "$2/bin:$path" && test "$CUDA_HOME" = "$3" && test -z "${CUDACXX+set}""#;
    let done = sandbox.shell("sh", &[], code).arg("sh").args(&cuda[1..]).env("CUDA_HOME", &cuda[0]).ok();
    let releases = ["12.4", "12.4", "12.8", "13.0"].map(|version| format!("release {version}\n").repeat(2));
    assert_eq!(done.stdout, releases.concat() + "1\n");
}

#[test]
fn a_run_with_no_path_still_finds_programs() {
    let sandbox = Sandbox::new();
    sandbox.run(&tools::nvcc("12.4")).env_remove("PATH").line("sh -c 'nvcc -c k.cu -arch=sm_120'").ok();
}

#[test]
fn undoing_nothing_changes_nothing() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.manager("env --undo").ok().stdout, "");
    // In base64: [["$(id)",{"replaced":{"ours":0,"before":"x"}}]]
    let steps = "2,W1siJChpZCkiLHsicmVwbGFjZWQiOnsib3VycyI6MCwiYmVmb3JlIjoieCJ9fV1d";
    let forged = sandbox.manager("env --undo").env("_NVCC_SHIM_UNDO", steps).ok();
    assert_eq!(forged.stdout, "unset _NVCC_SHIM_UNDO;\n");
}
