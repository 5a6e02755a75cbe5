//! A mended program prints what it printed on the toolchain that it was written for, or it is not mended.

use super::Machine;
use crate::assert_has;
use crate::old_names::names_by_header;
use crate::support::{Run, checkout, tools};

/// Sees the command fail as it is, and gives what the program prints that `--auto` builds with it.
#[track_caller]
fn printed_when_mended(machine: &Machine, command: &str) -> String {
    machine.shell(&format!("{command} -o program")).fails();
    machine.shell(&format!("nvcc-shim run --auto -- {command} -o program")).ok();
    machine.shell("./program").ok().stdout
}

/// Each line that starts with `+` is the hand's mend, and `--auto` gets the source without those.
#[track_caller]
fn assert_prints_as_if_mended_by_hand(machine: &Machine, source: &str, command: &str, expected: &str) {
    let lines = || source.lines().map(str::trim_start);
    machine.sandbox.write("k.cu", lines().map(|line| line.trim_start_matches('+')).collect::<Vec<_>>().join("\n"));
    assert_eq!(machine.shell(&format!("{command} -o by-hand; ./by-hand")).ok().stdout, expected, "{source}");
    machine.sandbox.write("k.cu", lines().filter(|line| !line.starts_with('+')).collect::<Vec<_>>().join("\n"));
    assert_eq!(printed_when_mended(machine, command), expected, "{source}");
}

/// The library's header marks each source as CUDA's, which is mended at its first failure.
fn with_gcc() -> (Machine, &'static str) {
    let machine = Machine::new(&["12.8"], "86");
    machine.sandbox.write("library/cuda_mark.h", "");
    (machine, "g++ -isystem library -x c++ k.cu")
}

#[test]
fn thrusts_function_objects_yield_what_they_did_in_cuda_12() {
    let machine = Machine::new(&["13.0"], "86");
    machine.sandbox.link("old.cu", checkout().join("tests/data/old_programs/thrust.cu"));
    let before = machine.shell(&format!("'{}' -O2 old.cu; ./a.out", tools::nvcc("12.4").display())).ok().stdout;
    assert_has!(before, "PFvdE 10\n", "PFviE 4\n");
    machine.shell("nvcc-shim run --auto -- nvcc -O2 -arch=sm_86 old.cu -o program").ok();
    assert_eq!(machine.shell("./program").ok().stdout, before);
}

