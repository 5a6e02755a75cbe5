//! Choosing among installed toolkits.

use serde_json::json;

use super::Machine;
use crate::assert_has;
use crate::doctor::first_fixes;
use crate::support::{Run, tools};

#[test]
fn a_specific_target_gets_the_toolkit_that_has_it() {
    let machine = Machine::new(&["12.4", "12.8"], "120");
    let compile = "nvcc -c k.cu -gencode arch=compute_120a,code=sm_120a";
    assert_has!(machine.shell(&format!("nvcc-shim run -- {compile}")).exits(1).stderr, "sm_120a", "--auto");
    machine.sandbox.take_log();

    let told = machine.shell(&format!("nvcc-shim run --auto -- {compile}")).ok().stderr;
    assert_eq!(told.lines().count(), 2, "{told}");
    assert_has!(told, "CUDA 12.4, from PATH, lacks GPU 12.0", "the build passed using CUDA 12.8");
    machine.assert_holds("k.o", "sm_120a");
    let log = machine.sandbox.take_log();
    let switch = json!([{"from": tools::nvcc("12.4"), "to": [tools::nvcc("12.8")], "reason": "toolkit"}]);
    assert_eq!((log.len(), &log[0]["outcome"], &log[0]["changes"]), (1, &json!("prepared"), &switch));
}

#[test]
fn a_gpu_that_the_toolkit_has_dropped() {
    let machine = Machine::new(&["13.0", "12.4"], "61");
    assert_has!(machine.shell("nvcc-shim run -- nvcc -c k.cu -arch=sm_61").exits(1).stderr, "GPU 6.1", "--auto");
    let told = machine.shell("nvcc-shim run --auto -- nvcc -c k.cu -arch=sm_61").ok().stderr;
    assert_has!(told, "using CUDA 12.4", "can build nothing for GPU 6.1");
    machine.assert_holds("k.o", "sm_61 compute_61");
}

#[test]
fn a_driver_of_an_older_major() {
    let machine = Machine::new(&["13.0", "12.4"], "86").with("MOCK_VERSION", 12040);
    // The runtime checks the driver as it starts, and the mock is no driver to it. So this asks which runtime it is.
    machine.sandbox.write("main.cu", "int main() { return CUDART_VERSION / 1000 > 12; }");
    let build = "sh -c 'nvcc main.cu -arch=sm_86 && ./a.out'";
    machine.shell(&format!("nvcc-shim run -- {build}")).exits(1);
    assert_has!(machine.shell(&format!("nvcc-shim run --auto -- {build}")).ok().stderr, "too new for the driver");
}

#[test]
fn a_healthy_machine_is_left_as_it_is() {
    let machine = Machine::new(&["12.4", "12.8"], "86").with("NVCC_SHIM_OFFLINE", 0);
    for (flags, images) in [("-arch=sm_80", "sm_80 compute_80"), ("-arch=native", "sm_86")] {
        let told = machine.shell(&format!("nvcc-shim run --auto -- nvcc -c k.cu {flags}")).ok().stderr;
        assert_eq!(told.lines().count(), 1, "{told}");
        assert_has!(told, "the build passed using CUDA 12.4");
        machine.assert_holds("k.o", images);
    }
    assert!(machine.sandbox.take_log().is_empty() && !machine.sandbox.path(".local/share/nvcc-shim/toolkits").exists());
}

#[test]
fn offline_it_falls_back_to_a_rewrite_or_says_what_to_type() {
    let machine = Machine::new(&["12.4"], "120").with("NVCC_SHIM_OFFLINE", "");
    let told = machine.shell("nvcc-shim run --auto --offline -- nvcc -c k.cu -arch=sm_120").ok().stderr;
    assert_has!(told, "using CUDA 12.4", "building sm_90 + PTX");
    machine.assert_holds("k.o", "sm_90 compute_90");

    let told = Machine::new(&["13.0"], "61").shell("nvcc-shim run --auto -- touch ran; test -e ran").ok().stderr;
    assert_has!(told, "warning: no CUDA toolkit meets every demand", "using CUDA 13.0");
    assert_has!(told, "GPU 6.1 needs CUDA 12.9 or older", "downloads are off", "toolkit install '>=12.0,<=12.9'");
}

#[test]
fn a_detected_gpu_gains_code_that_its_driver_can_load() {
    let machine = Machine::new(&["12.8"], "86");
    let cubin_only = "nvcc -c k.cu -gencode arch=compute_75,code=sm_75";
    machine.shell(&format!("nvcc-shim run -- {cubin_only}; nvcc-shim check k.o")).exits(1);
    for start in ["nvcc-shim run --auto --", "eval \"$(nvcc-shim env --auto)\";"] {
        machine.shell(&format!("{start} {cubin_only}; nvcc-shim check k.o")).ok();
        machine.assert_holds("k.o", "sm_75 sm_86 compute_75");
    }
    machine.shell("MOCK_VERSION=12040 nvcc-shim run --auto -- nvcc -c k.cu -arch=sm_75").ok();
    machine.assert_holds("k.o", "sm_75 sm_86 compute_75");
    machine.shell("MOCK_VERSION=12040 nvcc-shim run --auto -- nvcc -c k.cu").ok();
    machine.assert_holds("k.o", "sm_52 sm_86 compute_52");
}

