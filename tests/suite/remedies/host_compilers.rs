//! A host compiler or a glibc that the toolkit fails with.

use super::fault::Fault;
use super::fault::Fix::{Followed, NotRun};
use super::{AUTO, COMPILE, RUN, script};
use crate::doctor::{Patient, with_the_systems_gcc};
use crate::support::tools;

/// CUDA 11.2, which works with none of the system's compilers.
pub fn with_no_gcc_that_works(mut patient: Patient) -> Patient {
    patient.folders.push(with_the_systems_gcc(&patient.sandbox, "11.2"));
    patient
}

/// Puts a gcc 9 on PATH, under names that no build takes by itself.
pub fn install_gcc_9() -> String {
    format!("PATH=$PATH:'{}'", tools::cuda("11.2").join(".host/bin").display())
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_gcc_that_is_too_new() {
    let mut patient = Patient::new(&[], "");
    tools::system("g++-11");
    patient.folders.push(with_the_systems_gcc(&patient.sandbox, "11.8"));
    Fault::new(patient, COMPILE).doctor(finding!(HostCompiler), &[AUTO, RUN]).log(cause!("gcc-too-new"), &[AUTO]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_variable_that_names_a_bad_compiler() {
    let build = format!("{COMPILE} -ccbin \"$CUDAHOSTCXX\"");
    let fault = |compiler| Fault::new(Patient::new(&["11.8"], "").with("CUDAHOSTCXX", compiler), &build);
    fault("/usr/bin/g++").doctor(finding!(HostCompiler), &[AUTO, RUN]);
    let installed = format!("CUDAHOSTCXX='{}'", tools::system("g++-11").display());
    fault("/no/g++").log(cause!("no-host-compiler"), &[AUTO, Followed("install g++", &installed)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn the_libraries_of_host_compilers() {
    let fault = |build: &str| {
        let patient = Patient::new(&["12.4"], "");
        patient.sandbox.write("main.cpp", "int main() { try { throw 1; } catch (int) {} }");
        patient.sandbox.write("random.c", "#include <stdlib.h>\nint main() { return !arc4random(); }");
        Fault::new(patient, &script(build))
    };
    fault("gcc main.cpp -o out/main $MORE")
        .log(cause!("standard-library-not-linked"), &[Followed("add -lstdc++", "export MORE=-lstdc++")]);
    fault("gcc -shared -fPIC random.c -o out/librandom.so; $CC out/librandom.so -o out/main")
        .after(&format!("{}; export CC=x86_64-conda-linux-gnu-gcc", install_gcc_9()))
        .log(cause!("mixed-compilers"), &[Followed("at one gcc, the newer", "CC=gcc")]);

    let older = "mkdir -p old; echo 'OLD {};' >old/versions
        gcc -shared -xc /dev/null -Wl,--version-script=old/versions -o old/libstdc++.so.6";
    let preload = "export LD_PRELOAD=$(g++ -print-file-name=libstdc++.so.6)";
    fault("g++ main.cpp -o out/main")
        .after(older)
        .judged_by("LD_LIBRARY_PATH=old out/main")
        .log(cause!("older-standard-library"), &[Followed("LD_PRELOAD", preload)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_variable_that_names_no_compiler() {
    Fault::new(Patient::new(&["12.4"], "").with("CXX", "g++-99"), &script("${CXX:-g++} -E -x c++ k.cu -o out/k.ii"))
        .doctor(finding!(HostCompiler), &[typed!("unset CXX")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn no_gcc_that_works() {
    let fetched = NotRun("run --auto --", "the auto suite fetches a gcc");
    let installed = format!("{}; nvcc-shim run --auto -- <your build>", install_gcc_9());
    Fault::new(with_no_gcc_that_works(Patient::new(&[], "")), COMPILE)
        .doctor(finding!(HostCompiler), &[fetched, Followed("install gcc 10 or older", &installed)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_gcc_that_is_forced_on_nvcc() {
    let patient = with_no_gcc_that_works(Patient::new(&[], ""));
    patient.sandbox.write("k.cu", "#include <functional>\n");
    let older = format!("{COMPILE} -ccbin x86_64-conda-linux-gnu-g++");
    let unforced = "unset NVCC_PREPEND_FLAGS; nvcc-shim run --auto -- <your build>";
    Fault::new(patient.with("NVCC_PREPEND_FLAGS", "-allow-unsupported-compiler"), COMPILE)
        .after(&install_gcc_9())
        .doctor(finding!(HostCompiler), &[Followed("take -allow-unsupported-compiler out", unforced)])
        .log(cause!("host-compiler-headers"), &[Followed("run --auto --", unforced), Followed("an older gcc", &older)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_glibc_that_is_too_new() {
    let headers = tools::cached("glibc-2.41").join("include");
    // conda's own gcc has an old C library of its own.
    Fault::new(Patient::new(&["12.4"], "").with("NVCC_PREPEND_FLAGS", "-ccbin=g++"), COMPILE)
        .with_own_mounts()
        .after(&format!("mount -t overlay overlay -o lowerdir='{}':/usr/include /usr/include", headers.display()))
        .doctor(finding!(GlibcTooNew), &[AUTO, RUN])
        .log(cause!("glibc"), &[AUTO, RUN]);
}
