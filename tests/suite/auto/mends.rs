//! Compiles that fail, and that the shim mends from their own errors.

use std::fs;

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

const USES_FLT_MAX: &str = "__global__ void k(float *x) { *x = FLT_MAX; }\n";

/// The toolkit is behind a script that notes each command in the file `calls`.
fn counting(version: &str) -> Machine {
    let mut machine = Machine::new(&[], "86");
    let note = format!("echo \"$*\" >>'{}'", machine.sandbox.path("calls").display());
    machine.sandbox.script("counting/nvcc", &format!("{note}; exec '{}' \"$@\"", tools::nvcc(version).display()));
    machine.folders.push(machine.sandbox.path("counting"));
    machine
}

fn compiles_of(machine: &Machine, source: &str) -> Vec<String> {
    let calls = fs::read_to_string(machine.sandbox.path("calls")).unwrap();
    let compiles = calls.lines().filter(|call| !call.starts_with("--dryrun"));
    compiles.filter(|call| call.split(' ').any(|word| word == source)).map(str::to_owned).collect()
}

/// Sees the command fail under plain `run` and pass under `--auto`, and gives what `--auto` said.
#[track_caller]
pub fn mended(machine: &Machine, source: &str, command: &str) -> String {
    machine.sandbox.write("k.cu", source);
    machine.shell(&format!("nvcc-shim run -- {command}")).fails();
    machine.shell(&format!("nvcc-shim run --auto --report -- {command}")).ok().stderr
}

#[test]
fn a_header_that_no_longer_comes_in_by_itself() {
    let machine = Machine::new(&["12.8"], "86");
    let told = mended(&machine, USES_FLT_MAX, "nvcc -ptx k.cu -arch=sm_86 -MD -MF k.d");
    assert_has!(told, "adding -include cfloat. To fix it for good, add #include <cfloat>", "the source uses FLT_MAX");
    assert!(!told.contains("undefined"), "{told}");
    assert_has!(fs::read_to_string(machine.sandbox.path("k.d")).unwrap(), "k.cu", "/cfloat");
    let log = machine.sandbox.take_log();
    assert_eq!((&log[0]["changes"][0]["reason"], &log[0]["sources"][0]), (&"mended".into(), &"k.cu".into()));

    for (source, header) in [
        ("int n() { return std::vector<int>(3).size(); }", "vector"),
        ("#include <cstddef>\nusing namespace std;\nvoid f(int *p) { iota(p, p + 1, 0); }", "numeric"),
        ("#include <iosfwd>\nvoid f() { std::stringstream text; }", "sstream"),
        ("#include <cstddef>\nauto t = std::chrono::seconds(1);", "chrono"),
        ("#include <thrust/version.h>\nthrust::pair<int, int> both;", "thrust/pair.h"),
    ] {
        assert_has!(mended(&machine, source, "nvcc -ptx k.cu -arch=sm_86"), format!("-include {header}."));
    }
}

#[test]
fn one_fault_may_hide_the_next() {
    let machine = Machine::new(&["13.0"], "86");
    let source =
        "#include <surface_functions.h>\n#include <cub/config.cuh>\nfloat f() { cudaThreadSynchronize(); return 0; }";
    machine.sandbox.write("options", "-std=c++14 -Xcompiler -std=c++11");
    let told = mended(&machine, source, "nvcc -ptx k.cu -arch=sm_86 -optf options");
    assert_has!(
        told,
        "supplying a surface_functions.h",
        "compiling with -std=c++17",
        "-DcudaThreadSynchronize=cudaDeviceSynchronize"
    );
    assert!(!told.contains("nvcc warning"), "{told}");
}

#[test]
fn a_real_mistake_is_compiled_once_and_its_output_is_nvccs() {
    let machine = counting("12.8");
    machine.sandbox.write("k.cu", "#include <vector>\nstd::vector<int> v = count; int n = __shfl_up_down(1);\n");
    let compile = "nvcc -ptx k.cu -arch=sm_86";
    let activated = "eval \"$(nvcc-shim env --auto 2>/dev/null)\";";
    let (ours, bare) = (machine.shell(&format!("{activated} {compile}")).fails(), machine.shell(compile).fails());
    assert_eq!((ours.code, ours.stdout, ours.stderr), (bare.code, bare.stdout, bare.stderr));
    assert_eq!(compiles_of(&machine, "k.cu").len(), 2);

    // A mend that is not enough leaves no trace either.
    machine.sandbox.write("k.cu", format!("{USES_FLT_MAX}int n = mistake;\n"));
    let (ours, bare) = (machine.shell(&format!("{activated} {compile} 2>&1")).fails(), machine.shell(compile).fails());
    assert_eq!((ours.code, ours.stdout), (bare.code, bare.stderr));
    assert!(machine.sandbox.take_log().is_empty());
}

