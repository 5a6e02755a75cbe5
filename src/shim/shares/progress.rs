//! A line on the terminal that shows a silent build to be alive.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use super::ledger::{Headcount, MemoryLedger};
use crate::sys::text;
use crate::sys::watcher::Stream;

/// Build tools that show their own progress are never silent for this long.
const PATIENCE: Duration = Duration::from_secs(5);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    ledger: MemoryLedger,
    start: Instant,
    last_output: Instant,
    is_in_a_line: bool,
    is_shown: bool,
}

impl Progress {
    /// `None` where standard error is no terminal.
    pub fn new(ledger: MemoryLedger) -> Option<Self> {
        let now = Instant::now();
        io::stderr().is_terminal().then_some(Self {
            ledger,
            start: now,
            last_output: now,
            is_in_a_line: false,
            is_shown: false,
        })
    }

    /// Makes way for the build's own output.
    pub fn before_output(&mut self, bytes: &[u8]) {
        self.erase();
        (self.last_output, self.is_in_a_line) = (Instant::now(), !bytes.ends_with(b"\n"));
    }

    pub fn show(&mut self) {
        let count = if self.last_output.elapsed() < PATIENCE { return } else { self.ledger.headcount() };
        // With no compile at work, the build may be waiting at a prompt.
        if count.running > 0 {
            let start = if std::mem::take(&mut self.is_in_a_line) { "\n" } else { ERASE_LINE };
            self.is_shown =
                Stream::Stderr.write(format!("{start}{}", line(&count, self.start.elapsed())).as_bytes()).is_ok();
        }
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            let _ = Stream::Stderr.write(ERASE_LINE.as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.erase();
    }
}

fn line(Headcount { compiled, running, waiting }: &Headcount, time: Duration) -> String {
    let waiting = if *waiting > 0 { format!(", {waiting} waiting for memory") } else { String::new() };
    let (minutes, seconds) = (time.as_secs() / 60, time.as_secs() % 60);
    format!(
        "nvcc-shim: {} compiled, {running} running{waiting}; {minutes}:{seconds:02} so far",
        text::counted(*compiled, "file")
    )
}
