//! Files that have an image for the GPU, which this machine's driver may be too old to load.

use serde_json::json;

use crate::assert_has;
use crate::auto::Machine;
use crate::objects::{CALLER, HELPER};
use crate::support::{Done, Run};

fn check(machine: &Machine, driver: &str, arguments: &str, code: i32) -> Done {
    machine.shell(&format!("nvcc-shim check {arguments}")).env("MOCK_VERSION", driver).exits(code)
}

#[test]
fn ptx_needs_a_driver_as_new_as_its_toolkit() {
    let machine = Machine::new(&["12.8"], "89");
    machine.shell("nvcc -ptx -arch=sm_75 k.cu; nvcc -c -arch=sm_75 k.cu; nvcc -c -arch=sm_86 k.cu -o native.o").ok();
    for file in ["k.ptx", "k.o"] {
        let told = check(&machine, "12040", file, 1).stdout;
        assert_has!(told, "too old: this PTX needs a driver for CUDA 12.8", "for CUDA 12.4", "run --auto");
        assert!(!told.contains("NVCC_SHIM_GPUS"), "{told}");
        assert_has!(check(&machine, "12080", file, 0).stdout, "runs through PTX");
    }
    assert_has!(check(&machine, "12000", "native.o", 0).stdout, "runs natively");

    let report = check(&machine, "12040", "--json --gpus native k.o", 1).json();
    let verdict = &report["files"][0]["verdicts"][0];
    assert_eq!(json!([report["driver"], verdict["fit"], verdict["too_new"]]), json!(["12.4.0", "none", 1]));
    assert_eq!(verdict["needs_driver"], json!({"release": "12.8.0", "because": "ptx-version"}));

    // The driver at hand says nothing of other machines.
    check(&machine, "12040", "--gpus 8.9 k.o", 0);
    let told = check(&machine.with("NVCC_SHIM_GPUS", "8.9,9.0"), "12040", "k.o", 1).stdout;
    assert_has!(told, "GPU 8.9: the driver is too old", "GPU 9.0: runs through PTX");
}

#[test]
fn zstd_needs_a_driver_for_12_4() {
    let machine = Machine::new(&["12.8"], "86");
    let build = "for mode in size speed; do nvcc -c -arch=sm_86 -compress-mode=$mode k.cu -o $mode.o; done
        nvcc -c -arch=sm_90 k.cu; ar rc all.a size.o speed.o k.o";
    machine.shell(build).ok();
    assert_has!(check(&machine, "12020", "size.o", 1).stdout, "zstd", "a driver for CUDA 12.4", "run --auto");
    check(&machine, "12040", "size.o", 0);
    check(&machine, "12020", "speed.o", 0);
    let told = check(&machine, "12020", "all.a", 1).stdout;
    assert_has!(told, "only 1 of 3 kernel modules would run; no kernel image for 1; the driver is too old for 1");
}

#[test]
fn a_cubin_needs_a_driver_of_its_major() {
    let machine = Machine::new(&["13.0"], "86");
    let build = "nvcc -cubin -arch=sm_86 k.cu
        nvcc -fatbin k.cu -gencode arch=compute_86,code=sm_86 -Xfatbin -compress-all";
    machine.shell(build).ok();
    for file in ["k.cubin", "k.fatbin"] {
        assert_has!(check(&machine, "12090", file, 1).stdout, "code from CUDA 13 needs a driver for CUDA 13.0");
        check(&machine, "13000", file, 0);
    }
}

#[test]
fn the_parts_of_a_device_link_reach_the_driver_only_where_no_linked_cubin_fits() {
    let machine = Machine::new(&["12.8"], "86");
    machine.sandbox.write("caller.cu", CALLER);
    machine.sandbox.write("helper.cu", HELPER);
    let build = "nvcc -dc -arch=sm_75 caller.cu helper.cu
        for arch in 75 86; do nvcc -arch=sm_$arch caller.o helper.o -o for_$arch; done";
    machine.shell(build).ok();
    check(&machine, "12040", "caller.o helper.o for_86", 0);
    assert_has!(check(&machine, "12040", "for_75", 1).stdout, "this PTX needs a driver for CUDA 12.8");
}
