//! What stops the build of an extension, on the real PyTorch where that can be had.

use std::fs;
use std::path::{Path, PathBuf};

use super::fault::Fault;
use super::fault::Fix::{self, AskDoctor, Followed, NotRun};
use super::host_compilers::{install_gcc_9, with_no_gcc_that_works};
use super::{AUTO, RUN, script};
use crate::assert_has;
use crate::doctor::Patient;
use crate::support::{Run, checkout, tools};

const LIST: &str = "TORCH_CUDA_ARCH_LIST";
/// Only the part of `load()` that the arch list decides. Its link would take longer than the rest.
const COMPILE: &str = "python3 compile.py";
const COMPILE_PY: &str = "from subprocess import check_call
from torch.utils.cpp_extension import _get_cuda_arch_flags, verify_ninja_availability
verify_ninja_availability()
check_call(['nvcc', '-fatbin', 'k.cu', '-o', 'out/k.fatbin', *_get_cuda_arch_flags()])";
const OTHER_PYTHON: Fix<'_> = NotRun("runs under another Python", "this build runs under this one");
const SETUP: &str = "python setup.py build_ext --build-lib out --build-temp out/temp";

/// An extension of `k.cu` alone, with a Python that writes nothing beside its packages.
fn with_a_project(patient: Patient) -> Patient {
    patient.sandbox.write("compile.py", COMPILE_PY);
    let setup = fs::read_to_string(checkout().join("tests/projects/torch/setup.py")).unwrap();
    patient.sandbox.write("setup.py", setup.replace("scale", "k"));
    patient.with("PYTHONDONTWRITEBYTECODE", "1")
}

/// One where only the arch list can be at fault.
fn healthy(gpus: &'static str) -> Patient {
    with_a_project(Patient::new(&["12.4"], gpus).with_pytorch().with_pytorchs_headers("12.4"))
}

fn with_old_pytorch(patient: Patient) -> Fault {
    Fault::new(with_a_project(patient.with_old_pytorch()), COMPILE).checked()
}

/// Links to each entry of a folder but those whose names start so.
fn link_all_but(patient: &Patient, folder: &Path, left_out: &str, into: &Path) {
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        if !entry.file_name().to_string_lossy().starts_with(left_out) {
            patient.sandbox.link(into.join(entry.file_name()), entry.path());
        }
    }
}

/// An empty virtual environment in `venv`. Gives the folder for its packages.
fn new_environment(patient: &Patient) -> PathBuf {
    patient.sandbox.command(tools::program("torch", "python")).line("-m venv --without-pip venv").ok();
    tools::site_packages(&patient.sandbox.path("venv"))
}

