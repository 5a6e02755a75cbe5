//! A project that shows no CUDA, or has no toolkit to use, is built as it would be without the shim.

use super::workspace::{AUTO, Workspace, advised_rebuild};
use crate::assert_has;
use crate::support::{KERNEL, Run, tools};

const FAILS_WITH_THE_SHIM: &str =
    "#if __has_include(<cuda_runtime.h>)\n#error the shim is in sight\n#endif\nint main() {}\n";

fn plain_project(toolkits: &[&str], files: &[(&str, &str)]) -> Workspace {
    let work = Workspace::new(toolkits, files);
    std::fs::remove_file(work.path("k.cu")).unwrap();
    work
}

#[test]
fn a_project_with_no_cuda_needs_no_toolkit_and_sees_none() {
    for toolkits in [&[][..], &["12.4"]] {
        let work = Workspace::new(toolkits, &[("Makefile", "main:\n"), ("main.cpp", FAILS_WITH_THE_SHIM)]);
        assert_has!(work.run(&format!("rm k.cu; {AUTO} make; ./main")), "it ran without the shim");
    }
}

#[test]
fn a_project_whose_sources_alone_need_the_toolkit_gets_it_after_one_failure() {
    let work =
        Workspace::new(&["12.4"], &[("Makefile", "main:\n"), ("main.cpp", "#include <cuda.h>\nint main() {}\n")]);
    assert_has!(work.run(&format!("rm k.cu; {AUTO} make; ./main")), "running the command again");
    assert!(!work.run(&format!("rm main; {AUTO} make; ./main")).contains("again"));
}

#[test]
fn a_build_with_no_cuda_that_may_not_be_repeated_ends_with_its_error_and_advice_that_works() {
    let work = Workspace::new(&["12.4"], &[("Makefile", "main:\n"), ("main.cpp", "int main() { mistake; }\n")]);
    let build = |code| work.shell("rm -f k.cu; nvcc-shim run --auto --retries 0 -- make -s").exits(code).stderr;
    assert!(build(2).lines().last().unwrap().starts_with("nvcc-shim: the build failed: main.cpp:1"));
    work.write("main.cpp", "#include <cuda.h>\nint main() {}\n");
    assert_has!(build(2), "fix: run the same command again, which will do better by using the shim");
    build(0);
    work.write("main.cpp", "#include <cuda.h>\nint main() { mistake; }\n");
    assert!(!build(2).contains("without using the shim"));
    work.write("main.cpp", "#include <cuda.h>\nint main() {}\n");
    build(0);
}

#[test]
fn a_project_that_fetches_another_gets_the_shim() {
    let rules = "project(outer NONE)\ninclude(FetchContent)\nFetchContent_Declare(inner URL inner.tar)\n";
    let work = plain_project(&["12.4"], &[("CMakeLists.txt", rules), ("Makefile", "all:\n\techo $$CUDA_HOME >home\n")]);
    work.run(&format!("{AUTO} make; test -x \"$(cat home)/bin/nvcc\""));
}

#[test]
fn a_path_that_climbs_within_the_project_is_no_sign_of_cuda() {
    let rules = "all:\n\t$(MAKE) -C src\ndocs:\n\tcd docs; python make_docs.py; cd ..\n";
    let inner = "include ../flags.mk\nmain: CPPFLAGS = -I../include\nmain:\n";
    let files = [("Makefile", rules), ("flags.mk", ""), ("src/Makefile", inner), ("src/main.cpp", FAILS_WITH_THE_SHIM)];
    assert_has!(plain_project(&["12.4"], &files).run(&format!("{AUTO} make")), "it ran without the shim");
}

