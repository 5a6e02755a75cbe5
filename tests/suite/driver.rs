//! Asking the driver, against a mock that is compiled with the real `cuda.h`.

use std::path::PathBuf;
use std::process::Command;

use crate::assert_has;
use crate::support::{Run, Sandbox, dryrun_images, names, tools};

struct Machine {
    sandbox: Sandbox,
    nvcc: PathBuf,
    driver: PathBuf,
}

impl Machine {
    fn new(version: &str) -> Self {
        let sandbox = Sandbox::new();
        Self { driver: sandbox.mock_driver(&tools::cuda("12.4")), nvcc: tools::nvcc(version), sandbox }
    }

    fn with_gpus(&self, mut command: Command, gpus: &str) -> Command {
        command
            .env("LD_LIBRARY_PATH", &self.driver)
            .env("MOCK_GPUS", gpus)
            .env("MOCK_CALLS", self.sandbox.path("calls"));
        command
    }

    fn compile(&self, gpus: &str, flags: &str) -> Command {
        let mut command = self.with_gpus(self.sandbox.command(self.sandbox.shim(&self.nvcc)), gpus);
        command.line("--dryrun -c k.cu").line(flags);
        command
    }

    fn run(&self, gpus: &str, code: &str) -> Command {
        let mut command = self.with_gpus(self.sandbox.run(&self.nvcc), gpus);
        command.args(["sh", "-ec", code]);
        command
    }

    fn take_calls(&self) -> usize {
        let calls = std::fs::read_to_string(self.sandbox.path("calls")).unwrap_or_default();
        self.sandbox.write("calls", "");
        calls.lines().count()
    }
}

#[test]
fn a_plain_compile_never_asks() {
    let machine = Machine::new("12.4");
    for flags in ["", "-arch=sm_80", "-arch=sm_120", "-gencode arch=compute_75,code=sm_75"] {
        machine.compile("86", flags).ok();
    }
    machine.compile("86", "-arch=sm_35").env("NVCC_SHIM_GPUS", "8.6").ok();
    assert_eq!(machine.take_calls(), 0);
}

#[test]
fn native_is_left_to_nvcc_where_it_can_serve() {
    let machine = Machine::new("12.4");
    assert_eq!(dryrun_images(&machine.compile("86", "-arch=native").ok().stderr), names("sm_86"));
    assert!(machine.sandbox.take_log().is_empty());
    assert_eq!(
        dryrun_images(&machine.compile("120 86", "-arch=native").ok().stderr),
        names("sm_86 compute_86 sm_90 compute_90")
    );
    assert_has!(machine.compile("35", "-arch=native").exits(1).stderr, "GPU 3.5", "CUDA 11.8 or older");
}

