//! Fixes that really download.

use super::fault::Fault;
use super::fault::Fix::{Followed, NotRun};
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
    let with_nvrtc = [typed!("run --auto --libraries nvrtc --")];
    let mut fault = Fault::new(patient, "nvcc main.cpp -lnvrtc -o out/main").with_network();
    fault.log(cause!("missing-library-header"), &with_nvrtc);
    fault.then("nvcc empty.cpp -lnvrtc -o out/main").log(cause!("missing-library"), &with_nvrtc);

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

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_part_of_cuda_that_is_installed_apart() {
    let micromamba = tools::system("micromamba");
    let conda = |action: &str| format!("{} {action} -qy -p $PWD/own -c conda-forge", micromamba.display());
    let patient = Patient::new(&[], "");
    patient.sandbox.write("main.cpp", "#include <cuda_profiler_api.h>\nint main() {}");
    patient.sandbox.write("empty.cpp", "int main() {}");
    let mut fault = Fault::new(patient, "own/bin/nvcc main.cpp -o out/main").with_network();
    fault.change(&format!("{} cuda-nvcc-impl cuda-cudart-dev cuda-version=12.6", conda("create")));
    let add = |package: &str| format!("{} {package}", conda("install"));
    fault.log(cause!("missing-part-header"), &[Followed("cuda-profiler-api", &add("cuda-profiler-api"))]);
    fault.then("own/bin/nvcc empty.cpp -lnvidia-ml -o out/main");
    fault.log(cause!("missing-part"), &[Followed("cuda-nvml-dev", &add("cuda-nvml-dev"))]);
}
