//! Real downloads, and what is left when they fail.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use super::Machine;
use crate::assert_has;
use crate::doctor::with_the_systems_gcc;
use crate::support::{Run, tools};

pub const STORE: &str = ".local/share/nvcc-shim/toolkits";
const INSTALL: &str = "nvcc-shim toolkit install 12.6 --libraries none";

pub fn stored(machine: &Machine) -> Vec<String> {
    let entries = fs::read_dir(machine.sandbox.path(STORE)).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name != ".lock" && !name.starts_with(".py-rattler") && !name.starts_with(".removed-"));
    names.sort();
    names
}

pub fn assert_none_is_usable(machine: &Machine) {
    assert_eq!(machine.shell("nvcc-shim toolkit list --json").ok().json()["toolkits"], serde_json::json!([]));
    machine.shell("nvcc-shim run --auto --offline -- nvcc --version").exits(1);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn eight_ranks_download_once_and_the_result_can_grow_and_be_removed() {
    let machine = Machine::new(&[], "86").with_micromamba().with("MOCK_VERSION", 12060);
    assert_has!(machine.shell("nvcc-shim run -- true").exits(1).stderr, "no real nvcc", "run --auto");
    assert_has!(machine.shell("nvcc-shim toolkit list").ok().stdout, "would fetch the newest CUDA from 12.0 to 12.6");
    let rank = "nvcc-shim run --auto --libraries none -- nvcc -c k.cu -arch=sm_86 -o {}.o";
    let told = machine.shell(&format!("seq 8 | xargs -P 8 -I {{}} {rank}")).ok().stderr;
    assert_eq!((told.matches("fetching").count(), told.matches("passed using CUDA 12.6").count()), (1, 8), "{told}");
    assert_has!(told, "with micromamba", "NVIDIA's licence");
    machine.assert_holds("8.o", "sm_86 compute_86");
    assert_eq!(stored(&machine), ["cuda-12.6"]);

    let toolkit = machine.sandbox.path(STORE).join("cuda-12.6");
    assert_has!(
        fs::read_to_string(toolkit.join("lib/pkgconfig/cudart-12.6.pc")).unwrap(),
        toolkit.display().to_string()
    );

    // No `run` follows to borrow from a wheel.
    machine.write_wheel("curand", "curand.h", "");
    let install = "PYTHONPATH=$PWD/site nvcc-shim toolkit install 12";
    assert_has!(machine.shell(&format!("{install} --offline")).ok().stderr, "add: --libraries curand");
    assert_has!(machine.shell(&format!("{install} --offline --libraries curand")).exits(1).stderr, "downloads are off");
    let installed = machine.shell(&format!("{install} --libraries curand")).ok();
    assert_eq!(installed.stdout, format!("{}\n", machine.sandbox.path(STORE).join("cuda-12.6/bin/nvcc").display()));
    assert_has!(installed.stderr, "fetching curand for CUDA 12.6");
    let uses_curand = "#include <curand.h>\n#include <cuda_profiler_api.h>\n#include <nvml.h>\n\
        int main() { int v; return curandGetVersion(&v); }";
    machine.sandbox.write("main.cu", uses_curand);
    machine.shell("$(nvcc-shim toolkit install 12.6 --libraries curand --offline) main.cu -lcurand -lcuda").ok();
    machine.shell("nvcc-shim run --auto --offline -- nvcc main.cu -arch=sm_86 -lcurand; ./a.out").ok();

    let refused =
        machine.shell("nvcc-shim run --auto --offline -- sh -c 'nvcc-shim toolkit remove 12.6; exit'").exits(1);
    assert_has!(refused.stderr, "is in use, so nothing was removed", "sh (process");
    let paths = "find .local/share/nvcc-shim/prefixes .local/share/nvcc-shim/toolkits -name 'libcurand.so*' -o -name nvcc | sort";
    let before = machine.shell(paths).ok().stdout;
    let removed = machine.shell("nvcc-shim toolkit remove 12.6").ok().stderr;
    assert_eq!(stored(&machine), [""; 0]);
    assert_eq!(fs::read_dir(machine.sandbox.path(".local/share/nvcc-shim/prefixes")).unwrap().count(), 0);
    machine.shell("./a.out").exits(127);

    machine.shell(removed.split_once("to bring it all back: ").unwrap().1).ok();
    machine.shell("./a.out").ok();
    assert_eq!(machine.shell(paths).ok().stdout, before);
    assert_has!(machine.shell("nvcc-shim toolkit restore 12.6").exits(1).stderr, "has removed no CUDA");
}

/// NPP and nvJPEG are big, and are laid out like cuRAND. The first build names its parts, and the second misses its own.
#[test]
#[ignore = "tests/run.sh auto"]
fn the_small_parts_work_beside_the_users_own_toolkit() {
    let machine = Machine::new(&["12.4", "12.8"], "86").with_micromamba();
    let source = "#include <cupti.h>\n#include <nvml.h>\n#include <nvtx3/nvToolsExt.h>\n\
        int main() { uint32_t version; nvtxMarkA(\"\"); return cuptiGetVersion(&version) + nvmlShutdown(); }";
    machine.sandbox.write("main.cpp", source);
    let build = "nvcc main.cpp -lcupti -lnvidia-ml; g++ main.cpp -ldl -lcupti -lnvidia-ml; cuobjdump -V; nvdisasm -V";
    let run = "nvcc-shim run --auto --libraries cupti,nvml,nvtx,cuobjdump,nvdisasm";
    let told = machine.shell(&format!("{run} -- sh -ec '{build}'")).ok().stdout;
    assert_eq!(told.matches("release 12.4").count(), 2, "{told}");

    let source = "#include <CL/cl.h>\nextern \"C\" int nvjpegGetProperty(int, int *);\n\
        int main() { int major; return nvjpegGetProperty(0, &major) + (clFinish == 0); }";
    machine.sandbox.write("more.cpp", source);
    let rules =
        "all:\n\tg++ more.cpp -lOpenCL -lnvjpeg_static -lculibos -lcudart_static\n\tcompute-sanitizer --version\n";
    machine.sandbox.write("Makefile", rules);
    let told = machine.shell("nvcc-shim run --auto --cuda 12.8 -- make; ./a.out").ok().both();
    assert_has!(told, "supplying nvjpeg-static", "supplying compute-sanitizer", "Compute Sanitizer");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_kill_leaves_nothing_usable_and_the_next_try_clears_up() {
    let machine = Machine::new(&[], "86").with_micromamba();
    let mut install = machine.shell(&format!("exec {INSTALL}")).stderr(Stdio::null()).spawn().unwrap();
    // The worst moment: nvcc is there, and the rest may not be.
    let has_nvcc = |name: &String| machine.sandbox.path(STORE).join(name).join("root/bin/nvcc").exists();
    while !stored(&machine).iter().any(has_nvcc) {
        assert!(install.try_wait().unwrap().is_none(), "it ended before it could be killed");
        std::thread::sleep(Duration::from_millis(1));
    }
    install.kill().unwrap();
    install.wait().unwrap();
    let left = machine.sandbox.path(STORE).join(stored(&machine).into_iter().find(has_nvcc).unwrap()).join("root");
    machine.sandbox.write(".conda/environments.txt", format!("{}\n", left.display()));
    assert_none_is_usable(&machine);

    machine.shell(&format!("$({INSTALL}) -c k.cu")).ok();
    assert_eq!(stored(&machine), ["cuda-12.6"]);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_full_disk_leaves_nothing() {
    let machine = Machine::new(&[], "86").with_micromamba();
    let code =
        format!("mkdir -p {STORE}; mount -t tmpfs -o size=30m none {STORE}; trap 'ls -A {STORE}' EXIT; {INSTALL}");
    let done = machine.with_own_mounts(&code).exits(1);
    assert_has!(done.stderr, "cannot fetch CUDA 12.6", "free some space");
    assert_eq!(done.stdout, ".lock\n");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_channel_that_is_not_there_on_either_route() {
    let mut with_uv = Machine::new(&[], "120").online();
    // Like an environment that uv made, this has no pip.
    with_uv.shell("python3 -m venv --without-pip venv").ok();
    with_uv.sandbox.link("tools/uv", tools::program("uv", "uv"));
    with_uv.folders.extend(["venv/bin", "tools"].map(|folder| with_uv.sandbox.path(folder)));

    for (machine, route) in [(Machine::new(&[], "120").with_micromamba(), "micromamba"), (with_uv, "py-rattler")] {
        let nowhere = format!("file://{}", machine.sandbox.path("no-channel").display());
        let mut machine = machine.with("NVCC_SHIM_CHANNEL", nowhere);
        let told = machine.shell("nvcc-shim run --auto -- nvcc --version").exits(1).stderr;
        assert_has!(
            told,
            format!("from NVCC_SHIM_CHANNEL with {route}"),
            "no-channel",
            "hint: check NVCC_SHIM_CHANNEL"
        );
        assert_eq!(stored(&machine), [""; 0]);
        assert_none_is_usable(&machine);

        machine.folders.push(tools::cuda("12.4").join("bin"));
        let told = machine.shell("nvcc-shim run --auto -- nvcc -c k.cu -arch=sm_120").ok().stderr;
        assert_has!(told, "warning: cannot fetch", "using CUDA 12.4");
        machine.assert_holds("k.o", "sm_90 compute_90");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_gcc_is_fetched_where_none_works() {
    let mut machine = Machine::new(&[], "86").with_micromamba();
    machine.folders.push(with_the_systems_gcc(&machine.sandbox, "11.8"));
    // The system's own header, and an object from the system's compiler, must both still serve.
    machine.sandbox.write("helper.cpp", "#include <string>\nstd::string helper() { return std::to_string(7); }");
    let main = "#include <gnu/libc-version.h>\n#include <iostream>\n#include <string>\nstd::string helper();\n\
        __global__ void kernel() {}\nint main() { std::cout << helper() << ' ' << (__GLIBC_MINOR__ > 17); }";
    machine.sandbox.write("main.cu", main);
    let build = "sh -ec 'g++ -c helper.cpp; nvcc main.cu helper.o -arch=sm_86; ./a.out'";
    let run = |options: &str| {
        machine
            .with_own_mounts(&format!("mount --bind /bin/false /usr/bin/g++-11; nvcc-shim run {options} -- {build}"))
            .done()
    };
    let plain = run("");
    assert_ne!(plain.code, Some(0));
    assert_has!(plain.stderr, "with every other that is installed", "install gcc 11 or older", "run --auto");
    let auto = run("--auto");
    assert_eq!((auto.code, &*auto.stdout), (Some(0), "7 1"), "{}", auto.stderr);
    assert_has!(auto.stderr, "fetching gcc 11", "GNU GPL");
    assert_eq!(run("").stdout, "7 1");
    machine.sandbox.write("version.c", super::linking::USES_THE_RUNTIME);
    machine.shell(&format!("nvcc-shim run --auto -- {STORE}/gcc-11/host/gcc version.c -lcudart; ./a.out")).ok();
}