#[test]
fn a_raised_target_gains_the_detected_gpus_cubin() {
    let machine = Machine::new("13.0");
    for fault in ["", "noise"] {
        let done = machine.compile("89", "-arch=sm_52").env("MOCK_FAULT", fault).ok();
        assert_eq!(dryrun_images(&done.stderr), names("sm_75 compute_75 sm_89"));
        assert_eq!(machine.take_calls(), 1);
    }
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_refusal_names_an_installed_toolkit_that_would_do() {
    let machine = Machine::new("13.0");
    let installed = ["13.2", "12.9"].map(tools::cuda);
    machine
        .sandbox
        .write(".conda/environments.txt", format!("{}\r\n{}\r\n", installed[0].display(), installed[1].display()));
    let done = machine.compile("61", "-arch=sm_61").exits(1);
    assert_has!(
        done.stderr,
        "GPU 6.1",
        "hint: CUDA 12.9 is installed: nvcc-shim run --nvcc",
        installed[1].to_str().unwrap()
    );
}

#[test]
fn a_driver_that_fails_in_any_way_fails_no_build() {
    let machine = Machine::new("13.0");
    let stubs = machine
        .sandbox
        .link("stubs/libcuda.so.1", tools::cuda("12.4").join("targets/x86_64-linux/lib/stubs/libcuda.so"));
    machine.sandbox.write("junk/libcuda.so.1", "not a library");
    for (name, value) in [
        ("MOCK_FAULT", "error"),
        ("MOCK_FAULT", "crash"),
        ("MOCK_FAULT", "hang"),
        ("MOCK_GPUS", ""),
        ("MOCK_GPUS", "-5"),
        ("LD_LIBRARY_PATH", stubs.parent().unwrap().to_str().unwrap()),
        ("LD_LIBRARY_PATH", "junk"),
    ] {
        let done = machine.run("61", "nvcc --dryrun -c k.cu -arch=sm_61; nvcc -V -arch=sm_61").env(name, value).ok();
        assert_eq!(dryrun_images(&done.stderr), names("sm_75 compute_75"), "{value}");
        assert!(machine.take_calls() <= 1);
    }
}

#[test]
fn run_asks_once_and_its_answer_holds_for_the_same_visible_devices_only() {
    let machine = Machine::new("13.0");
    let compile = "nvcc --dryrun -c k.cu -arch=sm_52";
    let done =
        machine.run("89", &format!("test -z \"${{NVCC_SHIM_GPUS+set}}\"; MOCK_GPUS=90 {compile}; {compile}")).ok();
    assert_eq!((dryrun_images(&done.stderr), machine.take_calls()), (names("sm_75 compute_75 sm_89"), 1));

    let done = machine.run("89", &format!("CUDA_VISIBLE_DEVICES=1 MOCK_GPUS=90 {compile}")).ok();
    assert_eq!(dryrun_images(&done.stderr), names("sm_75 compute_75 sm_90"));
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn the_answer_that_run_got_holds_on_this_host_only() {
    let machine = Machine::new("13.0");
    let compile = "nvcc --dryrun -c k.cu -arch=sm_52";
    crate::faults::with_own_mounts(&machine.sandbox, &[], "true").ok();
    let done = machine.run("89", &format!("unshare -Uru sh -c 'hostname compute-node; MOCK_GPUS=90 {compile}'")).ok();
    assert_eq!(dryrun_images(&done.stderr), names("sm_75 compute_75 sm_90"));
}

#[test]
fn under_run_a_command_for_no_detected_gpu_is_untouched_and_silent_but_logged() {
    let machine = Machine::new("12.4");
    let compile = "nvcc -c k.cu -gencode arch=compute_75,code=sm_75";
    assert_eq!(machine.run("86", compile).ok().stderr, "");
    assert_eq!(crate::support::images_in(&machine.sandbox.path("k.o")), names("sm_75"));
    let log = machine.sandbox.take_log();
    assert_eq!((log.len(), log[0]["outcome"].as_str()), (1, Some("warned")));
    assert_has!(log[0]["message"].as_str().unwrap(), "NVCC_SHIM_GPUS=8.6");

    machine.run("86 75", compile).ok();
    machine.run("86", compile).env("NVCC_SHIM_GPUS", "none").ok();
    assert!(machine.sandbox.take_log().is_empty());
}

#[test]
fn native_in_a_list_names_this_machines_gpus() {
    let machine = Machine::new("12.4");
    let flags = "-gencode arch=compute_75,code=sm_75";
    let done = machine.compile("86", flags).env("NVCC_SHIM_GPUS", "native;90-real").ok();
    assert_eq!(dryrun_images(&done.stderr), names("sm_75 sm_86 sm_90 compute_75"));
    assert_eq!(machine.take_calls(), 1);

    let compile = format!("nvcc --dryrun -c k.cu {flags}");
    let done = machine.run("86", &format!("{compile}; {compile}")).env("NVCC_SHIM_GPUS", "native").ok();
    assert_eq!(dryrun_images(&done.stderr), names("sm_75 sm_86 compute_75"));
    assert_eq!(machine.take_calls(), 1);

    let check = machine.sandbox.manager("check --json --gpus native,8.0+PTX tmp");
    assert_eq!(machine.with_gpus(check, "120").ok().json()["gpus"], serde_json::json!(["8.0", "12.0"]));
    let done = machine.compile("", flags).env("NVCC_SHIM_GPUS", "native").exits(1);
    assert_has!(done.stderr, "no GPU was found", "hint: ");
}

#[test]
fn a_cuda_version_in_a_list_is_warned_of_once() {
    let machine = Machine::new("12.4");
    let warnings = |mut command: Command| {
        command.env("NVCC_SHIM_GPUS", "12.8").ok().stderr.matches("12.8 in NVCC_SHIM_GPUS is a CUDA version").count()
    };
    assert_eq!(warnings(machine.run("", "nvcc --dryrun -c k.cu -arch=sm_120")), 1);
    assert_eq!(warnings(machine.compile("", "-arch=sm_120")), 1);
    assert_eq!(warnings(machine.compile("", "-arch=sm_80")), 0);
    assert_eq!(warnings(machine.compile("", "--version")), 0);
    assert_eq!(warnings(machine.sandbox.manager("check tmp")), 1);
    assert_has!(machine.sandbox.manager("check --gpus 11.8 tmp").ok().stderr, "11.8 in --gpus is a CUDA version");
}

#[test]
fn ptx_that_the_driver_cannot_compile_is_warned_of() {
    let machine = Machine::new("12.8");
    let told =
        |driver| machine.run("130", "nvcc --dryrun -c k.cu -arch=sm_130").env("MOCK_VERSION", driver).ok().stderr;
    assert_has!(told("12040"), "will not run on GPU 13.0", "the driver supports CUDA 12.4", "--cuda '<=12.4'");
    assert!(!told("12080").contains("will not run"));
}

#[test]
fn a_slow_driver_is_waited_for_where_its_answer_decides_the_build() {
    let machine = Machine::new("12.4");
    let done = machine.run("120", "nvcc --dryrun -c k.cu -arch=native").env("MOCK_FAULT", "slow").ok();
    assert_eq!(dryrun_images(&done.stderr), names("sm_90 compute_90"));
}

#[test]
#[ignore = "tests/run.sh matrix"]
fn a_driver_that_never_answers_is_named() {
    let machine = Machine::new("11.2");
    let told = machine.compile("120", "-arch=native").env("MOCK_FAULT", "hang").exits(1).stderr;
    assert_has!(told, "'native'", "the driver gave no answer in time");
}
