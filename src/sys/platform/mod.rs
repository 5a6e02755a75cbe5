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
