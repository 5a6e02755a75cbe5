//! Fixes that really download.

use super::fault::Fault;
use super::fault::Fix::NotRun;
use super::script;
use crate::doctor::Patient;
use crate::support::tools;

/// One fault after the other, so that the package manager is installed once.
#[test]
#[ignore = "tests/run.sh remedies"]
fn a_missing_library_and_tritons_ptxas() {
    let patient = Patient::new(&["12.4"], "");
    patient.sandbox.write("main.cpp", "#include <nvrtc.h>\nint main() { int n; return nvrtcVersion(&n, &n); }");
    patient.sandbox.write("empty.cpp", "int main() {}");
    patient.sandbox.write("k.ptx", ".version 8.7\n.target sm_120a\n.address_size 64\n");
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(example CXX)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_executable(empty empty.cpp)\ntarget_link_libraries(empty CUDA::nvToolsExt)";
    patient.sandbox.write("CMakeLists.txt", lists);
    let with_nvrtc = [typed!("run --auto --libraries nvrtc --")];
    let mut fault = Fault::new(patient, "nvcc main.cpp -lnvrtc -o out/main").with_network();
    fault.log(cause!("missing-library-header"), &with_nvrtc);
    fault.then("nvcc empty.cpp -lnvrtc -o out/main").log(cause!("missing-library"), &with_nvrtc);

    fault
        .then(&script("nvcc -cubin k.cu -o out/k.cubin; cuobjdump -elf out/k.cubin >/dev/null"))
        .log(cause!("missing-part-program"), &[typed!("run --auto --libraries cuobjdump --")]);
    let other_target = NotRun("link CUDA::nvtx3", "that is other source");
    fault.then("cmake -B out/build").log(
        cause!("cmake-wants-nvtoolsext"),
        &[typed!("run --auto --cuda '<=12.8' --libraries nvtx --"), other_target],
    );

    // Triton comes only with gigabytes of PyTorch. This calls a real ptxas as it does.
    let own = tools::program("cuda-12.4", "ptxas");
    let triton = format!(
        "\"${{TRITON_PTXAS_PATH:-{}}}\" --gpu-name=sm_120a k.ptx -o out/k.cubin || \
         {{ echo 'triton.runtime.errors.PTXASError: PTXAS error: Internal Triton PTX codegen error'; exit 1; }}",
        own.display()
    );
    let upgraded = NotRun("install a PyTorch and a Triton", "that is gigabytes");
    fault.then(&script(&triton)).log(cause!("triton-ptxas"), &[typed!("export TRITON_PTXAS_PATH="), upgraded]);
}
