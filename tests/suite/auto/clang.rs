//! clang compiles CUDA by itself, with the toolkit that PATH leads it to.

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

const ASSERTS_ITS_RELEASE: &str = "static_assert(CUDA_VERSION == RELEASE && CUDART_VERSION == RELEASE, \"\");
    __global__ void kernel() {}";

/// A clang in `/usr/bin` would serve other tests as a host compiler. So this is conda's, with the system's headers.
pub fn with_clang(mut machine: Machine) -> Machine {
    let options = "--target=$(gcc -dumpmachine) --sysroot=/ --gcc-toolchain=/usr";
    let clang = tools::program("clang", "clang++");
    machine.sandbox.script("clang/clang++", &format!("exec '{}' {options} \"$@\"", clang.display()));
    machine.folders.push(machine.sandbox.path("clang"));
    machine
}

#[test]
#[ignore = "tests/run.sh auto"]
fn clang_keeps_its_toolkit_while_other_tools_get_the_newer_one() {
    let machine = with_clang(Machine::new(&["11.8", "12.8"], "120"));
    machine.sandbox.write("k.cu", ASSERTS_ITS_RELEASE);
    machine.sandbox.write("host.cpp", "#include <cuda.h>\nstatic_assert(CUDA_VERSION == 12080, \"\");");
    let compile = "clang++ -c k.cu -DRELEASE=11080 --cuda-gpu-arch=sm_35";
    let others = "ptxas --version; g++ -c host.cpp; clang++ -c host.cpp";
    let code = format!("{compile} -o plain.o; nvcc-shim run --auto -- sh -ec '{compile} -o ours.o; {others}'");
    assert_has!(machine.shell(&code).ok().stdout, "release 12.8");
    machine.shell("cmp plain.o ours.o").ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn clang_finds_a_toolkit_that_has_no_include_at_its_top() {
    tools::machine_without_cuda();
    let machine = with_clang(Machine::new(&[], "86"));
    let toolkit = machine.sandbox.copy_of_toolkit("cuda-11.8", &tools::cuda("11.8"));
    machine.sandbox.write("k.cu", ASSERTS_ITS_RELEASE);
    machine.shell("cd cuda-11.8; rm include; cp --remove-destination $(realpath bin/{nvcc,ptxas}) bin").ok();
    let compile = "clang++ -c k.cu -DRELEASE=11080 --cuda-gpu-arch=sm_86";
    let machine = machine.with("CUDA_HOME", toolkit.display());
    assert_has!(machine.shell(&format!("PATH=$CUDA_HOME/bin:$PATH {compile}")).exits(1).stderr, "cannot find");
    machine.shell(&format!("nvcc-shim run --auto -- {compile}")).ok();
}
