//! Builds that name an nvcc which isn't there.

use super::parts::after;
use super::workspace::{AUTO, Workspace};
use crate::assert_has;
use crate::support::{Run, tools};

#[test]
fn each_sub_make_gets_our_nvcc_however_it_is_started() {
    for make in ["$(MAKE)", "make"] {
        let top = format!("all:\n\tcd a; {make}\n\tcd b; {make}\n\tcd c; {make}\n");
        let files = [
            ("Makefile", &*top),
            ("common/make.config", "CUDA_DIR = /no/cuda\n"),
            ("a/Makefile", "include ../common/make.config\nCC := $(CUDA_DIR)/bin/nvcc\nall:\n\t$(CC) -V\n"),
            ("b/Makefile", "CC = /no/cuda/bin/nvcc -V\nall:\n\t$(CC)\n"),
            ("c/Makefile", "all:\n\ttest $(CC) = cc\n"),
        ];
        let told = Workspace::new(&["12.4"], &files).run(&format!("{AUTO} make"));
        assert_eq!(told.matches("release 12.4").count(), 2, "{told}");
    }
}

/// Does to the first place what the report's fix says.
fn follow(fix: &str, workspace: &Workspace) {
    let (file, line) = fix.split([' ', ',']).next().unwrap().split_once(':').unwrap();
    let (old, new) = (after(" names ", fix).split([',', ';']).next().unwrap(), fix.split('`').nth(1).unwrap());
    workspace.run(&format!("sed -i '{line}s|{old}|{new}|' {file}"));
}

#[test]
fn where_it_cannot_be_mended_the_report_names_the_line_to_change() {
    let by_variable = "#!/bin/sh\n# /no/cuda/bin/nvcc\nSDK=/no/cuda\n\"${SDK}\"/bin/nvcc -V\n";
    for (command, file, content, place) in [
        ("make", "Makefile", "all:\n\t/no/cuda/bin/nvcc -V\n", "Makefile:2 "),
        ("sh build.sh", "build.sh", "set -e\n/no/cuda/bin/nvcc -V\necho done\n", "build.sh:2 "),
        ("./compile", "compile", by_variable, "compile:3 "),
        ("sh all.sh", "more/part.sh", "/no/cuda/bin/nvcc -V\n", "more/part.sh:1 "),
    ] {
        let others = [("a/result.txt", "/no/cuda/bin/nvcc -c k.cu\n"), ("all.sh", "cd more && sh part.sh\n")];
        let workspace = Workspace::new(&["12.4"], &[&others[..], &[(file, content)]].concat());
        let build = format!("chmod +x {file}; {AUTO} {command}");
        let told = workspace.shell(&build).fails().stderr;
        let fix = after("fix: ", &told);
        assert!(fix.starts_with(place), "{told}");
        follow(fix, &workspace);
        assert_has!(workspace.run(&build), "release 12.4");
    }
    let careless = Workspace::new(&["12.4"], &[("build.sh", "/no/cuda/bin/nvcc -V\necho done\n")]);
    assert_has!(careless.run(&format!("{AUTO} sh build.sh")), "build.sh:1 names /no/cuda/bin/nvcc");
}

/// Each project is first configured without us, on a machine with no nvcc.
#[test]
#[ignore = "tests/run.sh auto"]
fn cmake_gets_our_nvcc_in_a_folder_that_has_failed_without_one() {
    tools::machine_without_cuda();
    let (old, new) = (tools::system("cmake"), tools::program("build-tools", "cmake"));
    let set = "set(CMAKE_CUDA_COMPILER /no/cuda/bin/nvcc)";
    let forced = "set(SDK /no/cuda)\nset(CMAKE_CUDA_COMPILER ${SDK}/bin/nvcc CACHE FILEPATH \"\" FORCE)";
    for (cmake, start, options) in [
        (&new, format!("{set}\nproject(p CUDA)"), ""),
        (&old, format!("project(p NONE)\n{forced}\nenable_language(CUDA)"), ""),
        (&new, format!("project(p CUDA)\n{set}"), "-DCMAKE_CUDA_COMPILER=/no/cuda/bin/nvcc"),
        (&old, "project(p CUDA)".to_owned(), ""),
        (&old, "project(p CUDA)".to_owned(), "-UCMAKE_CUDA_COMPILER"),
    ] {
        let lists = format!("cmake_minimum_required(VERSION 3.20)\n{start}\nadd_library(k OBJECT k.cu)\n");
        let workspace = Workspace::new(&["12.4"], &[("CMakeLists.txt", &lists)]);
        let cmake = cmake.display();
        let configure = format!("{cmake} -B out {options}");
        workspace.shell(&format!("PATH=/usr/bin:/bin {configure} -DMINE=1")).fails();
        let mut build = format!("{AUTO} {configure}");
        if options.starts_with("-U") {
            // An nvcc that doesn't work leaves the empty list of targets.
            workspace.shell(&format!("{configure} -DCMAKE_CUDA_COMPILER=/no/nvcc || {configure} 2>log")).fails();
            let advice = workspace.shell("nvcc-shim doctor --log log").exits(1).stdout;
            assert_has!(advice, "CMAKE_CUDA_ARCHITECTURES is empty");
            build = after("fix: ", &advice).replace("<your build>", &configure);
        }
        let told = workspace.run(&format!("{build}; touch CMakeLists.txt; {cmake} --build out"));
        assert!(!told.contains("went around") && !told.contains("running the command again"), "{told}");
        assert_has!(workspace.read("out/CMakeCache.txt"), "MINE:UNINITIALIZED=1");
    }
}
