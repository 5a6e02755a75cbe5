//! Which Python a build runs under, and what is said where that Python is old, broken or on a Jetson.

use super::Machine;
use crate::assert_has;
use crate::doctor::{Patient, first_fixes};
use crate::support::{Run, checkout, tools};

/// Each environment holds a PyTorch that names its version when it is probed, so that uv and `--auto` show the same number.
#[test]
#[ignore = "tests/run.sh auto"]
fn uv_and_auto_take_the_same_environment() {
    let mut machine = Machine::new(&["12.4"], "86").with("UV_OFFLINE", 1).with("UV_NO_SYNC", 1);
    let sandbox = &machine.sandbox;
    machine.folders.push(sandbox.link("tools/uv", tools::program("uv", "uv")).parent().unwrap().to_owned());
    for (minor, folder) in [".venv", "active", "other", "app/.venv", "app/custom", "space/.venv"].iter().enumerate() {
        machine.shell(&format!("uv venv -q --no-project --python /usr/bin/python3 {folder}")).ok();
        let site = tools::site_packages(&sandbox.path(folder));
        sandbox.write(site.join("torch/__init__.py"), "");
        sandbox.write(site.join("torch/utils.py"), format!("raise ImportError('asked 12.{minor}')"));
        sandbox.write(site.join("torch/version.py"), format!("cuda = '12.{minor}'"));
        let about = format!("Metadata-Version: 2.1\nName: torch\nVersion: 12.{minor}\n");
        sandbox.write(site.join(format!("torch-12.{minor}.dist-info/METADATA")), about);
    }
    let project = "[project]\nname = 'k'\nversion = '0'\n";
    sandbox.write("app/pyproject.toml", project);
    sandbox.write("space/pyproject.toml", "[tool.uv.workspace]\nmembers = ['member']");
    sandbox.write("space/member/pyproject.toml", project);
    let script = sandbox.write("show.py", "from torch.version import cuda; print('torch==' + cuda)");
    sandbox.install("app/src/show.py", &script);

    for (variables, arguments, minor) in [
        ("VIRTUAL_ENV=", "pip freeze", 0),
        ("", "pip freeze", 1),
        ("", "pip freeze --python other", 2),
        ("", "pip freeze -pother/bin/python", 2),
        ("UV_PYTHON=other", "pip freeze", 2),
        ("UV_PROJECT_ENVIRONMENT=custom", "pip freeze --project app", 1),
        ("VIRTUAL_ENV=", "--directory app/src pip freeze", 3),
        ("", "run SCRIPT", 1),
        ("", "run --color never --project=app SCRIPT", 3),
        ("", "run --no-sync SCRIPT --project app", 1),
        ("", "run --active --project app SCRIPT", 1),
        ("", "run --no-project --directory app SCRIPT", 1),
        ("", "run app/src/show.py", 3),
        ("", "run python app/src/show.py", 1),
        ("", "run --directory app SCRIPT", 1),
        ("UV_PROJECT_ENVIRONMENT=custom", "--directory app/src run python SCRIPT", 4),
        ("UV_PROJECT=space/member", "run SCRIPT", 5),
    ] {
        let arguments = arguments.replace("SCRIPT", script.to_str().unwrap());
        let code =
            format!("export VIRTUAL_ENV=$PWD/active {variables}; nvcc-shim run --auto --report -- uv {arguments}");
        let told = code.clone() + &machine.shell(&code).ok().both();
        assert_has!(told, format!("torch==12.{minor}"), format!("asked 12.{minor}"));
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn python_3_6_answers() {
    let python = tools::program("python-3.6", "python");
    let machine = Machine::new(&["12.4", "11.8"], "86")
        .with("PYTHONPATH", checkout().join("tests/data/old_torch").display())
        .with("PYTHONDONTWRITEBYTECODE", 1);
    let told = machine.shell(&format!("nvcc-shim run --auto -- {} -V", python.display())).ok().both();
    assert_has!(told, "Python 3.6", "using CUDA 11.8", "PyTorch's CUDA 11.0", "TORCH_CUDA_ARCH_LIST=8.6+PTX");
}

#[test]
fn a_python_that_cannot_answer_is_named_or_passed_over() {
    let mut machine = Machine::new(&["12.4"], "86");
    machine.sandbox.script("broken/python", "echo 'pyenv: python: command not found' >&2; exit 127");
    machine.folders.push(machine.sandbox.path("broken"));
    let told = || machine.shell("nvcc-shim run --auto -- true").ok().stderr;
    assert_eq!(told(), "", "python3 answers");
    machine.sandbox.link("broken/python3", "python");
    assert_has!(told(), "warning: ", "broken/python3 doesn't answer", "pyenv: python: command not found");
}

/// PyTorch's own index can't be reached from a test, so uv only has to accept the command.
#[test]
#[ignore = "tests/run.sh auto"]
fn orin_is_sent_to_a_build_that_has_it() {
    let mut patient = Patient::new(&["11.8"], "87").with_old_pytorch().with("UV_OFFLINE", "1");
    patient.sandbox.link("tools/uv", tools::program("uv", "uv"));
    patient.folders.extend(["tools", "venv/bin"].map(|folder| patient.sandbox.path(folder)));
    patient.shell("uv venv -q --python /usr/bin/python3 venv").ok();
    let last_fix = |driver: &str| {
        let mut report = patient.shell(&format!("MOCK_VERSION={driver} nvcc-shim doctor --json")).exits(1).json();
        report["findings"].as_array_mut().unwrap().retain(|finding| finding["id"] == "pytorch-lacks-gpu");
        first_fixes(&report).pop().unwrap().to_owned()
    };
    assert_has!(last_fix("12060"), "for your JetPack");
    let install = last_fix("13020");
    assert_has!(install, "uv pip install --python ", "--torch-backend cu132");
    assert_has!(patient.shell(&install).exits(1).stderr, "torch was not found in the cache");
}