#[test]
fn each_file_is_mended_by_its_own_errors_and_others_are_not_touched() {
    let machine = counting("12.8");
    machine.sandbox.write("a.cu", USES_FLT_MAX);
    machine.sandbox.write("limits.cuh", USES_FLT_MAX);
    machine.sandbox.write("b.cu", "#include \"limits.cuh\"\n");
    machine.sandbox.write("c.cu", format!("#include <float.h>\n{USES_FLT_MAX}"));
    let build = "sh -ec 'for name in a b c k; do nvcc -ptx $name.cu -arch=sm_86; done'";
    let told = machine.shell(&format!("nvcc-shim run --auto -- {build}")).ok().stderr;
    assert_has!(told, "the source uses FLT_MAX", "(2 times)");
    assert_eq!(["a.cu", "b.cu"].map(|source| compiles_of(&machine, source).len()), [2, 2]);
    for source in ["c.cu", "k.cu"] {
        assert_eq!(compiles_of(&machine, source), [format!("-ptx {source} -arch=sm_86")]);
    }
}

#[test]
fn a_file_that_compiles_keeps_its_meaning_whatever_another_has_taught() {
    let machine = Machine::new(&["12.8"], "86");
    machine.sandbox.write("a.cpp", "#include <cuda.h>\nfloat worst = INFINITY;");
    machine.sandbox.write("headers/cuda.h", "");
    machine.sandbox.write("headers/own.h", "#ifndef INFINITY\n#define INFINITY 7\n#endif\n");
    machine.sandbox.write("b.cpp", "#include <own.h>\nint main() { return INFINITY == 7 ? 0 : 1; }");
    let build = "g++ -Iheaders -c a.cpp; g++ -Iheaders b.cpp -o b; ./b; nvcc -Iheaders b.cpp -o b; ./b";
    assert_has!(
        machine.shell(&format!("nvcc-shim run --auto -- sh -ec '{build}'")).ok().stderr,
        "the source uses INFINITY"
    );
}

#[test]
fn a_c_source_in_the_same_command_gets_no_header_of_cpp() {
    let machine = Machine::new(&["12.8"], "86");
    machine.sandbox.write("host.c", "int n;");
    let source = "int sum(int *all) { return std::accumulate(all, all + 2, 0); }";
    assert_has!(mended(&machine, source, "nvcc -c k.cu host.c -arch=sm_86"), "-include numeric");
}

#[test]
fn a_compile_that_discards_its_errors_is_a_probe_unless_the_whole_command_does() {
    let machine = Machine::new(&["12.8"], "86");
    machine.sandbox.write("a.cpp", "float most = FLT_MAX;");
    machine.shell("nvcc-shim run --auto -- sh -c '! g++ -c a.cpp 2>/dev/null'").ok();
    machine.shell("nvcc-shim run --auto -- g++ -c a.cpp 2>/dev/null").ok();
}

#[test]
fn a_probe_keeps_its_true_answer_and_a_piped_source_is_read_once() {
    let machine = Machine::new(&["12.8"], "86");
    for name in ["k.cu", "conftest.cu", "CMakeFiles/CMakeScratch/TryCompile-1/src.cu"] {
        machine.sandbox.write(name, USES_FLT_MAX);
    }
    for command in ["conftest.cu", "CMakeFiles/CMakeScratch/TryCompile-1/src.cu", "-x cu - -o k.ptx <k.cu"] {
        let done = machine.shell(&format!("nvcc-shim run --auto -- nvcc -ptx -arch=sm_86 {command}")).fails();
        assert_has!(done.stderr, "\"FLT_MAX\" is undefined");
    }
}

#[test]
fn a_cpp_file_gets_the_same_mends_from_gcc() {
    let machine = Machine::new(&["13.0"], "86");
    let source = "#include <cuda_runtime.h>\n#include <thrust/version.h>\n#include <cstddef>\n\
        std::uintptr_t address; int main(int count, char **) { return count > 1 && cudaThreadSynchronize(); }";
    for options in ["-c", "-c -pipe -MD", "-o main -lcudart"] {
        let told = mended(&machine, source, &format!("g++ -std=c++14 -x c++ k.cu {options}"));
        assert_has!(told, "compiling with -std=c++17", "-DcudaThreadSynchronize=");
    }
    machine.shell("./main").ok();

    machine.sandbox.write("wrong.cpp", "int n = mistake;");
    machine.sandbox.write("right.cpp", "#warning look\nint n;");
    let activated = "eval \"$(nvcc-shim env --auto 2>/dev/null)\";";
    for command in ["g++ -c wrong.cpp", "g++ -S right.cpp -o -", "echo 'float f = FLT_MAX;' | g++ -x c++ -c -"] {
        let (ours, bare) = (machine.shell(&format!("{activated} {command}")).done(), machine.shell(command).done());
        assert_eq!((ours.code, ours.stdout, ours.stderr), (bare.code, bare.stdout, bare.stderr));
    }
}

