//! What lies around the files that matter: links, device-link objects and NVIDIA's libraries.

use super::{faults, fits};
use crate::assert_has;
use crate::objects::{CALLER, HELPER};
use crate::support::{Run, Sandbox, tools};

#[test]
fn a_device_link_is_judged_with_its_parts() {
    let sandbox = Sandbox::new();
    sandbox.write("caller.cu", CALLER);
    sandbox.write("helper.cu", HELPER);
    let build = "set -e; export NVCC_APPEND_FLAGS='-Xcompiler -fPIC'; mkdir good lto kept
        \"$0\" -dc -arch=sm_80 caller.cu -o good/caller.o; \"$0\" -dc -arch=sm_80 helper.cu -o good/helper.o
        \"$0\" -dlink -arch=sm_80 good/*.o -o link.o; g++ -shared good/*.o link.o -o whole.so; cp link.o good
        objcopy --remove-section __nv_relfatbin whole.so stripped.so
        \"$0\" -dc -gencode arch=compute_80,code=lto_80 k.cu -o lto/k.o
        \"$0\" -dlink -dlto -arch=sm_80 lto/k.o -o lto/link.o
        cd kept; \"$0\" --keep -shared -arch=sm_80 -c ../k.cu; \"$0\" --keep -shared k.o -o k.so";
    sandbox.shell("sh", &[], build).arg(tools::nvcc("12.4")).ok();

    assert_eq!(faults(&sandbox, "--gpus 8.6,9.0 good kept"), [""; 0]);
    assert_eq!(faults(&sandbox, "--gpus 7.5 good"), ["good/caller.o", "good/helper.o", "good/link.o"]);
    // The part could be linked for 9.0, but was not.
    assert_eq!(faults(&sandbox, "--gpus 8.6 lto"), [""; 0]);
    assert_eq!(faults(&sandbox, "--gpus 9.0 lto"), ["lto/link.o"]);
    assert_has!(sandbox.manager("check --gpus 9.0 lto/k.o").ok().stdout, "only if its link asks for this GPU");
    assert_eq!(fits(&sandbox, "link.o", "8.6,9.0"), "native none");
    assert_eq!(faults(&sandbox, "--gpus 9.0 link.o whole.so"), [""; 0]);
    assert_eq!(fits(&sandbox, "stripped.so", "7.5,8.6,9.0"), "none native none");
}

#[test]
fn links_are_followed_and_only_nvidias_libraries_may_run_in_part() {
    let sandbox = Sandbox::new();
    sandbox.write("other.cu", "__global__ void other() {}");
    let build = "set -e; export NVCC_APPEND_FLAGS='-Xcompiler -fPIC'; mkdir elsewhere nvidia
        \"$0\" -c -gencode arch=compute_80,code=sm_80 k.cu; \"$0\" -c -gencode arch=compute_90,code=sm_90 other.cu
        g++ -shared k.o other.o -o elsewhere/libcublas_glue.so; cp elsewhere/*.so nvidia/libcublas.so.12";
    sandbox.shell("sh", &[], build).arg(tools::nvcc("12.4")).ok();
    assert_eq!(faults(&sandbox, "--gpus 8.6,9.0 nvidia"), [""; 0]);
    assert_eq!(faults(&sandbox, "--gpus 7.5 nvidia"), ["nvidia/libcublas.so.12"]);

    sandbox.link("package/lib", "../elsewhere");
    sandbox.link("package/lib64", "lib");
    sandbox.link("elsewhere/back", "../package");
    sandbox.link("package/gone", "nowhere");
    sandbox.link("package/itself", "itself");
    assert_eq!(faults(&sandbox, "--gpus 8.6 package"), ["package/lib/libcublas_glue.so"]);
    assert_has!(sandbox.manager("check --gpus none package").ok().stdout, "package/gone: not checked");
}

#[test]
fn what_a_folder_holds_in_another_form_is_read_or_named() {
    let sandbox = Sandbox::new();
    let build = "set -e; mkdir package; \"$0\" -c -arch=sm_86 k.cu; ar rcT package/thin.a k.o
        \"$0\" -cubin -arch=sm_86 k.cu; gzip -c k.cubin >package/k.cubin.gz; gzip -c k.cu >package/k.cu.gz
        python3 -m zipfile -c package/ops.jar k.o";
    sandbox.shell("sh", &[], build).arg(tools::nvcc("12.4")).env("PATH", std::env::var_os("PATH").unwrap()).ok();
    let told = sandbox.manager("check --gpus 7.5 package").exits(1).stdout;
    assert_has!(told, "ops.jar/k.o: holds sm_86", "thin.a: not checked", "k.cubin.gz: not checked");
    assert!(!told.contains("k.cu.gz"), "{told}");
    assert_has!(told, "hint: build again: NVCC_SHIM_GPUS=7.5 nvcc-shim run --auto");
}

#[test]
fn a_slow_driver_is_waited_for_and_one_that_fails_is_told_of() {
    let machine = crate::auto::Machine::new(&["12.4"], "75");
    machine.shell("nvcc -c k.cu -arch=sm_86").ok();
    assert_has!(machine.shell("MOCK_FAULT=slow nvcc-shim check k.o").exits(1).stdout, "GPU 7.5: no kernel image");
    assert_has!(machine.shell("MOCK_FAULT=error nvcc-shim check k.o").ok().stderr, "the driver doesn't answer");
}
