//! `check`, on real output.

mod cut_short;
mod drivers;
mod empty_links;
mod folders;
mod formats;
pub mod stubs;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::objects::{CALLER, HELPER};
use crate::support::{Part, Run, Sandbox, image_counts, tools};
use crate::{assert_has, in_core_and_matrix};

pub fn assert_agrees_with_cuobjdump(sandbox: &Sandbox, file: &Path) {
    let report = sandbox.manager("check --json --gpus none").arg(file).ok().json();
    let mut ours: BTreeMap<String, usize> = serde_json::from_value(report["files"][0]["images"].clone()).unwrap();
    ours.retain(|name, _| !name.starts_with("lto_"));
    assert!(!ours.is_empty());
    assert_eq!(ours, image_counts(file), "{file:?}");
}

/// One word for each GPU.
fn fits(sandbox: &Sandbox, file: &str, gpus: &str) -> String {
    let done = sandbox.manager(&format!("check --json --gpus {gpus} {file}")).done();
    let report = done.json();
    let fits: Vec<_> = report["files"][0]["verdicts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|verdict| verdict["fit"].as_str().unwrap())
        .collect();
    assert_eq!(done.code, Some(fits.contains(&"none").into()));
    fits.join(" ")
}

/// The files that fail the check.
pub fn faults(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let done = sandbox.manager("check --json").line(arguments).done();
    let report = done.json();
    let files = report["files"].as_array().unwrap();
    assert!(!files.is_empty() && report["errors"] == json!([]), "{report}");
    let is_fault = |verdict: &Value| verdict["fit"] == "none" && verdict["excuse"].is_null();
    let failing = files.iter().filter(|file| file["verdicts"].as_array().unwrap().iter().any(is_fault));
    let paths: Vec<_> = failing.map(|file| file["path"].as_str().unwrap().to_owned()).collect();
    assert_eq!(done.code, Some(i32::from(!paths.is_empty())));
    paths
}

fn it_agrees_with_cuobjdump(part: Part) {
    for version in part.versions(&tools::ALL_TOOLKITS) {
        let sandbox = Sandbox::new();
        let nvcc = tools::nvcc(version);
        sandbox.write("caller.cu", CALLER);
        sandbox.write("helper.cu", HELPER);
        let specific = match version {
            "11.2" | "11.8" => "",
            "12.0" | "12.4" | "12.8" => "-arch=sm_90a",
            _ => "-arch=sm_90a -gencode arch=compute_100f,code=[sm_103,compute_100f]",
        };
        let build = format!(
            "set -e; export NVCC_APPEND_FLAGS='-Xcompiler -fPIC'
            \"$0\" -c k.cu -gencode arch=compute_75,code=sm_86 -Xfatbin -compress-all {specific}
            \"$0\" -dc -arch=sm_80 caller.cu; \"$0\" -dc -arch=sm_80 -dlto helper.cu -o lto.o
            \"$0\" -dc -arch=sm_80 helper.cu; \"$0\" -arch=sm_80 caller.o helper.o k.o -o program
            \"$0\" -shared k.o -o k.so; ar rc all.a k.o caller.o helper.o lto.o"
        );
        sandbox.shell("sh", &[], &build).arg(nvcc).ok();
        for file in ["k.o", "caller.o", "lto.o", "program", "k.so", "all.a"] {
            assert_agrees_with_cuobjdump(&sandbox, &sandbox.path(file));
        }
        // The link added an empty cubin for nvcc's default target, which doesn't count.
        assert_eq!(fits(&sandbox, "k.so", "7.5,8.9"), "none native", "{version}");
        assert_eq!(fits(&sandbox, "caller.o", "7.5,8.6,9.0"), "none native ptx", "{version}");
    }
}
in_core_and_matrix!(it_agrees_with_cuobjdump);

fn a_device_link_runs_through_ptx_only_if_every_part_has_it(part: Part) {
    for version in part.versions(&["11.2", "12.4", "13.0"]) {
        let sandbox = Sandbox::new();
        let nvcc = tools::nvcc(version);
        sandbox.write("caller.cu", CALLER);
        sandbox.write("helper.cu", HELPER);
        for (helper, expected) in
            [("-arch=sm_80", "native ptx"), ("-gencode arch=compute_80,code=sm_80", "native none")]
        {
            let build = format!(
                "set -e; export NVCC_APPEND_FLAGS='-Xcompiler -fPIC'
                \"$0\" -dc -arch=sm_80 caller.cu; \"$0\" -dc {helper} helper.cu
                \"$0\" -dlink -arch=sm_80 caller.o helper.o -o link.o
                set -- caller.o helper.o; \"$0\" -arch=sm_80 \"$@\" -o program
                g++ -shared -s \"$@\" link.o -o k.so
                rm -f all.a; ar rc all.a \"$@\" link.o; ld -r k_whole.o link.o \"$@\" -o joined.o"
            );
            sandbox.command(&nvcc).line("-c -arch=sm_80 k.cu -o k_whole.o").ok();
            sandbox.shell("sh", &[], &build).arg(&nvcc).ok();
            for file in ["program", "k.so", "all.a", "joined.o"] {
                assert_eq!(fits(&sandbox, file, "8.6,12.1"), expected, "{version} {file}");
            }
        }
    }
}
in_core_and_matrix!(a_device_link_runs_through_ptx_only_if_every_part_has_it);

#[test]
fn a_linked_cubin_does_not_serve_a_part_that_the_link_left_out() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    for (part, expected) in [("code=sm_75", "native none"), ("code=lto_75", "native native")] {
        sandbox.command(&nvcc).line(&format!("-dc k.cu -Xcompiler -fPIC -gencode arch=compute_75,{part}")).ok();
        sandbox
            .command(&nvcc)
            .line("-dlink k.o -Xcompiler -fPIC -gencode arch=compute_75,code=[sm_75,sm_86] -o link.o")
            .args(part.contains("lto").then_some("-dlto"))
            .ok();
        sandbox.command("g++").line("-shared k.o link.o -o k.so").ok();
        assert_eq!(fits(&sandbox, "k.so", "7.5,8.6"), expected);
    }
}

