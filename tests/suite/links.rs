//! A link makes no PTX, and LTO IR runs nowhere. So the compile must add the code, or the link must name the input that
//! lacks it.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::assert_has;
use crate::objects::{CALLER, HELPER};
use crate::support::{Run, Sandbox, dryrun_images, image_counts, images_in, names, tools};

struct Project {
    sandbox: Sandbox,
    nvcc: PathBuf,
    shim: PathBuf,
}

impl Project {
    fn new() -> Self {
        let (sandbox, nvcc) = (Sandbox::new(), tools::nvcc("12.4"));
        sandbox.write("caller.cu", CALLER);
        sandbox.write("helper.cu", HELPER);
        Self { shim: sandbox.shim(&nvcc), sandbox, nvcc }
    }

    fn direct(&self, line: &str) {
        self.sandbox.command(&self.nvcc).line(line).ok();
    }

    fn shim(&self, gpus: &str, line: &str) -> Command {
        let mut command = self.sandbox.command(&self.shim);
        command.env("NVCC_SHIM_GPUS", gpus).line(line);
        command
    }

    fn explain(&self, line: &str) -> serde_json::Value {
        self.sandbox.manager("explain --json --nvcc").arg(&self.nvcc).arg("--").line(line).ok().json()
    }
}

#[test]
fn a_compile_to_lto_ir_alone_gains_ptx() {
    let project = Project::new();
    let compile = project.shim("none", "-dc -dlto -arch=compute_120 -code=lto_120 caller.cu helper.cu").ok();
    assert_has!(compile.stderr, "building lto_90 + PTX");
    let link = project.shim("none", "-dlto -arch=sm_120 caller.o helper.o -o program").ok();
    assert_has!(link.stderr, "building sm_90 + PTX, which the driver compiles");
    assert_eq!(image_counts(&project.sandbox.path("program"))["compute_90"], 2);
}

#[test]
fn lto_ir_is_never_told_of_as_ptx() {
    let project = Project::new();
    let runs_on = &project.explain("-dc k.cu -gencode arch=compute_86,code=lto_86")["runs_on"];
    assert_eq!(*runs_on, json!({"native": ["8.6", "8.9"], "ptx": [], "none": [], "later": false}));

    let shim = project.sandbox.shim(&tools::nvcc("13.0"));
    let done = project.sandbox.command(shim).line("--dryrun -ltoir -dlto k.cu -arch=sm_130").ok();
    assert_has!(done.stderr, "has no lto_130; building lto_121\n");
}

#[test]
fn a_link_names_the_input_that_has_no_ptx() {
    let project = Project::new();
    project.shim("none", "-dc caller.cu -arch=sm_120").ok();
    project.direct("-dc helper.cu -gencode arch=compute_90,code=sm_90");
    let archive = "mkdir lib; ar rc lib/libhelper.a helper.o; ar rcT lib/libthin.a helper.o";
    project.sandbox.shell("sh", &[], archive).ok();
    project.sandbox.take_log();

    for (inputs, name) in [
        ("helper.o", "helper.o"),
        ("lib/libhelper.a -dlink", "lib/libhelper.a"),
        ("lib/libthin.a --dryrun", "lib/libthin.a"),
        ("-Lelsewhere,lib -lm -lhelper -dlink", "lib/libhelper.a"),
        ("--library helper -L lib -dlink", "lib/libhelper.a"),
    ] {
        let line = format!("-arch=sm_120 caller.o {inputs} -o out");
        let printed = project.shim("none", &line).ok().stderr;
        assert_has!(printed, format!("will not run on GPU 12.0: code in {name} was built only for sm_90, and"));
        assert!(!printed.contains("the driver compiles") && !printed.contains("in caller.o"), "{printed}");
        assert_eq!(project.sandbox.take_log()[0]["built"], json!(["sm_90"]));
        let runs_on = &project.explain(&line)["runs_on"];
        assert_eq!(*runs_on, json!({"native": ["9.0"], "ptx": [], "none": ["12.0"], "later": false}));
    }

    let with_source = project.shim("none", "--dryrun -arch=sm_120 -rdc=true caller.cu helper.o").ok().stderr;
    assert_has!(with_source, "building sm_90 + PTX (native", "code in helper.o was");
    let from_variable = project.shim("none", "--dryrun -arch=sm_120 caller.o -lhelper").env("LIBRARY_PATH", "lib").ok();
    assert_has!(from_variable.stderr, "code in lib/libhelper.a was");
    // The link then takes the shared library instead.
    project.sandbox.write("lib/libhelper.so", "");
    let shadowed = project.shim("none", "--dryrun -arch=sm_120 caller.o -Llib -lhelper").ok().stderr;
    assert!(!shadowed.contains("warning"), "{shadowed}");
}

