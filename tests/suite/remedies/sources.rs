//! Faults that only a build's log shows: in its source, its options and its links.

use super::fault::Fault;
use super::fault::Fix::{self, Followed, NotRun};
use super::{AUTO, COMPILE, compile_for, script};
use crate::doctor::Patient;
use crate::support::tools;

const WITH_12_8: Fix<'_> = typed!("run --auto --cuda '>=12.8' --");
const PORTED: Fix<'_> = NotRun("use a version of the project", "that is other source");

fn of_source(patient: Patient, source: &str, build: &str) -> Fault {
    patient.sandbox.write("k.cu", source);
    Fault::new(patient, build)
}

fn with_a_newer_toolkit() -> Patient {
    Patient::new(&["12.4"], "").with_installed("12.8")
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn what_a_later_toolkit_brought() {
    of_source(with_a_newer_toolkit(), "#include <cuda_fp4.h>", COMPILE).log(cause!("header-too-new"), &[WITH_12_8]);
    Fault::new(with_a_newer_toolkit(), &format!("{COMPILE} --compress-mode=size"))
        .log(cause!("option-of-a-later-release"), &[WITH_12_8]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_project_that_asks_nvcc_first() {
    let fault = |test: &str, complaint: &str| {
        let build = format!("{test} || {{ echo '{complaint}'; exit 1; }}; {}", compile_for("sm_$CUDA_COMPUTE_CAP"));
        Fault::new(with_a_newer_toolkit().with("CUDA_COMPUTE_CAP", "120"), &script(&build))
    };
    let is_12_8 = "nvcc -V | grep -q 'release 12.8'";
    fault(is_12_8, "RuntimeError: CUDA 12.8 or higher is required for compute capability 12.0.")
        .log(cause!("projects-own-check"), &[WITH_12_8]);
    fault(is_12_8, "CUDA 12.4 does not match the version torch was compiled with 12.8, unable to compile")
        .log(cause!("projects-pytorch-check"), &[typed!("run --auto --cuda 12.8 --")]);
    fault(
        "nvcc --list-gpu-code | grep -q sm_$CUDA_COMPUTE_CAP",
        "nvcc cannot target gpu arch 120. Available nvcc targets",
    )
    .log(cause!("projects-own-list"), &[WITH_12_8, Followed("CUDA_COMPUTE_CAP", "CUDA_COMPUTE_CAP=90")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn what_a_later_toolkit_removed() {
    of_source(Patient::new(&["12.4"], "").with_installed("11.8"), "texture<float, 1> samples;", COMPILE)
        .log(cause!("removed-from-cuda-12"), &[typed!("run --auto --cuda '<12' --"), PORTED]);
    let under_13 = |source| of_source(Patient::new(&["13.0"], "").with_installed("12.4"), source, COMPILE);
    let fixes = [typed!("run --auto --cuda '<13' --"), PORTED];
    under_13("int main() { return cudaMemAdvise(0, 0, cudaMemAdviseSetReadMostly, 0); }")
        .log(cause!("removed-from-cuda-13"), &fixes);
    under_13("int rate(cudaDeviceProp gpu) { return gpu.clockRate; }")
        .log(cause!("member-removed-from-cuda-13"), &fixes);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn options_that_do_not_suit_the_source() {
    let source = "__global__ void k() { asm(\"cp.async.commit_group;\"); }";
    of_source(Patient::new(&["12.4"], ""), source, &compile_for("sm_75"))
        .log(cause!("target-too-low"), &[Followed("name only your own GPU", &compile_for("sm_86"))]);
    Fault::new(Patient::new(&["12.4"], ""), &format!("{COMPILE} -fPIC"))
        .log(cause!("unknown-option"), &[Followed("put -Xcompiler before it", &format!("{COMPILE} -Xcompiler -fPIC"))]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn what_auto_mends_in_a_compile() {
    let compile = "nvcc -ptx k.cu -o out/k.ptx";
    let fault = |source, options| of_source(Patient::new(&["13.0"], ""), source, &format!("{compile} {options}"));
    let with = |options: &str| format!("{compile} {options}");
    fault("float most = FLT_MAX;", "")
        .log(cause!("missing-include"), &[AUTO, Followed("`-include cfloat`", &with("-include cfloat"))]);
    let renamed = "-DcudaThreadSynchronize=cudaDeviceSynchronize";
    fault("int main() { cudaThreadSynchronize(); }", "")
        .log(cause!("name-that-cuda-replaced"), &[AUTO, Followed(renamed, &with(renamed))]);
    fault("#include <surface_functions.h>", "")
        .log(cause!("file-that-cuda-replaced"), &[AUTO, Followed("#include", "sed -i /surface_functions/d k.cu")]);
    let link = "nvcc k.cu -o out/k";
    of_source(Patient::new(&["13.0"], ""), "int main() {}", &format!("{link} -lnvToolsExt"))
        .log(cause!("library-that-cuda-replaced"), &[AUTO, Followed("drop -lnvToolsExt", link)]);
    let with_17 = with("-std=c++17");
    let newer = [AUTO, Followed("-std=c++17", &with_17)];
    fault("#include <cub/config.cuh>", "-std=c++14").log(cause!("old-standard"), &newer);
    let headers = tools::site_packages(&tools::cached("torch")).join("torch/include");
    fault("#include <c10/util/C++17.h>", "-std=c++14")
        .after(&format!("export CPATH='{}'", headers.display()))
        .log(cause!("old-standard-for-pytorch"), &newer);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_cpp_file_under_cuda_13() {
    let fault = |source, build: &str| {
        let patient = Patient::new(&["13.0"], "").with("CUDA_HOME", tools::cuda("13.0"));
        patient.sandbox.write("a.cpp", source);
        Fault::new(patient, build)
    };
    let newer = "nvcc -std=c++17 -c a.cpp -o out/a.o";
    fault("#include <optional>\nstd::optional<int> none;", &newer.replace("17", "14"))
        .log(cause!("old-standard-for-the-library"), &[AUTO, Followed("-std=c++17", newer)]);
    let build = script("set -x; g++ -I$CUDA_HOME/targets/x86_64-linux/include -E a.cpp -o out/a.ii");
    let moved = "export CPATH=$CUDA_HOME/targets/x86_64-linux/include/cccl";
    fault("#include <cuda/std/version>", &build).log(cause!("cccl-moved"), &[AUTO, Followed("include/cccl", moved)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_kernel_template_that_another_file_launches() {
    let patient = Patient::new(&["13.0"], "");
    let kernel = "template <bool B> __global__ void fill(float *x)";
    patient.sandbox.write("fill.cu", format!("{kernel} {{ *x = B; }}\ntemplate __global__ void fill<true>(float *);"));
    let (build, option) = ("nvcc k.cu fill.cu -o out/k", "-static-global-template-stub=false");
    of_source(patient, &format!("{kernel};\nint main() {{ fill<true><<<1, 1>>>(0); }}"), build)
        .log(cause!("template-stub"), &[AUTO, Followed(option, &format!("{build} {option}"))]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_shuffle_without_sync() {
    let for_pascal = "nvcc -fatbin k.cu -o out/k.fatbin -gencode arch=compute_60,code=compute_60";
    of_source(
        Patient::new(&["12.4"], "86"),
        "__global__ void k(int *n) { *n = __shfl_down(*n, 1); }",
        &compile_for("sm_86"),
    )
    .checked()
    .log(cause!("warp-function-without-sync"), &[Followed("arch=compute_60,code=compute_60", for_pascal)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn separate_compilation() {
    let fault = |build: &str| {
        let patient = Patient::new(&["12.4"], "");
        patient.sandbox.write("f.cu", "__device__ int f() { return 1; }");
        of_source(patient, "__device__ int f(); __global__ void k(int *out) { *out = f(); }\nint main() {}", build)
    };
    let whole = "nvcc -dlink -rdc=true k.cu f.cu -o out/k.o";
    fault(COMPILE).log(cause!("device-code-not-relocatable"), &[Followed("-rdc=true", whole)]);
    fault("nvcc -dlink -rdc=true k.cu -o out/k.o").log(cause!("device-link"), &[Followed("each object once", whole)]);

    let lib = tools::cuda("12.4").join("lib");
    let objects = "nvcc -dc k.cu f.cu -odir out";
    fault(&script(&format!("{objects}; g++ out/*.o -L'{}' -lcudart -o out/k", lib.display())))
        .log(cause!("no-device-link"), &[Followed("link with nvcc", &format!("{objects}; nvcc out/*.o -o out/k"))]);
}

/// A C program that calls this function of CUDA's, and is linked with these options.
fn host_program(function: &str, options: &str) -> Fault {
    let patient = Patient::new(&["12.4"], "").with("CUDA_HOME", tools::cuda("12.4"));
    patient
        .sandbox
        .write("main.c", format!("int {function}();\nint main(int count) {{ if (count > 1) {function}(0); }}"));
    Fault::new(patient, &script(&format!("gcc main.c -o out/main {options} $MORE")))
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn the_runtime_in_a_host_link() {
    host_program("cudaFree", "-L$CUDA_HOME/lib64 -lcudart").log(cause!("missing-runtime"), &[AUTO]);
    host_program("cudaFree", "-L/usr/local/cuda/lib64 -lcudart").log(cause!("missing-runtime"), &[AUTO]);
    host_program("cudaFree", "-L$CUDA_HOME/lib")
        .log(cause!("runtime-not-linked"), &[Followed("add -lcudart", "export MORE=-lcudart")]);
    host_program("cudaFree", "-L$CUDA_HOME/lib -lcudart")
        .judged_by("out/main")
        .log(cause!("library-does-not-load"), &[Followed("LD_LIBRARY_PATH", "LD_LIBRARY_PATH=$CUDA_HOME/lib")]);
    host_program("cudaFree", "-I/usr/local/cuda/include -include cuda.h -L$CUDA_HOME/lib -lcudart")
        .log(cause!("missing-runtime-header"), &[AUTO]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn the_driver_in_a_host_link() {
    let stubs = "export LIBRARY_PATH=$CUDA_HOME/targets/x86_64-linux/lib/stubs";
    host_program("cuInit", "-lcuda")
        .log(cause!("missing-driver-library"), &[AUTO, Followed("targets/x86_64-linux/lib/stubs", stubs)]);
    host_program("cuInit", "")
        .after(stubs)
        .log(cause!("driver-not-linked"), &[Followed("add -lcuda", "export MORE=-lcuda")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_header_that_only_gcc_knows_of() {
    let patient = Patient::new(&["12.4"], "");
    patient.sandbox.write("a.cpp", "std::forward_list<int> numbers;");
    let build = "nvcc -c a.cpp -o out/a.o";
    let by_hand = format!("{build} -include forward_list");
    Fault::new(patient, build)
        .log(cause!("header-that-gcc-names"), &[AUTO, Followed("-include forward_list", &by_hand)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn an_object_without_pic_in_a_library() {
    let patient = Patient::new(&["12.4"], "");
    patient
        .sandbox
        .write("Makefile", "out/k.so: out/k.o\n\tg++ -shared $< -o $@\nout/k.o:\n\tnvcc $(MORE) -c k.cu -o $@\n");
    of_source(patient, "int count; int next() { return ++count; }", "make").log(
        cause!("not-position-independent"),
        &[AUTO, Followed("`-Xcompiler=-fPIC`", "export MORE=-Xcompiler=-fPIC")],
    );
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn an_extension_that_is_imported_before_torch() {
    let patient = Patient::new(&["12.4"], "");
    let environment = tools::cached("torch");
    let libraries = tools::site_packages(&environment).join("torch/lib");
    patient.sandbox.write("ops.c", "void *PyInit_ops(void) { return 0; }");
    patient.sandbox.write("use.py", "import ctypes\ntry: ctypes.CDLL('./ops.so')\nexcept OSError: import ops");
    let link = format!("gcc -shared -fPIC ops.c -Wl,--no-as-needed -L'{}' -lc10 -o ops.so", libraries.display());
    Fault::new(patient, &format!("'{}/bin/python' use.py", environment.display()))
        .change(&link)
        .log(cause!("imported-before-torch"), &[Followed("`import torch`", "sed -i '1i import torch' use.py")]);
}
