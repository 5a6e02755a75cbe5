//! Which parts a build gets, when, and from where.

use super::Machine;
use super::channels::{on_both_routes, with_small_channel};
use super::downloads::{STORE, stored};
use crate::assert_has;
use crate::support::{Run, tools};

const AUTO: &str = "nvcc-shim run --auto --";

/// The rest of the first line that has these words.
#[track_caller]
pub fn after<'a>(words: &str, told: &'a str) -> &'a str {
    told.lines().find_map(|line| line.split_once(words)).unwrap_or_else(|| panic!("no {words:?} in:\n{told}")).1
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_fetched_toolkit_has_what_the_project_names_and_no_package_stays_in_a_cache() {
    tools::machine_without_cuda();
    on_both_routes(|machine| {
        let machine = with_small_channel(machine).with("MOCK_VERSION", 12040);
        machine.sandbox.write("p/README.md", "Link with -lnppc.");
        machine.sandbox.write("p/src/k.cu", "// This is as fast as NPP.\n#if __has_include(<curand.h>)\n#endif\n");
        machine.sandbox.write("p/Makefile", "all:\n\t@ls $(CUDA_HOME)/include\n");
        let done = machine.shell(&format!("cd p; {AUTO} make; {AUTO} true")).ok();
        assert_has!(done.stderr, "CUDA from 12.0 to 12.4 with curand from");
        assert!(done.stdout.contains("curand.h") && !done.stdout.contains("npp.h"), "{}", done.stdout);
        assert_eq!(stored(&machine), ["cuda-12.4"]);
        let copies = "find . -path ./packages -prune -o -path ./channel -prune -o -type f \\( -name curand.h -o -name '*.bz2' \\) -print";
        assert_eq!(machine.shell(copies).ok().stdout, format!("./{STORE}/cuda-12.4/include/curand.h\n"));

        machine.sandbox.write("p/extra.mk", "HAS_NPP = $(wildcard $(CUDA_HOME)/include/npp.h)\n");
        assert_has!(machine.shell(&format!("cd p; {AUTO} make")).ok().stdout, "npp.h");
        let unseen = machine.shell(&format!("cd p; {AUTO} python3 -m pip install some-package")).fails().stderr;
        assert_has!(unseen, "fetching cublas, cufft, cusolver, cusparse, nvrtc for CUDA 12.4");
    });
}

