use std::path::Path;

use super::Build;
use crate::assert_has;
use crate::support::{KERNEL, MANAGER, Run, tools};

const FLAGS: &str = "-c k.cu -o k.o -gencode arch=compute_120,code=sm_120";

fn in_front(cache: &Path, name: &str) -> Build {
    let build = Build::new("12.4");
    build.sandbox.link(format!("tool/{name}"), cache);
    assert_has!(build.direct(&format!("tool/{name} nvcc {FLAGS}")).fails().both(), "Unsupported gpu architecture");
    for _ in 0..2 {
        build.through_shim(&format!("tool/{name} nvcc {FLAGS}")).ok();
        assert_built(&build);
    }
    assert!(hits(&build, name) > 0);
    build
}

fn assert_built(build: &Build) {
    build.assert_holds("k.o", "sm_90 compute_90");
    std::fs::remove_file(build.sandbox.path("k.o")).unwrap();
}

fn in_front_and_as_a_masquerade(cache: &Path, name: &str) {
    let build = in_front(cache, name);
    build.sandbox.link("masquerade/nvcc", cache);
    build.sandbox.link("bare/nvcc", MANAGER);
    let hits_before = hits(&build, name);
    for setting in [
        "PATH=$PWD/masquerade:$PATH; set -- nvcc-shim run --",
        "eval \"$(nvcc-shim env)\"; PATH=$PWD/masquerade:$PATH",
        "PATH=$(nvcc-shim setup)/bin:$PWD/masquerade:$PATH",
        "PATH=$PWD/masquerade:$PWD/bare:$PATH",
        "PATH=$PWD/bare:$PWD/masquerade:$PATH",
    ] {
        build.direct(&format!("{setting}; timeout 120 \"$@\" nvcc {FLAGS}")).ok();
        assert_built(&build);
        assert!(hits(&build, name) > hits_before, "activation must leave a masquerade in front");
    }
}

fn hits(build: &Build, name: &str) -> u64 {
    let option = if name == "ccache" { "--print-stats" } else { "--show-stats" };
    let statistics = build.direct(&format!("tool/{name} {option}")).ok().stdout;
    let counters =
        regex::Regex::new(r"(?m)^(?:direct_cache_hit|preprocessed_cache_hit|Cache hits) *\t? *([0-9]+)$").unwrap();
    counters.captures_iter(&statistics).map(|found| found[1].parse::<u64>().unwrap()).sum()
}

#[test]
#[ignore = "tests/run.sh builds"]
fn ccache() {
    in_front_and_as_a_masquerade(&tools::system("ccache"), "ccache");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn debians_sccache_which_cannot_masquerade() {
    in_front(&tools::system("sccache"), "sccache");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn sccache_keeps_pruned_and_whole_objects_apart() {
    let build = Build::new("12.4");
    build.sandbox.link("tool/sccache", tools::system("sccache"));
    let targets = "-gencode arch=compute_75,code=sm_75 -gencode arch=compute_80,code=sm_80";
    for (start, images) in [("NVCC_SHIM_GPUS=7.5 nvcc-shim run --prune", "sm_75"), ("nvcc-shim run", "sm_75 sm_80")] {
        build.direct(&format!("rm -f k.o; {start} -- tool/sccache nvcc -c k.cu -o k.o {targets}")).ok();
        build.assert_holds("k.o", images);
    }
}

#[test]
#[ignore = "tests/run.sh builds"]
fn the_newest_sccache() {
    in_front_and_as_a_masquerade(&tools::program("sccache", "sccache"), "sccache");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn ccache_never_serves_a_stale_object() {
    let build = Build::new("12.4");
    let newer = tools::cuda("12.8");
    build.sandbox.link("tool/ccache", tools::system("ccache"));
    build.sandbox.install("upgrade/nvcc-shim", MANAGER);
    let compile = |start: &str| {
        build.direct(&format!("rm -f k.o; {start} tool/ccache nvcc {FLAGS} -gencode arch=compute_75,code=sm_75")).done()
    };
    let changes = [
        ("nvcc-shim run --".to_owned(), "sm_75 sm_90 compute_90"),
        ("NVCC_SHIM_GPUS=8.6 nvcc-shim run --".to_owned(), "sm_75 sm_86 sm_90 compute_90"),
        (format!("nvcc-shim run --nvcc '{}' --", newer.display()), "sm_75 sm_120"),
        ("upgrade/nvcc-shim run --".to_owned(), "sm_75 sm_90 compute_90"),
        ("PATH=$(nvcc-shim setup)/bin:$PATH".to_owned(), "sm_75 sm_90 compute_90"),
        (format!("PATH=$(nvcc-shim setup --nvcc '{}')/bin:$PATH", newer.display()), "sm_75 sm_120"),
    ];
    for (count, (start, images)) in (0..).zip(&changes) {
        for expected_hits in [count, count + 1] {
            assert_eq!(compile(start).code, Some(0));
            build.assert_holds("k.o", images);
            assert_eq!(hits(&build, "ccache"), expected_hits, "{start}");
        }
    }
    for mode in ["strict", "off"] {
        assert_has!(compile(&format!("NVCC_SHIM_MODE={mode} nvcc-shim run --")).stderr, "Unsupported gpu architecture");
    }
}

#[test]
#[ignore = "tests/run.sh builds"]
fn sccache_takes_a_second_cubin_of_one_virtual_arch() {
    for (version, gpu) in [("12.8", 120), ("12.4", 90), ("13.0", 120)] {
        let build = Build::new(version).with("NVCC_SHIM_GPUS", gpu.to_string());
        build.sandbox.link("tool/sccache", tools::program("sccache", "sccache"));
        build
            .sandbox
            .write("k.cu", format!("#if defined __CUDA_ARCH__ && __CUDA_ARCH__ != 800\n#error\n#endif\n{KERNEL}"));
        let compile = "tool/sccache nvcc -c k.cu -o k.o -gencode arch=compute_80,code=sm_80";
        build.direct(&format!("nvcc-shim run --auto -- {compile}")).env("NVCC_SHIM_OFFLINE", "1").ok();
        build.assert_holds("k.o", &format!("sm_80 compute_80 sm_{gpu}"));
    }
}
