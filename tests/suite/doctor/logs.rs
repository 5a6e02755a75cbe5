//! `doctor --log`, on the output of builds that really fail.

use std::path::Path;

use serde_json::Value;

use super::log_causes::assert_every_form_reads_alike;
use super::{text, with_the_systems_gcc};
use crate::support::{Part, Run, Sandbox, tools};
use crate::{assert_has, in_core_and_matrix};

/// The log's one finding, which must be the same in every saved form.
#[track_caller]
pub fn diagnosis(sandbox: &Sandbox, log: &str, id: &str, mends: &str) -> String {
    let report = sandbox.manager("doctor --json --log").arg(sandbox.write("build.log", log)).exits(1).json();
    let findings = report["findings"].as_array().unwrap();
    let found: Vec<_> =
        findings.iter().map(|finding| (text(&finding["id"]), finding["shim_mends"].as_str().unwrap_or(""))).collect();
    assert_eq!(found, [(id, mends)], "{log}");
    assert_every_form_reads_alike(log);
    Value::to_string(&findings[0])
}

fn ninja_log(sandbox: &Sandbox, nvcc: &Path, flags: &str) -> String {
    let rules = format!(
        "rule cuda\n  command = '{}' -c $in -o $out {flags}\nbuild a.o: cuda k.cu\nbuild b.o: cuda k.cu\n",
        nvcc.display()
    );
    sandbox.write("build.ninja", rules);
    sandbox.command(tools::system("ninja")).line("-v -k 0").fails().both()
}

fn nvccs_own_failures(part: Part) {
    let sandbox = Sandbox::new();
    let log_of = |nvcc: &Path, flags: &str| match part {
        Part::Core => sandbox.command(nvcc).line("-c k.cu").line(flags).fails().both(),
        Part::Matrix => ninja_log(&sandbox, nvcc, flags),
    };
    let rows = [
        ("11.2", "-gencode arch=compute_89,code=sm_89", "unsupported-arch", "yes", "CUDA 11.8 is the first"),
        ("12.4", "-arch=sm_120", "unsupported-arch", "yes", "CUDA 12.8 is the first"),
        ("13.0", "-arch=sm_52", "unsupported-arch", "sometimes", "CUDA 12.9 is the last"),
        ("11.8", "-arch=sm_90a", "unsupported-arch", "sometimes", "CUDA 12.0 is the first"),
        ("12.4", "-gencode arch=compute_,code=sm_", "unsupported-arch", "no", "detection probably failed"),
        ("11.8", "-std=c++20", "option-too-new", "no", "CUDA 12.0 or newer"),
        ("12.4", "--compress-mode=size", "option-too-new", "no", "CUDA 12.8 or newer"),
        ("12.4", "-Dint=missing", "other-error", "no", ": error: expected a"),
    ];
    // Every row is also read as ninja prints it.
    let rows = if part == Part::Core { part.rows(rows, |row| row.0) } else { rows.to_vec() };
    for (version, flags, id, mends, detail) in rows {
        let log = log_of(&tools::nvcc(version), flags);
        assert_has!(diagnosis(&sandbox, &log, id, mends), detail);
    }
    let refused = log_of(&sandbox.shim(&tools::nvcc("12.4")), "-arch=sm_120a");
    assert_has!(diagnosis(&sandbox, &refused, "refused", "no"), "sm_120a");
}
in_core_and_matrix!(nvccs_own_failures);

