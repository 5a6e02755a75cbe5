//! Telling the user: the wording, stderr, and the log.

pub mod log;
mod record;
mod refusal;
pub mod summary;
mod trace;
pub mod wording;

use std::io::Write;

pub use record::{LOG_FORMAT, LogRecord, LoggedChange, Outcome};
pub use refusal::refusal_error;
pub use trace::start_tracing;

use crate::advice::Error;
use crate::sys::{platform, text};

pub fn say(line: &str) {
    say_all([line]);
}

/// One write, so that parallel compiles don't mix their lines.
pub fn say_all(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    let lines = lines.into_iter().map(|line| format!("nvcc-shim: {}\n", text::printable(line.as_ref())));
    write_stderr(lines.collect::<String>().as_bytes());
}

pub fn complain(error: &Error) {
    let mut message = format!("nvcc-shim: error: {}\n", text::printable(&error.message));
    message.extend(error.explanation().map(|line| format!("  {}\n", text::printable(&line))));
    write_stderr(message.as_bytes());
}

/// A stderr that is closed or full must not fail a compile.
pub fn write_stderr(bytes: &[u8]) {
    if !bytes.is_empty() && platform::stderr_takes_writes() {
        let _ = std::io::stderr().write_all(bytes);
    }
}
