//! Builds that real pip, uv and `python -m build` start. PyTorch is a tiny fake, and the index is a folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::Machine;
use crate::assert_has;
use crate::support::{Run, checkout, tools};

pub const AGAIN: &str = "running the command again";
const STARTS_PIP: &str = "from pip._internal.cli.main import main; raise SystemExit(main())";
const PIP: &str = "python -m pip";
pub const NOTES_PYTORCH: &str =
    "import torch; open('out/against', 'w').write(torch.__version__); open('out/c.so', 'w').write('libtorch')\n";
const COMPILES: &str = "import os, subprocess
flags = ['-I' + torch.__path__[0] + '/include'] if 'torch' in dir() else []
subprocess.check_call(['nvcc', '-fatbin', 'k.cu', '-o', 'out/k.so', '-arch=sm_' + os.environ['MOCK_GPUS'], *flags])\n";

/// An active environment with PyTorch 1.7.1 and no setuptools. The index has PyTorch 9.0.
pub struct Venv {
    pub machine: Machine,
    pub site: PathBuf,
}

impl Venv {
    /// `pip` is `old` or `new`.
    pub fn with_pip(pip: &str) -> Self {
        let venv = Self::on(Machine::new(&["12.4"], "86"));
        for entry in tools::cached("pips").join(pip).read_dir().unwrap().map(Result::unwrap) {
            venv.machine.sandbox.link(venv.site.join(entry.file_name()), entry.path());
        }
        venv.machine.sandbox.write(
            ".venv/bin/pip",
            format!("#!{}\n{STARTS_PIP}", venv.machine.sandbox.path(".venv/bin/python").display()),
        );
        venv.run("chmod +x .venv/bin/pip");
        venv
    }

    fn on(mut machine: Machine) -> Self {
        // uv splits a list of files at spaces.
        let (root, cache) = (machine.sandbox.path(".venv"), machine.sandbox.path("my cache"));
        machine.sandbox.link(cache.join("nvcc-shim/answers"), machine.sandbox.path(".cache/nvcc-shim/answers"));
        machine.sandbox.link("tools/uv", tools::program("uv", "uv"));
        machine.folders.extend([root.join("bin"), machine.sandbox.path("tools")]);
        let index = machine.sandbox.path("index").display().to_string();
        let machine = machine.with("VIRTUAL_ENV", root.display()).with("XDG_CACHE_HOME", cache.display());
        let machine =
            machine.with("PIP_NO_INDEX", 1).with("PIP_FIND_LINKS", &index).with("PIP_DISABLE_PIP_VERSION_CHECK", 1);
        machine.sandbox.write(".config/uv/uv.toml", format!("no-index = true\nfind-links = ['{index}']\n"));
        let wheels = tools::cached("pips").join("wheels");
        machine.shell(&format!("/usr/bin/python3 -m venv --without-pip .venv; cp -r {} index", wheels.display())).ok();

        let venv = Self { site: tools::site_packages(&root), machine };
        venv.write_pytorch(&venv.site, "1.7.1", "12.4");
        venv.write_pytorch(&venv.machine.sandbox.path("torch-9.0"), "9.0", "12.4");
        venv.publish_wheel("torch-9.0");
        venv.machine.sandbox.install("tiny_backend-1/tiny_backend.py", checkout().join("tests/data/tiny_backend.py"));
        venv.publish_wheel("tiny_backend-1");
        venv
    }

    fn write_pytorch(&self, folder: &Path, version: &str, cuda: &str) {
        let sandbox = &self.machine.sandbox;
        let about = format!("Metadata-Version: 2.1\nName: torch\nVersion: {version}\n");
        sandbox.write(folder.join(format!("torch-{version}.dist-info/METADATA")), about);
        let files = ["torch/__init__.py", "torch/version.py", &format!("torch-{version}.dist-info/METADATA")];
        let record = format!("torch-{version}.dist-info/RECORD");
        sandbox.write(folder.join(&record), format!("{},,\n{record},,\n", files.join(",,\n")));
        sandbox.command("cp").arg("-r").arg(checkout().join("tests/data/old_torch/torch")).arg(folder).ok();
        sandbox.write(
            folder.join("torch/version.py"),
            format!("__version__ = '{version}'\ncuda = '{cuda}'\nimages = ''\n"),
        );
    }

