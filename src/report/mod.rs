//! Telling the user: the wording, stderr, and the log.

pub mod log;
mod record;
mod refusal;
pub mod summary;
mod trace;
pub mod wording;

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

pub use record::{LOG_FORMAT, LogRecord, LoggedChange, Outcome, Preparation, Remark};
pub use refusal::{nothing_to_prune_for, refusal_error};
pub use trace::start_tracing;

use crate::advice::Error;
use crate::rewrite::nvcc::Toolkit;
use crate::settings;
use crate::sys::{Environment, platform, text};

pub fn log_preparations(preparations: &[Preparation], toolkit: &Toolkit, environment: &Environment) {
    if let Some(path) = settings::log_path(environment).filter(|_| !preparations.is_empty())
        && let Err(cause) = log::append(&path, &text::json(&LogRecord::of_preparations(preparations, toolkit)))
    {
        say(&format!("this is not in the log, {}: {cause}", text::of(path)));
    }
}

/// A run activates once for each attempt, and would otherwise repeat its warnings each time.
fn is_said_for_the_first_time(message: &str) -> bool {
    static SAID: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    SAID.lock().is_ok_and(|mut said| said.insert(text::digest(message)))
}

pub fn say(line: &str) {
    say_all([line]);
}

/// One write, so that parallel compiles don't mix their lines.
pub fn say_all(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    write_stderr(prefixed(lines.into_iter().filter(|line| is_said_for_the_first_time(line.as_ref()))).as_bytes());
}

/// Prints the last words of a run. They hold up no compile, so they wait for a reader that is slow.
pub fn conclude(lines: &[String]) {
    write_within(prefixed(lines).as_bytes(), None);
}

fn prefixed(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("nvcc-shim: {}\n", text::printable(line.as_ref()))).collect()
}

/// Prints a problem that stops nothing.
pub fn warn(problem: &Error) {
    if is_said_for_the_first_time(&problem.message) {
        write_stderr(describe("warning", problem).as_bytes());
    }
}

fn describe(label: &str, problem: &Error) -> String {
    let mut message = format!("nvcc-shim: {label}: {}\n", text::printable(&problem.message));
    message.extend(problem.explanation().map(|line| format!("  {}\n", text::printable(&line))));
    message
}

pub fn complain(error: &Error) {
    // The command fails either way, so like nvcc we wait for a reader that is slow.
    write_within(describe("error", error).as_bytes(), None);
}

/// A stderr that is closed or full must not fail a compile.
pub fn write_stderr(bytes: &[u8]) {
    write_within(bytes, Some(Duration::from_secs(1)));
}

fn write_within(bytes: &[u8], patience: Option<Duration>) {
    if !bytes.is_empty() && platform::stderr_takes_writes(patience) {
        let _ = std::io::stderr().write_all(bytes);
    }
}

const ERASE_LINE: &str = "\r\x1b[K";

/// A line on the terminal that is written over, and that leaves no trace.
pub struct StatusLine {
    is_shown: bool,
}

impl StatusLine {
    /// `None` where standard error is no terminal.
    pub fn new() -> Option<Self> {
        std::io::stderr().is_terminal().then_some(Self { is_shown: false })
    }

    pub fn show(&mut self, status: &str) {
        write_stderr(format!("{ERASE_LINE}nvcc-shim: {status}").as_bytes());
        self.is_shown = true;
    }

    pub fn erase(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            write_stderr(ERASE_LINE.as_bytes());
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.erase();
    }
}
