//! `--auto` with a real PyTorch.

use super::Machine;
use crate::assert_has;
use crate::support::{Run, checkout, tools};

const PIP: &str = "pip install --no-build-isolation --no-index --target site ./project";

fn with_project(machine: Machine, includes: &str) -> Machine {
    let read = |file: &str| std::fs::read_to_string(checkout().join("tests/projects").join(file)).unwrap();
    machine.sandbox.write("project/setup.py", read("torch/setup.py"));
    machine.sandbox.write("project/scale.cu", includes.to_owned() + &read("sources/scale.cu"));
    machine
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_machine_with_only_python_pytorch_and_gcc() {
    tools::machine_without_cuda();
    let machine = with_project(Machine::new(&[], "86").with_pytorch().online(), "#include <ATen/cuda/CUDAContext.h>\n");
    assert_has!(machine.shell(PIP).fails().both(), "CUDA_HOME environment variable is not set");
    // A user namespace in which we are not root.
    let as_a_user = "unshare --map-user=1000 --map-group=1000";
    let told =
        machine.shell(&format!("{as_a_user} nvcc-shim run --auto -- {PIP}; mv site/scale.*.so scale.so")).ok().stderr;
    assert_has!(
        told,
        "fetching CUDA 12.6 (",
        "with py-rattler",
        "so builds borrow from",
        "TORCH_CUDA_ARCH_LIST=8.6+PTX"
    );
    machine.assert_holds("scale.so", "sm_86 compute_86");
    let load = "python -c 'import torch, ctypes; f = ctypes.CDLL(\"./scale.so\").scale_status; print(f() != 0)'";
    assert_eq!(machine.shell(load).ok().stdout, "True\n");
    assert!(!tools::site_packages(&tools::cached("torch")).join("rattler").exists());

    // The second time, nothing is fetched, imported or compiled.
    let code = format!(
        "{} -f -o calls -e trace=execve,connect nvcc-shim run --auto -- /bin/true",
        tools::system("strace").display()
    );
    machine.shell(&format!("nvcc-shim run --auto -- /bin/true; {code}")).ok();
    let calls = std::fs::read_to_string(machine.sandbox.path("calls")).unwrap();
    assert_eq!((calls.matches("execve(").count(), calls.contains("connect(")), (3, false), "{calls}");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn another_major_ahead_on_path() {
    let machine = with_project(Machine::new(&["13.0", "12.4"], "86").with_pytorch(), "");
    assert_has!(machine.shell(&format!("nvcc-shim run -- {PIP}")).fails().both(), "mismatches the version");
    let mut build = machine.shell(&format!("nvcc-shim run --auto -- {PIP}; mv site/scale.*.so scale.so"));
    let told = build.env("TORCH_CUDA_ARCH_LIST", "7.5").ok().stderr;
    // pip hides the compile's own notice, so the report is the only one.
    assert_has!(told, "using CUDA 12.4", "another major than PyTorch's CUDA 12.6", "adding sm_86 for GPU 8.6");
    machine.assert_holds("scale.so", "sm_75 sm_86 compute_75");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_arch_list_is_set_only_where_pytorch_would_stop() {
    let machine = Machine::new(&["12.8"], "").with_pytorch();
    for (gpus, list, expected) in [
        ("86", "7.5;8.0", "7.5;8.0"),
        ("86", "8.0,8.6", "8.0;8.6"),
        ("86", "sm_80,Turing", "Turing;8.0;8.6+PTX"),
        ("90", "9.0a;10.3a", "9.0a;10.0+PTX"),
        ("86 121", "", "8.6;12.0+PTX"),
        ("", "", "7.0;7.5;8.0;8.6;9.0+PTX"),
    ] {
        let mut run = machine.shell("nvcc-shim run --auto -- printenv TORCH_CUDA_ARCH_LIST");
        let done = run.env("MOCK_GPUS", gpus).env("TORCH_CUDA_ARCH_LIST", list).ok();
        assert_eq!(done.stdout.trim(), expected);
        assert_eq!(done.stderr.contains("has no 10.3a, so its special instructions are off"), list.contains("10.3a"));
        let lacks_kernels = done.stderr.contains("has no kernels for GPU 12.1") && done.stderr.contains("cu128 build");
        assert_eq!(lacks_kernels, gpus.contains("121"), "{}", done.stderr);
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_commands_own_python_counts() {
    let machine = Machine::new(&["13.0", "12.4"], "86");
    let bin = tools::cached("torch").join("bin").display().to_string();
    for (arguments, sees_pytorch) in [
        ("-- true".to_owned(), false),
        (format!("-- {bin}/python -V"), true),
        (format!("-- {bin}/pip -V"), true),
        (format!("--python {bin}/.. -- true"), true),
    ] {
        let told = machine.shell(&format!("nvcc-shim run --auto --report {arguments}")).ok().stderr;
        assert_eq!(told.contains("using CUDA 12.4"), sees_pytorch, "{arguments}: {told}");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_launcher_with_a_python_of_its_own_hides_no_pytorch() {
    let machine = Machine::new(&["13.0", "12.4"], "86").with_pytorch();
    let script = machine.sandbox.write("script", format!("#!{}\n", tools::system("python3").display()));
    for (name, sees_pytorch) in [("poetry", true), ("pip3.11", false)] {
        machine.sandbox.install(name, &script);
        let told = machine.shell(&format!("nvcc-shim run --auto -- ./{name}")).ok().stderr;
        assert_eq!(told.contains("using CUDA 12.4"), sees_pytorch, "{name}: {told}");
    }
    let told = machine.shell("nvcc-shim run --auto --python k.cu -- true").exits(1).stderr;
    assert_has!(told, "k.cu doesn't answer as Python");
}

/// This PyTorch has limits for 11.2's gcc, but is built for CUDA 12. So the test tells it otherwise.
#[test]
#[ignore = "tests/run.sh auto"]
fn pytorchs_own_check_of_the_compiler_is_passed() {
    let machine = Machine::new(&["11.2"], "86").with_pytorch();
    let check = "import torch; from torch.utils import cpp_extension as e; torch.version.cuda = \"11.2\"; \
        e._check_cuda_version(\"c++\", e.get_compiler_abi_compatibility_and_version(\"c++\")[1])";
    let run = |options: &str| machine.shell(&format!("nvcc-shim run {options} -- python -c '{check}'"));
    assert_has!(run("").fails().stderr, "greater than the maximum");
    let told = run(&format!("--auto --nvcc {}", tools::nvcc("11.2").display())).ok().stderr;
    assert_has!(told, "TORCH_DONT_CHECK_COMPILER_ABI=1");
}
