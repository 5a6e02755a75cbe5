use serde_json::json;

use crate::support::{Run, Sandbox, tools};

#[test]
fn it_says_what_would_happen_and_does_nothing() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    sandbox.write("flags", "-arch=sm_35");
    let explain = |line: &str| {
        let done = sandbox.manager("explain --nvcc").arg(&nvcc).arg("--").line(line).done();
        format!("$ {line}\n{}[exit {}]\n\n", done.both().replace(nvcc.to_str().unwrap(), "NVCC"), done.code.unwrap())
    };
    let lines = [
        "-c k.cu '-DA=x y' -gencode arch=compute_120,code=sm_120",
        "-c k.cu -optf flags",
        "-c k.cu -gencode arch=compute_80,code=sm_80",
        "-cubin k.cu -arch=sm_1",
        "-c k.cu -optf missing",
    ];
    insta::assert_snapshot!(lines.map(explain).concat());
    assert!(!sandbox.path("k.o").exists() && !sandbox.path(".local").exists());
}

#[test]
fn json_is_a_log_record_with_more_keys() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let flags = ("NVCC_APPEND_FLAGS", "-g -arch=sm_120");
    let explained =
        sandbox.manager("explain --json --nvcc").arg(&nvcc).line("-- --dryrun -c k.cu").envs([flags]).ok().json();
    sandbox.command(sandbox.shim(&nvcc)).line("--dryrun -c k.cu").envs([flags]).ok();
    for (key, value) in sandbox.take_log()[0].as_object().unwrap().iter().filter(|(key, _)| *key != "time") {
        assert_eq!(&explained[key], value, "{key}");
    }
    assert_eq!(explained["arguments"], json!(["--dryrun", "-c", "k.cu"]));
    assert_eq!(explained["variables"], json!({"NVCC_APPEND_FLAGS": "-g -arch=sm_90"}));
    let through_ptx = ["10.0", "10.1", "10.3", "10.7", "11.0", "12.0", "12.1"];
    assert_eq!(explained["runs_on"], json!({"native": ["9.0"], "ptx": through_ptx, "none": [], "later": true}));
}
