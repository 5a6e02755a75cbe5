//! Help, completions and colour.

use crate::assert_has;
use crate::support::{Run, Sandbox, tools};

#[test]
fn each_command_has_an_example() {
    let sandbox = Sandbox::new();
    for command in ["run", "env", "setup", "remove", "explain", "log", "doctor", "check", "completions"] {
        let help = sandbox.manager(command).arg("--help").ok().stdout;
        assert_has!(help.split_once("Example").unwrap().1, format!("nvcc-shim {command}"));
    }
    sandbox.manager("").exits(2);
    sandbox.manager("remove --all --prefix here").exits(2);
}

#[test]
fn completions_work_in_bash() {
    let sandbox = Sandbox::new();
    let bash = "source <(nvcc-shim completions bash); COMP_WORDS=(nvcc-shim doc) COMP_CWORD=1
        ${0}$(complete -p nvcc-shim | grep -o '_[a-z_-]*') nvcc-shim doc nvcc-shim; echo $COMPREPLY";
    assert_eq!(sandbox.shell("bash", &[], bash).arg("").ok().stdout, "doctor\n");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn completions_work_in_fish_and_zsh() {
    let sandbox = Sandbox::new();
    let fish = "nvcc-shim completions fish | source; complete -C 'nvcc-shim log --su'";
    assert_has!(sandbox.shell(tools::system("fish"), &[], fish).ok().stdout, "--summary");
    sandbox.shell(tools::system("zsh"), &[], "nvcc-shim completions zsh >z && zsh -n z && grep -q doctor z").ok();
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn colour_is_only_for_a_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("build.log", "no kernel image is available");
    let is_coloured = |code: &str| sandbox.shell("sh", &[], code).env("TERM", "xterm").exits(1).stdout.contains('\x1b');
    tools::system("script");
    assert!(is_coloured("script -qec 'nvcc-shim doctor --log build.log' /dev/null"));
    assert!(!is_coloured("NO_COLOR=1 script -qec 'nvcc-shim doctor --log build.log' /dev/null"));
    assert!(!is_coloured("nvcc-shim doctor --log build.log"));
}

#[test]
fn output_into_a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let bin = tools::cuda("12.4").join("bin");
    for command in
        ["--help", "completions bash", "env", "setup", "explain -- -arch=sm_120", "doctor", "check /bin/true"]
    {
        let done = sandbox.shell("bash", &[&bin], &format!("exec > >(:); wait $!; nvcc-shim {command}")).ok();
        assert_eq!(done.stderr, "", "{command}");
    }
    assert_has!(sandbox.shell("sh", &[&bin], "nvcc-shim env >/dev/full").exits(1).stderr, "cannot write the output");
}
