//! `--auto` loses and changes none of the user's files, whatever they are called.

use std::hash::Hasher;

use super::workspace::{AUTO, ONLY_FOR_75, REBUILD, Workspace, advised_rebuild};
use crate::assert_has;
use crate::support::Run;

const KERNEL_RULE: &str = "k.o: k.cu\n\techo k.o >>ran; nvcc -arch=sm_86 -c $<\n";

/// After a build with CUDA 12.4, each of these has a reason to suspect what the folder holds.
const AFTER_A_CHANGE_OF_TOOLKIT: [&str; 3] = [
    "nvcc-shim run --auto --cuda 12.8 -- make",
    "nvcc-shim run --auto --cuda 13.0 -- make",
    "nvcc-shim run --auto --cuda 12.8 --rebuild -- make",
];
const TOOLKITS: [&str; 3] = ["12.4", "12.8", "13.0"];

#[test]
fn a_mesh_and_a_checked_in_object_outlive_a_change_of_toolkit() {
    let rules = format!(
        "all: k.o scan.obj blob.o\n{KERNEL_RULE}scan.obj: scan.points\n\tcp $< $@\n\
         blob.o: blob.c\n\trm -f $@; no-such-assembler $<\n"
    );
    let files = [("Makefile", &*rules), ("scan.points", "v 0 0 0\n"), ("blob.c", "char blob = 7;\n")];
    let work = Workspace::new(&TOOLKITS, &files);
    work.run(&format!("gcc -c blob.c; {AUTO} make; echo 'v 0 0 1' >>scan.obj"));
    let state = || ["scan.obj", "blob.o"].map(|file| work.state(file));
    let before = state();
    for build in AFTER_A_CHANGE_OF_TOOLKIT {
        let told = work.run(build);
        assert!(state() == before, "{build}\n{told}");
    }
    assert!(work.take_recipes().starts_with("k.o k.o"), "no build made the kernel again");
    work.run("make");
}

#[test]
fn a_prebuilt_object_keeps_its_time_and_so_its_update_is_seen() {
    // The last recipe deletes the object if it looks old even for a moment.
    let rules = format!(
        "all: lib.a\n\tfind . -name '*.o' -path './vendor*' -mtime +30 -delete\n\
         lib.a: k.o vendor.o\n\trm -f $@; ar rc $@ $^\n{KERNEL_RULE}"
    );
    let work = Workspace::new(&TOOLKITS, &[("Makefile", &rules)]);
    work.run(&format!("nvcc {ONLY_FOR_75} -c k.cu -o ../first.o; cp ../first.o vendor.o; {AUTO} make"));
    for (number, build) in AFTER_A_CHANGE_OF_TOOLKIT.into_iter().enumerate() {
        work.run(&format!("rm vendor.o; (cat ../first.o; echo update {number}) >vendor.o; ln -f vendor.o ../twin"));
        let update = work.state("vendor.o");
        let told = work.run(&format!("{build}; ar p lib.a vendor.o | cmp - vendor.o"));
        assert!(work.state("vendor.o") == update && work.state("../twin") == update, "{build}\n{told}");
    }
}

#[test]
fn a_hard_link_to_a_rebuilt_file_keeps_its_time() {
    let rules = format!("k.fatbin: k.cu\n\trm -f $@; nvcc {ONLY_FOR_75} -fatbin $<\n");
    let work = Workspace::new(&["12.4"], &[("Makefile", &rules)]);
    work.run("make; ln k.fatbin ../backup");
    let backup = work.state("../backup");
    work.run(&format!("{REBUILD} make"));
    assert!(work.runs_on("8.6", "k.fatbin"));
    assert!(work.state("../backup") == backup);
}

#[test]
fn a_file_that_the_build_fails_to_make_again_is_put_back() {
    let work = Workspace::new(&["12.4"], &[("Makefile", "k.fatbin: k.cu\n\trm -f $@; no-such-compiler $<\n")]);
    work.run(&format!("nvcc {ONLY_FOR_75} -fatbin k.cu"));
    let before = work.state("k.fatbin");
    for (build, code) in [(AUTO, 0), (REBUILD, 2)] {
        let told = work.shell(&format!("{build} make")).exits(code).stderr;
        assert!(work.state("k.fatbin") == before, "{told}");
    }
    work.run("make");
}