#[test]
fn the_user_can_settle_the_toolkit() {
    let machine = Machine::new(&["12.4", "13.0", "12.8"], "120");
    let older = tools::cuda("12.4").display().to_string();
    for (options, release) in [
        ("--cuda 13".to_owned(), "13.0"),
        ("--cuda 12".to_owned(), "12.8"),
        ("--cuda '>=12, <12.5' --auto".to_owned(), "12.4"),
        (format!("--auto --nvcc {older}"), "12.4"),
    ] {
        assert_has!(
            machine.shell(&format!("nvcc-shim run {options} -- nvcc -V")).ok().stdout,
            format!("release {release}")
        );
    }
    assert_has!(machine.shell("nvcc-shim run --cuda 10 -- true").exits(1).stderr, "only CUDA 11.4 and newer");
    assert_has!(machine.shell("nvcc-shim run --cuda cu128 -- true").exits(2).stderr, "write it like 12, 12.8");
    assert_has!(machine.shell("nvcc-shim run --auto --libraries blas -- true").exits(2).stderr, "'blas' is not");
    machine.shell(&format!("nvcc-shim run --cuda 12 --nvcc {older} -- true")).exits(2);
    for mode in ["strict", "off"] {
        let done = machine.shell("nvcc-shim run --auto -- nvcc -V").env("NVCC_SHIM_MODE", mode).ok();
        assert_has!(done.both(), "release 12.4", "--auto changes nothing");
    }
}

#[test]
fn a_toolkit_with_another_releases_headers_or_a_bad_home_is_passed_over() {
    let mut machine = Machine::new(&["12.4"], "86");
    let mixed = machine.sandbox.copy_of_toolkit("mixed", &tools::cuda("13.0"));
    let header = "targets/x86_64-linux/include/cuda_runtime_api.h";
    std::fs::remove_file(mixed.join(header)).unwrap();
    machine.sandbox.link(mixed.join(header), tools::cuda("12.8").join(header));
    machine.folders.insert(0, mixed.join("bin"));
    let told = machine.shell("CUDA_HOME=:/no/cuda nvcc-shim run --auto -- nvcc -c k.cu").ok().stderr;
    assert_has!(told, "using CUDA 12.4", "has the runtime headers of CUDA 12.8", "leads to no nvcc");
}

#[test]
fn env_auto_is_undone_whole() {
    let machine = Machine::new(&["12.4", "12.8"], "120").with("CPLUS_INCLUDE_PATH", "/mine");
    let code = r#"env | sort >before; eval "$(nvcc-shim env --auto)"; nvcc -V; env | sort >once
        eval "$(nvcc-shim env --auto)"; env | sort | diff once -
        eval "$(nvcc-shim env --undo)"; env | sort | diff before -"#;
    assert_has!(machine.shell(code).ok().stdout, "release 12.8");
}

#[test]
fn the_list_shows_which_auto_would_take() {
    let machine = Machine::new(&["12.4", "12.8"], "120");
    let table = machine.shell("nvcc-shim toolkit list").ok().stdout;
    assert_has!(table, "  12.4  installed", "lacks GPU 12.0", "* 12.8  installed", "would take the one marked *");
    let listed = machine.shell("nvcc-shim toolkit list --json").ok().json();
    let newer =
        json!({"cuda": "12.8.93", "nvcc": tools::nvcc("12.8"), "fetched": false, "auto": true, "shortfall": null});
    assert!(listed["toolkits"].as_array().unwrap().contains(&newer), "{listed:#}");
    assert_has!(machine.shell("nvcc-shim toolkit remove 12.4").exits(1).stderr, "removes no other");
    assert!(tools::nvcc("12.4").exists());
}

/// The range that `--auto` would fetch, which `toolkit list` tells without fetching it.
fn download(machine: &Machine) -> serde_json::Value {
    tools::machine_without_cuda();
    machine.shell("NVCC_SHIM_OFFLINE=0 nvcc-shim toolkit list --json").ok().json()["download"].clone()
}

/// A PyTorch of CUDA 13, as far as its files tell.
fn with_a_cuda_13_pytorch(machine: Machine) -> Machine {
    machine.sandbox.write("site/torch/__init__.py", "");
    machine.sandbox.write("site/torch/version.py", "cuda = '13.0'");
    let site = machine.sandbox.path("site");
    machine.with("PYTHONPATH", site.display())
}

