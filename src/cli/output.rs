//! Standard output: colour only on a terminal, and no complaint when the reader has gone.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use tabwriter::TabWriter;

use crate::advice::{Error, Result};
use crate::sys::text;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

const BOLD: Style = Style::new().bold();

pub struct Printer {
    stream: BufWriter<anstream::AutoStream<io::Stdout>>,
    failure: Option<io::Error>,
}

impl Printer {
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

    /// Labels, each with a value. A row with no value is left out.
    pub fn fields(&mut self, rows: &[(&str, String)]) {
        let widest = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        for (label, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
            self.labelled(BOLD, &format!("{label:widest$} "), value);
        }
    }

    /// The first row is the heading.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        let mut table = TabWriter::new(Vec::new());
        for row in rows {
            let _ = writeln!(table, "{}", text::list(row.iter().map(|cell| text::printable(cell)), "\t"));
        }
        let aligned = text::of_bytes(&table.into_inner().unwrap_or_default());
        let mut lines = aligned.lines().map(str::trim_end);
        self.labelled(BOLD, lines.next().unwrap_or_default(), "");
        lines.for_each(|line| self.line(line));
    }

    pub fn finish(mut self, exit_code: i32) -> Result<i32> {
        conclude(self.failure.take().map_or_else(|| self.stream.flush(), Err), exit_code)
    }
}

/// Prints output that a program reads, and that must arrive byte for byte.
pub fn print_raw(bytes: &[u8]) -> Result<i32> {
    let mut stdout = io::stdout();
    conclude(stdout.write_all(bytes).and_then(|()| stdout.flush()), 0)
}

/// A path alone on a line: byte for byte for a script, and safe to look at on a terminal.
pub fn print_path(path: &Path) -> Result<i32> {
    if !io::stdout().is_terminal() {
        return print_raw(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat());
    }
    let mut output = Printer::new();
    output.line(text::of(path));
    output.finish(0)
}

fn conclude(written: io::Result<()>, exit_code: i32) -> Result<i32> {
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {cause}")))
        }
        _ => Ok(exit_code),
    }
}
