//! Options files and the two flag variables.

use std::fs;

use crate::support::{Part, Run, Sandbox, dryrun_images, names, tools};
use crate::{assert_has, in_core_and_matrix};

fn other_words_keep_their_meaning_on_every_route(part: Part) {
    for version in part.versions(&["11.2", "12.4"]) {
        let sandbox = Sandbox::new();
        let nvcc = tools::nvcc(version);
        let shim = sandbox.shim(&nvcc);
        sandbox.write("show.cu", "SEEN FILE_1 FILE_2 FILE_3 VARIABLE ARGUMENT __CUDA_ARCH__\n");
        let seen = |program, arch: &str| {
            let inner = format!("-DFILE_2=a\\ b\r\n\"-gencode\" arch=compute_{arch},code=sm_{arch}\r\n");
            sandbox.write("in ner.rsp", &inner);
            sandbox.write("plain.rsp", "-DFILE_3='c'");
            sandbox.write("outer.rsp", "-DFILE_1=\"x y\" -optf \"plain.rsp,in ner.rsp\"");
            let mut command = sandbox.command(program);
            command.env("NVCC_APPEND_FLAGS", format!("-DVARIABLE=\"x  y\" -arch=sm_{arch} -optf outer.rsp"));
            let printed = command.line("-E show.cu '-DARGUMENT=\"x y\"'").ok().stdout;
            assert_eq!(fs::read_to_string(sandbox.path("in ner.rsp")).unwrap(), inner);
            printed.lines().find(|line| line.starts_with("SEEN")).unwrap().to_owned()
        };
        let through = seen(&shim, "120");
        assert_eq!(through, seen(&nvcc, if version == "11.2" { "86" } else { "90" }));
        assert_has!(through, "SEEN x y a b 'c' \"x  y\" \"x y\"");
    }
}
in_core_and_matrix!(other_words_keep_their_meaning_on_every_route);

#[test]
fn nesting_works_as_deep_as_in_nvcc() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let shim = sandbox.shim(&nvcc);
    for depth in 14..=17 {
        let succeeds = |program, arch: &str| {
            (1..depth).for_each(|level| drop(sandbox.write(level.to_string(), format!("-optf {}", level + 1))));
            sandbox.write(depth.to_string(), arch);
            sandbox.command(program).line("--dryrun -c k.cu -optf 1").done().code == Some(0)
        };
        assert_eq!(succeeds(&shim, "-arch=sm_120"), succeeds(&nvcc, "-arch=sm_90"), "{depth}");
    }
}

#[test]
fn a_pipe_reaches_nvcc_unread_or_whole() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    for (flags, images) in
        [("", "sm_80 compute_80"), ("-gencode arch=compute_120,code=sm_120", "sm_80 sm_90 compute_80 compute_90")]
    {
        for pipe in ["-optf <(echo -arch=sm_80 -DPIPED)", "-optf fifo"] {
            let writer =
                if pipe.ends_with("fifo") { "rm -f fifo; mkfifo fifo; echo -arch=sm_80 -DPIPED >fifo &" } else { "" };
            let done = sandbox
                .shell("bash", &[], &format!("{writer} timeout 60 \"$0\" --dryrun -c k.cu {pipe} {flags}"))
                .arg(&shim)
                .ok();
            assert_eq!(dryrun_images(&done.stderr), names(images));
            assert_has!(done.stderr, "PIPED");
        }
    }
}

#[test]
fn a_file_that_includes_itself_ends_with_nvccs_error() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    sandbox.write("same", "-optf same,same,same");
    sandbox.write("renamed", "-optf ./renamed,././renamed");
    for name in ["same", "renamed"] {
        assert_has!(
            sandbox.command("timeout").arg("60").arg(&shim).line("-c k.cu -optf").arg(name).exits(1).stderr,
            "nvcc fatal"
        );
    }
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&sandbox.spy(&tools::nvcc("12.4")));
    fs::File::create(sandbox.path("huge")).unwrap().set_len(1 << 40).unwrap();
    assert_has!(
        sandbox.command(&shim).line("-c k.cu -optf huge").exits(1).stderr,
        "huge",
        "64 MiB",
        "NVCC_SHIM_MODE=off"
    );
    assert_has!(sandbox.command(&shim).line("-arch=sm_120 -optf /dev/zero").exits(1).stderr, "64 MiB");
    sandbox.command(&shim).env("NVCC_SHIM_MODE", "off").line("-c k.cu -optf huge").ok();
}

#[test]
fn copies_are_private_and_leave_nothing_behind() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    // Like a Python wrapper, this one closes the descriptors that it doesn't know.
    let body = format!(
        "case $1 in -optf=*) stat -L -c %a \"${{1#-optf=}}\" ;; esac
        exec 3>&1
        bash -c 'exec \"$0\" \"$@\" 100<&-' '{}' \"$@\"",
        nvcc.display()
    );
    let shim = sandbox.shim(&sandbox.script("wrapper/nvcc", &body));
    fs::remove_file(sandbox.path("tmp/script")).unwrap();
    sandbox.write("flags", "-arch=sm_120 -DSECRET=1");
    assert_eq!(sandbox.command(shim).line("-optf flags -c k.cu").ok().stdout, "600\n");
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}