#[test]
fn a_forced_header_brings_every_overload() {
    let (machine, command) = with_gcc();
    for (header, call) in [
        ("math.h", "sqrt(4.0)"),
        ("math.h", "std::sqrt(4.0)"),
        ("stdlib.h", "atof(\"2\")"),
        ("stdlib.h", "std::atof(\"2\")"),
    ] {
        let source = format!(
            "#include <cuda_mark.h>\n#include <cstdio>\n+#include <{header}>
             int main(int count, char **) {{ printf(\"%g %g\", {call}, double(abs(-0.75 * count))); }}"
        );
        assert_prints_as_if_mended_by_hand(&machine, &source, command, "2 0.75");
    }
    let source = "#include <cstdlib>\n#include <TH/TH.h>\nint main() { printf(\"%g\", double(abs(-0.75))); }";
    machine.sandbox.write("k.cu", source);
    assert_eq!(printed_when_mended(&machine, command), "0.75");
}

#[test]
fn a_forced_header_sees_the_macros_that_the_source_sets_before_its_includes() {
    let (machine, command) = with_gcc();
    machine.sandbox.write("config.h", "#ifndef CHECKED\n#define NDEBUG\n#endif\n");
    let asserting = "#include <cuda_mark.h>\n#include <cstdio>\n+#include <cassert>
        int main() { int calls = 0; assert(++calls); printf(\"%d\", calls); }";
    for (start, options, expected) in [
        ("#define NDEBUG", "", "0"),
        ("#include \"config.h\"", "", "0"),
        ("#include \"config.h\"", "-DCHECKED", "1"),
        ("#undef NDEBUG", "-DNDEBUG", "1"),
    ] {
        let (source, command) = (format!("{start}\n{asserting}"), format!("{command} {options}"));
        assert_prints_as_if_mended_by_hand(&machine, &source, &command, expected);
    }

    let source = "#define _GLIBCXX_USE_CXX11_ABI 0\n#include <cuda_mark.h>\n#include <cstdio>\n+#include <string>
        int main() { printf(\"%zu\", sizeof(std::string)); }";
    assert_prints_as_if_mended_by_hand(&machine, source, command, "8");
}

/// `old_names` shows that each name is under its header. Here the headers of `std` are missing, ten at a time.
#[test]
fn every_standard_header_is_forced_under_the_sources_settings() {
    let using = |(header, names): (String, Vec<String>)| {
        let name = names.iter().rfind(|name| name.starts_with("std::") && name.matches("::").count() == 1)?;
        let is_a_namespace = ["std::chrono", "std::filesystem"].contains(&name.as_str());
        (!is_a_namespace).then(|| format!("+#include <{header}>\nnamespace of_{header} {{ using {name}; }}\n"))
    };
    let start = "#define _GLIBCXX_DEBUG\n#include <cuda_mark.h>\nnamespace std {}\n";
    // The library defines this macro only if its first header sees the one above.
    let main = "int main() { __builtin_printf(\"%d\", _GLIBCXX_ASSERTIONS); }";
    let (machine, command) = with_gcc();
    for uses in names_by_header().into_iter().filter_map(using).collect::<Vec<_>>().chunks(10) {
        let source = format!("{start}{}{main}", uses.concat());
        assert_prints_as_if_mended_by_hand(&machine, &source, &format!("{command} -std=c++17"), "1");
    }
}

#[test]
fn under_nvcc_a_forced_header_sees_thrusts_settings() {
    let source = "#include <cstdio>\n#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP
        #include <thrust/detail/config.h>\n+#include <thrust/device_vector.h>
        int main() { thrust::device_vector<int> sevens(2, 7); printf(\"%d\", int(sevens[1])); }";
    assert_prints_as_if_mended_by_hand(&Machine::new(&["12.8"], "86"), source, "nvcc -arch=sm_86 k.cu", "7");
}

#[test]
fn no_header_is_forced_where_its_place_would_matter() {
    let (machine, gcc) = with_gcc();
    let between = "#include <cuda_mark.h>\n#define NDEBUG\n#include <cstdio>\nint main() { assert(false); }";
    let overridden = "#define M_PI 3\n#include <cuda_mark.h>\nint main() { return sqrt(M_PI); }";
    let on_the_gpu = "#ifdef __CUDA_ARCH__\n#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP\n#endif
        #include <thrust/detail/config.h>\nthrust::pair<int, int> both;";
    for (source, command, name) in [
        (between, gcc, "NDEBUG"),
        (overridden, gcc, "M_PI"),
        (on_the_gpu, "nvcc -arch=sm_86 k.cu", "THRUST_DEVICE_SYSTEM"),
    ] {
        machine.sandbox.write("k.cu", source);
        let told = machine.shell(&format!("nvcc-shim run --auto -- {command} -c")).fails().stderr;
        assert_has!(told, format!("decides what {name} means"));
    }
}

#[test]
fn a_raised_standard_keeps_its_dialect() {
    let machine = Machine::new(&["13.0"], "86");
    let source = "#include <cstdio>\n#include <cub/config.cuh>\nint main() {\n#ifdef linux\nprintf(\"GNU \");\n#endif
        printf(\"%ld\", __cplusplus); }";
    machine.sandbox.write("k.cu", source);
    for (options, expected) in [("-Xcompiler -std=gnu++14", "GNU 201703"), ("-std=c++14", "201703")] {
        assert_eq!(printed_when_mended(&machine, &format!("nvcc -arch=sm_86 k.cu {options}")), expected, "{options}");
    }
}

#[test]
fn glogs_macros_are_pytorchs_only_in_a_source_that_includes_pytorch() {
    let (machine, command) = with_gcc();
    let main = "int main(int count, char **) { CHECK_EQ(count, 1); }";
    machine.sandbox.write("k.cu", main);
    let told = machine.shell(&format!("nvcc-shim run --auto -- {command}")).fails().stderr;
    assert!(!told.to_lowercase().contains("torch"), "{told}");

    machine
        .sandbox
        .write("library/ATen/ATen.h", "#include <cstdio>\n#define TORCH_CHECK_EQ(a, b) printf(\"%d\", a == b)");
    machine.sandbox.write("k.cu", format!("#include <ATen/ATen.h>\n{main}"));
    assert_eq!(printed_when_mended(&machine, command), "1");
}
