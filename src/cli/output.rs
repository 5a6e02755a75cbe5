//! Standard output: colour only on a terminal, and no complaint when the reader has gone.

use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};

use crate::error::{Error, Result};
use crate::text;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub struct Output {
    stream: BufWriter<anstream::AutoStream<io::Stdout>>,
    failure: Option<io::Error>,
}

impl Output {
    pub fn new() -> Self {
        Self { stream: BufWriter::new(anstream::stdout()), failure: None }
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.labelled(Style::new(), "", line.as_ref());
    }

    pub fn labelled(&mut self, style: Style, label: &str, rest: &str) {
        if self.failure.is_none() {
            self.failure = writeln!(self.stream, "{style}{label}{style:#}{}", text::printable(rest)).err();
        }
    }

    pub fn finish(mut self, exit_code: i32) -> Result<i32> {
        conclude(self.failure.take().map_or_else(|| self.stream.flush(), Err), exit_code)
    }
}

/// For output that a program reads, and that must arrive byte for byte.
pub fn print_raw(bytes: &[u8]) -> Result<i32> {
    let mut stdout = io::stdout();
    conclude(stdout.write_all(bytes).and_then(|()| stdout.flush()), 0)
}

fn conclude(written: io::Result<()>, exit_code: i32) -> Result<i32> {
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {cause}")))
        }
        _ => Ok(exit_code),
    }
}
