//! Runs conda, pip or uv for a download, and gives up on one that stalls.

use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::advice::Result;
use crate::sys::{Environment, processes, text};

/// By themselves, micromamba and py-rattler wait for many minutes on a silent server.
const STALL: Duration = Duration::from_secs(45);
const REAL_WORK: Duration = Duration::from_secs(2);
/// A server that sends less than this in the time of a stall would take weeks over a toolkit.
const REAL_BYTES: u64 = 16 << 10;

/// What a package manager printed when it failed.
pub struct ManagerOutput(pub String);

impl ManagerOutput {
    pub fn mentions(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.0.contains(sign))
    }

    pub fn first_line(&self) -> &str {
        self.0.lines().find(|line| !line.trim().is_empty()).unwrap_or_default()
    }

    /// Whether the solver read the channel and found no solution. A solver also fails when an index didn't load.
    pub fn lacks_package(&self) -> bool {
        let unsolved =
            ["Could not solve", "Cannot solve", "PackagesNotFound", "ResolvePackageNotFound", "Unsatisfiable"];
        self.mentions(&unsolved) && !self.mentions(&["Download error", "not loaded"])
    }

    /// Whether pip or uv read the index and found no such wheel.
    pub fn lacks_wheel(&self) -> bool {
        self.mentions(&["No matching distribution", "No solution found"]) && !self.mentions(&["Retrying"])
    }
}

/// Progress shows on a terminal, and never on our standard output.
pub fn run(command: &mut Command) -> Result<(), ManagerOutput> {
    #[cfg(unix)]
    crate::sys::platform::end_with_us(command);
    tracing::debug!(program = ?command.get_program(), "starting a package manager");
    let progress = if io::stderr().is_terminal() { io::stderr().into() } else { Stdio::null() };
    let child = command.stdin(Stdio::null()).stdout(progress).stderr(Stdio::piped()).spawn();
    let failed = |cause| ManagerOutput(format!("{}: {cause}", text::of(command.get_program())));
    let mut child = child.map_err(failed)?;
    let pipe = child.stderr.take();
    let reader = std::thread::spawn(|| {
        let mut printed = Vec::new();
        pipe.map(|mut pipe| pipe.read_to_end(&mut printed));
        printed
    });
    let status = wait_unless_stalled(&mut child).map_err(failed)?;
    if status.success() {
        return Ok(());
    }
    let printed = anstream::adapter::strip_bytes(&reader.join().unwrap_or_default()).into_vec();
    Err(ManagerOutput(format!("{}\n({status})", text::of_bytes(&printed))))
}

/// A download makes an open file grow, and a solver keeps a processor busy. A progress bar does neither.
fn wait_unless_stalled(child: &mut Child) -> io::Result<ExitStatus> {
    let (mut last_progress, mut last) = (Instant::now(), processes::Work::default());
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let family = processes::Process(child.id()).family();
        let work = processes::Work::of(&family);
        if family.is_empty()
            || work.open_bytes.abs_diff(last.open_bytes) >= REAL_BYTES
            || work.time.abs_diff(last.time) >= REAL_WORK
        {
            (last_progress, last) = (Instant::now(), work);
        } else if last_progress.elapsed() > STALL {
            processes::kill(&family);
            child.wait()?;
            return Err(io::Error::new(io::ErrorKind::TimedOut, format!("no progress for {} s", STALL.as_secs())));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Installs into a folder of ours, so that no Python environment changes, and no cache keeps a second copy.
pub fn install_wheel(
    requirement: &str,
    folder: &Path,
    python: &Path,
    environment: &Environment,
) -> Result<(), ManagerOutput> {
    let install = |command: &mut Command| {
        // pip refuses `--target` while either setting is on.
        command.env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0");
        run(command.args(["--quiet", "--no-cache-dir", "--only-binary", ":all:", requirement, "--target"]).arg(folder))
    };
    // An environment that uv made has no pip.
    install(environment.command(python).args(["-m", "pip", "install"])).or_else(|failure| {
        let Some(uv) = environment.find_program("uv") else { return Err(failure) };
        install(environment.command(uv).args(["pip", "install", "--python"]).arg(python))
    })
}