#[test]
fn a_folder_with_a_file_that_runs_only_in_part() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    sandbox.write("package/__init__.py", "");
    sandbox.write("other.cu", "__global__ void other() {}");
    sandbox.command(&nvcc).line("-c -Xcompiler -fPIC k.cu -arch=sm_75").ok();
    sandbox.command(&nvcc).line("-c -Xcompiler -fPIC other.cu -gencode arch=compute_75,code=[sm_75,sm_80]").ok();
    sandbox.command("g++").line("-shared k.o other.o -o package/ops.so").ok();
    sandbox.link("package/ops.so.1", "ops.so");
    sandbox.link("package/loop", "..");
    sandbox.install("package/true", "/bin/true");
    sandbox.command("mkfifo").arg("package/pipe").ok();

    insta::assert_snapshot!(sandbox.manager("check --gpus 7.0,7.5,8.6,9.0 package").exits(1).both());
    assert_has!(sandbox.manager("check package").ok().stdout, "holds sm_75 sm_80 compute_75", "No GPU is known");
    let driver = sandbox.mock_driver(&tools::cuda("12.4"));
    let on_this_machine = sandbox.manager("check k.o").env("LD_LIBRARY_PATH", driver).env("MOCK_GPUS", "120").ok();
    assert_has!(on_this_machine.stdout, "GPU 12.0: runs through PTX");
}

/// `cuobjdump` 12.9 can't read these, so the expected images are those that were asked for.
#[test]
#[ignore = "tests/run.sh matrix"]
fn concatenated_entries_and_bare_fatbins() {
    let sandbox = Sandbox::new();
    let line = "-fatbin k.cu -concat -arch=sm_90a -gencode arch=compute_80,code=[sm_80,sm_86,compute_80]";
    sandbox.command(tools::nvcc("newest")).line(line).ok();
    assert_has!(
        sandbox.manager("check k.fatbin").ok().stdout,
        "holds sm_80 sm_86 sm_90a compute_80 compute_90 compute_90a\n"
    );
}

#[test]
fn a_damaged_file_gets_a_clear_error() {
    let sandbox = Sandbox::new();
    sandbox.command(tools::nvcc("12.4")).line("-c k.cu").ok();
    sandbox.command(tools::nvcc("12.4")).line("-cubin k.cu").ok();
    sandbox.command("sh").args(["-c", "ar rc k.a k.o; ar rcT thin.a k.o"]).ok();
    let (object, archive) = (fs::read(sandbox.path("k.o")).unwrap(), fs::read(sandbox.path("k.a")).unwrap());
    let fatbin = object.windows(4).position(|bytes| bytes == [0x50, 0xed, 0x55, 0xba]).unwrap();
    let patched = |at: usize, bytes: &[u8]| [&object[..at], bytes, &object[at + bytes.len()..]].concat();
    for damaged in [
        object[..object.len() / 2].to_vec(),
        object[..9].to_vec(),
        fs::read(sandbox.path("k.cubin")).unwrap()[..200].to_vec(),
        archive[..archive.len() - 99].to_vec(),
        patched(fatbin + 8, &[0xff; 8]),
        patched(fatbin + 20, &[0; 12]),
    ] {
        sandbox.write("folder/bad", damaged);
        assert_has!(sandbox.manager("check --gpus 8.6 folder").exits(1).stderr, "folder/bad is damaged: ", "hint: ");
    }
    for (name, cause) in [("k.cu", "is not an object"), ("missing", "No such file"), ("thin.a", "thin archive")] {
        assert_has!(sandbox.manager("check k.o").arg(name).exits(1).stderr, name, cause);
    }
    assert_has!(sandbox.manager("check --gpus rtx k.o").exits(2).stderr, "'rtx' is not a compute capability");
}
