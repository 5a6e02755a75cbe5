//! A user's folder on a machine, for tests that follow what happens to its files.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use regex::Regex;

use super::Machine;
use crate::support::{KERNEL, Run};

pub const AUTO: &str = "nvcc-shim run --auto --";
pub const REBUILD: &str = "nvcc-shim run --auto --rebuild --";
pub const ONLY_FOR_75: &str = "-gencode arch=compute_75,code=sm_75";
pub const NEEDS_CUDA_12: &str = "int rate(cudaDeviceProp gpu) { return gpu.clockRate; }\n";
pub const NEEDS_CUDA_13: &str = "#if CUDART_VERSION < 13000\n#error this needs a later toolkit\n#endif\n";

pub struct Workspace {
    pub machine: Machine,
}

impl Workspace {
    /// The folder holds `k.cu` and these files. It lies below the home folder, and the machine's GPU is 8.6.
    pub fn new(toolkits: &[&str], files: &[(&str, &str)]) -> Self {
        let workspace = Self { machine: Machine::new(toolkits, "86") };
        workspace.write("k.cu", KERNEL);
        files.iter().for_each(|(name, content)| workspace.write(name, content));
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.machine.sandbox.path("work").join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        self.machine.sandbox.write(self.path(name), content);
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A file's content and time, or `None` if it is gone.
    pub fn state(&self, name: &str) -> Option<(Vec<u8>, SystemTime)> {
        let path = self.path(name);
        fs::read(&path).ok().zip(path.metadata().and_then(|about| about.modified()).ok())
    }

    /// The pause gives the code's files a later time than those before.
    pub fn shell(&self, code: &str) -> Command {
        self.machine.shell(&format!("cd work; sleep 0.02; {code}"))
    }

    /// Gives all the output of code that must pass.
    #[track_caller]
    pub fn run(&self, code: &str) -> String {
        self.shell(code).ok().both()
    }

    /// What recipes have appended to the file `ran` since the last call, joined by spaces.
    pub fn take_recipes(&self) -> String {
        let lines = fs::read_to_string(self.path("ran")).unwrap_or_default();
        self.write("ran", "");
        lines.lines().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn runs_on(&self, gpu: &str, file: &str) -> bool {
        assert!(self.path(file).exists(), "there is no {file}");
        self.shell(&format!("nvcc-shim check --gpus {gpu} {file}")).done().code == Some(0)
    }
}

/// The command with `--rebuild` that a report advises.
#[track_caller]
pub fn advised_rebuild(told: &str) -> &str {
    let command = Regex::new("nvcc-shim run [^`\n]*--rebuild[^`\n]*").unwrap();
    command.find_iter(told).last().unwrap_or_else(|| panic!("no command with --rebuild in:\n{told}")).as_str()
}
