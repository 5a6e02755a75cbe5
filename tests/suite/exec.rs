//! What the real nvcc is started with, and what the shim prints on the way.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use crate::assert_has;
use crate::support::{Run, Sandbox, tools};

fn joined<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    words.into_iter().flat_map(|word| [word, b"\0"].concat()).collect()
}

#[test]
fn words_arrive_byte_for_byte() {
    let sandbox = Sandbox::new();
    let spy = sandbox.spy(&tools::nvcc("12.4"));
    let shim = sandbox.shim(&spy);
    let awkward: [&[u8]; 6] = [b"", b"-DA=\"x y\"", b"caf\xe9.cu", b"a\nb", b"$(id)", b"-I\\"];
    for (asked, arrives) in [("-arch=sm_80", "-arch=sm_80"), ("-arch=sm_120", "-arch=sm_90")] {
        let done = sandbox.command(&shim).args(awkward.map(OsStr::from_bytes)).args([asked, "-g"]).ok();
        let expected = [spy.as_os_str().as_bytes()].into_iter().chain(awkward).chain([arrives.as_bytes(), b"-g"]);
        assert_eq!(done.raw_stdout, joined(expected));
        assert_eq!(done.stderr.is_empty(), asked == arrives);
    }
}

#[test]
fn the_process_is_the_same_as_without_the_shim() {
    let sandbox = Sandbox::new();
    let spy = sandbox.spy(&tools::nvcc("12.4"));
    let shim = sandbox.shim(&spy);
    for state in ["", "trap '' PIPE INT;", "exec 7</dev/null 9>/dev/null;", "exec <&- 2>&-;"] {
        let report = |program| {
            let code = format!("{state} echo pid $$; exec \"$0\" -arch=sm_120");
            let printed = sandbox.shell("bash", &[], &code).arg(program).env("SPY", "process").ok().stdout;
            let lines: Vec<_> = printed.lines().map(str::to_owned).collect();
            assert_eq!(lines[0], lines[1]);
            lines[2..].to_vec()
        };
        assert_eq!(report(&shim), report(&spy), "{state}");
    }
    let environment = |program| sandbox.command(program).arg("-arch=sm_80").env("SPY", "environment").ok().stdout;
    assert_eq!(environment(&shim), environment(&spy));
}

#[test]
fn input_exit_status_and_signals_pass_through() {
    let sandbox = Sandbox::new();
    let spy = sandbox.spy(&tools::nvcc("12.4"));
    // Outside a prefix it probes first, which must not eat the input.
    let shim = sandbox.link("bare/nvcc", crate::support::MANAGER);
    let command = || {
        let mut command = sandbox.command(&shim);
        command.arg("-arch=sm_120").env("NVCC_SHIM_NVCC", &spy);
        command
    };
    command().env("SPY_EXIT", "77").exits(77);
    assert_eq!(command().env("SPY", "signal").output().unwrap().status.signal(), Some(15));
    let input = std::fs::File::open(sandbox.write("input", "source")).unwrap();
    assert_eq!(command().env("SPY", "input").stdin(input).ok().stdout, "source");
}

#[test]
fn messages() {
    let sandbox = Sandbox::new();
    let (old, new) = (tools::nvcc("12.4"), tools::nvcc("12.8"));
    let shim = sandbox.shim(&old);
    let say = |line: &str, variables: &[(&str, &str)]| {
        let mut command = sandbox.command(&shim);
        command.env("PATH", sandbox.path_with(&[new.parent().unwrap()])).envs(variables.iter().copied());
        let done = command.line(line).line("--dryrun -c k.cu").done();
        let ours: Vec<_> =
            done.stderr.lines().filter(|line| !line.starts_with("#$") && !line.starts_with("nvcc warning")).collect();
        let ours = ours.join("\n").replace(old.to_str().unwrap(), "OLD").replace(new.to_str().unwrap(), "NEW");
        format!("$ {variables:?} {line}\n{ours}\n[exit {}]\n\n", done.code.unwrap())
    };
    let gencode =
        |list: &str| -> String { list.split(' ').map(|n| format!("-gencode arch=compute_{n},code=sm_{n} ")).collect() };
    let quiet = [("NVCC_SHIM_QUIET", "1")];
    let transcript = [
        say("-arch=sm_120", &[]),
        say("-arch=sm_120", &quiet),
        say(&gencode("30 35 37 80"), &[]),
        say("-arch=sm_120 -DMIN_GPU_ARCH=1200", &[]),
        say("-arch=8.6", &[]),
        say(&gencode("80 120a"), &quiet),
        say(&gencode("90a 100a"), &quiet),
        say("-arch=sm_120a", &quiet),
        say("-arch=compute_", &[]),
        say("-arch=sm_120", &[("NVCC_SHIM_MODE", "strict")]),
        say(&gencode("75"), &[("NVCC_SHIM_GPUS", "8.6")]),
        say(&gencode("35 80"), &[("NVCC_SHIM_GPUS", "3.5,8.0")]),
        say("-arch=sm_80", &[("NVCC_SHIM_MODE", "fast")]),
        say("-arch=sm_80", &[("NVCC_SHIM_GPUS", "8.6,rtx")]),
    ]
    .concat();
    insta::assert_snapshot!(transcript);
}

#[test]
fn a_message_names_the_ptx_where_that_is_the_only_output() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("13.0"));
    for (line, expected) in [
        ("-ptx -gencode arch=compute_35,code=sm_35", "no sm_35; building compute_75"),
        ("-optix-ir -gencode arch=compute_70,code=sm_70", "no sm_70; building compute_75"),
        ("-ptx -gencode arch=compute_35,code=sm_80", "no compute_35; building compute_75"),
    ] {
        assert_has!(sandbox.command(&shim).line(line).line("--dryrun k.cu").ok().stderr, expected);
    }
}

#[test]
fn a_query_is_mended_only_where_nvcc_would_fail_and_is_never_refused() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    assert_has!(sandbox.command(&shim).line("-arch=sm_120 --version").ok().stdout, "release 12.4");
    assert_has!(sandbox.command(&shim).line("-arch=sm_120a --version").fails().stderr, "nvcc fatal");
    let newer = sandbox.shim(&tools::nvcc("13.0"));
    assert_eq!(sandbox.command(newer).line("-arch=sm_52 --help").ok().stderr, "");
}

#[test]
fn tracing_shows_the_decision() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    assert_has!(
        sandbox.command(shim).env("NVCC_SHIM_TRACE", "debug").line("-arch=sm_120 -V").ok().stderr,
        "planned",
        "TooNew"
    );
}
