//! nvcc runs a device link on every link. Where nothing was compiled separately, that link's module is empty.

use super::{faults, fits};
use crate::in_core_and_matrix;
use crate::support::{Part, Run, Sandbox, tools};

fn the_empty_module_of_a_link_never_counts(part: Part) {
    for version in part.versions(&["11.2", "12.4", "13.0"]) {
        let sandbox = Sandbox::new();
        let nvcc = tools::nvcc(version);
        sandbox.write("main.cpp", "int main() {}");
        sandbox.command(&nvcc).line("-c k.cu -Xcompiler -fPIC -arch=compute_80").ok();
        for line in ["-O0 main.cpp", "-O2 main.cpp", "-O3 -shared -Xlinker -s", "-O1 -shared -Xfatbin -compress-all"] {
            sandbox.command(&nvcc).line("k.o -arch=sm_75 -o built").line(line).ok();
            assert_eq!(fits(&sandbox, "built", "7.5,12.0"), "none ptx", "{version} {line}");
        }
        sandbox.command(&nvcc).line("-O2 -dlink k.o -arch=sm_75 -o link.o").ok();
        assert_eq!(faults(&sandbox, "--gpus 12.0 k.o link.o"), [""; 0], "{version}");
    }
}
in_core_and_matrix!(the_empty_module_of_a_link_never_counts);

#[test]
fn small_cubins_count_whether_the_runtime_or_the_program_loads_them() {
    let sandbox = Sandbox::new();
    sandbox.write("by_hand.s", ".section .nv_fatbin, \"a\"\n.incbin \"k.fatbin\"\n");
    let build = "set -e; export NVCC_APPEND_FLAGS='-O2 -Xcompiler -fPIC -gencode arch=compute_80,code=sm_80'
        \"$0\" -fatbin k.cu; as by_hand.s -o by_hand.o
        \"$0\" -c -Xfatbin -compress-all k.cu; \"$0\" -shared -Xfatbin -compress-all k.o -o k.so";
    sandbox.shell("sh", &[], build).arg(tools::nvcc("12.4")).ok();
    for file in ["by_hand.o", "k.o", "k.so"] {
        assert_eq!(fits(&sandbox, file, "8.6,9.0"), "native none", "{file}");
    }
}
