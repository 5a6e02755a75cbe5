use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::output::Output;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::report::{self, LOG_FORMAT, log, wording};
use crate::{settings, text};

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

/// The parts of a record that are shown to people.
#[derive(Deserialize)]
struct Entry {
    time: String,
    outcome: String,
    cwd: String,
    sources: Vec<String>,
    changes: Vec<EntryChange>,
    message: String,
}

#[derive(Deserialize)]
struct EntryChange {
    from: String,
    to: Vec<String>,
    reason: String,
}

#[derive(Serialize)]
struct Tally {
    what: String,
    count: usize,
}

#[derive(Default)]
struct Reading {
    /// Each record as it was written, and as we understand it.
    records: VecDeque<(String, Entry)>,
    damaged: usize,
    newer: usize,
}

impl Log {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let path = settings::log_path(environment)
            .ok_or_else(|| Error::new("there is no log").hint("set NVCC_SHIM_LOG to a file's path"))?;
        let mut reading = Reading::default();
        for file in [log::rotated(&path), path.clone()] {
            reading.add_file(&file, self.count).map_err(|cause| {
                Error::io("read the log", &file, &cause).hint("NVCC_SHIM_LOG must name a file that you can read")
            })?;
        }

        let mut output = Output::new();
        if self.summary {
            for tally in summarise(reading.records.iter().map(|(_, entry)| entry)) {
                output.line(if self.json {
                    text::json(&tally)
                } else {
                    format!("{}, {}", tally.what, text::counted(tally.count, "time"))
                });
            }
        } else {
            for (json, entry) in &reading.records {
                if self.json { output.line(json) } else { entry.print(&mut output) }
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

impl Reading {
    fn add_file(&mut self, path: &Path, keep: Option<usize>) -> io::Result<()> {
        for line in log::read(path)?.split(|byte| *byte == b'\n') {
            // An editor may have added a byte order mark.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
            if !line.is_empty() {
                self.add_line(line);
            }
            if keep.is_some_and(|keep| self.records.len() > keep) {
                self.records.pop_front();
            }
        }
        Ok(())
    }

    fn add_line(&mut self, line: &[u8]) {
        let value: serde_json::Value = serde_json::from_slice(line).unwrap_or_default();
        match (value["format"].as_u64(), Entry::deserialize(&value)) {
            (Some(LOG_FORMAT), Ok(entry)) => self.records.push_back((text::json(&value), entry)),
            (Some(format), _) if format > LOG_FORMAT => self.newer += 1,
            _ => self.damaged += 1,
        }
    }
}

impl Entry {
    fn print(&self, output: &mut Output) {
        let what = if self.sources.is_empty() { "a command".to_owned() } else { self.sources.join(" ") };
        output.line(format!("{}  {}  {what} in {}", self.time, self.outcome, self.cwd));
        self.message.lines().for_each(|line| output.line(format!("  {line}")));
    }

    fn topics(&self) -> Vec<String> {
        if self.outcome != "rewritten" {
            return vec![format!("{}: {}", self.outcome, self.message.lines().next().unwrap_or_default())];
        }
        let topic = |EntryChange { from, to, reason }: &EntryChange| match reason.as_str() {
            "ptx-added" => format!("{} added", to.join(", ")),
            "known-gpu" => format!("{} added for GPU {from}", to.join(", ")),
            _ => format!("{from} -> {}", wording::images(to)),
        };
        self.changes.iter().map(topic).collect()
    }
}

/// Most frequent first.
fn summarise<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Tally> {
    let mut counts = BTreeMap::<String, usize>::new();
    for topic in entries.flat_map(Entry::topics) {
        *counts.entry(topic).or_default() += 1;
    }
    let mut tallies: Vec<_> = counts.into_iter().map(|(what, count)| Tally { what, count }).collect();
    tallies.sort_by_key(|tally| std::cmp::Reverse(tally.count));
    tallies
}
