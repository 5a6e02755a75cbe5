//! Wheels, bare images, Tile IR, and the release that built a cubin.

use std::fs;

use super::{faults, fits};
use crate::support::{MANAGER, Part, Run, Sandbox, tools};
use crate::{assert_has, in_core_and_matrix};

fn bare_images_are_read(part: Part) {
    for (version, arch) in part.rows(
        [
            ("11.2", "80"),
            ("12.4", "90"),
            ("12.4", "90a"),
            ("12.8", "100"),
            ("12.8", "120a"),
            ("13.0", "90"),
            ("13.0", "90a"),
            ("newest", "100a"),
        ],
        |row| row.0,
    ) {
        let sandbox = Sandbox::new();
        for (output, file, prefix) in [("-ptx k.cu", "k.ptx", "compute"), ("-cubin k.ptx", "k.cubin", "sm")] {
            sandbox.command(tools::nvcc(version)).line(&format!("{output} -arch=sm_{arch}")).ok();
            assert_has!(sandbox.manager("check").arg(file).ok().stdout, format!("holds {prefix}_{arch}\n"));
        }
    }
}
in_core_and_matrix!(bare_images_are_read);

#[test]
fn a_folder_needs_one_bare_image_of_each_name_for_the_gpu() {
    let sandbox = Sandbox::new();
    let build = "set -e; mkdir kernels; \"$0\" -ptx -arch=sm_75 k.cu
        for arch in 75 80; do \"$0\" -cubin -arch=sm_$arch k.ptx -o kernels/k.sm_$arch.cubin; done";
    sandbox.shell("sh", &[], build).arg(tools::nvcc("12.4")).ok();
    assert_eq!(faults(&sandbox, "--gpus 7.5,8.6 kernels"), [""; 0]);
    assert_eq!(faults(&sandbox, "--gpus 9.0 kernels"), ["kernels/k.sm_75.cubin", "kernels/k.sm_80.cubin"]);
    fs::rename(sandbox.path("k.ptx"), sandbox.path("kernels/k.ptx")).unwrap();
    assert_eq!(faults(&sandbox, "--gpus 9.0 kernels"), [""; 0]);
    fs::copy(sandbox.path("kernels/k.sm_75.cubin"), sandbox.path("kernels/other.cubin")).unwrap();
    assert_eq!(faults(&sandbox, "--gpus 9.0 kernels"), ["kernels/other.cubin"]);
}

#[test]
fn a_gpu_file_that_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    for name in ["k.cubin", "k.fatbin", "k.ptx", "k.whl"] {
        let path = sandbox.write(format!("folder/{name}"), "a placeholder for a large file\n");
        assert_has!(sandbox.manager("check --gpus 8.6 folder").exits(1).stderr, format!("folder/{name}"), "hint: ");
        fs::remove_file(path).unwrap();
    }
    sandbox.command(tools::nvcc("12.4")).line("-optix-ir k.cu -o folder/k.optixir").ok();
    assert_has!(sandbox.manager("check --gpus 8.6 folder").ok().stdout, "folder/k.optixir: not checked");
    assert_has!(sandbox.manager("check --gpus 8.6 folder/k.optixir").exits(1).stderr, "cannot check");
}

/// Writes `dist/ops.whl`, and has it state `stated_size` for the library, if there is one.
fn write_wheel(sandbox: &Sandbox, stated_size: &str) {
    let code = "import sys, zipfile
with zipfile.ZipFile('dist/ops.whl', 'w', zipfile.ZIP_DEFLATED) as wheel:
    wheel.writestr('ops/__init__.py', '')
    wheel.writestr('../../k.ptx', '.version 7.0 .target sm_50')
    wheel.write('ops.so', 'ops/_C.so')
    if sys.argv[1]: wheel.filelist[-1].file_size = int(sys.argv[1])";
    fs::create_dir_all(sandbox.path("dist")).unwrap();
    sandbox.command("python3").args(["-c", code, stated_size]).ok();
}

