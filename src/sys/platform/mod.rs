//! The little that differs between Unix and Windows. Both folders offer the same names, but for how
//! a program is started.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::*;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
pub use windows::*;

pub struct Ended {
    status: std::process::ExitStatus,
    /// Someone asked us to stop. A command may answer that with an exit code like any other.
    pub was_interrupted: bool,
}

impl Ended {
    pub fn has_passed(&self) -> bool {
        self.status.success()
    }

    /// A command that a signal has ended has neither passed nor failed.
    pub fn has_failed(&self) -> bool {
        self.status.code().is_some_and(|code| code != 0)
    }
}
