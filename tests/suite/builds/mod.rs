//! Other people's builds, unmodified, with the real tools. Each fails without the shim, passes
//! with it, and holds the expected images.

mod caches;
mod cmake;
mod debian;
mod doctor;
mod others;
mod torch;

use std::ffi::OsString;
use std::net::TcpListener;
use std::path::PathBuf;

use crate::assert_has;
use crate::support::{Done, Run, Sandbox, checkout, images_in, names, tools};

/// A copy of `tests/projects`, on a machine whose nvcc is on PATH.
pub struct Build {
    pub sandbox: Sandbox,
    pub folders: Vec<PathBuf>,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Drop for Build {
    fn drop(&mut self) {
        let _ = self.direct("PATH=tool:$PATH sccache --stop-server").output();
    }
}

impl Build {
    pub fn new(version: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.command("cp").arg("-r").arg(checkout().join("tests/projects/.")).arg(".").ok();
        // Meson starts sccache by itself, so every build gets a server of its own.
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let variables = vec![("SCCACHE_SERVER_PORT", port.to_string().into())];
        Self { sandbox, folders: vec![tools::cuda(version).join("bin")], variables }
    }

    pub fn with_programs(mut self, folder: PathBuf) -> Self {
        self.folders.insert(0, folder);
        self
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn direct(&self, code: &str) -> std::process::Command {
        let folders: Vec<_> = self.folders.iter().map(PathBuf::as_path).collect();
        let mut command = self.sandbox.shell("bash", &folders, &format!("set -e; {code}"));
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn through_shim(&self, code: &str) -> std::process::Command {
        let mut command = self.direct("exec nvcc-shim run -- bash -ec \"$0\"");
        command.arg(code);
        command
    }

    /// The code must clean up after an earlier try, as a user must.
    pub fn is_mended(&self, code: &str) -> Done {
        assert_has!(self.direct(code).fails().both(), "Unsupported gpu architecture");
        let done = self.through_shim(code).ok();
        assert!(self.sandbox.take_log().iter().any(|record| record["outcome"] == "rewritten"));
        done
    }

    #[track_caller]
    pub fn assert_holds(&self, file: &str, images: &str) {
        assert_eq!(images_in(&self.sandbox.path(file)), names(images), "{file}");
    }

    /// A link adds an empty cubin for nvcc's default target, and may add NVIDIA's own library.
    #[track_caller]
    pub fn assert_holds_among_others(&self, file: &str, images: &str) {
        let found = images_in(&self.sandbox.path(file));
        assert!(found.is_superset(&names(images)), "{file}: {found:?}");
    }
}
