//! Real output: its PTX assembles for the GPU that was asked for, and separate compilation links.

use std::fs;

use crate::support::{Part, Run, Sandbox, images_in, names, tools};
use crate::{assert_has, in_core_and_matrix};

pub const CALLER: &str = include_str!("../projects/sources/caller.cu");
pub const HELPER: &str = include_str!("../projects/sources/helper.cu");

fn a_newer_ptxas_accepts_the_ptx_for_the_gpu_that_was_asked_for(part: Part) {
    let rows = [("12.4", 120), ("12.4", 88), ("12.8", 103), ("11.2", 89), ("11.8", 120), ("12.9", 110), ("13.0", 107)];
    let (newer, rows) = if part == Part::Core { ("13.0", &rows[..3]) } else { ("newest", &rows[..]) };
    let ptxas = tools::cuda(newer).join("bin/ptxas");
    let cuobjdump = tools::program("cuobjdump", "cuobjdump");
    for (version, asked) in rows {
        let sandbox = Sandbox::new();
        let nvcc = tools::nvcc(version);
        let line = format!("-c k.cu -gencode arch=compute_{asked},code=sm_{asked}");
        assert_has!(sandbox.command(&nvcc).line(&line).fails().stderr, "Unsupported gpu architecture");
        sandbox.command(sandbox.shim(&nvcc)).line(&line).ok();

        sandbox.command(&cuobjdump).line("-xptx all k.o").ok();
        let files = fs::read_dir(&sandbox.root).unwrap().map(|entry| entry.unwrap().path());
        let ptx: Vec<_> = files.filter(|path| path.extension().is_some_and(|ending| ending == "ptx")).collect();
        assert_eq!(ptx.len(), 1);
        sandbox.command(&ptxas).arg(format!("-arch=sm_{asked}")).arg(&ptx[0]).ok();
    }
}
in_core_and_matrix!(a_newer_ptxas_accepts_the_ptx_for_the_gpu_that_was_asked_for);

fn files_with_different_target_lists_link(part: Part) {
    let flags =
        |list: &str| -> String { list.split(' ').map(|n| format!(" -gencode arch=compute_{n},code=sm_{n}")).collect() };
    let rows = [
        ("11.2", "89", "80 89", "89", "sm_86"),
        ("12.4", "120", "90 100 120", "120", "sm_90"),
        ("12.4", "35 80", "35", "35", "sm_50"),
        ("13.0", "52 80", "52", "52", "sm_75"),
        ("13.0", "52 80", "61 80 90", "52 80", "sm_80"),
        ("13.2", "100f 107", "107", "107", "sm_103"),
    ];
    for (version, caller, helper, link, cubins) in part.rows(rows, |row| row.0) {
        let sandbox = Sandbox::new();
        let shim = sandbox.shim(&tools::nvcc(version));
        sandbox.write("caller.cu", CALLER);
        sandbox.write("helper.cu", HELPER);
        sandbox.command(&shim).line(&format!("-dc caller.cu {}", flags(caller))).ok();
        sandbox.command(&shim).line(&format!("-dc helper.cu {}", flags(helper))).ok();
        sandbox.command(&shim).line(&format!("-dlink caller.o helper.o -o linked.o {}", flags(link))).ok();
        assert_eq!(images_in(&sandbox.path("linked.o")), names(cubins), "{version}: {caller} + {helper}");
        sandbox.command(&shim).line(&format!("caller.o helper.o -o program {}", flags(link))).ok();
        assert!(images_in(&sandbox.path("program")).is_superset(&names(cubins)));
    }
}
in_core_and_matrix!(files_with_different_target_lists_link);

#[test]
fn a_compile_that_also_links_objects_gains_no_cubin() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    sandbox.write("caller.cu", CALLER);
    sandbox.write("helper.cu", HELPER);
    let build = "set -e; export NVCC_APPEND_FLAGS='-gencode arch=compute_75,code=sm_75' NVCC_SHIM_GPUS=7.5,8.6
        \"$0\" -dc helper.cu; ar rc libprebuilt.a helper.o; \"$1\" -dc caller.cu; ar rc libcaller.a caller.o
        \"$1\" k.cu caller.o helper.o -o program; \"$1\" k.cu -L. -lcaller -lprebuilt -o program";
    let done = sandbox.shell("sh", &[], build).arg(&nvcc).arg(sandbox.shim(&nvcc)).ok();
    assert_eq!(done.stderr.matches("nvcc-shim: adding compute_75 for GPU 8.6\n").count(), 3);
    assert_has!(done.stderr, "not run on GPU 8.6: code in helper.o", "not run on GPU 8.6: code in ./libprebuilt.a");
    assert_eq!(images_in(&sandbox.path("program")), names("sm_75 compute_75"));
}

#[test]
fn link_time_optimisation_links_and_keeps_ptx() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    sandbox.write("caller.cu", CALLER);
    sandbox.write("helper.cu", HELPER);
    sandbox.command(&shim).line("-dc -dlto -arch=sm_120 caller.cu").ok();
    sandbox.command(&shim).line("-dc -gencode arch=compute_120,code=lto_120 helper.cu").ok();
    sandbox.command(&shim).line("-dlto -gencode arch=compute_120,code=sm_120 caller.o helper.o -o program").ok();
    assert_eq!(images_in(&sandbox.path("program")), names("sm_90 compute_90"));
}

#[test]
fn an_instruction_that_the_stand_in_lacks_fails_at_build_time() {
    let sandbox = Sandbox::new();
    sandbox.write("special.cu", "__global__ void kernel() { asm volatile(\"wgmma.fence.sync.aligned;\"); }\n");
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    assert_has!(sandbox.command(shim).line("-c special.cu -arch=sm_120").fails().stderr, "ptxas", "wgmma");
}
