//! Compiles whose fix no table knows, and that `--auto` finds by trying other settings.

use std::fs;

use super::Machine;
use crate::assert_has;
use crate::support::{Run, tools};

const AUTO: &str = "nvcc-shim run --auto -- make";
const NEEDS_12_8: &str = include_str!("../../projects/trials/newer_member.cpp");

fn project(machine: Machine, name: &str, source: &str, recipe: &str) -> Machine {
    machine.sandbox.write(format!("p/{name}"), source);
    machine.sandbox.write("p/Makefile", format!("all:\n\t{recipe}\n"));
    machine
}

#[track_caller]
fn built(machine: &Machine) -> String {
    machine.shell(&format!("cd p; {AUTO}")).ok().stderr
}

/// Each toolkit is behind a script that notes each compile of a `k*.cu` in the file `compiles`.
fn counting(versions: &[&str]) -> Machine {
    let mut machine = Machine::new(&[], "86");
    for version in versions {
        let note = format!(
            "case \" $* \" in *' k'*.cu\\ *) echo {version} >>'{}';; esac",
            machine.sandbox.path("compiles").display()
        );
        machine
            .sandbox
            .script(format!("{version}/nvcc"), &format!("{note}; exec '{}' \"$@\"", tools::nvcc(version).display()));
        machine.folders.push(machine.sandbox.path(version));
    }
    machine
}