/// Packs a wheel with these requirements and one header, into the folder `wheels`.
fn pack_wheel(machine: &Machine, name: &str, requirements: &str, header: &str) {
    let write = |file: &str, content: &str| machine.sandbox.write(format!("tmp/{name}/{file}"), content);
    let about = format!("{name}-12.4.1.dist-info");
    write(
        &format!("{about}/METADATA"),
        &format!("Metadata-Version: 2.1\nName: {name}\nVersion: 12.4.1\n{requirements}"),
    );
    write(&format!("{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    write(&format!("{about}/RECORD"), "");
    write(header, "from_a_wheel\n");
    let pack = format!("python3 -m zipfile -c ../../wheels/{name}-12.4.1-py3-none-any.whl *");
    machine.shell(&format!("mkdir -p wheels; cd tmp/{name}; {pack}")).ok();
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_part_that_the_channel_lacks_comes_from_another_minor_or_a_wheel_or_is_not_advised_again() {
    let mut machine =
        with_small_channel(Machine::new(&["12.4"], "86").with_micromamba()).with("PIP_FIND_LINKS", "wheels");
    machine.folders.push(tools::cached("pip").join("bin"));
    let extra = "Provides-Extra: cufft\nRequires-Dist: nvidia-cufft-cu12; extra == 'cufft'\n";
    pack_wheel(&machine, "cuda_toolkit", extra, "empty");
    pack_wheel(&machine, "nvidia_cufft_cu12", "", "nvidia/cufft/include/cufft.h");
    pack_wheel(&machine, "nvidia_nccl_cu12", "", "nvidia/nccl/include/nccl.h");
    let build = |header: &str| {
        machine.sandbox.write("main.cpp", format!("#include <{header}>\n"));
        machine.shell(&format!("{AUTO} g++ -E main.cpp"))
    };
    assert_has!(build("nvml.h").ok().stderr, "fetching nvml for CUDA 12.6");
    for header in ["cufft.h", "nccl.h"] {
        assert_has!(build(header).ok().both(), "from Python's index", "from_a_wheel");
    }
    // NVRTC of 12.6 would make PTX that a driver for 12.4 can't read.
    let told = build("nvrtc.h").fails().stderr;
    assert_has!(told, "cannot fetch nvrtc for CUDA 12.4", "name another release with --cuda");
    assert!(!told.contains("--libraries") && !told.contains("running the command again"), "{told}");
    assert_eq!(stored(&machine), ["cufft", "nccl", "nvml"].map(|part| format!("libraries-12.4-{part}")));
}

#[test]
fn a_header_that_has_include_skips_is_lent() {
    let machine = Machine::new(&["12.4"], "86");
    machine.write_wheel("nvtx", "nvtx3/nvToolsExt.h", "int nvtxRangePop();");
    let source =
        "#if __has_include(<nvtx3/nvToolsExt.h>)\n#include <nvtx3/nvToolsExt.h>\n#endif\nint n = nvtxRangePop();";
    machine.sandbox.write("main.cu", source);
    let build = "nvcc -ptx main.cu";
    machine.shell(&format!("{build} 2>log")).fails();
    let advice = machine.shell("nvcc-shim doctor --log log").exits(1).stdout;
    let fix = after("fix: ", &advice).replace("<your build>", build);
    for command in [format!("{AUTO} {build}"), fix] {
        machine.shell(&format!("PYTHONPATH=$PWD/site {command}")).ok();
    }
}

#[test]
fn a_program_that_loads_a_fetched_library_by_name_gets_the_line_that_starts_it() {
    let machine = Machine::new(&["12.4"], "86");
    let download = format!("{STORE}/libraries-12.4-curand-nvrtc");
    let marker = r#"{"format":1,"kind":"libraries","cuda":"12.4","libraries":["curand","nvrtc"]}"#;
    machine.sandbox.write(format!("{download}/.nvcc-shim-fetched"), marker);
    for name in ["curand", "nvrtc"] {
        machine.sandbox.write(format!("{download}/include/{name}.h"), "");
        let library = machine.sandbox.write(format!("{download}/lib/lib{name}.so"), "");
        machine.sandbox.command("gcc").line("-shared -xc /dev/null -o").arg(library).ok();
    }
    // The second library must stay out of sight, where it can hide none of the program's own.
    let source = "#include <dlfcn.h>\n#include <stdio.h>\nint main(int count, char **words) {\n\
        if (!dlopen(\"libnvrtc.so\", RTLD_NOW)) return puts(dlerror());\nreturn dlopen(words[1], RTLD_NOW) != 0; }";
    machine.sandbox.write("main.c", source);
    let program = "./a.out libcurand.so";
    let built = machine.shell(&format!("{AUTO} nvcc main.c -ldl")).ok().stderr;
    let ran = machine.shell(&format!("{AUTO} {program} >log")).fails().stderr;
    let advice = machine.shell("nvcc-shim doctor --log log").exits(1).stdout;
    for line in [after("where to look: ", &built), after("where to look: ", &ran), after("fix: ", &advice)] {
        machine.shell(&line.replace("<your program>", program)).ok();
    }
}

#[test]
fn cudarcs_check_gets_an_older_minor() {
    let machine = Machine::new(&["12.8", "12.4"], "86");
    let check = "case $(nvcc --version) in *'release 12.8'*) ;; *) exit 0;; esac\n\
        echo 'thread main panicked at /src/cudarc-0.12.1/build.rs:85:14:'\n\
        echo 'Unsupported cuda toolkit version: `12.8`. Please raise a github issue.'; exit 101";
    machine.sandbox.script("tools/cargo", check);
    machine.shell("tools/cargo build >log").fails();
    let advice = machine.shell("nvcc-shim doctor --log log").exits(1).stdout;
    machine.shell(&after("fix: ", &advice).replace("<your build>", "tools/cargo build")).ok();
    assert_has!(
        machine.shell(&format!("{AUTO} tools/cargo build")).ok().stderr,
        "wants CUDA <=12.6",
        "using CUDA 12.6 or older"
    );
}
