use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{KERNEL, Run, checkout};

pub const MANAGER: &str = env!("CARGO_BIN_EXE_nvcc-shim");

/// A folder that is one test's home and working folder, and holds `k.cu`.
pub struct Sandbox {
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

fn shared_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

impl Sandbox {
    pub fn new() -> Self {
        super::stopwatch::start();
        let folder = tempfile::tempdir().unwrap();
        let sandbox = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        sandbox.write("k.cu", KERNEL);
        fs::create_dir(sandbox.path("tmp")).unwrap();
        // Each first `run` or `setup` would otherwise make the same test compile.
        sandbox.link(".cache/nvcc-shim/answers", shared_folder("answers"));
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join(name)
    }

    fn new_path(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.new_path(name);
        fs::write(&path, content).unwrap();
        path
    }

    pub fn link(&self, name: impl AsRef<Path>, target: impl AsRef<Path>) -> PathBuf {
        let path = self.new_path(name);
        symlink(target, &path).unwrap();
        path
    }

    /// Copies in a child. A file that this process had open for writing can't be run while
    /// another test's fork still holds it.
    pub fn install(&self, name: impl AsRef<Path>, program: impl AsRef<OsStr>) -> PathBuf {
        let path = self.new_path(name);
        Command::new("install").arg(program).arg(&path).ok();
        path
    }

    pub fn script(&self, name: impl AsRef<Path>, body: &str) -> PathBuf {
        self.install(name, self.write("tmp/script", format!("#!/bin/sh\n{body}\n")))
    }

    /// A toolkit of the test's own to change or delete. Its big files are links to the original's.
    pub fn copy_of_toolkit(&self, name: impl AsRef<Path>, cuda: &Path) -> PathBuf {
        let root = self.new_path(name);
        Command::new("cp").arg("-as").arg(cuda).arg(&root).ok();
        // `cp` leaves the links within the toolkit pointing at the original.
        for link in ["include", "lib64"].into_iter().filter(|link| cuda.join(link).is_symlink()) {
            fs::remove_file(root.join(link)).unwrap();
            symlink(fs::read_link(cuda.join(link)).unwrap(), root.join(link)).unwrap();
        }
        root
    }

    /// A command that sees nothing of the machine's own settings or GPUs.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", self.path_with(&[])).env("HOME", &self.root).env("TMPDIR", self.path("tmp"));
        command.env("LANG", "C.UTF-8").env("CUDA_VISIBLE_DEVICES", "");
        // No test may try NVIDIA's server.
        command.env("NVCC_SHIM_REDIST", shared_folder("empty-mirror"));
        command
    }

    pub fn path_with(&self, folders: &[&Path]) -> OsString {
        std::env::join_paths(folders.iter().copied().chain(["/usr/bin", "/bin"].map(Path::new))).unwrap()
    }

    pub fn manager(&self, line: &str) -> Command {
        let mut command = self.command(MANAGER);
        command.line(line);
        command
    }

    /// `nvcc-shim run` with this nvcc, ready for the command's words.
    pub fn run(&self, nvcc: &Path) -> Command {
        let mut command = self.manager("run --nvcc");
        command.arg(nvcc).arg("--");
        command
    }

    /// Runs shell code, with `nvcc-shim` and these folders on PATH.
    pub fn shell(&self, shell: impl AsRef<OsStr>, folders: &[&Path], code: &str) -> Command {
        let mut command = self.command(shell);
        command
            .env("PATH", self.path_with(&[folders, &[Path::new(MANAGER).parent().unwrap()]].concat()))
            .args(["-c", code]);
        command
    }

    pub fn setup(&self, nvcc: &Path) -> PathBuf {
        let mut printed = self.manager("setup --nvcc").arg(nvcc).ok().raw_stdout;
        assert_eq!(printed.pop(), Some(b'\n'));
        OsString::from_vec(printed).into()
    }

    /// The `nvcc` of this toolkit's prefix.
    pub fn shim(&self, nvcc: &Path) -> PathBuf {
        self.setup(nvcc).join("bin/nvcc")
    }

    /// An nvcc that prints how it was started, and hands the probes to a real one.
    pub fn spy(&self, real: &Path) -> PathBuf {
        self.write("spy/bin/nvcc.profile", "");
        let define = format!("-DREAL_NVCC=\"{}\"", real.display());
        self.command("gcc").arg(define).arg(checkout().join("tests/data/spy.c")).line("-o spy/bin/nvcc").ok();
        self.path("spy/bin/nvcc")
    }

    /// A folder for `LD_LIBRARY_PATH`, with a driver that the `MOCK_*` variables steer.
    pub fn mock_driver(&self, cuda: &Path) -> PathBuf {
        let library = self.new_path("driver/libcuda.so.1");
        let mut compile = self.command("gcc");
        compile.line("-shared -fPIC -Wall -Werror -I").arg(cuda.join("targets/x86_64-linux/include"));
        compile.arg(checkout().join("tests/data/mock_driver.c")).arg("-o").arg(library).ok();
        self.path("driver")
    }

    pub fn log_path(&self) -> PathBuf {
        self.path(".local/state/nvcc-shim/log.jsonl")
    }

    /// Empties the log, and gives its records.
    pub fn take_log(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.log_path()).unwrap_or_default();
        let _ = fs::remove_file(self.log_path());
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
