//! Outputs with no room for another image, and inputs that are already built.

use std::fs;

use crate::assert_has;
use crate::support::{Run, Sandbox, dryrun_images, images_in, names, tools};

const SM_90: &str = "-gencode arch=compute_90,code=sm_90";

#[test]
fn a_cubin_input_gains_no_image() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    // This is built as sm_90, so a later step that names sm_91 must follow suit.
    sandbox.command(&shim).line("-cubin -rdc=true k.cu -arch=sm_91").ok();
    for step in ["-fatbin", "-dc", "-dlink"] {
        let nvcc = |targets: &str| {
            let mut command = sandbox.command(&shim);
            command.env("NVCC_SHIM_GPUS", "9.0,12.0").line(&format!("{step} k.cubin -o out {targets}"));
            command
        };
        for targets in [SM_90, "-gencode arch=compute_91,code=sm_91"] {
            assert_has!(nvcc(targets).ok().stderr, "will not run on GPU 12.0");
            assert_eq!(images_in(&sandbox.path("out")), names("sm_90"), "{step} {targets}");
        }
        assert_has!(nvcc("-arch=sm_120").exits(1).stderr, "PTX can't be added with k.cubin");
    }
}

#[test]
fn a_ptx_input_gains_only_what_it_is_known_to_serve() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("12.4"));
    sandbox.command(&shim).line("-ptx k.cu -arch=sm_86").ok();
    let mut pack = sandbox.command(&shim);
    pack.env("NVCC_SHIM_GPUS", "8.0,12.0").line("-fatbin k.ptx -gencode arch=compute_75,code=sm_86");
    assert_has!(pack.ok().stderr, "adding compute_86 for GPU 12.0", "will not run on GPU 8.0");
    assert_eq!(images_in(&sandbox.path("k.fatbin")), names("sm_86 compute_86"));
}

#[test]
fn an_output_mode_that_only_the_help_names_gains_no_image() {
    let sandbox = Sandbox::new();
    // A later release, whose new mode we can't know. Here it is another name for `-fatbin`.
    let script = format!(
        r#"[ "$1" = --help ] && {{ '{0}' --help | sed '/^--cuda /i --novel (-novel)'; exit; }}
        for argument; do shift; [ "$argument" = -novel ] && argument=-fatbin; set -- "$@" "$argument"; done
        exec '{0}' "$@""#,
        tools::nvcc("12.4").display()
    );
    let shim = sandbox.shim(&sandbox.script("later/bin/nvcc", &script));
    let nvcc =
        |line: &str| sandbox.command(&shim).env("NVCC_SHIM_GPUS", "9.0,12.0").line("--dryrun k.cu").line(line).done();
    assert_eq!(dryrun_images(&nvcc(&format!("-fatbin {SM_90}")).stderr), names("sm_90 compute_90"));
    for targets in [SM_90, "-gencode arch=compute_91,code=sm_91"] {
        assert_eq!(dryrun_images(&nvcc(&format!("-novel {targets}")).stderr), names("sm_90"));
    }
    assert_has!(nvcc("-novel -gencode arch=compute_120,code=sm_120").stderr, "PTX can't be added with -novel");
}

#[test]
fn a_record_without_output_modes_is_not_trusted_and_is_renewed() {
    let sandbox = Sandbox::new();
    let nvcc = tools::nvcc("12.4");
    let prefix = sandbox.setup(&nvcc);
    let path = prefix.join("nvcc-shim.json");
    let read = || serde_json::from_slice::<serde_json::Value>(&fs::read(&path).unwrap()).unwrap();
    let mut record = read();
    let modes = record.as_object_mut().unwrap().remove("output_modes").unwrap();
    assert_has!(modes, "--cubin -cubin");
    fs::write(&path, record.to_string()).unwrap();

    let mut compile = sandbox.command(prefix.join("bin/nvcc"));
    compile.env("NVCC_SHIM_TRACE", "debug").line("--dryrun -c k.cu -arch=sm_120");
    assert_has!(compile.ok().stderr, "probing", "building sm_90 + PTX");
    sandbox.setup(&nvcc);
    assert_eq!(read()["output_modes"], modes);
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_tile_cubin_is_written_or_refused() {
    let sandbox = Sandbox::new();
    let shim = sandbox.shim(&tools::nvcc("newest"));
    let nvcc = |number: u16| {
        let mut command = sandbox.command(&shim);
        command.env("NVCC_SHIM_GPUS", "8.6,12.1").line("--dryrun -std=c++20 --enable-tile -tilecubin k.cu");
        command.arg(format!("-gencode=arch=compute_{number},code=sm_{number}"));
        command
    };
    // With a second image, nvcc leaves out the step that writes the file.
    for number in [86, 129] {
        assert_has!(nvcc(number).ok().stderr, "#$ tileiras ");
    }
    assert_has!(nvcc(190).exits(1).stderr, "PTX can't be added with -tilecubin");
}
