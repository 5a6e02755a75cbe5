//! A Windows machine under wine, with NVIDIA's real `nvcc.exe` where its installer puts it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::support::{Done, Run, Sandbox, checkout, tools};

pub const TOOLKIT: &str = r"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v13.0";
const PRELOADER: &str = "/usr/lib/wine/wine64-preloader";

pub struct Wine {
    pub sandbox: Sandbox,
}

fn manager_exe() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    tools::cached("rust-windows");
    tools::system("x86_64-w64-mingw32-gcc");
    let build = || Command::new(checkout().join("tests/windows-cargo.sh")).arg("build").ok().stdout.trim().into();
    BUILT.get_or_init(build)
}

impl Wine {
    pub fn new() -> Self {
        let (manager, files) = (manager_exe(), tools::cached("cuda-windows").join("files/nvidia/cu13"));
        tools::system("wine");
        // Without it Linux now and then puts a process's heap at 0x7ffe0000, which Windows reserves, and wine exits.
        assert!(Path::new(PRELOADER).exists(), "this test needs the package wine64-preloader");
        let wine = Self { sandbox: Sandbox::new() };
        fs::create_dir(wine.sandbox.path("wine")).unwrap();
        // What these start stays, and would hold a test's pipes open.
        for (program, option) in [("wineserver", "--persistent=120"), ("wineboot", "--init")] {
            let log = wine.sandbox.path(format!("{program}.log"));
            let mut start = wine.host(program);
            start.arg(option).env("WINEDEBUG", "-all,err+all");
            let status = start.stdout(Stdio::null()).stderr(fs::File::create(&log).unwrap()).status().unwrap();
            assert!(status.success(), "{program}: {status}\n{}", fs::read(log).unwrap().escape_ascii());
        }

        fs::create_dir_all(wine.path(TOOLKIT)).unwrap();
        wine.host("cp").arg("-r").arg(files.join(".")).arg(wine.path(TOOLKIT)).ok();
        // The wheel has no libraries.
        for file in [r"lib\x64\cudart.lib", r"bin\cudart64_13.dll", r"bin\x64\cublas64_13.dll"] {
            wine.write(&format!(r"{TOOLKIT}\{file}"), file);
        }
        wine.sandbox.install(wine.path(r"C:\windows\nvcc-shim.exe"), manager);
        wine.write(r"C:\work\k.cu", crate::support::KERNEL);
        wine
    }

    /// Where a path on drive C is on this machine.
    pub fn path(&self, windows: &str) -> PathBuf {
        self.sandbox.path("wine/drive_c").join(windows.trim().strip_prefix(r"C:\").unwrap().replace('\\', "/"))
    }

    pub fn write(&self, windows: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.sandbox.write(self.path(windows), content)
    }

    fn host(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.sandbox.command(program);
        command
            .env("WINEPREFIX", self.sandbox.path("wine"))
            .env("WINEDEBUG", "-all")
            .env("WINEDLLOVERRIDES", "mscoree,mshtml=");
        command
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = self.host("timeout");
        command
            .args(["120", "wine", program])
            .current_dir(self.path(r"C:\work"))
            .env("SPY_REAL", format!(r"{TOOLKIT}\bin\nvcc.exe"));
        command
    }

    pub fn manager(&self, line: &str) -> Command {
        let mut command = self.command("nvcc-shim.exe");
        command.line(line);
        command
    }

    pub fn compile(&self, source: &Path, output: &str, flags: &[&OsStr]) {
        fs::create_dir_all(self.path(output).parent().unwrap()).unwrap();
        self.host("x86_64-w64-mingw32-gcc").arg(source).args(flags).arg("-o").arg(self.path(output)).ok();
    }

    /// A mock nvcc, and the shim in front of it.
    pub fn shim_for_spy(&self) -> String {
        self.compile(&checkout().join("tests/data/spy_windows.c"), r"C:\spy\bin\nvcc.exe", &[]);
        self.write(r"C:\spy\bin\nvcc.profile", "");
        self.manager(r"setup --nvcc 'C:\spy' --prefix 'C:\p'").ok();
        r"C:\p\bin\nvcc.exe".to_owned()
    }

    /// Starts exactly this command line, and gives the whole exit code, in hex. Needs the mock nvcc.
    pub fn drive(&self, line: &str, variables: &[(&str, &str)]) -> (Done, String) {
        let _ = fs::remove_file(self.path(r"C:\work\waiting"));
        let done = self
            .command(r"C:\spy\bin\nvcc.exe")
            .env("SPY", "drive")
            .env("SPY_LINE", line)
            .envs(variables.iter().copied())
            .ok();
        (done, fs::read_to_string(self.path(r"C:\work\exit-code")).unwrap())
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        for option in ["--kill", "--wait"] {
            let _ = self.host("wineserver").arg(option).status();
        }
    }
}
