//! glibc 2.41's headers, laid over the system's.

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

const SOURCE: &str = "#include <cmath>\n#include <cstdio>\n#include <mutex>\n#include <cub/cub.cuh>\n\
    __global__ void sum(double *out) {\n\
      __shared__ cub::BlockReduce<double, 32>::TempStorage storage;\n\
      *out = cub::BlockReduce<double, 32>(storage).Sum(sinpi(out[threadIdx.x]));\n}\n\
    int main() { std::mutex mutex; std::lock_guard<std::mutex> guard(mutex);\n\
      std::printf(\"%.2f %.2f %.0f\", sinpi(0.5), cospif(1.0f), exp10(2.0)); }\n";

fn with_new_glibc(machine: &Machine, code: &str) -> std::process::Command {
    let headers = tools::cached("glibc-2.41").join("include");
    let mount = format!("mount -t overlay overlay -o lowerdir={}:/usr/include /usr/include", headers.display());
    // conda's own gcc has an old C library of its own.
    machine.with_own_mounts(&format!("{mount}; export NVCC_PREPEND_FLAGS=-ccbin=g++; {code}"))
}

#[test]
#[ignore = "tests/run.sh auto"]
fn it_is_mended_for_nvccs_compiles_alone() {
    let machine = Machine::new(&["12.8"], "86");
    machine.sandbox.write("main.cu", SOURCE);
    machine.sandbox.write("host.cpp", "#include <math.h>\nauto newest = &acospi;");
    assert_has!(with_new_glibc(&machine, "nvcc -c k.cu").fails().stderr, "exception specification", "cospi");

    let build = "sh -ec 'nvcc main.cu -arch=sm_86; ./a.out; g++ -c host.cpp; nvcc -c host.cpp -arch=sm_86'";
    let done = with_new_glibc(&machine, &format!("nvcc-shim run -- {build}")).ok();
    assert_eq!(done.stdout, "1.00 -1.00 100");
    let log = machine.sandbox.take_log();
    assert_eq!((log.len(), log[0]["changes"][0]["reason"].as_str()), (1, Some("glibc")));

    let explained = with_new_glibc(&machine, "nvcc-shim explain --json -- -c k.cu").ok().json();
    let again = format!("nvcc-shim explain -- -c k.cu {}", explained["arguments"][2].as_str().unwrap());
    assert_has!(with_new_glibc(&machine, &again).ok().stdout, "unchanged");
    let strict = with_new_glibc(&machine, "NVCC_SHIM_MODE=strict nvcc-shim run -- nvcc -c k.cu").exits(1);
    assert_has!(strict.stderr, "holds back", "glibc");

    // The same prefix, with the system's own glibc again.
    machine.sandbox.take_log();
    assert_eq!(machine.shell("nvcc-shim run -- nvcc -c k.cu -arch=sm_86 -ccbin g++").ok().stderr, "");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn pytorchs_headers_compile() {
    let machine = Machine::new(&["12.4"], "86").with_pytorch();
    machine.sandbox.write("op.cu", "#include <ATen/Tensor.h>\n#include <c10/util/complex.h>\n__global__ void k() {}\n");
    let include = tools::site_packages(&tools::cached("torch")).join("torch/include");
    let compile = format!("nvcc -c op.cu -arch=sm_86 -std=c++17 --expt-relaxed-constexpr -I {}", include.display());
    assert_has!(with_new_glibc(&machine, &format!("nvcc-shim run -- {compile}")).ok().stderr, "glibc");
    machine.assert_holds("op.o", "sm_86 compute_86");
}