/// Since the last call.
fn compiles(machine: &Machine) -> String {
    let noted = fs::read_to_string(machine.sandbox.path("compiles")).unwrap();
    machine.sandbox.write("compiles", "");
    noted.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_command_that_names_no_target_gets_the_gpus_own() {
    let source = include_str!("../../projects/trials/no_arch.cu");
    let machine = project(Machine::new(&["12.4"], "89"), "k.cu", source, "nvcc -fatbin k.cu -optf options");
    machine.sandbox.write("p/options", "-O2");
    let told = built(&machine);
    assert_has!(told, "k.cu compiles with -arch=sm_89", "will run on GPU 8.9");
    assert!(told.find("error: no instance") < told.find("trying other settings"), "{told}");
    machine.assert_holds("p/k.fatbin", "sm_89 compute_89");
}

#[test]
fn a_name_that_a_later_minor_added_gets_that_toolkit_and_the_trial_writes_nothing() {
    let recipe = "g++ -I$(CUDA_HOME)/include -MD -c host.cpp || { ls >../left; false; }";
    let machine = project(Machine::new(&["12.4", "12.8"], "86"), "host.cpp", NEEDS_12_8, recipe);
    assert_has!(built(&machine), "host.cpp compiles with CUDA 12.8", "using CUDA 12.8");
    let left = fs::read_to_string(machine.sandbox.path("left")).unwrap();
    assert_eq!(left.replace("host.d\n", ""), "Makefile\nhost.cpp\n");
}

#[test]
fn a_toolkit_that_a_requirement_rules_out_is_named_with_the_way_out() {
    let machine = project(Machine::new(&["12.4", "12.8"], "86"), "k.cu", NEEDS_12_8, "nvcc -ptx -arch=sm_86 k.cu");
    let told = machine.shell("cd p; nvcc-shim run --auto --cuda 12.4 -- make").exits(2).stderr;
    assert_has!(told, "k.cu compiles with CUDA 12.8, but --cuda asks for another", "fix: leave --cuda out");
    built(&machine);
}

#[test]
fn a_typo_is_compiled_once_and_a_search_in_vain_is_made_once() {
    let machine =
        project(counting(&["12.4", "12.8"]), "k.cu", "int n = cudaFree(mistake);", "nvcc -ptx -arch=sm_86 k.cu");
    let failed = || machine.shell(&format!("cd p; {AUTO}")).exits(2).stderr;
    assert_has!(failed(), "the build failed: k.cu(1): error: identifier \"mistake\"");
    assert_eq!(compiles(&machine), "12.4");

    machine.sandbox.write("p/k.cu", "int n = cudaNoSuchCall();");
    for expected in ["12.4 12.8", "12.4"] {
        assert_has!(failed(), "it fails too with CUDA 12.8");
        assert_eq!(compiles(&machine), expected);
    }
}

#[test]
fn of_eight_compiles_that_fail_at_once_one_searches() {
    let machine = counting(&["12.4", "12.8"]);
    let names: Vec<String> = (1..=8).map(|number| format!("k{number}")).collect();
    names.iter().for_each(|name| drop(machine.sandbox.write(format!("p/{name}.cu"), NEEDS_12_8)));
    let rules = format!("all: {}.ptx\n%.ptx: %.cu\n\tnvcc -ptx -arch=sm_86 $<\n", names.join(".ptx "));
    machine.sandbox.write("p/Makefile", rules);
    machine.shell(&format!("cd p; {AUTO} -kj8")).ok();
    let compiles = compiles(&machine);
    assert_eq!(["12.4", "12.8"].map(|version| compiles.matches(version).count()), [8, 1 + 8]);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_regression_between_minors_gets_an_earlier_one_which_is_fetched_without_libraries() {
    let source = include_str!("../../projects/trials/to_address.cu");
    let machine = project(Machine::new(&["12.8"], "86").with_micromamba(), "k.cu", source, "nvcc -c -arch=sm_86 k.cu");
    let told = machine.shell("cd p; nvcc-shim run --auto --libraries none -- make").ok().stderr;
    assert_has!(told, "k.cu compiles with CUDA 12.4");
    assert!(told.matches("nvcc-shim: fetching").count() <= 3, "{told}");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_standard_library_that_nvcc_cannot_read_gets_another_gcc() {
    let machine = Machine::new(&["12.9"], "86");
    // This toolkit comes with gcc 14.
    let gcc_14 = tools::cuda("12.9").join("bin/x86_64-conda-linux-gnu-g++");
    let recipe = format!("nvcc -c -arch=sm_86 -std=c++11 -ccbin {} k.cu", gcc_14.display());
    let machine = project(machine, "k.cu", "#include <string>\n__global__ void k() {}\n", &recipe);
    assert_has!(built(&machine), "has to do with the C++ library", "k.cu compiles with /");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn an_error_in_pytorchs_header_gets_the_next_standard_for_the_whole_build() {
    let machine = Machine::new(&["13.0"], "86");
    machine.sandbox.link("torch", tools::cached("torch-headers-2.16").join("torch"));
    machine.sandbox.write("p/host.cpp", "long year = __cplusplus;");
    let recipe = "g++ -std=c++17 -S host.cpp && nvcc -std=c++17 -I../torch/include -ptx -arch=sm_86 k.cu";
    let machine = project(machine, "k.cu", "#include <c10/cuda/CUDAStream.h>\n", recipe);
    assert_has!(built(&machine), "-std=c++20");
    assert_has!(fs::read_to_string(machine.sandbox.path("p/host.s")).unwrap(), "202002");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_header_of_pytorchs_that_one_minor_garbles_gets_another() {
    let machine = Machine::new(&["13.3", "13.2"], "86");
    machine.sandbox.link("torch", tools::cached("torch-headers-2.11").join("torch"));
    let recipe = "nvcc -std=c++17 -I../torch/include -c -arch=sm_86 k.cu";
    let machine = project(machine, "k.cu", "#include <ATen/core/List.h>\n", recipe);
    assert_has!(built(&machine), "has to do with PyTorch", "k.cu compiles with ");
}

#[test]
fn a_macro_of_glogs_is_not_blamed_on_pytorch() {
    let source = "int main(int count, char **) { CHECK_EQ(count, 1); }";
    let machine = project(Machine::new(&["12.4"], "86"), "log.cpp", source, "g++ -c log.cpp");
    let told = machine.shell(&format!("cd p; {AUTO}")).exits(2).stderr;
    assert!(told.contains("<glog/logging.h>") && !told.to_lowercase().contains("torch"), "{told}");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_gcc_is_fetched_before_clang_stands_in_for_one() {
    let mut machine = super::clang::with_clang(Machine::new(&[], "86").with_micromamba());
    let toolkit = machine.sandbox.copy_of_toolkit("cuda", &tools::cuda("11.8"));
    machine.shell("cd cuda/bin; rm nvcc; cp $(readlink -f ptxas | sed s/ptxas/nvcc/) .; sed -i 's|[^:]*/.host/names:||' nvcc.profile").ok();
    machine.folders.push(toolkit.join("bin"));
    // PATH has the system's gcc 12, which CUDA 11.8 refuses, and a clang, but not its gcc 11.
    let hide = "mkdir bin; ln -s /usr/bin/* bin; rm bin/*-11; export PATH=${PATH%%:/usr/bin*}:$PWD/bin";
    let source = "int main() { int sum = 0;\n#pragma omp parallel for reduction(+:sum)\nfor (int i = 0; i < 9; i++) sum += i;\nreturn sum != 36; }\n";
    let recipe = "nvcc -c -arch=sm_86 -Xcompiler -fopenmp k.cu && g++ k.o -fopenmp -L$(CUDA_HOME)/lib64 -lcudart_static -ldl -lrt";
    let machine = project(machine, "k.cu", source, recipe);
    assert_has!(machine.shell(&format!("{hide}; cd p; {AUTO}; ./a.out")).ok().stderr, "fetching gcc 11");
}

#[test]
fn a_gcc_that_compiles_no_cpp_is_replaced_for_a_cpp_file_too() {
    let mut machine = Machine::new(&["12.4"], "86");
    let fault = "case \"$*\" in *c++*) echo \"gcc: fatal error: cannot execute 'cc1plus': execvp: No such file\" >&2; exit 1;; esac";
    machine.sandbox.script("broken/gcc", &format!("{fault}; exec /usr/bin/gcc \"$@\""));
    machine.folders.insert(0, machine.sandbox.path("broken"));
    let machine = project(machine, "host.cc", "int n;", "nvcc -c host.cc");
    machine.shell("cd p; make").fails();
    built(&machine);
}

#[test]
fn posix_names_get_their_header_and_a_variable_of_such_a_name_gets_none() {
    let recipe = "nvcc -ptx -arch=sm_86 k.cu";
    let source = "#include <cstdio>\nlong first(int file, char *byte) { return read(file, byte, 1); }\n";
    let machine = project(counting(&["12.4"]), "k.cu", source, recipe);
    assert_has!(built(&machine), "adding -include unistd.h");
    machine.sandbox.write("p/k.cu", "bool is_done() { return read; }");
    machine.shell(&format!("cd p; {AUTO}")).exits(2);
}

#[test]
fn under_cargo_an_object_without_pic_is_mended_by_the_printed_command() {
    let machine = Machine::new(&["12.4"], "86");
    // Like cargo, this runs its build script only once.
    let cargo = "[ $1 = build ] || exec rm k.o; [ -e k.o ] || nvcc -c -arch=sm_86 k.cu; g++ -shared k.o";
    machine.sandbox.script("bin/cargo", cargo);
    machine.sandbox.write("p/k.cu", "int count; int next() { return ++count; }");
    let in_project = |code: &str| machine.shell(&format!("PATH=$PWD/bin:$PATH; cd p; {code}"));
    let told = in_project("nvcc-shim run --auto -- cargo build").fails().stderr;
    in_project(told.split_once("-Xcompiler=-fPIC: ").unwrap_or_else(|| panic!("{told}")).1).ok();
}