#[test]
fn cuda_that_lies_outside_the_project_gets_the_shim() {
    let compile = "k.fatbin:\n\t@$(CXX) -gencode arch=compute_75,code=sm_75 -fatbin $(FAR)/k.cu\n";
    let rules = format!("CXX = nvcc\n{compile}");
    for (makefile, before) in [
        (compile, "export CXX=nvcc"),
        ("include ../far/Makefile\n", ":"),
        ("include link/Makefile\n", "ln -s ../far link"),
        ("all:\n\tcd ../far && $(MAKE) && cp k.fatbin $(CURDIR)\n", ":"),
        ("TOP = ..\ninclude $(TOP)/far/Makefile\n", ":"),
    ] {
        let files = [("Makefile", makefile), ("../far/Makefile", &rules), ("../far/k.cu", KERNEL)];
        let work = plain_project(&["12.4"], &files);
        work.run(&format!("{before}; FAR=../far {AUTO} make"));
        assert!(work.runs_on("8.6", "k.fatbin"), "{makefile}");
    }
}

#[test]
fn a_build_that_calls_nvcc_unforeseen_ends_with_advice_that_works() {
    let rules = "k.fatbin: $(FAR)/k.cu\n\t$(TOOL) -gencode arch=compute_75,code=sm_75 -fatbin $<\n";
    let work = plain_project(&["12.4"], &[("Makefile", rules), ("../far/k.cu", KERNEL)]);
    let told = work.run(&format!("FAR=../far TOOL=nvcc {AUTO} make"));
    work.run(&format!("FAR=../far TOOL=nvcc {}", advised_rebuild(&told)));
    assert!(work.runs_on("8.6", "k.fatbin"));
}

#[test]
fn a_project_does_without_the_shim_again_once_it_can() {
    for first in ["#include <cuda.h>\nint main() {}\n", "int main() { return std::vector<int>().size(); }\n"] {
        let work = plain_project(&["12.4"], &[("Makefile", "main:\n"), ("main.cpp", first)]);
        work.run(&format!("{AUTO} make"));
        work.write("main.cpp", FAILS_WITH_THE_SHIM);
        work.run(&format!("rm main; {AUTO} make"));
        assert!(!work.run(&format!("rm main; {AUTO} make")).contains("again"), "{first}");
    }
}

#[test]
fn a_command_that_runs_once_is_told_how_to_mend_its_source() {
    let source = "int main() { return std::vector<int>().size(); }\n";
    let work = plain_project(&["12.4"], &[("Makefile", "test: main\n"), ("main.cpp", source)]);
    let told = work.shell(&format!("{AUTO} make test")).exits(2).stderr;
    assert_has!(told.lines().last().unwrap(), "fix: ", "add #include <vector>");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_project_whose_cuda_is_optional_builds_where_no_toolkit_can_be_had() {
    tools::machine_without_cuda();
    let work = Workspace::new(&[], &[("Makefile", "main:\ngpu:\n\tnvcc k.cu\n"), ("main.cpp", "int main() {}")]);
    let told = work.run(&format!("{AUTO} make; ./main"));
    assert_has!(told, "warning: no CUDA toolkit is installed", "the build passed; no CUDA toolkit could be had");
    let told = work.shell(&format!("{AUTO} make gpu")).exits(2).stderr;
    assert_has!(told.lines().last().unwrap(), "fix: where there is a network", "run --auto -- make gpu");
    work.shell("nvcc-shim run --auto --cuda 12 -- make").exits(1);
    work.shell(&format!("{AUTO} nvcc k.cu")).exits(1);
    work.shell(&format!("{AUTO} mkae")).exits(127);
}

#[test]
fn a_question_to_make_gets_its_answer_and_no_verdict() {
    let work = Workspace::new(&["12.4"], &[("Makefile", "k.o:\n\tnvcc -c k.cu\nclean:\n")]);
    assert_eq!(work.shell(&format!("{AUTO} make -n")).ok().stderr, "");
    assert_eq!(work.shell(&format!("{AUTO} make -q")).exits(1).stderr, "");
    assert_eq!(work.shell(&format!("{AUTO} make clean")).ok().stderr, "nvcc-shim: the command passed\n");
}