#[test]
fn headers_of_another_minor_that_nvcc_takes_stop_neither_doctor_nor_auto() {
    let mut machine = Machine::new(&[], "86");
    let mixed = machine.sandbox.copy_of_toolkit("mixed", &tools::cuda("12.4"));
    let header = mixed.join("targets/x86_64-linux/include/cuda_runtime_api.h");
    let says_12_8 = std::fs::read_to_string(&header).unwrap().replace(" 12040", " 12080");
    assert_has!(says_12_8, " 12080");
    std::fs::remove_file(&header).unwrap();
    machine.sandbox.write(header, says_12_8);
    machine.folders.push(mixed.join("bin"));
    assert_has!(machine.shell("nvcc-shim doctor").ok().stdout, "No problem was found");
    let told = machine.shell("nvcc-shim run --auto --offline -- nvcc -cubin k.cu -arch=sm_86").ok().stderr;
    assert_has!(told, "the build passed using CUDA 12.4");
    assert_eq!(told.lines().count(), 1, "{told}");
}

#[test]
fn a_header_of_a_later_release_leaves_room_for_pytorchs_major() {
    let machine = with_a_cuda_13_pytorch(Machine::new(&["12.4", "12.8", "13.0"], "86"));
    machine.sandbox.write("k.cu", "#include <cuda_fp4.h>");
    let build = "nvcc -E k.cu -o k.ii";
    let report = machine.shell(&format!("{build} 2>&1 | nvcc-shim doctor --json --log -")).exits(1).json();
    let fix = first_fixes(&report)[0];
    assert_has!(fix, "--cuda '>=12.8'");
    assert_has!(machine.shell(&fix.replace("<your build>", build)).ok().stderr, "using CUDA 13.0");
}

#[test]
fn a_pytorch_that_merely_lies_on_path_stops_no_build() {
    let machine = with_a_cuda_13_pytorch(Machine::new(&["12.4"], "86").with("MOCK_VERSION", 12040));
    let told = machine.shell("nvcc-shim run --auto -- nvcc -cubin k.cu -arch=sm_86").ok().stderr;
    assert_has!(told, "warning: no CUDA toolkit meets every demand", "using CUDA 12.4");
    let hints: Vec<_> = told.lines().filter(|line| line.contains("hint: ")).collect();
    assert_eq!(hints.iter().position(|hint| hint.contains("make an environment")), Some(hints.len() - 1), "{told}");
    assert!(hints.len() > 1, "{told}");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_users_major_is_kept_though_another_was_fetched() {
    let machine = Machine::new(&["12.4"], "120");
    let fetched = machine.sandbox.copy_of_toolkit(".local/share/nvcc-shim/toolkits/cuda-13.0", &tools::cuda("13.0"));
    machine.sandbox.write(fetched.join(".nvcc-shim-fetched"), r#"{"format":1,"kind":"toolkit","cuda":"13.0.88"}"#);
    assert_eq!(download(&machine), ">=12.8,<=12.9");
    assert_has!(machine.shell("nvcc-shim run --auto --offline -- nvcc -V").ok().stdout, "release 13.0");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn with_no_nvcc_cuda_12_is_taken_where_it_serves_the_gpu() {
    assert_eq!(download(&Machine::new(&[], "86")), ">=12.0,<=12.9");
    assert_has!(download(&Machine::new(&[], "110")), ">=13.0");
    let machine = Machine::new(&[], "86");
    for version in ["12.4", "13.0"] {
        machine.sandbox.link(format!("miniforge3/envs/{version}"), tools::cuda(version));
    }
    assert_has!(machine.shell("nvcc-shim run --auto -- nvcc -V").ok().stdout, "release 12.4");
}

#[test]
fn with_no_gpu_the_builds_own_list_stands_for_the_gpus() {
    let machine = Machine::new(&["12.4", "12.8"], "");
    for (setting, release) in [
        ("TORCH_CUDA_ARCH_LIST='8.6;12.0+PTX'", "12.8"),
        ("CUDAARCHS=120-real", "12.8"),
        ("CUDAARCHS=native", "12.4"),
        ("CUDAARCHS=120 MOCK_GPUS=86", "12.4"),
    ] {
        let printed = machine.shell(&format!("{setting} nvcc-shim run --auto -- nvcc -V")).ok().stdout;
        assert_has!(printed, format!("release {release}"));
    }
}

#[test]
fn auto_starts_with_an_nvcc_that_cannot_be_probed() {
    let mut machine = Machine::new(&[], "86");
    let real = tools::nvcc("12.4");
    machine.sandbox.script("odd/nvcc", &format!("[ \"$1\" = -cubin ] && exec '{}' \"$@\"", real.display()));
    machine.folders.push(machine.sandbox.path("odd"));
    for options in ["", "--auto", "--auto --nvcc odd/nvcc"] {
        machine.shell(&format!("nvcc-shim run {options} -- nvcc -cubin k.cu; rm k.cubin")).ok();
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn auto_starts_where_no_prefix_can_be_made() {
    let machine = Machine::new(&["12.4", "12.8"], "120");
    // Files stand where the data folder and each fallback would be.
    let blocked = "export HOME=$PWD/k.cu XDG_DATA_HOME=$PWD/k.cu TMPDIR=$PWD/k.cu
        mount -t tmpfs -o ro none /var/tmp";
    for options in ["", "--auto"] {
        let done = machine.with_own_mounts(&format!("{blocked}; nvcc-shim run {options} -- nvcc -V")).ok();
        assert_has!(done.both(), "release 12.4", "the command runs without the shim");
    }
}
