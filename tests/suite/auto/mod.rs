//! `--auto`, `--cuda` and `toolkit`, on real toolkits. Only the driver is a mock.

mod archives;
mod build_files;
mod channels;
mod choice;
mod clang;
mod downloads;
mod exact_mends;
mod glibc;
mod hard_coded;
mod linking;
mod memory;
mod mends;
mod never_worse;
mod parts;
mod pip;
mod probes;
mod pythons;
mod pytorch;
mod reruns;
mod results;
mod setup_scripts;
mod small_builds;
mod stale;
mod streams;
mod trials;
mod users_files;
mod whole_toolkit;
mod without_cuda;
mod working_builds;
mod workspace;

use std::path::PathBuf;
use std::process::Command;

use crate::support::{Sandbox, checkout, images_in, names, network_settings, tools};

pub struct Machine {
    pub sandbox: Sandbox,
    /// PATH, ahead of the system's folders.
    pub folders: Vec<PathBuf>,
    variables: Vec<(&'static str, String)>,
}

impl Machine {
    /// The toolkits are on PATH in this order. There is no conda, and no download is allowed.
    pub fn new(versions: &[&str], gpus: &str) -> Self {
        let sandbox = Sandbox::new();
        let driver = sandbox.mock_driver(&tools::cuda("12.4"));
        sandbox.link("sources", checkout().join("tests/projects/sources"));
        let folders = versions.iter().map(|version| tools::cuda(version).join("bin")).collect();
        let machine = Self { sandbox, folders, variables: Vec::new() };
        machine.with("LD_LIBRARY_PATH", driver.display()).with("MOCK_GPUS", gpus).with("NVCC_SHIM_OFFLINE", 1)
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    /// Its CUDA is 12.6.
    pub fn with_pytorch(mut self) -> Self {
        self.folders.push(tools::cached("torch").join("bin"));
        self
    }

    pub fn online(self) -> Self {
        let with_setting = |machine: Self, (name, value): (_, std::ffi::OsString)| machine.with(name, value.display());
        network_settings().into_iter().fold(self, with_setting).with("NVCC_SHIM_OFFLINE", 0)
    }

    pub fn with_micromamba(mut self) -> Self {
        self.sandbox.link("conda/micromamba", tools::system("micromamba"));
        self.folders.push(self.sandbox.path("conda"));
        self.online()
    }

    pub fn shell(&self, code: &str) -> Command {
        let folders: Vec<_> = self.folders.iter().map(PathBuf::as_path).collect();
        let mut command = self.sandbox.shell("bash", &folders, &format!("set -e; {code}"));
        command.envs(self.variables.iter().cloned());
        command
    }

    /// The code can mount, as the root of a user namespace.
    pub fn with_own_mounts(&self, code: &str) -> Command {
        tools::system("unshare");
        let mut command = self.shell("exec unshare -Urm bash -ec \"$0\"");
        command.arg(code);
        command
    }

    /// A fake of one of NVIDIA's wheels for CUDA 12, in the folder `site`. It holds only this header.
    pub fn write_wheel(&self, library: &str, header: &str, content: &str) {
        self.sandbox.write(format!("site/nvidia/{library}/include/{header}"), content);
        self.sandbox.write(format!("site/nvidia_{library}_cu12-1.dist-info/RECORD"), "");
    }

    #[track_caller]
    pub fn assert_holds(&self, file: &str, images: &str) {
        assert_eq!(images_in(&self.sandbox.path(file)), names(images), "{file}");
    }
}
