use std::path::{Path, PathBuf};

use super::Build;
use crate::assert_has;
use crate::support::{Run, tools};

#[test]
#[ignore = "tests/run.sh builds"]
fn meson() {
    // Meson puts sccache in front of each compile, and two compiles that both start its server may time out.
    let with_meson = |version| {
        let build = Build::new(version).with_programs(tools::cached("build-tools").join("bin"));
        build.direct(&format!("{} --start-server", tools::system("sccache").display())).ok();
        build
    };
    let cuda = tools::cuda("11.8");
    let build = with_meson("11.8").with("CUDA_PATH", &cuda).with("CUDA_ROOT", &cuda);
    let done = build.is_mended("rm -rf out; meson setup out meson; meson compile -C out; out/program");
    assert_has!(done.stdout, "cudaSuccess", "found: YES 11.8");
    assert!(!done.both().contains("conflicting"));
    build.assert_holds_among_others("out/program", "sm_90 compute_90");

    let build = with_meson("12.4");
    let done = build.through_shim("meson setup out meson; meson compile -C out; out/program").ok();
    assert_has!(done.stdout, "cudaSuccess", "found: YES 12.4");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn make() {
    for (version, arch, images) in
        [("11.8", 120, "sm_90 compute_90"), ("12.4", 120, "sm_90 compute_90"), ("wheel", 52, "sm_75 compute_75")]
    {
        let build = Build::new(version).with("CUDA_HOME", tools::cuda(version));
        assert_has!(build.is_mended(&format!("make -C make ARCH={arch}; make/program")).stdout, "cudaSuccess");
        build.assert_holds("make/program", images);
    }
}

#[test]
#[ignore = "tests/run.sh builds"]
fn the_cc_crate() {
    let mut build = Build::new("12.4").with_programs(Path::new(env!("CARGO")).parent().unwrap().to_owned());
    let home = PathBuf::from(std::env::var_os("HOME").unwrap());
    build = build.with("CARGO_HOME", std::env::var_os("CARGO_HOME").unwrap_or_else(|| home.join(".cargo").into()));
    build.variables.extend(crate::support::network_settings());
    build = build.with("NVCC", tools::nvcc("12.4"));
    assert_has!(build.is_mended("cd cargo; cp Cargo.toml.in Cargo.toml; cargo run").stdout, "cudaSuccess");
    build.assert_holds("cargo/target/debug/program", "sm_90 compute_90");
}