#[test]
fn a_part_is_borrowed_when_a_compile_asks_for_it() {
    let machine = Machine::new(&["12.4"], "86");
    machine.write_wheel("nvjpeg", "nvjpeg.h", "#define FROM_THE_WHEEL 1\n");
    let site = machine.sandbox.path("site");
    let machine = machine.with("PYTHONPATH", site.display());
    let told = mended(&machine, "#include <nvjpeg.h>\nint n = FROM_THE_WHEEL;", "nvcc -ptx k.cu -arch=sm_86");
    assert_has!(told, "the toolkit lacks nvjpeg.h", "supplying nvjpeg");
}

#[test]
fn no_part_is_fetched_against_the_users_word() {
    let machine = Machine::new(&["12.4"], "86").with("NVCC_SHIM_OFFLINE", 0).with("PIP_NO_INDEX", 1);
    machine.sandbox.write("k.cu", "#include <npp.h>");
    for flag in ["--offline", "--libraries none"] {
        let told = machine.shell(&format!("nvcc-shim run --auto {flag} -- nvcc -ptx k.cu -arch=sm_86")).fails().stderr;
        assert_has!(told, "npp.h: No such file");
        assert!(!told.contains("nvcc-shim: fetching"), "{told}");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_part_is_fetched_beside_the_users_own_toolkit_for_a_compile_and_its_link() {
    let machine = Machine::new(&["12.4"], "86").with_micromamba();
    let source = "#include <nvjpeg.h>\nint main() { int major; return nvjpegGetProperty(MAJOR_VERSION, &major); }";
    let told = mended(&machine, source, "sh -ec 'nvcc -c k.cu -arch=sm_86; nvcc k.o -arch=sm_86 -lnvjpeg'");
    assert_has!(told, "supplying nvjpeg");
    machine.shell("./a.out").ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_host_compiler_that_is_too_old_for_the_source() {
    let machine = Machine::new(&["12.4"], "86");
    let gcc_9 = tools::cuda("11.2").join(".host/names/g++");
    let command = format!("nvcc -ptx k.cu -arch=sm_86 -std=c++20 -ccbin '{}'", gcc_9.display());
    assert_has!(mended(&machine, "#include <span>\nstd::span<int> none;", &command), "too old", "using gcc 1");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn names_that_pytorch_has_removed() {
    let machine = Machine::new(&["12.8"], "86").with_pytorch();
    let source = "#include <ATen/Dispatch.h>\n#include <ATen/core/DeprecatedTypeProperties.h>\n#include <TH/TH.h>\n\
        int size(const at::DeprecatedTypeProperties &type) {\n\
          AT_CHECK(type.is_cuda(), \"not on the GPU\");\n\
          return AT_DISPATCH_FLOATING_TYPES(type, \"size\", [&] { return int(sizeof(scalar_t)); });\n}\n";
    let headers = tools::site_packages(&tools::cached("torch")).join("torch/include");
    let told = mended(&machine, source, &format!("nvcc -ptx k.cu -arch=sm_86 -std=c++14 -I'{}'", headers.display()));
    assert_has!(told, "-std=c++17", "supplying a TH/TH.h", "-DAT_CHECK=TORCH_CHECK", "pass tensor.scalar_type()");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn colours_signals_and_ccache_keep_working() {
    let machine = Machine::new(&["12.8"], "86");
    machine.sandbox.write("k.cu", format!("#warning look\n{USES_FLT_MAX}"));
    let (script, ccache) = (tools::system("script"), tools::system("ccache"));
    let on_terminal =
        format!("TERM=xterm {} -qec 'nvcc-shim run --auto -- nvcc -ptx k.cu -arch=sm_86' /dev/null", script.display());
    let shown = machine.shell(&on_terminal).ok().stdout;
    assert_has!(shown, "\x1b[", "look");
    assert!(!shown.contains("\r\r"), "{shown:?}");

    let twice = format!(
        "for time in 1 2; do rm -f k.o; {0} nvcc -c k.cu -arch=sm_86; done; {0} --print-stats",
        ccache.display()
    );
    assert_has!(machine.shell(&format!("nvcc-shim run --auto -- sh -ec '{twice}'")).ok().stdout, "direct_cache_hit\t1");

    machine.sandbox.script("slow", "case \"$*\" in *slow.cu*) touch started; exec sleep 60;; esac; exec g++ \"$@\"");
    let stopped =
        "eval \"$(nvcc-shim env --auto)\"; cp k.cu slow.cu; set -m; nvcc -ptx slow.cu -arch=sm_86 -ccbin ./slow &
        until test -e started; do sleep 0.1; done; kill -TERM -- -$!; wait $! || echo ended $?";
    assert_has!(machine.shell(stopped).ok().stdout, "ended ");
}
