//! Kernels that `__CUDA_ARCH__` hides from some archs: the shim keeps their host stubs, and `check` misses none.

use crate::auto::Machine;
use crate::support::{Part, Run};
use crate::{assert_has, in_core_and_matrix};

/// A shell command that loads the library named after it, and binds every symbol.
pub const LOAD: &str = "python3 -c 'import ctypes, sys; ctypes.CDLL(sys.argv[1])'";
const SHARED: &str = "nvcc -shared -Xcompiler -fPIC";

/// Only GPU 8.6 and later have the kernel `recent`.
const GUARDED: &str = "__global__ void general(int *p) { *p = 1; }
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 860
__global__ void recent(int *p) { *p = 2; }
#endif
void launch(bool is_recent, int *p) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 860
  if (is_recent) { recent<<<1, 1>>>(p); return; }
#endif
  general<<<1, 1>>>(p);
}";

fn cubins(numbers: &str) -> String {
    numbers.split(' ').map(|number| format!("-gencode arch=compute_{number},code=sm_{number} ")).collect()
}

fn no_edit_of_the_targets_loses_a_stub(part: Part) {
    for version in part.versions(&["11.2", "12.4", "13.0"]) {
        let machine = Machine::new(&[version], "75");
        machine.sandbox.write("k.cu", GUARDED);
        let highest = match version {
            "11.2" => 86,
            "12.4" => 90,
            _ => 121,
        };
        for (start, targets) in [
            ("nvcc-shim run --auto --", "-arch=sm_86".to_owned()),
            ("nvcc-shim run --prune --", cubins("75 86")),
            // The last target's stand-in is one that the command has already named.
            ("nvcc-shim run --", cubins(&format!("{highest} 75 199"))),
        ] {
            let build = format!("{start} {SHARED} k.cu -o k.so {targets}");
            machine.shell(&format!("{build}; {LOAD} ./k.so; nvcc-shim check k.so")).ok();
        }
    }
}
in_core_and_matrix!(no_edit_of_the_targets_loses_a_stub);

#[test]
fn a_library_that_lacks_a_stub_fails_the_check() {
    let machine = Machine::new(&["12.4"], "75");
    machine.sandbox.write("k.cu", GUARDED);
    for options in ["-O0", "-O2", "-O2 -cudart shared -Xcompiler -fcf-protection -Xlinker -s"] {
        machine.shell(&format!("{SHARED} {options} k.cu -o k.so -arch=sm_75")).ok();
        let told = machine.shell("nvcc-shim check k.so").exits(1);
        assert_has!(told.stderr, "k.so can't be loaded: it launches _Z6recentPi,");
        assert!(!told.stdout.contains("runs"), "{}", told.stdout);
        if !options.contains("shared") {
            assert_has!(machine.shell(&format!("{LOAD} ./k.so")).fails().stderr, "undefined symbol: _Z6recentPi");
        }
    }
}

#[test]
fn what_a_program_or_another_library_defines_is_no_lost_stub() {
    let machine = Machine::new(&["12.4"], "75");
    let plugin = "int *from_host(); void tell_host(); __global__ void own(int *p) { *p = 1; }
        void launch(bool on_gpu) { if (on_gpu) own<<<1, 1>>>(from_host()); else tell_host(); }
        void launch_and_tell(int *p) { own<<<1, 1>>>(p); tell_host(); }";
    machine.sandbox.write("plugin.cu", plugin);
    machine.sandbox.write("k.cu", "__global__ void shared(int *p) { *p = 1; }");
    machine.sandbox.write("user.cu", "__global__ void shared(int *); void launch(int *p) { shared<<<1, 1>>>(p); }");
    let build = format!(
        "{SHARED} -O0 plugin.cu -o plain.so; {SHARED} -O2 plugin.cu -o optimised.so; {SHARED} k.cu -o libk.so
        {SHARED} -c user.cu; {SHARED} user.o -L. -lk -o linked.so; {SHARED} user.o -o unlinked.so"
    );
    machine.shell(&build).ok();
    machine.shell("nvcc-shim check plain.so optimised.so linked.so; nvcc-shim check unlinked.so libk.so").ok();
}
