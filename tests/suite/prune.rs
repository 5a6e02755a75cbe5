//! `--prune`, on real compilers. `whole_builds` also tries it on seeded programs.

use std::fs;

use crate::assert_has;
use crate::auto::Machine;
use crate::check::stubs::LOAD;
use crate::objects::{CALLER, HELPER};
use crate::support::{Run, dryrun_images, images_in, names, tools};

const PRUNE: &str = "nvcc-shim run --prune --";

/// Each item is a target, built from its own virtual arch.
fn flags(targets: &str) -> String {
    let flag = |target: &str| format!("-gencode arch=compute_{},code={target}", target.split_once('_').unwrap().1);
    targets.split(' ').map(flag).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_gpu_keeps_the_image_that_it_would_load() {
    let machine = Machine::new(&["12.8"], "");
    let shim = machine.sandbox.shim(&tools::nvcc("12.8"));
    let many = flags("sm_75 sm_80 sm_86 sm_90 sm_90a compute_80 compute_90");
    for (gpus, arguments, kept) in [
        ("8.9", &*many, "sm_86"),
        ("9.0", &many, "sm_90a"),
        ("12.0", &many, "compute_90"),
        // Neither arch can be trusted with the host stubs of the other, so the last one gives them.
        ("7.5,8.0", &many, "sm_75 sm_80 compute_90a"),
        ("8.6", "-arch=all", "sm_86"),
        ("8.6", "", "compute_52"),
        ("12.0", "-arch=sm_90a", "compute_90"),
        ("9.0", "-arch=compute_90a", "compute_90a"),
        ("8.6", &flags("sm_90a sm_100a"), "sm_90a"),
        ("8.6", &format!("-rdc=true {}", flags("lto_75 lto_80 lto_90")), "lto_80"),
    ] {
        let mut compile = machine.sandbox.command(&shim);
        compile.env("NVCC_SHIM_PRUNE", "1").env("NVCC_SHIM_GPUS", gpus).line("--dryrun -c k.cu").line(arguments);
        assert_eq!(dryrun_images(&compile.ok().stderr), names(kept), "GPU {gpus}: {arguments}");
    }
}

/// The last case's text is the same for both archs, outside a kernel's body.
#[test]
fn the_last_arch_stays_only_where_it_may_define_other_kernels() {
    let machine = Machine::new(&["12.4"], "86");
    let either = "#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900";
    let launch = "void launch() { k<<<1, 1>>>(0); }";
    machine.sandbox.write("guarded.h", format!("{either}\n__global__ void k(int *) {{}}\n{launch}\n#endif"));
    for (source, images) in [
        ("#include \"guarded.h\"".to_owned(), "sm_80 compute_90"),
        (
            format!("{either}\nusing T = int;\n#else\nusing T = char;\n#endif\n__global__ void k(T *) {{}}\n{launch}"),
            "sm_80 compute_90",
        ),
        (format!("__global__ void k(int *p) {{\n{either}\nif (p) {{ *p = '}}'; }}\n#endif\n}}\n{launch}"), "sm_80"),
    ] {
        machine.sandbox.write("k.cu", source);
        let build = format!("{PRUNE} nvcc -shared -Xcompiler -fPIC k.cu -o k.so {}", flags("sm_80 sm_90"));
        machine.shell(&format!("{build}; {LOAD} ./k.so; nvcc-shim check k.so")).ok();
        machine.assert_holds("k.so", images);
    }
}

#[test]
fn it_is_never_on_unasked_and_needs_a_gpu() {
    let compile = format!("nvcc --dryrun -c k.cu {}", flags("sm_75 sm_80"));
    let machine = Machine::new(&["12.4"], "86");
    for start in ["nvcc-shim run --auto --", "NVCC_SHIM_MODE=strict nvcc-shim run --prune --"] {
        assert_eq!(dryrun_images(&machine.shell(&format!("{start} {compile}")).ok().stderr), names("sm_75 sm_80"));
    }
    let in_shell = machine.shell(&format!("eval \"$(nvcc-shim env --prune)\"; {compile}")).ok().stderr;
    assert_eq!(dryrun_images(&in_shell), names("sm_80"));
    let explained = machine.shell(&format!("NVCC_SHIM_PRUNE=1 nvcc-shim explain -- {}", &compile[5..])).ok().stdout;
    assert_has!(explained, "pruned for GPU 8.6: building sm_80, and not sm_75");

    let machine = machine.with("MOCK_GPUS", "");
    for start in [PRUNE, "nvcc-shim run -- env NVCC_SHIM_PRUNE=1"] {
        assert_has!(machine.shell(&format!("{start} {compile}")).exits(1).stderr, "--prune", "NVCC_SHIM_GPUS=8.6");
        machine.shell(&format!("NVCC_SHIM_GPUS=8.6 {start} {compile}")).ok();
    }
    machine.shell("NVCC_SHIM_PRUNE=1 $(nvcc-shim setup)/bin/nvcc --version").ok();
}

#[test]
fn the_machine_code_is_the_whole_builds_and_links_with_whole_objects() {
    let machine = Machine::new(&["12.4"], "86");
    // Thrust's and CUB's names hold `__CUDA_ARCH_LIST__`, as this namespace does.
    let header =
        "#include <thrust/detail/config.h>\nTHRUST_NAMESPACE_BEGIN struct item { int value; }; THRUST_NAMESPACE_END
        void launch(thrust::item *);\n";
    let kernel =
        "__global__ void add(thrust::item *item) {\n#ifdef __CUDA_ARCH__\nitem->value += __CUDA_ARCH__;\n#endif\n}
        void launch(thrust::item *item) { add<<<1, 1>>>(item); }";
    machine.sandbox.write("k.cu", format!("{header}{kernel}"));
    machine.sandbox.write("main.cu", format!("{header}int main() {{ launch(nullptr); }}"));
    let nvcc = format!("nvcc {}", flags("sm_75 sm_80 compute_80"));
    let build =
        format!("{nvcc} -c k.cu -o whole.o; {nvcc} -c main.cu; nvcc-shim run --prune --report -- {nvcc} -c k.cu");
    assert_has!(machine.shell(&build).ok().stderr, "pruned for GPU 8.6: building sm_80");
    machine.assert_holds("k.o", "sm_80");
    assert_eq!(machine.sandbox.take_log()[0]["changes"][0]["reason"], "pruned");

    let code_of = |object: &str| {
        let mut dump = machine.sandbox.command(tools::program("cuobjdump", "cuobjdump"));
        let path = machine.sandbox.path_with(&[&tools::cached("cuobjdump").join("bin")]);
        let text = dump.env("PATH", path).line("-sass -arch sm_80").arg(object).ok().stdout;
        text[text.find("Function").unwrap()..].split("Fatbin").next().unwrap().trim().to_owned()
    };
    assert_has!(code_of("k.o"), "THRUST", "750_800", "0x320");
    assert_eq!(code_of("k.o"), code_of("whole.o"));
    machine.shell(&format!("{PRUNE} {nvcc} main.o k.o -o app; nvcc-shim check app")).ok();
}

#[test]
fn a_link_takes_pruned_objects_whose_lists_differ_from_its_own() {
    let machine = Machine::new(&["12.4"], "86");
    machine.sandbox.write("caller.cu", CALLER);
    machine.sandbox.write("helper.cu", HELPER);
    let build = format!(
        "nvcc -dc helper.cu {}; nvcc -dc k.cu {}; nvcc -rdc=true caller.cu helper.o k.o -o app {}",
        flags("sm_75 sm_80 sm_86"),
        flags("sm_75 sm_80"),
        flags("sm_75 sm_80")
    );
    let done = machine.shell(&format!("{PRUNE} sh -ec '{build}'; nvcc-shim check app")).ok();
    assert!(done.stdout.contains("runs natively") && !done.stderr.contains("warning"), "{}", done.both());

    // Only PTX serves this GPU, but the link must still find a symbol that is missing.
    let lacks_helper = format!("nvcc -rdc=true caller.cu -o app {}", flags("sm_75 sm_80 compute_80"));
    assert_has!(machine.shell(&format!("MOCK_GPUS=120 {PRUNE} {lacks_helper}")).fails().stderr, "Undefined reference");

    let only_for_90a =
        format!("nvcc -c k.cu {}; nvcc -shared k.o -o k.so {}", flags("sm_90a compute_90a"), flags("sm_80 sm_90a"));
    machine.shell(&format!("NVCC_APPEND_FLAGS=-Xcompiler=-fPIC {PRUNE} sh -ec '{only_for_90a}'")).ok();
    machine.assert_holds("k.o", "sm_90a");
}

#[test]
#[ignore = "tests/run.sh builds"]
fn ccache_keeps_pruned_and_whole_objects_apart() {
    let machine = Machine::new(&["12.4"], "86");
    let compile = format!("{} nvcc -c k.cu {}", tools::system("ccache").display(), flags("sm_75 sm_80"));
    for (start, images) in [
        (PRUNE, "sm_80"),
        ("nvcc-shim run -- env NVCC_SHIM_PRUNE=1", "sm_75 sm_80"),
        ("nvcc-shim run --", "sm_75 sm_80"),
        ("MOCK_GPUS=75 nvcc-shim run --prune --", "sm_75"),
        ("NVCC_SHIM_PRUNE=1 nvcc-shim run --", "sm_80"),
    ] {
        machine.shell(&format!("rm -f k.o; {start} {compile}")).ok();
        assert_eq!(images_in(&machine.sandbox.path("k.o")), names(images), "{start}");
    }
}

/// A build backend that packs `k.o`, and needs nothing from a registry.
const BACKEND: &str = "import os, subprocess, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    subprocess.run('nvcc -c k.cu ' + os.environ['TARGETS'], shell=True, check=True)
    with zipfile.ZipFile(folder + '/k-1-py3-none-any.whl', 'w') as wheel:
        wheel.write('k.o')
        wheel.writestr('k-1.dist-info/METADATA', 'Metadata-Version: 2.1\\nName: k\\nVersion: 1\\n')
        wheel.writestr('k-1.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')
        wheel.writestr('k-1.dist-info/RECORD', '')
    return 'k-1-py3-none-any.whl'
";

#[test]
#[ignore = "tests/run.sh auto"]
fn a_pruned_wheel_is_cached_only_for_its_own_gpus() {
    let machine = Machine::new(&["12.4"], "86").with("TARGETS", flags("sm_75 sm_80"));
    machine.sandbox.write("k-1/backend.py", BACKEND);
    let project = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    machine.sandbox.write("k-1/pyproject.toml", project);
    machine.shell("cp k.cu k-1; mkdir index; tar czf index/k-1.tar.gz k-1").ok();
    let python = tools::program("build-tools", "python");
    let installers = [
        format!("{} -m pip install --no-build-isolation", python.display()),
        format!("{} pip install --python {}", tools::program("uv", "uv").display(), python.display()),
    ];
    machine.sandbox.write(".cache/pip/http-v2/download", "");
    for installer in installers {
        let installs = |start: &str| {
            let install = format!("rm -rf site; {start} {installer} --no-index --find-links index --target site k");
            machine.shell(&install).ok();
            (images_in(&machine.sandbox.path("site/k.o")), machine.sandbox.take_log().len())
        };
        assert_eq!(installs(PRUNE), (names("sm_80"), 1), "{installer}");
        assert_eq!(installs(PRUNE), (names("sm_80"), 0), "{installer} must keep the wheel");
        assert_eq!(installs("MOCK_GPUS=75 nvcc-shim run --").0, names("sm_75 sm_80"), "{installer}");
    }
    assert!(fs::exists(machine.sandbox.path(".cache/pip/nvcc-shim-pruned-8.6/http-v2/download")).unwrap());

    machine.sandbox.write(".config/pip/pip.conf", "[global]\ncache-dir = /scratch/for-pip\n");
    machine.sandbox.write(".config/uv/uv.toml", "cache-dir = '/scratch/for-uv'\n");
    machine.sandbox.link("tools/pip", tools::program("build-tools", "pip"));
    machine.sandbox.link("tools/uv", tools::program("uv", "uv"));
    let here = "sed -i \"s|/scratch|$PWD|\" .config/*/*; mkdir for-pip; PATH=$PWD/tools:$PATH";
    let caches = machine.shell(&format!("{here} {PRUNE} printenv PIP_CACHE_DIR UV_CACHE_DIR")).ok().stdout;
    assert_has!(caches, "/for-pip/nvcc-shim-pruned-8.6\n", "/for-uv/nvcc-shim-pruned-8.6\n");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_compile_tells_the_run_what_pruning_would_save() {
    let machine = Machine::new(&["12.4"], "86");
    let compile = format!("nvcc -c k.cu {}", flags("sm_75 sm_80 sm_90 compute_90"));
    let told =
        machine.shell(&format!("nvcc-shim run --report -- sh -c '{compile}; cat $_NVCC_SHIM_EVENTS'")).ok().stdout;
    assert_has!(told, r#""prunable":{"built":3,"left_out":2}"#);
}