    /// Packs the folder `NAME-VERSION`.
    fn publish_wheel(&self, folder: &str) {
        let (name, version) = folder.split_once('-').unwrap();
        let write = |file: &str, content: &str| {
            self.machine.sandbox.write(format!("{folder}/{folder}.dist-info/{file}"), content)
        };
        write("METADATA", &format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"));
        write("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
        write("RECORD", "");
        self.run(&format!("cd {folder}; python -m zipfile -c ../index/{folder}-py3-none-any.whl *"));
    }

    /// The folder `NAME-1`, which is also in the index as an archive. `requires` follows the backend in the list.
    pub fn write_project(&self, name: &str, requires: &str, recipe: &str) {
        let write = |file: &str, content: &str| self.machine.sandbox.write(format!("{name}-1/{file}"), content);
        let system = format!("[build-system]\nrequires = ['tiny_backend', {requires}]\nbuild-backend = 'tiny_backend'");
        let about = format!("[project]\nname = '{name}'\nversion = '1'\n");
        let needs = if recipe.contains("NEEDS") { "dynamic = ['dependencies']\n" } else { "" };
        write("pyproject.toml", &format!("{system}\n{about}{needs}"));
        write("name", name);
        write("recipe.py", recipe);
        self.run(&format!("cp k.cu {name}-1; tar czf index/{name}-1.tar.gz {name}-1"));
    }

    #[track_caller]
    pub fn run(&self, code: &str) -> String {
        self.machine.shell(code).ok().both()
    }

    /// Nothing is remembered from an earlier call.
    #[track_caller]
    pub fn auto(&self, command: &str) -> String {
        self.run(&format!("rm -rf \"$XDG_CACHE_HOME/nvcc-shim/projects\"; nvcc-shim run --auto -- {command}"))
    }

    /// The version of PyTorch that the installed package was built against. This uninstalls it.
    #[track_caller]
    pub fn take(&self, name: &str) -> String {
        let version = fs::read_to_string(self.site.join(name).join("against")).unwrap();
        self.run(&format!("rm -r {0}/{name} {0}/{name}-1.dist-info", self.site.display()));
        version
    }

    #[track_caller]
    fn assert_holds(&self, file: &str, gpu: u32) {
        self.machine.assert_holds(self.site.join(file).to_str().unwrap(), &format!("sm_{gpu} compute_{gpu}"));
    }
}

pub fn each_installer() -> [(Venv, &'static str); 3] {
    [(Venv::with_pip("old"), PIP), (Venv::with_pip("new"), PIP), (Venv::on(Machine::new(&["12.4"], "86")), "uv pip")]
}

#[test]
#[ignore = "tests/run.sh auto"]
fn an_isolated_build_gets_the_installed_pytorch_and_other_builds_stay_isolated() {
    for (venv, pip) in each_installer() {
        venv.write_project("ops", "", NOTES_PYTORCH);
        venv.machine.sandbox.write(venv.site.join("private.py"), "");
        venv.write_project("other", "", "import importlib.util; assert not importlib.util.find_spec('private')");
        venv.machine.sandbox.write("list", "ops\nother\n");

        assert_has!(
            venv.auto(&format!("{pip} install -r list")),
            "No module named 'torch'",
            "against the installed PyTorch"
        );
        assert_eq!(venv.take("ops"), "1.7.1");
        assert!(venv.site.join("other-1.dist-info").exists() && !venv.site.join("tiny_backend.py").exists());
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_local_project_that_requires_pytorch_fetches_none_and_runs_once() {
    let fetched_none = "import sys; assert not any(__import__('os').path.isdir(it + '/torch') for it in sys.path)\n";
    let recipe = [fetched_none, NOTES_PYTORCH].concat();
    for (venv, pip) in each_installer() {
        venv.write_project("ops", "'torch>=1'", &recipe);
        assert!(!venv.auto(&format!("{pip} install ./ops-1")).contains(AGAIN));
        assert_eq!(venv.take("ops"), "1.7.1");
    }
    let venv = Venv::with_pip("new");
    venv.write_project("ops", "'torch'", &recipe);
    for command in ["python -m pip wheel -w ops-1/dist ./ops-1", "uv build --wheel ops-1", "python -m build -w ops-1"] {
        assert!(!venv.auto(command).contains(AGAIN));
        assert_eq!(
            venv.run("python -m zipfile -e ops-1/dist/*.whl made; cat made/ops/against; rm -r made ops-1/dist"),
            "1.7.1"
        );
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_project_that_rules_the_installed_pytorch_out_still_builds() {
    for (venv, pip) in each_installer() {
        venv.write_project("ops", "'torch==9.0'", NOTES_PYTORCH);
        assert!(!venv.auto(&format!("{pip} install ./ops-1")).contains(AGAIN));
        assert_eq!(venv.take("ops"), "9.0");

        // The index's package shows its requirements only after the loan for the local one has begun.
        venv.write_project("local", "", NOTES_PYTORCH);
        assert_has!(
            venv.auto(&format!("{pip} install --no-cache-dir ./local-1 ops")),
            "rule out the installed PyTorch"
        );
        assert_eq!([venv.take("ops"), venv.take("local")], ["9.0", "1.7.1"]);
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_pytorch_that_the_requirements_will_replace_is_not_lent() {
    let venv = Venv::on(Machine::new(&["12.4"], "86"));
    venv.write_project("ops", "'torch'", &[NOTES_PYTORCH, "assert torch.__version__ == '9.0'"].concat());
    for (change, more) in [
        ("true", "'torch>=2'"),
        ("echo torch==9.0 >list", "-r list"),
        ("true", "-c list"),
        ("echo 'setup(install_requires=[\"torch>=2\"])' >ops-1/setup.py", ""),
        ("echo 'open(\"needs.txt\")' >ops-1/setup.py; cp list ops-1/needs.txt", ""),
        ("rm ops-1/setup.py; echo 'dependencies = [\"torch>=2\"]' >>ops-1/pyproject.toml", ""),
    ] {
        venv.run(&format!("{change}; rm -r {}/torch*", venv.site.display()));
        venv.write_pytorch(&venv.site, "1.7.1", "12.4");
        assert!(!venv.auto(&format!("uv pip install -n ./ops-1 {more}")).contains(AGAIN), "{change}");
        assert_eq!(venv.take("ops"), "9.0");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_pin_that_shows_only_in_the_build_is_heeded_too() {
    let recipe = [NOTES_PYTORCH, "NEEDS = ['torch==9.0']\n"].concat();
    for (venv, pip) in each_installer().into_iter().skip(1) {
        venv.write_project("ops", "", &recipe);
        assert_has!(venv.auto(&format!("{pip} install ops")), "ops was built against PyTorch 1.7.1");
        assert_eq!(venv.take("ops"), "9.0");
    }
    let venv = Venv::on(Machine::new(&["12.4"], "86"));
    venv.write_project("ops", "'torch'", &recipe);
    venv.auto("uv build --wheel ops-1");
    assert_eq!(venv.run("python -m zipfile -e ops-1/dist/*.whl made; cat made/ops/against"), "9.0");

    venv.write_project("ops", "", &[&recipe, "assert torch.__version__ != '9.0'"].concat());
    assert_has!(venv.auto("uv pip install ops"), "AssertionError", "passed, but ops 1 was built against PyTorch 1.7.1");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn no_cache_keeps_a_wheel_that_was_built_against_a_lent_pytorch() {
    for (venv, pip) in each_installer().into_iter().skip(1) {
        venv.write_project("ops", "'torch'", NOTES_PYTORCH);
        venv.write_project("other", "", "");
        venv.write_project("local", "'torch'", NOTES_PYTORCH);
        venv.auto(&format!("{pip} install ./local-1 ops other"));
        assert_eq!(venv.take("ops"), "1.7.1");
        assert_has!(venv.run("find \"$XDG_CACHE_HOME\" -name '*.whl'"), "other-1-");
        venv.run(&format!("{pip} install ops"));
        assert_eq!(venv.take("ops"), "9.0");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_placeholder_reaches_no_environment_of_the_users() {
    let venv = Venv::with_pip("new");
    venv.write_project("torch_ops", "'torch'", NOTES_PYTORCH);
    venv.run("cp -r .venv build-env-20250101");
    venv.auto(&format!("{PIP} --python build-env-20250101 install --force-reinstall torch_ops-1/"));
    assert_eq!(venv.run("build-env-20250101/bin/python -Bc 'import torch; print(torch.__version__)'"), "1.7.1\n");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_build_gets_what_comes_with_pytorch_and_none_of_the_users_plugins() {
    let venv = Venv::on(Machine::new(&["12.4"], "86"));
    let write = |file: &str, content: &str| venv.machine.sandbox.write(venv.site.join(file), content);
    write("scm-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: scm\nVersion: 1\n");
    write("scm-1.dist-info/entry_points.txt", "[plugins]\nscm = scm:hook\n");
    write(
        "torch-1.7.1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: torch\nVersion: 1.7.1\nRequires-Dist: Need\n",
    );
    write("torch/uses.py", "import unlisted");
    for module in ["scm.py", "need.py", "unlisted.py"] {
        write(module, "");
    }
    let checks = "import importlib.metadata as about, importlib.util, need, torch.uses
assert about.version('torch') == '1.7.1' and not about.entry_points(group='plugins')
open('out/against', 'w').write(str(bool(importlib.util.find_spec('scm'))))";
    for (requires, may_import_any) in [("'torch'", "False"), ("", "True")] {
        venv.write_project("ops", requires, &[NOTES_PYTORCH, checks].concat());
        venv.auto("uv pip install -n ./ops-1");
        assert_eq!(venv.take("ops"), may_import_any);
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_loan_is_made_whatever_the_name_of_the_cache_folder() {
    let venv = Venv::on(Machine::new(&["12.4"], "86"));
    venv.write_project("ops", "'torch'", NOTES_PYTORCH);
    for name in ["a:b", "$'a\\xffb'"] {
        venv.run(&format!("XDG_CACHE_HOME=$PWD/{name} nvcc-shim run --auto -- uv pip install -n ./ops-1"));
        assert_eq!(venv.take("ops"), "1.7.1");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_build_that_fetched_another_pytorch_is_done_again() {
    for (venv, pip) in each_installer().into_iter().skip(1) {
        venv.write_project("ops", "'torch'", &[NOTES_PYTORCH, COMPILES].concat());
        venv.run("cd ops-1; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a");
        let told = venv.auto(&format!("{pip} install git+file://$PWD/ops-1"));
        assert_has!(told, "ops was built against PyTorch 9.0");
        assert!(!told.contains("passed, but ops"), "{told}");
        assert_eq!(venv.take("ops"), "1.7.1");
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn uv_sync_builds_against_the_installed_pytorch_and_for_the_gpu() {
    let venv = Venv::on(Machine::new(&["12.4"], "86"));
    venv.write_project("ops", "", &[NOTES_PYTORCH, COMPILES].concat());
    venv.machine.sandbox.write("pyproject.toml", "[project]\nname = 'app'\nversion = '0'\ndependencies = ['ops']");
    assert_has!(venv.run("MOCK_GPUS=90 nvcc-shim run --auto -- uv sync --inexact"), AGAIN);
    assert_has!(venv.run("nvcc-shim run --auto --rebuild -- uv sync --inexact"), "ops has no code for");
    venv.assert_holds("ops/k.so", 86);
    assert_eq!(venv.take("ops"), "1.7.1");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_setup_py_gets_the_environments_packages_and_its_build_folder_is_not_reused() {
    // Like GroundingDINO's, this tries to install PyTorch itself.
    let setup = "import subprocess, sys, private
try:
    import torch
except ImportError:
    subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'torch'])
import os, setuptools
from setuptools.command.build_ext import build_ext
class Build(build_ext):
    def build_extension(self, extension):
        path = self.get_ext_fullpath('k')
        if self.force or not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            subprocess.check_call(['nvcc', '-fatbin', 'k.cu', '-o', path, '-arch=sm_' + os.environ['MOCK_GPUS']])
    def get_ext_filename(self, name):
        return 'k.so'
setuptools.setup(name='ops', version='1', ext_modules=[setuptools.Extension('k', [])], cmdclass={'build_ext': Build})";
    let venv = Venv::with_pip("new");
    venv.machine.sandbox.write(venv.site.join("private.py"), "");
    venv.machine.sandbox.write("source/setup.py", setup);
    venv.run("cp k.cu source; MOCK_GPUS=90 nvcc-shim run --auto -- python -m pip install ./source");
    venv.auto("uv pip install ./source");
    venv.assert_holds("k.so", 86);

    venv.run("MOCK_GPUS=90 nvcc-shim run --auto -- uv pip install -e source");
    assert_has!(venv.run("nvcc-shim run --auto --rebuild -- uv pip install ops"), "ops has no code for");
    venv.machine.assert_holds("source/k.so", "sm_86 compute_86");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_wheel_for_another_gpu_is_built_anew_if_it_comes_from_the_cache_or_on_request() {
    for (venv, pip) in each_installer() {
        venv.write_project("ops", "", COMPILES);
        venv.run(&format!("echo ops >list; MOCK_GPUS=90 {pip} install ops"));
        let told = venv.auto(&format!("{pip} install -r list"));
        assert_has!(told, "passed, but ops 1 has no code for");
        venv.assert_holds("ops/k.so", 90);
        venv.run(told.lines().find_map(|line| line.split_once("To build that again: ")).unwrap().1);
        venv.assert_holds("ops/k.so", 86);
        assert!(!venv.auto(&format!("{pip} install ops")).contains(AGAIN));

        venv.run(&format!("rm -r {}/ops*", venv.site.display()));
        let options = if pip == PIP { "--default-timeout 100 --retr 2 --no-compile" } else { "" };
        assert_has!(venv.auto(&format!("{pip} install {options} ops")), "ops has no code for");
        venv.assert_holds("ops/k.so", 86);
    }
}

#[test]
#[ignore = "tests/run.sh auto"]
fn the_users_files_in_a_target_folder_are_kept() {
    let venv = Venv::with_pip("new");
    venv.write_project("ops", "", COMPILES);
    venv.run(&format!("MOCK_GPUS=90 {PIP} install --target libs ops; echo mine >libs/ops/notes"));
    venv.auto(&format!("{PIP} install --target libs ops"));
    assert_eq!(venv.run("cat libs/ops/notes"), "mine\n");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_cached_wheel_for_another_pytorch_is_known_by_its_symbols() {
    let venv = Venv::on(Machine::new(&["12.4"], "86"));
    let library = "echo 'namespace c10 { void v1() {} }' | g++ -xc++ -shared -fPIC - -o";
    venv.run(&format!("cd {}/torch; mkdir lib; {library} lib/libc10.so", venv.site.display()));
    let links = "import subprocess
source = 'namespace c10 { void V(); } void f() { c10::V(); }'.replace('V', 'v' + torch.__version__[0])
subprocess.run('g++ -xc++ -shared -fPIC - -o out/k.so'.split(), input=source.encode(), check=True)";
    venv.write_project("ops", "'torch'", &[NOTES_PYTORCH, links].concat());
    venv.run("uv pip install ops");
    assert_eq!(venv.take("ops"), "9.0");
    let told = venv.auto("uv pip install ops");
    assert_has!(told, "ops was built against another PyTorch");
    assert!(!told.contains("passed, but ops"), "{told}");
    assert_eq!(venv.take("ops"), "1.7.1");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn what_cannot_be_built_anew_gets_a_warning_and_the_command_still_passes() {
    let venv = Venv::on(Machine::new(&["12.4"], "86"));
    venv.run("mkdir ready-1; nvcc -fatbin k.cu -arch=sm_90 -o ready-1/k.so");
    venv.publish_wheel("ready-1");
    venv.run(
        "cd ready-1; echo k.so,, >ready-1.dist-info/RECORD; python -m zipfile -c ../index/ready-1-py3-none-any.whl *",
    );
    let told = venv.auto("uv pip install ready");
    assert_has!(told, "passed, but ready 1 has no code for", "came prebuilt");
    assert!(!told.contains(AGAIN));

    venv.write_project("ops", "", &[COMPILES, "assert os.environ['MOCK_GPUS'] == '90'"].concat());
    venv.run("MOCK_GPUS=90 uv pip install ops; uv pip uninstall ops");
    assert_has!(venv.auto("uv pip install ops"), "AssertionError", "passed, but ops 1 has no code for");
    venv.assert_holds("ops/k.so", 90);
}

#[test]
#[ignore = "tests/run.sh auto"]
fn with_no_pytorch_installed_only_an_isolated_ones_mismatch_causes_a_second_run() {
    let venv = Venv::on(Machine::new(&["13.0", "12.4"], "86"));
    venv.run(&format!("rm -r {}/torch*", venv.site.display()));
    venv.write_project("lacks", "", NOTES_PYTORCH);
    assert!(!venv.machine.shell("nvcc-shim run --auto -- uv pip install lacks").fails().both().contains(AGAIN));

    let check = "import subprocess
if b'release 12' not in subprocess.check_output(['nvcc', '-V']):
    print('File \"' + torch.__path__[0] + '/utils/cpp_extension.py\", line 1')
    exit('The detected CUDA version (13.0) mismatches the version that was used to compile PyTorch (12.4).')";
    venv.write_project("ops", "'torch'", &[NOTES_PYTORCH, check].concat());
    assert_has!(venv.auto("uv pip install ops"), AGAIN, "using CUDA 12.4");
}

#[test]
#[ignore = "tests/run.sh auto"]
fn nccl_is_fetched_as_nvidias_wheel() {
    let mut venv = Venv::with_pip("new");
    venv.machine.sandbox.write("nvidia_nccl_cu12-2/nvidia/nccl/include/nccl.h", "extern \"C\" int ncclFromTheWheel();");
    venv.run(
        "cd nvidia_nccl_cu12-2/nvidia/nccl; mkdir lib
        echo 'int ncclFromTheWheel() { return 0; }' | gcc -xc - -shared -Wl,-soname,libnccl.so.2 -o lib/libnccl.so.2",
    );
    venv.publish_wheel("nvidia_nccl_cu12-2");
    venv.machine = venv.machine.with("NVCC_SHIM_OFFLINE", 0);
    venv.machine.sandbox.write("ring.cu", "#include <nccl.h>\nint main() { return ncclFromTheWheel(); }");
    assert_has!(
        venv.run("nvcc-shim run --auto --libraries nccl -- nvcc ring.cu -arch=sm_86 -lnccl; ./a.out"),
        "fetching nccl for CUDA 12.4 from Python's index"
    );
}

/// The system's programs are all on PATH but these two.
fn without_tools(venv: &Venv, code: &str) -> std::process::Command {
    let system = "test -d system || { mkdir system; ln -s /usr/bin/* system; rm -f system/{ninja,cmake}; }";
    venv.machine.shell(&format!("{system}; PATH=${{PATH%:/usr/bin:/bin}}:$PWD/system; {code}"))
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_missing_ninja_or_cmake_is_fetched_once_unless_offline() {
    let venv = Venv::on(Machine::new(&["12.4"], "86").with_micromamba());
    let recipe = "import subprocess\nfor tool in 'ninja', 'cmake': subprocess.check_call([tool, '--version'])";
    venv.write_project("ops", "", recipe);
    let run = |options: &str| {
        without_tools(&venv, &format!("nvcc-shim run --auto {options} -- uv pip install -n --reinstall ops"))
    };
    assert!(!run("--offline").fails().both().contains(AGAIN));
    assert_has!(run("").ok().stderr, "fetching ninja", "fetching cmake");
    assert!(!run("--offline").ok().stderr.contains(AGAIN));
}

#[test]
#[ignore = "tests/run.sh auto"]
fn a_script_gets_the_ninja_beside_its_python_from_the_start() {
    let mut venv = Venv::on(Machine::new(&["12.4"], "86"));
    venv.machine.sandbox.link(".venv/bin/ninja", tools::system("ninja"));
    venv.machine.folders.retain(|folder| !folder.ends_with(".venv/bin"));
    let script = ".venv/bin/python -c 'from torch.utils.cpp_extension import *; verify_ninja_availability()'";
    without_tools(&venv, script).fails();
    without_tools(&venv, &format!("nvcc-shim run --auto -- {script}")).ok();
}
