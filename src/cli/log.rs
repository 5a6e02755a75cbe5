use super::output::Printer;
use crate::advice::{Error, Result};
use crate::report::{self, LogRecord, log, summary};
use crate::settings;
use crate::sys::{Environment, text};

/// Show what the shim has rewritten, refused or warned of, oldest first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  nvcc-shim log --summary\n  nvcc-shim log --json -n 1")]
pub struct Log {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Count how often each change was made
    #[arg(long)]
    summary: bool,
    /// Use only the last COUNT records
    #[arg(short = 'n', value_name = "COUNT")]
    count: Option<usize>,
}

impl Log {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let path = settings::log_path(environment)
            .ok_or_else(|| Error::new("there is no log").hint("set NVCC_SHIM_LOG to a file's path"))?;
        let reading = log::read(&path)?;
        let skipped = self.count.map_or(0, |count| reading.records.len().saturating_sub(count));
        let records = &reading.records[skipped..];

        let mut output = Printer::new();
        if self.summary {
            for tally in summary::tally(records.iter().flat_map(|(_, record)| summary::topics(record))) {
                output.line(if self.json { text::json(&tally) } else { tally.line() });
            }
        } else {
            for (as_written, record) in records {
                if self.json { output.line(text::json(as_written)) } else { print(record, &mut output) }
            }
        }
        let exit_code = output.finish(0)?;

        if reading.damaged > 0 {
            report::say(&format!(
                "warning: skipped {} in {}",
                text::counted(reading.damaged, "torn or damaged line"),
                text::of(&path)
            ));
        }
        if reading.newer > 0 {
            report::say(&format!(
                "warning: skipped {} from a newer nvcc-shim; upgrade to read them",
                text::counted(reading.newer, "record")
            ));
        }
        if reading.records.is_empty() && self.count != Some(0) {
            report::say(&format!("no records in {}", text::of(&path)));
        }
        Ok(exit_code)
    }
}

fn print(record: &LogRecord, output: &mut Printer) {
    let what = if record.sources.is_empty() { "a command".to_owned() } else { record.sources.join(" ") };
    output.line(format!("{}  {}  {what} in {}", record.time, record.outcome, record.cwd));
    record.message.lines().for_each(|line| output.line(format!("  {line}")));
}
