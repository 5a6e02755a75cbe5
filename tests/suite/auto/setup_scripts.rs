//! The Python around a build: `setup.py`, the pip that it or a script starts, and a machine with no GPU in sight.

use super::Machine;
use super::pip::{AGAIN, NOTES_PYTORCH, Venv, each_installer};
use crate::assert_has;
use crate::support::{Run, checkout, tools};

const SHOWN: &str = "the driver shows no GPU, so setup.py was shown GPU 8.6";
const NONE_COMPILED: &str = "the build passed, but it compiled none of the project's .cu files, such as k.cu";
const COMPILE: &str = "__import__('subprocess').check_call('nvcc -fatbin k.cu -o out/k.so -arch=sm_86'.split())";

fn without_a_gpu(mut venv: Venv) -> Venv {
    venv.machine = venv.machine.with("MOCK_GPUS", "").with("NVCC_SHIM_GPUS", "8.6");
    venv
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_readmes_command_builds_against_the_real_pytorch_after_a_build_for_the_cpu() {
    let venv = without_a_gpu(Venv::with_pip("new"));
    let real = tools::site_packages(&tools::cached("torch"));
    venv.run(&format!("rm -r {}/torch*; cp -r {}/tests/projects/gated .", venv.site.display(), checkout().display()));
    venv.run("cp sources/scale.cu gated");
    venv.machine.sandbox.write(venv.site.join("real.pth"), real.display().to_string());
    let device = "python -c 'import torch, gated; print(gated.device())'";

    let told = venv.run(&format!("(cd gated; NVCC_SHIM_GPUS= nvcc-shim run --auto -- pip install .); {device}"));
    assert_has!(told, "compiled none of the project's .cu files, such as scale.cu; no GPU is known", "cpu\n");
    let told = venv.run(&format!("(cd gated; nvcc-shim run --auto -- pip install .); {device}"));
    assert_has!(told, "Installing build dependencies", SHOWN, "will run on GPU 8.6", "cuda:0\n");
    assert!(!told.contains(AGAIN), "{told}");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn each_kind_of_build_sees_the_named_gpus_and_no_other_program_does() {
    let asks = format!(
        "import os, torch\nassert os.getenv('FORCE_CUDA') == '1' and torch.cuda.is_available()
assert torch.cuda.get_device_capability() == (8, 6) and torch.cuda.get_device_properties('cuda:0').minor == 6\n{COMPILE}"
    );
    for (venv, pip) in each_installer() {
        let venv = without_a_gpu(venv);
        venv.write_project("ops", "'torch'", &asks);
        assert_eq!(venv.auto(&format!("{pip} install ./ops-1")).matches(SHOWN).count(), 1);
    }

    let venv = without_a_gpu(Venv::with_pip("new"));
    let write = |name: &str, content: &str| venv.machine.sandbox.write(name, content);
    write("setup_cuda.py", &format!("# As if it called setuptools.setup()\n{asks}"));
    let truth = "import os, torch; assert not torch.cuda.is_available() and 'FORCE_CUDA' not in os.environ";
    write("setup_data.py", truth);
    write("make.sh", &format!("python setup_cuda.py install\npython setup_data.py\npython -c \"{truth}\""));
    write("Makefile", "all:\n\tpython setup_cuda.py install\n\tpython setup_data.py");
    venv.run("mkdir out");
    for command in ["python setup_cuda.py install", "sh -e make.sh", "make"] {
        assert_has!(venv.auto(command), SHOWN, "will run on GPU 8.6");
    }
    // Nothing is shown where the driver has a GPU, or without --auto.
    write("setup.py", truth);
    venv.run("MOCK_GPUS=75 nvcc-shim run --auto -- python setup.py build; nvcc-shim run -- python setup.py build");
    write("setup_experiment.py", &format!("# As if it imported distutils, and had a setup() of its own\n{truth}"));
    for command in ["python setup.py test", "python setup.py -q bench", "python setup_experiment.py"] {
        venv.auto(command);
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_build_that_fails_with_the_named_gpus_runs_again_with_the_truth() {
    let venv = without_a_gpu(Venv::with_pip("new"));
    let write = |content: &str| venv.machine.sandbox.write("setup.py", format!("import torch\n{content}"));
    write("if torch.cuda.is_available(): torch.cuda.get_device_properties(0).total_memory");
    for _ in 0..2 {
        let told = venv.run("nvcc-shim run --auto -- python setup.py build");
        assert_has!(told, "again: the build needs a real device", NONE_COMPILED, "Found no NVIDIA driver");
    }

    let script = "nvcc-shim run --auto -- sh -c 'python setup.py build'";
    let told = venv.machine.shell(script).fails().stderr;
    assert_has!(told, "fix: run the same command again, which will do better by letting setup.py see");
    assert_has!(venv.run(script), NONE_COMPILED);

    // Where both attempts fail, the error with the GPUs is the one to mend.
    write("raise ValueError('a typo' if torch.cuda.is_available() else 'no GPU')");
    venv.run("rm -r \"$XDG_CACHE_HOME/nvcc-shim/projects\"");
    let told = venv.machine.shell("nvcc-shim run --auto -- python setup.py build").fails().stderr;
    assert_has!(told, AGAIN, "nvcc-shim: the build failed: ValueError: a typo");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_script_is_lent_pytorch_once_its_failure_has_shown_the_need() {
    for ((venv, pip), last_line) in each_installer().into_iter().zip(["", "echo done", ""]) {
        venv.write_project("ops", "", NOTES_PYTORCH);
        venv.machine.sandbox.write("install.sh", format!("{pip} install ops\n{last_line}"));
        let install = "nvcc-shim run --auto -- bash install.sh";
        assert_has!(
            venv.machine.shell(install).done().stderr,
            "run the same command again, which will do better by building against the installed PyTorch"
        );
        venv.run(install);
        assert_eq!(venv.take("ops"), "1.7.1");
        // The wheel has not stayed in the cache.
        venv.machine.shell(&format!("{pip} install ops")).fails();
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_makefiles_pip_is_lent_pytorch_unless_it_is_another_environments() {
    let venv = Venv::with_pip("new");
    venv.write_project("ops", "", NOTES_PYTORCH);
    venv.machine.sandbox.write("Makefile", "all:\n\t$(PYTHON) -m pip install ops");
    assert_has!(venv.auto("make PYTHON=python"), AGAIN);
    assert_eq!(venv.take("ops"), "1.7.1");

    venv.run("/usr/bin/python3 -m venv --without-pip other");
    let site = tools::site_packages(&venv.machine.sandbox.path("other"));
    venv.machine.sandbox.link(site.join("pip"), venv.site.join("pip"));
    let told = venv.machine.shell("nvcc-shim run --auto -- make PYTHON=other/bin/python").fails().stderr;
    assert_has!(told, "No module named 'torch'");

    // With a PyTorch of its own, that environment needs only the printed fix.
    let fix = told.split("fix: ").nth(1).unwrap().trim();
    venv.machine.sandbox.link(site.join("torch"), venv.site.join("torch"));
    venv.run(&format!("other/bin/python -m pip install tiny_backend; {fix}; make PYTHON=other/bin/python"));
}

#[test]
#[ignore = "tests/run.sh auto"]
fn an_isolated_build_gets_an_older_setuptools_unless_it_asks_for_a_newer() {
    for (mut venv, pip) in each_installer().into_iter().skip(1) {
        let write = |name: &str, content: &str| drop(venv.machine.sandbox.write(name, content));
        write("old/setup.py", "import pkg_resources, setuptools\nsetuptools.setup(name='old', version='1')");
        venv.write_project(
            "new",
            "'setuptools>=82'",
            "import setuptools; assert int(setuptools.__version__[:2]) >= 82",
        );
        venv.run(&format!("cp {}/*.whl index", tools::cached("old-setuptools").display()));
        venv.machine = venv.machine.with("NVCC_SHIM_OFFLINE", 0);
        let told = venv.auto(&format!("{pip} install ./old ./new-1"));
        assert_has!(told, "again: setup.py imports pkg_resources", "building with setuptools<82");
        assert!(venv.site.join("old-1.dist-info").exists() && !venv.site.join("setuptools").exists());
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_package_that_needs_pkg_resources_to_run_is_not_called_fine() {
    let venv = Venv::with_pip("new");
    venv.write_project("ops", "", &format!("open('out/__init__.py', 'w').write('import pkg_resources')\n{COMPILE}"));
    venv.run(&format!("cp {}/*.whl index", tools::cached("old-setuptools").display()));
    let told = venv.auto("pip install ./ops-1");
    assert_has!(told, "the build passed, but ops imports pkg_resources");
    let fix = told.split("To get it: ").nth(1).unwrap().trim();
    venv.run(&format!("python -c 'import ops' && exit 9; {fix}; python -c 'import ops'"));
    assert_has!(venv.auto("pip install ./ops-1"), "will run on GPU 8.6");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_guides_cell_serves_a_kernel_that_has_already_tried_to_load() {
    let guide = std::fs::read_to_string(checkout().join("docs/guide.md")).unwrap();
    let cell = guide.split("\n\n").find(|block| block.contains("\"--shell\", \"python\"")).unwrap().replace("    ", "");
    let load = "from torch.utils.cpp_extension import load
library = load('scale', ['sources/scale.cu'], is_python_module=False)\n!cp {library} scale.so";
    // The kernel's environment is not on PATH, and its toolkit is one that PyTorch doesn't find.
    let machine = Machine::new(&[], "86").with("PYTHONPATH", tools::cached("ipykernel").join("packages").display());
    machine.sandbox.link("miniforge3/envs/cuda", tools::cuda("12.4"));
    let (python, runner) = (tools::program("torch", "python"), checkout().join("tests/run_cells.py"));
    let mut kernel =
        machine.shell(&format!("exec {} {} \"$0\" \"$1\" \"$1\" \"$0\"", python.display(), runner.display()));
    let done = kernel.args([load, &cell]).ok();
    let statuses: Vec<_> = done.stdout.lines().filter_map(|line| line.strip_prefix("status: ")).collect();
    assert_eq!(statuses, ["error", "ok", "ok", "ok"], "{}", done.both());
    machine.assert_holds("scale.so", "sm_86 compute_86");
}
