//! Real package managers on small channels of our own, which lack things, conflict with the machine, or stall.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::json;

use super::Machine;
use super::downloads::{STORE, stored};
use crate::assert_has;
use crate::support::{Run, tools};

/// One machine with micromamba, and one that has only Python.
pub fn on_both_routes(test: impl Fn(Machine) + Sync) {
    let with_rattler = Machine::new(&[], "86").online();
    let rattler = tools::site_packages(&tools::cached("rattler"));
    with_rattler.sandbox.link(format!("{STORE}/.py-rattler-0.30"), rattler);
    std::thread::scope(|scope| {
        for machine in [Machine::new(&[], "86").with_micromamba(), with_rattler] {
            scope.spawn(|| test(machine));
        }
    });
}

/// A channel that knows of CUDA 12.4 to 12.6, and has a compiler for 12.4 alone. That is a small program which hands
/// questions to the real one.
pub fn with_small_channel(machine: Machine) -> Machine {
    let sandbox = &machine.sandbox;
    let mut index = serde_json::Map::new();
    let mut add = |name: &str, version: &str, file: &str, content: &[u8]| {
        let (folder, archive) = (format!("packages/{name}-{version}"), format!("{name}-{version}-0.tar.bz2"));
        let depends = Vec::from_iter((name != "cuda-version").then(|| format!("cuda-version {version}.*")));
        let mut record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0, "subdir": "linux-64",
            "depends": depends, "constrains": ["__cuda >=99"],
        });
        sandbox.install(format!("{folder}/{file}"), sandbox.write("tmp/content", content));
        sandbox.write(format!("{folder}/info/index.json"), record.to_string());
        sandbox.write(format!("{folder}/info/files"), format!("{file}\n"));
        let path = sandbox.write(format!("channel/linux-64/{archive}"), "");
        sandbox.command("tar").arg("-cjf").arg(&path).args(["-C", &folder, "info", file]).ok();
        record["size"] = path.metadata().unwrap().len().into();
        record["sha256"] = sandbox.command("sha256sum").arg(&path).ok().stdout[..64].into();
        index.insert(archive, record);
    };
    for version in ["12.4", "12.5", "12.6"] {
        add("cuda-version", version, "share/version", b"");
    }
    add("cuda-nvcc-impl", "12.4", "bin/nvcc", &std::fs::read(sandbox.spy(&tools::nvcc("12.4"))).unwrap());
    add("cuda-cudart-dev", "12.4", "include/cuda_runtime_api.h", b"#define CUDART_VERSION 12040\n");
    add("cuda-driver-dev", "12.4", "bin/nvcc.profile", b"");
    for (package, version, header) in [
        ("cuda-profiler-api", "12.4", "cuda_profiler_api.h"),
        ("cuda-nvml-dev", "12.6", "nvml.h"),
        ("cuda-nvtx-dev", "12.4", "nvtx3/nvToolsExt.h"),
        ("libcurand-dev", "12.4", "curand.h"),
        ("libnpp-dev", "12.4", "npp.h"),
        ("cuda-nvrtc-dev", "12.6", "nvrtc.h"),
    ] {
        add(package, version, &format!("include/{header}"), b"");
    }
    sandbox.write("channel/linux-64/repodata.json", json!({ "packages": index }).to_string());
    sandbox.write("channel/noarch/repodata.json", json!({ "packages": {} }).to_string());
    let channel = machine.sandbox.path("channel");
    machine.with("NVCC_SHIM_CHANNEL", channel.display()).with("PIP_NO_INDEX", 1)
}

/// The channel's packages also rule out the mock driver, and the user's `.condarc` pins a release that it lacks.
#[test]
#[ignore = "tests/run.sh auto"]
fn the_nearest_release_comes_with_all_that_the_channel_has() {
    on_both_routes(|machine| {
        let site = machine.sandbox.path("site");
        let machine = with_small_channel(machine).with("PYTHONPATH", site.display());
        machine.sandbox.write(".condarc", "pinned_packages: [cuda-version=12.6]\n");
        machine.sandbox.write("site/torch/__init__.py", "");
        machine.sandbox.write("site/torch/version.py", "cuda = '12.6'\n");

        let installed = machine.shell("nvcc-shim toolkit install 12 --libraries cublas,curand").exits(1);
        assert_has!(installed.stderr, "CUDA 12.4 is installed, but without cublas");
        assert_has!(
            installed.stderr,
            "found no CUDA 12.6 to download",
            "has no libcublas-dev, cuda-nvml-dev for CUDA 12.4"
        );
        let more = machine.shell("nvcc-shim toolkit install 12.4 --libraries cufft,npp").exits(1);
        assert_has!(more.stderr, "cannot fetch cufft for CUDA 12.4");
        assert_eq!(stored(&machine), ["cuda-12.4", "libraries-12.4-npp"]);
        let headers = machine.shell(&format!("ls {STORE}/cuda-12.4/include")).ok().stdout;
        assert_eq!(headers, "cuda_profiler_api.h\ncuda_runtime_api.h\ncurand.h\nnpp.h\nnvtx3\n");
    });
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_channel_that_stalls_is_given_up_within_a_minute_and_no_other_release_is_tried() {
    // The kernel accepts the connections, and nothing ever answers.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let channel = format!("http://{}/channel", listener.local_addr().unwrap());
    on_both_routes(|machine| {
        let machine = machine.with("NVCC_SHIM_CHANNEL", &channel).with("no_proxy", "127.0.0.1");
        let start = Instant::now();
        let told = machine.shell("nvcc-shim toolkit install 12 --libraries none").exits(1).stderr;
        assert!(start.elapsed() < Duration::from_secs(80), "{:?}", start.elapsed());
        assert_has!(told, "no progress for 45 s", "hint: check NVCC_SHIM_CHANNEL");
        assert_eq!((told.matches("fetching").count(), stored(&machine).len()), (1, 0), "{told}");
    });
}