fn real_packages() -> PathBuf {
    tools::site_packages(&tools::cached("torch"))
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_list_that_pytorch_rejects() {
    with_old_pytorch(Patient::new(&["11.8"], "86").with(LIST, "8.0,8.6"))
        .doctor(finding!(PytorchRejectsList), &[AUTO, typed!("export TORCH_CUDA_ARCH_LIST='8.0;8.6'")])
        .log(cause!("pytorch-rejects-list"), &[AUTO, AskDoctor]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn no_list_and_no_gpu() {
    let named = Followed("such as 8.6", "export TORCH_CUDA_ARCH_LIST=8.6");
    Fault::new(healthy(""), COMPILE)
        .doctor(finding!(PytorchNeedsList), &[AUTO, typed!("export TORCH_CUDA_ARCH_LIST=")])
        .log(cause!("pytorch-needs-list"), &[AUTO, named]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_list_that_the_toolkit_lacks() {
    Fault::new(healthy("86").with(LIST, "8.6;12.0"), COMPILE).checked().doctor(finding!(ListUnsupported), &[AUTO, RUN]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_gpu_that_an_old_pytorch_rejects_or_that_the_list_misses() {
    let fixes = [AUTO, typed!("export TORCH_CUDA_ARCH_LIST=8.6+PTX")];
    with_old_pytorch(Patient::new(&["11.8"], "89")).doctor(finding!(PytorchRejectsList), &fixes);
    with_old_pytorch(Patient::new(&["11.8"], "86").with(LIST, "7.5")).doctor(finding!(ListMissesGpu), &fixes);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn an_nvcc_of_another_major_without_pytorchs_headers() {
    let patient = with_a_project(Patient::new(&["13.0"], "86").with_pytorch().with_installed("12.4"));
    // Those that `ATen/cuda/CUDAContext.h` includes.
    patient.sandbox.write(
        "k.cu",
        "#include <cusparse.h>\n#include <cublas_v2.h>\n#include <cusolverDn.h>\n__global__ void k() {}",
    );
    Fault::new(patient, SETUP)
        .checked()
        .doctor(finding!(PytorchCudaMismatch), &[AUTO])
        .doctor(finding!(MissingHeader), &[AUTO])
        .log(cause!("pytorch-cuda-mismatch"), &[AUTO, NotRun("-m venv .venv-torch", "that is gigabytes")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn no_nvcc_where_the_newest_is_of_another_major() {
    let patient = Patient::new(&[], "86").with_pytorch().with_installed("13.0").with_installed("12.4");
    Fault::new(with_a_project(patient), SETUP)
        .checked()
        .doctor(finding!(NoToolkit), &[AUTO])
        .log(cause!("no-toolkit"), &[AUTO]);
}

/// This PyTorch has bounds for gcc only under CUDA 11, so it is told that it was built with that.
#[test]
#[ignore = "tests/run.sh remedies"]
fn pytorchs_own_check_of_the_compiler() {
    let patient = with_a_project(with_no_gcc_that_works(Patient::new(&[], "86").with_pytorch()));
    let torch = real_packages().join("torch");
    link_all_but(&patient, &torch, "version.py", "site/torch".as_ref());
    let version = fs::read_to_string(torch.join("version.py")).unwrap();
    patient.sandbox.write("site/torch/version.py", version.replace("'12.6'", "'11.2'"));
    let site = patient.sandbox.path("site");
    let older = "export CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++ LDSHARED='gcc -shared'";
    Fault::new(patient.with("PYTHONPATH", site).with(LIST, "8.6"), SETUP)
        .after(&install_gcc_9())
        .doctor(finding!(HostCompiler), &[AUTO])
        .log(cause!("pytorch-compiler-check"), &[AUTO, Followed("point CC and CXX at", older)]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn no_ninja() {
    let mut patient = healthy("86").with(LIST, "8.6");
    link_all_but(&patient, &real_packages(), "ninja", &new_environment(&patient));
    patient.folders[0] = patient.sandbox.path("venv/bin");
    without_the_systems_ninja(patient, COMPILE).log(cause!("no-ninja"), &[AUTO, typed!("-m pip install ninja")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn no_ninja_in_an_environment_that_is_not_activated() {
    let patient = with_a_project(Patient::new(&["11.8"], "86").with_old_pytorch());
    patient.sandbox.link(new_environment(&patient).join("pip"), real_packages().join("pip"));
    without_the_systems_ninja(patient, "venv/bin/python compile.py")
        .for_python("venv")
        .doctor(finding!(NoNinja), &[AUTO, typed!("python -m pip install ninja; export PATH=")])
        .change("test -x venv/bin/ninja")
        .doctor(finding!(NoNinja), &[AUTO, typed!("export PATH=")]);
}

fn without_the_systems_ninja(patient: Patient, build: &str) -> Fault {
    link_all_but(&patient, "/usr/bin".as_ref(), "ninja", "system".as_ref());
    Fault::new(patient, build).after("PATH=${PATH%:/usr/bin:/bin}:$PWD/system").with_network()
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn runtime_headers_where_pytorch_does_not_look() {
    let wheels = ["cublas", "cusparse", "cusolver"].map(|name| real_packages().join(format!("nvidia/{name}/include")));
    let patient = Patient::new(&["12.4"], "86").with_pytorch().with("CPATH", std::env::join_paths(wheels).unwrap());
    // As PyTorch compiles an extension's C++ files.
    let build = "g++ -E -I\"$CUDA_HOME/include\" -include cuda_runtime_api.h -x c++ /dev/null -o out/k.ii";
    Fault::new(with_a_project(patient).with("CUDA_HOME", tools::cuda("12.4")), &script(build))
        .doctor(finding!(MissingHeader), &[AUTO, RUN]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_build_that_cannot_import_pytorch() {
    let patient = Patient::new(&["12.4"], "")
        .with("PYTHONDONTWRITEBYTECODE", "1")
        .with("PIP_FIND_LINKS", tools::cached("pips").join("wheels"));
    let project = "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'backend'\nbackend-path = ['.']\n\
        [project]\nname = 'k'\nversion = '0'";
    patient.sandbox.write("project/pyproject.toml", project);
    // An import that succeeds would take seconds at each of pip's calls.
    let backend = "import importlib.util\nif not importlib.util.find_spec('torch'): import torch\n\
        from setuptools.build_meta import *\ndel get_requires_for_build_wheel";
    patient.sandbox.write("project/backend.py", backend);
    let activate = format!("PATH='{}':$PATH", tools::cached("torch").join("bin").display());
    let mut fault = Fault::new(patient, "python3 -c 'import torch.version'");
    fault.log(cause!("no-pytorch"), &[Followed("activate the environment that has it", &activate)]);
    fault.after(&activate).then("pip install --target out/site ./project").log(
        cause!("build-isolation"),
        &[AUTO, typed!("<your build> --no-build-isolation"), NotRun("install PyTorch first", "it is installed")],
    );
}

/// A wheel of the fake PyTorch, which says of itself what a real build of PyTorch does.
fn write_wheel(patient: &Patient, version: &str, cuda: &str, images: &str) {
    let sandbox = &patient.sandbox;
    sandbox.command("cp").arg("-r").arg("-T").arg(checkout().join("tests/data/old_torch")).arg(version).ok();
    let about = format!("__version__ = '{version}'\ncuda = {cuda}\nimages = '{images}'\n");
    sandbox.write(format!("{version}/torch/version.py"), about);
    pack_wheel(patient, version, "torch", version);
}

fn pack_wheel(patient: &Patient, folder: &str, name: &str, version: &str) {
    let (sandbox, records) = (&patient.sandbox, format!("{folder}/{name}-{version}.dist-info"));
    sandbox.write(format!("{records}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"));
    sandbox.write(format!("{records}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    sandbox.write(format!("{records}/RECORD"), "");
    let pack = format!("cd {folder}; python3 -m zipfile -c ../wheels/{name}-{version}-py3-none-any.whl *");
    sandbox.shell("sh", &[], &format!("mkdir -p wheels; {pack}")).ok();
}

/// The real wheels are gigabytes each. The installers are real, and pick among tiny wheels with their versions.
fn with_tiny_pytorchs(environment: &str) -> Fault {
    let mut patient = Patient::new(&["12.8"], "120").with("MOCK_VERSION", "12080");
    patient.folders.insert(0, patient.sandbox.path(environment).join("bin"));
    patient.sandbox.link("tools/uv", tools::program("uv", "uv"));
    write_wheel(&patient, "2.6.0", "None", "");
    write_wheel(&patient, "2.7.1", "'12.6'", "sm_50 sm_90");
    write_wheel(&patient, "2.10.0", "'12.8'", "sm_70 sm_120");
    write_wheel(&patient, "2.12.1", "'13.0'", "sm_75 sm_120");
    let python = tools::program("torch", "python");
    patient.sandbox.command(python).line("-m venv --without-pip").arg(environment).ok();
    let setup = "export PYTHONDONTWRITEBYTECODE=1 PIP_FIND_LINKS=wheels UV_FIND_LINKS=wheels UV_CONFIG_FILE=uv.toml
        PATH=$PATH:$PWD/tools";
    patient.sandbox.write("uv.toml", "no-index = true");
    Fault::new(patient, &format!("python {RUNS_HERE}")).after(setup)
}

const RUNS_HERE: &str = "-c \"from torch.version import *; assert 'sm_120' in images and cuda < '13'\"";

#[test]
#[ignore = "tests/run.sh remedies"]
fn an_environment_without_pip() {
    let lacks_gpu = "uv pip install --python venv torch==2.7.1";
    with_tiny_pytorchs("venv")
        .change(lacks_gpu)
        .doctor(finding!(PytorchLacksGpu), &[OTHER_PYTHON, typed!("uv pip install --python ")])
        .change(&format!("{lacks_gpu}; rm tools/uv"))
        .doctor(finding!(PytorchLacksGpu), &[OTHER_PYTHON, typed!("python -m venv .venv-torch")]);

    // `uv run` would put back the PyTorch of the lock file.
    let project =
        "printf '[project]\\nname = \"k\"\\nversion = \"0\"\\ndependencies = [\"torch==2.7.1\"]' >pyproject.toml";
    with_tiny_pytorchs(".venv")
        .change(&format!("{project}; uv sync"))
        .then(&format!("uv run python {RUNS_HERE}"))
        .doctor(finding!(PytorchLacksGpu), &[OTHER_PYTHON, typed!("UV_NO_SYNC=1")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_pytorch_that_cannot_run_here() {
    let mut fault = with_tiny_pytorchs("venv");
    fault.change(&format!("ln -s '{}' venv/lib/*/site-packages", real_packages().join("pip").display()));
    let cu128 = [OTHER_PYTHON, typed!("cu128/bin/python -m pip install 'torch>=2.8,<2.11'")];
    fault.change("python -m pip install torch==2.6.0").doctor(finding!(PytorchWithoutCuda), &cu128);
    fault.change("python -m pip install torch==2.7.1").doctor(finding!(PytorchLacksGpu), &cu128);
    let updated = NotRun("update the driver", "the driver is a mock");
    fault.change("python -m pip install torch==2.12.1").doctor(finding!(DriverTooOld), &[updated, cu128[0], cu128[1]]);
    fault.change("python -m pip freeze | grep torch==2.12.1");
}

/// An active environment of this Python, with tiny wheels for old versions of PyTorch and for what comes with them.
fn with_old_wheels(patient: Patient, python: &Path, installed: &str) -> Patient {
    patient.sandbox.write("1.13.1/torch/_six.py", "");
    for (version, cuda, images) in [
        ("1.6.0", "'10.2'", "sm_75"),
        ("1.10.2", "'10.2'", "sm_75"),
        ("1.13.1", "'11.7'", "sm_86"),
        ("2.4.1", "'12.1'", "sm_86"),
    ] {
        write_wheel(&patient, version, cuda, images);
    }
    ["numpy", "pip", "setuptools", "wheel"].iter().for_each(|name| pack_wheel(&patient, name, name, "1"));
    patient.sandbox.write("uv.toml", "no-index = true\nfind-links = ['wheels']");
    patient.sandbox.command(python).line("-m venv --without-pip venv").ok();
    let site = tools::site_packages(&patient.sandbox.path("venv"));
    patient.sandbox.link(site.join("torch"), patient.sandbox.path(installed).join("torch"));
    patient.sandbox.link(site.join("pip"), real_packages().join("pip"));
    let mut patient = patient.with("PIP_FIND_LINKS", "wheels").with("PYTHONDONTWRITEBYTECODE", "1");
    patient.folders.insert(0, patient.sandbox.path("venv/bin"));
    patient
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_pytorch_from_before_the_gpu_under_an_old_python() {
    let patient = Patient::new(&[], "89").with_installed("12.4").with("NVCC_SHIM_OFFLINE", "1");
    let patient = with_old_wheels(patient, &tools::program("python-3.8", "python"), "1.10.2");
    let screen = patient.shell("nvcc-shim doctor").exits(1).stdout;
    assert_has!(screen, "With a PyTorch that can run here, --auto would take CUDA 12.4");
    let new_environment = typed!("pip install 'torch>=2.4,<2.5'");
    let build = "nvcc -cubin k.cu -o out/k.cubin -arch=sm_89";
    Fault::new(patient, build)
        .checked()
        .doctor(finding!(NoToolkit), &[new_environment])
        .then(&format!("nvcc-shim run --auto -- {build}"))
        .hints("no CUDA toolkit meets every demand", &[OTHER_PYTHON, new_environment]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_source_that_needs_an_older_pytorch() {
    let mut patient = with_old_wheels(Patient::new(&["12.4"], "75"), &tools::program("torch", "python"), "2.4.1");
    patient.folders.push(tools::cached("python-3.8").join("bin"));
    patient.sandbox.write("ops.cpp", "void product() { THFloatBlas_gemm(); }");
    let compile = "nvcc-shim run --auto -- g++ -c ops.cpp";
    let told = patient.shell(compile).env("MOCK_GPUS", "89").fails().stderr;
    assert_has!(told, "1.6 is the last PyTorch that has it", "no PyTorch up to 1.6 can serve GPU 8.9");
    let told = patient.shell(compile).fails().stderr;
    let fix = told.split("fix: ").nth(1).unwrap();

    // PyTorch 1.6 has no wheel for this Python, so uv is fetched to find another.
    let check = "python -c \"import sys, torch; assert (torch.__version__, sys.version_info[1]) == ('1.6.0', 8)\"";
    let mut fault = Fault::new(patient, check).with_network();
    fault.see_it_pass(fix.trim());
    fault
        .after("export PIP_NO_INDEX=1")
        .then("python -c 'import torch._six'")
        .log(cause!("removed-from-pytorch"), &[typed!("'torch>=1.13,<1.14' 'numpy<2' 'setuptools<70'")]);
}

#[test]
#[ignore = "tests/run.sh remedies"]
fn a_lock_that_a_killed_build_has_left() {
    // These are the steps with which `load()` takes its turn, but for the wait.
    let take_lock = "import sys; from torch.utils import cpp_extension as e
baton = e.FileBaton(e._get_build_directory('ops', False) + '/lock'); assert baton.try_acquire()";
    let patient = healthy("86").with(LIST, "8.6");
    patient.sandbox.write("load.py", format!("{take_lock}\nif sys.argv[1:]: __import__('os').system(sys.argv[1])"));
    let told = patient.shell("python load.py 'nvcc-shim run --auto -- echo while it builds'").ok().both();
    assert!(told.contains("while it builds") && !told.contains("ops/lock"), "{told}");
    assert_has!(patient.shell("nvcc-shim run --auto -- true").ok().stderr, "would wait for ever", "hint: rm /");
    Fault::new(patient, "python load.py").doctor(finding!(AbandonedLock), &[typed!("rm ")]);
}
