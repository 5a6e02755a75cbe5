//! Ends a package manager that has stalled. By themselves, micromamba and py-rattler wait for many minutes.

use std::io;
use std::process::{Child, ExitStatus};
#[cfg(unix)]
use std::time::Duration;

#[cfg(unix)]
const STALL: Duration = Duration::from_secs(45);

/// A download makes an open file grow, and a solver keeps a processor busy. A progress bar does neither.
#[cfg(unix)]
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    use nix::sys::signal::{Signal, kill};
    use std::time::Instant;

    use crate::sys::platform::Process;

    const TICKS_OF_REAL_WORK: u64 = 200;
    let (mut last_progress, mut bytes, mut ticks) = (Instant::now(), 0, 0);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        let family = Process::family(child.id());
        let new_bytes: u64 = family.iter().map(Process::open_bytes).sum();
        let new_ticks: u64 = family.iter().map(Process::ticks).sum();
        if family.is_empty() || new_bytes != bytes || new_ticks.abs_diff(ticks) >= TICKS_OF_REAL_WORK {
            (last_progress, bytes, ticks) = (Instant::now(), new_bytes, new_ticks);
        } else if last_progress.elapsed() > STALL {
            for id in family.iter().flat_map(|process| process.id.try_into()) {
                let _ = kill(nix::unistd::Pid::from_raw(id), Signal::SIGKILL);
            }
            child.wait()?;
            return Err(io::Error::new(io::ErrorKind::TimedOut, format!("no progress for {} s", STALL.as_secs())));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[cfg(windows)]
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    child.wait()
}
