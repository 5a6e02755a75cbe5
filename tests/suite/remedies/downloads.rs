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