#[test]
fn options_that_only_an_earlier_command_had_are_not_lost() {
    let source =
        "#include <cstdio>\n__global__ void k(REAL *x) { *x = 1; }\nint main() { printf(\"%zu\", sizeof(REAL)); }";
    let rules = "REAL = float\nARCH = sm_86\nall: results.txt\nresults.txt: program\n\t./program >$@\n\
        program: k.cu\n\tnvcc -arch=$(ARCH) -DREAL=$(REAL) $< -o $@\ninstall: program\n\tinstall -D program ../bin/program\n";
    let work = Workspace::new(&["12.4"], &[("Makefile", rules), ("k.cu", source)]);
    work.run("make REAL=double ARCH=sm_90");
    let results = work.state("results.txt");
    for goal in ["install", "", "results.txt"] {
        let told = work.run(&format!("{AUTO} make {goal}"));
        assert_eq!(work.run("./program; ../bin/program"), "88", "{told}");
        assert!(work.state("results.txt") == results, "{told}");
        assert_has!(advised_rebuild(&told), format!("make {goal}").trim_end());
    }
    work.run(&format!("{REBUILD} make REAL=double ARCH=sm_90 install"));
    assert_eq!(work.run("../bin/program"), "8");
    assert!(work.runs_on("8.6", "../bin/program"));
}

#[test]
fn a_build_that_passed_is_not_run_again_for_another_gpus_object() {
    let rules =
        format!("all: k.o\n\techo result >>ran\n{KERNEL_RULE}other.o: k.cu\n\tnvcc {ONLY_FOR_75} -c $< -o $@\n");
    let work = Workspace::new(&["12.4"], &[("Makefile", &rules)]);
    work.run(&format!("{AUTO} make; make other.o"));
    assert_eq!(work.take_recipes(), "k.o result");
    let other = work.state("other.o");
    for build in [AUTO, AUTO, REBUILD] {
        let told = work.run(&format!("{build} make"));
        assert_eq!(work.take_recipes(), "result", "{told}");
        assert!(work.state("other.o") == other, "{told}");
    }
}

/// Earlier versions dated a stale file to 1980 while the command ran, and kept its true time in a ledger.
#[test]
fn a_file_that_an_earlier_version_left_in_1980_gets_its_time_back() {
    let work = Workspace::new(&["12.4"], &[("Makefile", "all: vendor.fatbin\n")]);
    work.run(&format!("nvcc {ONLY_FOR_75} -fatbin k.cu -o vendor.fatbin; touch -d @315705600 vendor.fatbin"));
    let folder = work.machine.sandbox.path("work").display().to_string();
    let mut name = fnv::FnvHasher::default();
    name.write(folder.as_bytes());
    let ledger = include_str!("../../data/format-1/build-folder.json").replace("FOLDER", &folder);
    work.machine.sandbox.write(format!(".cache/nvcc-shim/builds/{:016x}.json", name.finish()), ledger);

    work.run(&format!("{AUTO} make"));
    assert_eq!(work.run("stat -c %Y vendor.fatbin"), "1700000000\n");
}

#[test]
fn asking_make_for_its_rules_runs_no_recipe() {
    let rules = format!("all: k.o\n\t$(MAKE) -C sub && echo result >>ran\n{KERNEL_RULE}");
    let work = Workspace::new(&["12.4", "13.0"], &[("Makefile", &rules), ("sub/Makefile", "all:\n")]);
    work.run("make");
    work.take_recipes();
    for build in [REBUILD, "nvcc-shim run --auto --cuda 13.0 --"] {
        let told = work.run(&format!("{build} make"));
        assert_eq!(work.take_recipes().matches("result").count(), 1, "{build}\n{told}");
    }
}

