//! Counts how often each thing happened.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{LogRecord, LoggedChange, Outcome};
use crate::sys::text;

#[derive(Serialize)]
pub struct Tally {
    pub what: String,
    pub count: usize,
}

impl Tally {
    pub fn line(&self) -> String {
        format!("{}, {}", self.what, text::counted(self.count, "time"))
    }
}

/// Most frequent first.
pub fn tally(topics: impl IntoIterator<Item = String>) -> Vec<Tally> {
    let mut counts = BTreeMap::<String, usize>::new();
    for topic in topics {
        *counts.entry(topic).or_default() += 1;
    }
    let mut tallies: Vec<_> = counts.into_iter().map(|(what, count)| Tally { what, count }).collect();
    tallies.sort_by_key(|tally| Reverse(tally.count));
    tallies
}

pub fn topics(record: &LogRecord) -> Vec<String> {
    match record.outcome {
        Outcome::Rewritten | Outcome::Prepared => record.changes.iter().map(LoggedChange::topic).collect(),
        outcome => vec![format!("{outcome}: {}", record.message.lines().next().unwrap_or_default())],
    }
}