#[test]
fn a_wheel_is_read_within_its_limit() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    sandbox.command(nvcc).line("-c -Xcompiler -fPIC k.cu -gencode arch=compute_80,code=sm_80").ok();
    sandbox.command("g++").line("-shared k.o -o ops.so").ok();
    write_wheel(&sandbox, "");
    assert_eq!(faults(&sandbox, "--gpus 8.6 dist/ops.whl"), [""; 0]);
    assert_eq!(faults(&sandbox, "--gpus 9.0 dist"), ["dist/ops.whl/ops/_C.so"]);
    assert!(!sandbox.path("k.ptx").exists() && sandbox.path("tmp").read_dir().unwrap().next().is_none());
    fs::copy(sandbox.path("dist/ops.whl"), sandbox.path("download")).unwrap();
    assert_eq!(faults(&sandbox, "--gpus 9.0 download"), ["download/ops/_C.so"]);
    assert_has!(sandbox.manager("check dist").env("TMPDIR", "missing").exits(1).stderr, "point TMPDIR");

    let mut flipped = fs::read(sandbox.path("dist/ops.whl")).unwrap();
    flipped[1000] ^= 1;
    sandbox.write("dist/ops.whl", flipped);
    assert_has!(sandbox.manager("check dist").exits(1).stderr, "cannot unpack dist/ops.whl/ops/_C.so");
    for (stated_size, error) in [("17200000000", "unpacks to over 16 GiB"), ("1000", "cannot unpack")] {
        write_wheel(&sandbox, stated_size);
        assert_has!(sandbox.manager("check dist").exits(1).stderr, error, "hint: ");
    }
}

#[test]
fn running_out_of_memory_is_not_damage() {
    let sandbox = Sandbox::new();
    // This section is read whole.
    sandbox.write("large.s", ".section .nvFatBinSegment\n.zero 40000000\n");
    sandbox.command("as").line("large.s -o large.o").ok();
    sandbox.manager("check --gpus 8.6 large.o").ok();
    let limited = "ulimit -d 30000; exec \"$0\" check --gpus 8.6 large.o";
    let stderr = sandbox.shell("sh", &[], limited).arg(MANAGER).exits(1).stderr;
    assert_has!(stderr, "cannot read large.o: out of memory", "hint: ");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn tile_ir_is_read() {
    let sandbox = Sandbox::new();
    sandbox.write("tile.cu", "__tile_global__ void tile(int *out) { *out = 1; }");
    let line = "-c tile.cu -std=c++20 --enable-tile --tile-only -arch=compute_100";
    sandbox.command(tools::nvcc("newest")).line(line).ok();
    assert_eq!(fits(&sandbox, "tile.o", "7.5,10.0,12.0"), "none ptx ptx");
    assert_has!(sandbox.manager("check --gpus 12.0 tile.o").ok().stdout, "holds tile_100\n", "runs through Tile IR");
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn orin_takes_the_cubins_of_its_major_from_13_2() {
    let sandbox = Sandbox::new();
    sandbox.command(tools::nvcc("12.4")).line("-ptx k.cu -arch=sm_80").ok();
    let cubin_only = "-gencode arch=compute_80,code=sm_80";
    let compressed = "-fatbin k.ptx -Xfatbin -compress-all";
    for (version, line, expected) in [
        ("12.4", format!("{compressed} {cubin_only}"), "no kernel image"),
        ("13.0", format!("-fatbin k.ptx {cubin_only}"), "no kernel image"),
        ("13.2", format!("-fatbin k.ptx {cubin_only}"), "runs natively"),
        ("13.2", format!("-cubin k.ptx {cubin_only}"), "runs natively"),
        ("13.2", format!("{compressed} {cubin_only}"), "depends on the CUDA release"),
        ("13.0", "-dc k.cu -arch=sm_80".to_owned(), "runs through PTX"),
        ("13.2", "-dc k.cu -arch=sm_80".to_owned(), "runs natively"),
    ] {
        sandbox.command(tools::nvcc(version)).line(&line).line("-o built").ok();
        let code = i32::from(!expected.starts_with("runs"));
        assert_has!(sandbox.manager("check --gpus 8.7 built").exits(code).stdout, format!("GPU 8.7: {expected}"));
    }

    for (version, is_native) in [("13.0", false), ("13.2", true)] {
        let explain = |gpus: &str| {
            let mut command = sandbox.manager("explain --json --nvcc");
            command.arg(tools::nvcc(version)).line("-- -c k.cu").line(cubin_only);
            command.env("NVCC_SHIM_GPUS", gpus).ok().json()
        };
        let natives = explain("none")["runs_on"]["native"].clone();
        assert_eq!(natives.as_array().unwrap().contains(&"8.7".into()), is_native, "{version}");
        assert_eq!(explain("8.7")["outcome"] == "unchanged", is_native, "{version}");
    }
}
