//! Debian's real `nvidia-cuda-toolkit`, laid over `/usr` and `/etc` for one command only.

use std::path::Path;

use super::Build;
use crate::assert_has;
use crate::faults::with_own_mounts;
use crate::support::{Run, tools};

#[test]
#[ignore = "tests/run.sh builds"]
fn debians_layout() {
    let build = Build::new("11.8");
    tools::system("g++-11");
    tools::system("cmake");
    let packages = tools::cached("debian-11.8");
    let had_nvcc = Path::new("/usr/bin/nvcc").exists();
    let installed = |code: &str| {
        let mounts = "for top in usr etc; do
            mount -t overlay overlay -o \"lowerdir=$PWD/later/$top:$PACKAGES/$top:/$top\" /$top
        done";
        let mut command =
            with_own_mounts(&build.sandbox, &[], &format!("mkdir -p later/usr later/etc; {mounts}; {code}"));
        command.env("PACKAGES", &packages);
        command
    };

    // Debian's nvlink can't do link-time optimisation, with the shim or without.
    let cmake = "rm -rf out; cmake -S cmake -B out -DARCHITECTURES=120 &&
        cmake --build out -t program separable && out/program";
    assert_has!(installed(cmake).fails().both(), "Unsupported gpu architecture");
    assert_has!(installed(&format!("nvcc-shim run -- sh -c '{cmake}'")).ok().stdout, "cudaSuccess");
    build.assert_holds("out/program", "sm_90 compute_90");

    // This Makefile passes `-isystem $CUDA_HOME/include`, which must not be all of /usr/include.
    build.sandbox.write("sources/main.cpp", crate::prefix::USES_CUDART);
    assert_has!(installed("CUDA_HOME=/usr make -C make scale.o").fails().both(), "Unsupported gpu architecture");
    installed("CUDA_HOME=/usr nvcc-shim run -- make -C make; make/program").ok();
    build.assert_holds("make/program", "sm_90 compute_90");
    assert_eq!(build.sandbox.take_log()[0]["nvcc"], "/usr/bin/nvcc");

    build.sandbox.write("later/usr/include/cudnn.h", "");
    let listed = installed("nvcc-shim run -- sh -c 'ls $CUDA_HOME/bin $CUDA_HOME/include/'").ok().stdout;
    assert_has!(listed, "\ncudnn.h\n", "\nptxas\n");
    assert!(!listed.contains("\nstdlib.h\n") && !listed.contains("\ng++\n"));
    assert_eq!(Path::new("/usr/bin/nvcc").exists(), had_nvcc);
}
