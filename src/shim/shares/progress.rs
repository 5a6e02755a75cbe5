//! A line on the terminal that shows a silent build to be alive.

use std::time::{Duration, Instant};

use super::ledger::{Headcount, MemoryLedger};
use crate::report::{self, StatusLine};
use crate::sys::text;

/// Build tools that show their own progress are never silent for this long.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Progress {
    ledger: MemoryLedger,
    start: Instant,
    last_output: Instant,
    is_in_a_line: bool,
    status: StatusLine,
}

impl Progress {
    /// `None` where standard error is no terminal.
    pub fn new(ledger: MemoryLedger) -> Option<Self> {
        let now = Instant::now();
        Some(Self { ledger, start: now, last_output: now, is_in_a_line: false, status: StatusLine::new()? })
    }

    /// Makes way for the build's own output.
    pub fn before_output(&mut self, bytes: &[u8]) {
        self.status.erase();
        (self.last_output, self.is_in_a_line) = (Instant::now(), !bytes.ends_with(b"\n"));
    }

    pub fn show(&mut self) {
        let count = if self.last_output.elapsed() < PATIENCE { return } else { self.ledger.headcount() };
        // With no compile at work, the build may be waiting at a prompt.
        if count.running > 0 {
            if std::mem::take(&mut self.is_in_a_line) {
                report::write_stderr(b"\n");
            }
            self.status.show(&line(&count, self.start.elapsed()));
        }
    }
}

fn line(Headcount { compiled, running, waiting }: &Headcount, time: Duration) -> String {
    let waiting = if *waiting > 0 { format!(", {waiting} waiting for memory") } else { String::new() };
    let (minutes, seconds) = (time.as_secs() / 60, time.as_secs() % 60);
    format!("{} compiled, {running} running{waiting}; {minutes}:{seconds:02} so far", text::counted(*compiled, "file"))
}