#[test]
fn the_shims_own_notices_are_no_cause() {
    let sandbox = Sandbox::new();
    let mut compile = sandbox.command(sandbox.shim(&tools::nvcc("12.4")));
    let log = compile.env("NVCC_SHIM_GPUS", "8.6").line("-c k.cu -arch=sm_120 -Dint=missing").fails().stderr;
    assert_has!(log, "no kernel image");
    diagnosis(&sandbox, &log, "other-error", "no");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_gcc_that_is_too_new() {
    let sandbox = Sandbox::new();
    let log = ninja_log(&sandbox, &with_the_systems_gcc(&sandbox, "11.8").join("nvcc"), "");
    assert_has!(diagnosis(&sandbox, &log, "host-compiler", "sometimes"), "gcc up to 11", "run --auto");
}

/// These arise only on a GPU, so the words come from the real cudart.
#[test]
fn failures_at_run_time() {
    let sandbox = Sandbox::new();
    for (error, id) in
        [("cudaErrorNoKernelImageForDevice", "no-kernel-image"), ("cudaErrorUnsupportedPtxVersion", "driver-too-old")]
    {
        sandbox.write(
            "say.cu",
            format!("#include <cstdio>\nint main() {{ printf(\"CUDA error: %s\\n\", cudaGetErrorString({error})); }}"),
        );
        sandbox.command(tools::nvcc("12.4")).line("say.cu -o say").ok();
        diagnosis(&sandbox, &sandbox.command(sandbox.path("say")).ok().stdout, id, "sometimes");
    }
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn it_does_not_guess_at_a_cause_that_ninja_was_not_shown() {
    let sandbox = Sandbox::new();
    let log = ninja_log(&sandbox, &tools::nvcc("12.4"), "-arch=sm_120 2>/dev/null");
    assert_has!(diagnosis(&sandbox, &log, "cause-not-in-log", ""), "not in the log", "2>&1");
}

#[test]
fn a_log_with_no_failure_and_one_that_is_missing() {
    let sandbox = Sandbox::new();
    assert_has!(sandbox.manager("doctor --log k.cu").ok().stdout, "no failure");
    assert_has!(sandbox.manager("doctor --log missing").exits(1).stderr, "cannot read missing");
}

#[test]
fn a_log_larger_than_the_memory_limit_streams_from_standard_input() {
    let sandbox = Sandbox::new();
    let code =
        "{ head -c 80M /dev/zero; echo 'no kernel image is available'; } | (ulimit -v 65536; nvcc-shim doctor --log -)";
    assert_has!(
        sandbox.shell("bash", &[], code).exits(1).stdout,
        "error: the program has no code for this GPU",
        "The shim may mend this"
    );
}

#[test]
fn a_compressed_log_is_refused_with_a_command_that_reads_it() {
    let sandbox = Sandbox::new();
    sandbox.write("-my build.log", "nvcc: command not found\n");
    sandbox.shell("sh", &[], "gzip -- '-my build.log'").ok();
    let refusal = sandbox.manager("doctor").arg("--log=-my build.log.gz").exits(1).stderr;
    assert_has!(refusal, "compressed with gzip");
    let hint = refusal.split_once("hint: ").unwrap().1;
    assert_has!(sandbox.shell("sh", &[], hint).exits(1).stdout, "found no CUDA toolkit");
}

#[test]
fn a_real_build_with_warnings_and_rewrites_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("error.cu", "__global__ void k() {\nerror: int cudaThreadExit, error;\n}\n");
    let mut compile = sandbox.command(sandbox.shim(&tools::nvcc("12.4")));
    let log = compile.line("-v -c error.cu -arch=sm_120 -Xcompiler -Wall,-Werror=format").ok().both();
    assert_has!(log, "warning", "nvcc-shim: CUDA 12.4 has no");
    sandbox.manager("doctor --log").arg(sandbox.write("build.log", log)).ok();
}

#[test]
fn a_build_that_went_around_the_shim_is_not_sent_back_to_it() {
    let (sandbox, nvcc) = (Sandbox::new(), tools::nvcc("12.4"));
    let build = format!("nvcc -ptx k.cu -arch=sm_120 && '{}' -ptx k.cu -arch=sm_120", nvcc.display());
    let log = sandbox.run(&nvcc).args(["sh", "-c", &build]).fails().both();
    let finding = diagnosis(&sandbox, &log, "unsupported-arch", "no");
    assert_has!(finding, "went around it");
    assert!(!finding.contains("nvcc-shim run"), "{finding}");
}

#[test]
fn faults_in_source_and_in_links() {
    let sandbox = Sandbox::new();
    sandbox.write("texture.cu", "texture<float, 1> samples;");
    sandbox.write("thread.cu", "int main() { cudaThreadSynchronize(); }");
    sandbox.write("clock.cu", "int rate(cudaDeviceProp gpu) { return gpu.clockRate; }");
    sandbox.write("calls.cu", "__device__ int f(); __global__ void k(int *out) { *out = f(); }\nint main() {}");
    sandbox.write("sparse.cu", "#include <cusparse.h>");
    for (version, flags, id, detail) in [
        ("12.4", "-ptx texture.cu", "removed-from-cuda", "--cuda '<12'"),
        ("13.0", "-ptx thread.cu", "removed-from-cuda", "-DcudaThreadSynchronize=cudaDeviceSynchronize"),
        ("13.0", "-ptx clock.cu", "removed-from-cuda", "cudaDeviceProp::clockRate"),
        ("12.4", "-cubin calls.cu", "device-link", "needs separate compilation"),
        ("12.4", "-rdc=true calls.cu", "device-link", "exactly one definition"),
        ("12.4", "-ptx sparse.cu", "missing-header", "--libraries cusparse"),
    ] {
        let log = sandbox.command(tools::nvcc(version)).line(flags).fails().both();
        assert_has!(diagnosis(&sandbox, &log, id, "no"), detail);
    }
}

/// Each mistake stands beside a name that a table has.
#[test]
fn a_real_mistake_asks_for_no_mend() {
    let sandbox = Sandbox::new();
    let mistakes = "#include <cfloat>\n#include <cstdint>\n#include <vector>\n\
        struct Hidden;\n\
        int a() { std::vector<int> v; return Typo::size(v); }\n\
        std::vector<int> Typo::b();\n\
        void c(std::vector<int> v) { Hidden hidden; }\n\
        float d() { return FLT_MAXX + count; }\n\
        uint32_t e() { return \"FLT_MAX\"; }\n\
        int f(std::vector<int> v) { return v.sort(); }\n\
        struct G : Base<int> { std::vector<int> v; };\n\
        void h() { std::vectr<int> v; cudaDeviceSynchronise(); }\n\
        int i() { uint32_t n = 1 return n; }\n\
        \tvoid j(std::vector<int> v) {\t\tTypo::k(); }\n";
    sandbox.write("wrong.cu", mistakes);
    for mut compile in [sandbox.command(tools::nvcc("12.8")), sandbox.command("g++")] {
        let language = if compile.get_program() == "g++" { "-x c++" } else { "-x cu" };
        let log = compile.line(language).line("-c wrong.cu").fails().both();
        assert!(nvcc_shim::diagnose::diagnose(log.as_bytes()).unwrap().lessons().is_empty(), "{log}");
        diagnosis(&sandbox, &log, "other-error", "no");
    }
}

#[test]
fn make_in_other_languages() {
    let sandbox = Sandbox::new();
    sandbox.write("Makefile", "all:\n\t/no/cuda/bin/nvcc k.cu\n");
    for language in ["de", "es", "fr", "ja", "ru", "zh_CN"] {
        let log = sandbox.command("make").env("LC_ALL", "C.UTF-8").env("LANGUAGE", language).fails().both();
        let told = sandbox.manager("doctor --log").arg(sandbox.write("build.log", log)).exits(1).stdout;
        assert_has!(told, "there is no nvcc at /no/cuda/bin/nvcc");
    }
}

#[test]
#[ignore = "tests/run.sh builds"]
fn build_tools_that_find_no_toolkit() {
    tools::machine_without_cuda();
    let sandbox = Sandbox::new();
    let project = |folder: &str, rest: &str| {
        sandbox.write(format!("{folder}/CMakeLists.txt"), format!("cmake_minimum_required(VERSION 3.18)\n{rest}"))
    };
    project("language", "project(a CUDA)");
    project("package", "project(a C)\nfind_package(CUDAToolkit REQUIRED)");
    project("old", "project(a C)\nfind_package(CUDA REQUIRED)");
    project("optional", "project(a C)\nfind_package(CUDAToolkit)\nfind_package(CUDA)");
    sandbox.write("meson.build", "project('a', 'cuda')");
    sandbox.write("Makefile", "bare:\n\tnvcc k.cu\nby-path:\n\t/usr/local/cuda/bin/nvcc k.cu\n");
    let tools = tools::cached("build-tools").join("bin");
    let run = |code: &str| sandbox.shell("sh", &[&tools], code);

    let by_cmake = ["language", "package", "old"].map(|folder| format!("cmake -S {folder} -B {folder}/build"));
    let others = ["meson setup build", "make bare", "make by-path", "nvcc", "bash -c nvcc", "env nvcc"];
    for code in by_cmake.iter().map(String::as_str).chain(others) {
        assert_has!(diagnosis(&sandbox, &run(code).fails().both(), "no-toolkit", "no"), "run --auto");
    }
    let log = run("cmake -S optional -B optional/build 2>&1").ok().stdout;
    assert_has!(sandbox.manager("doctor --log").arg(sandbox.write("build.log", log)).ok().stdout, "no failure");
}

#[test]
fn a_shell_or_make_that_gives_up_is_a_failure() {
    let sandbox = Sandbox::new();
    let findings = |log: &str| sandbox.manager("doctor --log").arg(sandbox.write("build.log", log)).done();
    for (log, expected) in [
        ("nvcc -c k.cu\nKilled\n", "lack of memory"),
        ("bash: line 1: 19011 Killed                  nvcc -c k.cu\n", "lack of memory"),
        ("Makefile:2: *** missing separator.  Stop.\n", "first is: Makefile:2: *** missing separator."),
        ("sh: 1: cmakee: not found\n", "first is: sh: 1: cmakee: not found"),
        ("sh: 1: ./k.cu: Permission denied\n", "first is: sh: 1: ./k.cu"),
        ("bash: ./tool: cannot execute binary file: Exec format error\n", "first is: bash: ./tool"),
        ("make: foo: No such file or directory\nmake: *** [Makefile:2: all] Error 127\n", "first is: make: foo"),
        ("mingw32-make.exe: *** [all] Error 2\n", "The cause is not in the log"),
    ] {
        let done = findings(log);
        assert_eq!(done.code, Some(1), "{log}");
        assert_has!(done.stdout, expected);
    }
    assert_eq!(findings("sh: 1: git: not found\nnvcc -c k.cu\n").code, Some(0));
}

#[test]
fn a_pytorch_that_must_go_decides_the_fix_for_its_mismatch() {
    let sandbox = Sandbox::new();
    for (nvcc, pytorch, requirement) in [("13.0", "12.6", "torch>=2.11,"), ("12.8", "11.8", "torch>=2.8,")] {
        let log = format!(
            "with CUDA capability sm_120 is not compatible with the current PyTorch installation.\n\
             The detected CUDA version ({nvcc}) mismatches the version that was used to compile\nPyTorch ({pytorch})."
        );
        let told = sandbox.manager("doctor --log").arg(sandbox.write("build.log", log)).exits(1).stdout;
        assert_has!(told, requirement, "fix: nvcc-shim run --auto -- ");
        assert_eq!((told.matches("pip install").count(), told.contains("--cuda")), (1, false), "{told}");
    }
}