#[test]
fn a_file_that_is_made_beside_a_stamp_stays_in_the_builds_sight() {
    let compile = format!("nvcc {ONLY_FOR_75} -gencode arch=compute_86,code=sm_86 -c k.cu; touch stamp");
    let rules = format!("all: stamp\n\trm -f lib.a; ar rc lib.a $(wildcard *.o)\nstamp: k.cu\n\t{compile}\n");
    let script = format!("set -e; test -e stamp || {{ {compile}; }}; rm -f lib.a; ar rc lib.a k.o\n");
    for (build, file) in [("make", ("Makefile", &*rules)), ("sh build.sh", ("build.sh", &*script))] {
        let work = Workspace::new(&["12.4"], &[file]);
        work.run(&format!("nvcc-shim run --auto --prune -- {build}"));
        let told = work.run(&format!("{AUTO} {build}"));
        assert_eq!(work.run("ar t lib.a"), "k.o\n", "{told}");
    }
}

#[test]
fn commands_that_differ_by_a_number_are_not_the_same() {
    let compile = format!("nvcc {ONLY_FOR_75} -gencode arch=compute_86,code=sm_86 -fatbin k.cu");
    let script = format!("test -e k.fatbin || {{ {compile}; echo $1 >>ran; }}\n");
    let work = Workspace::new(&["12.4"], &[("build.sh", &script)]);
    let told = work.run(&format!("nvcc-shim run --auto --prune -- sh build.sh 64; {AUTO} sh build.sh 32"));
    assert_eq!(work.take_recipes(), "64", "{told}");
}

#[test]
fn an_archive_keeps_a_member_that_came_from_elsewhere() {
    let compile = "nvcc -gencode arch=compute_86,code=sm_86 -c k.cu";
    for rules in [
        format!("lib.a: k.o\n\tar r $@ k.o\nk.o: k.cu\n\t{compile}\n"),
        format!("lib.a: k.cu\n\t{compile}; ar r $@ k.o; rm k.o\n"),
    ] {
        let work = Workspace::new(&["12.4"], &[("Makefile", &rules), ("vendor.c", "int seven = 7;")]);
        work.run("gcc -c vendor.c; ar rc lib.a vendor.o; rm vendor.*; sleep 0.05; touch k.cu");
        work.run(&format!("{AUTO} make; MOCK_GPUS=75 {AUTO} make"));
        assert_eq!(work.run("ar t lib.a"), "vendor.o\nk.o\n");
        assert!(!work.path("k.o").exists() || work.runs_on("7.5", "lib.a"));
    }
}

#[test]
fn makes_dry_run_empties_no_included_file() {
    let rules = format!(
        "{KERNEL_RULE}include flags.mk\nflags.mk: list\n\tfor name in $$(cat list); do echo $$name=1; done >$@\n"
    );
    let work = Workspace::new(&["12.4"], &[("Makefile", &rules), ("list", "A")]);
    work.run(&format!("make; sleep 0.05; echo A B >list; {REBUILD} make"));
    assert_eq!(work.read("flags.mk"), "A=1\nB=1\n");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn cmake_keeps_its_options_when_a_bare_nvcc_leads_to_the_shim_and_back() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\noption(MINE \"\" OFF)\n";
    let work = Workspace::new(&["12.4"], &[("CMakeLists.txt", lists)]);
    for (folder, first, second) in [("one", "", AUTO), ("other", AUTO, "")] {
        let configure = format!("cmake -B {folder} -DCMAKE_CUDA_COMPILER=nvcc -DMINE=ON");
        work.run(&format!("{first} {configure}; {second} {configure}"));
        assert_has!(work.read(&format!("{folder}/CMakeCache.txt")), "MINE:BOOL=ON");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn an_object_with_unknown_options_keeps_a_toolkit_that_can_serve() {
    let work =
        Workspace::new(&["11.8", "12.8"], &[("Makefile", "all: k.o\n\tnvcc -lib k.o\nk.o:\n\tnvcc $(MINE) -c k.cu\n")]);
    work.run("make MINE=-DREAL=double");
    let before = work.state("k.o");
    assert_has!(work.run(&format!("MOCK_GPUS=120 {AUTO} make")), "using CUDA 11.8");
    assert!(work.state("k.o") == before);
}