#[test]
fn a_link_gains_a_cubin_only_where_every_input_can_give_it() {
    let project = Project::new();
    project.direct("-dc caller.cu helper.cu -gencode arch=compute_86,code=lto_86");
    project.direct("-dc k.cu -gencode arch=compute_86,code=sm_86");
    project.sandbox.write("old.cu", "__global__ void shuffle(int *out) { *out = __shfl(*out, 0); }");
    project.direct("-w -dc old.cu -gencode arch=compute_60,code=lto_60");
    let mut old = project.shim("8.6", "-dlink -dlto -arch=sm_60 old.o");
    assert_has!(old.ok().stderr, "will not run on GPU 8.6: code in old.o");

    let link = |gpus, more: &str| {
        let line = format!("-dlink -dlto -gencode arch=compute_86,code=sm_86 caller.o helper.o {more} -o linked.o");
        (project.shim(gpus, &line).ok().stderr, images_in(&project.sandbox.path("linked.o")))
    };
    assert_eq!(link("8.6,9.0", ""), ("nvcc-shim: adding sm_90 for GPU 9.0\n".to_owned(), names("sm_86 sm_90")));
    for (gpus, more, warning) in [
        ("8.6,9.0", "k.o", "will not run on GPU 9.0: code in k.o was built only for sm_86"),
        ("8.6,12.0", "", "will not run on GPU 12.0: code in caller.o, helper.o was built only for lto_86"),
    ] {
        let (printed, images) = link(gpus, more);
        assert_has!(printed, warning);
        assert_eq!(images, names("sm_86"));
    }
}

#[test]
fn an_input_that_is_not_relocatable_or_not_readable_is_named_too() {
    let project = Project::new();
    project.direct("-c k.cu -gencode arch=compute_90,code=sm_90");
    let link = |input: &str| project.shim("none", &format!("--dryrun -arch=sm_120 {input}")).ok().stderr;
    assert_has!(link("k.o"), "code in k.o was built only for sm_90, so its kernels will not run on GPU 12.0");

    project.sandbox.write("cut.o", &std::fs::read(project.sandbox.path("k.o")).unwrap()[..200]);
    project.sandbox.command("mkfifo").arg("pipe.o").ok();
    for input in ["cut.o", "pipe.o", "missing.a"] {
        let printed = link(input);
        assert_has!(
            printed,
            "building sm_90 (native",
            format!("only if every input has PTX, and {input} can't be read")
        );
    }
}

#[test]
fn a_link_that_needs_no_change_has_no_input_read() {
    let project = Project::new();
    let trace = |gpus, line| project.shim(gpus, line).env("NVCC_SHIM_TRACE", "debug").ok().stderr;
    assert_has!(trace("none", "--dryrun a.o -arch=sm_120"), "read an input");
    for (gpus, line) in [("none", "--dryrun a.o -arch=sm_86"), ("8.9", "--dryrun -dlink a.o -arch=sm_86")] {
        let printed = trace(gpus, line);
        assert!(!printed.contains("read an input"), "{printed}");
        assert_eq!(dryrun_images(&printed), names("sm_86"));
    }
}

#[test]
fn a_command_that_builds_no_gpu_code_claims_none() {
    let project = Project::new();
    for inputs in ["-lib a.o", "-c host.cpp"] {
        let printed = project.shim("12.0", &format!("--dryrun {inputs} -arch=sm_120")).ok().stderr;
        assert!(printed.starts_with("nvcc-shim: CUDA 12.4 has no sm_120; using sm_90 instead (native"), "{printed}");
        project.shim("12.0", &format!("--dryrun {inputs} -gencode arch=compute_86,code=sm_86")).ok();
        let log = project.sandbox.take_log();
        assert_eq!((log.len(), &log[0]["built"]), (1, &json!([])));
    }
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn an_input_with_tile_ir_is_not_blamed_for_lacking_ptx() {
    let (sandbox, nvcc) = (Sandbox::new(), tools::nvcc("newest"));
    sandbox.write("tile.cu", "__tile_global__ void tile(int *out) { *out = 1; }");
    let shim = sandbox.shim(&nvcc);
    // A cubin would need `tileiras`, which this toolkit leaves out.
    sandbox.command(&nvcc).line("-c tile.cu -std=c++20 --enable-tile -arch=compute_100").ok();
    let printed = sandbox.command(shim).line("--dryrun tile.o -arch=sm_130").ok().stderr;
    assert!(printed.contains("which the driver compiles") && !printed.contains("warning"), "{printed}");
}
