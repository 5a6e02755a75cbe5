//! The entries of `causes.txt`. `docs/build-logs.md` describes its keys.

use std::sync::LazyLock;

use super::wording::{WordLists, Wording};
use crate::doctor::finding::Mends;

/// In the file's order.
pub static CAUSES: LazyLock<Vec<Cause>> = LazyLock::new(|| {
    let entries = entries(include_str!("causes.txt"));
    entries.iter().map(|entry| Cause::new(entry, &entries)).collect()
});

/// One that means nothing is only a clue, for others to name.
pub struct Cause {
    pub name: &'static str,
    /// The finding's id, which several may share.
    pub id: &'static str,
    pub means: String,
    /// Logs that show this cause and no other.
    pub samples: Vec<String>,
    pub fixes: Vec<String>,
    pub(super) wordings: Vec<Wording>,
    pub(super) with: Vec<&'static str>,
    pub(super) unless: Vec<&'static str>,
    pub(super) cuda: Option<&'static str>,
    pub(super) mends: Option<Mends>,
    /// What to do instead, where the build already ran under the shim and so must have gone around it.
    pub(super) around: Option<String>,
}

impl Cause {
    pub fn named(name: &str) -> &'static Self {
        CAUSES.iter().find(|cause| cause.name == name).expect("a test checks the names in causes.txt")
    }

    pub fn is_clue(&self) -> bool {
        self.means.is_empty()
    }

    fn new(entry: &Entry, all: &[Entry]) -> Self {
        let mut lists = WordLists::new();
        for (key, lines) in &entry.fields {
            if let Some(name) = key.strip_prefix('{').and_then(|key| key.strip_suffix('}')) {
                lists.entry(name).or_default().extend(lines.iter().flat_map(|line| line.split(' ')));
            }
        }
        let lenders = all.iter().filter(|other| entry.lines("like").any(|name| name == other.name));
        let wordings = entry.lines("log").chain(lenders.flat_map(|lender| lender.lines("log")));
        Self {
            name: entry.name,
            id: entry.lines("id").next().unwrap_or(entry.name),
            means: entry.texts("means", " ").concat(),
            samples: entry.texts("sample", "\n"),
            fixes: entry.texts("fix", " "),
            wordings: wordings.map(|line| Wording::new(line, &lists)).collect(),
            with: entry.lines("with").collect(),
            unless: entry.lines("unless").collect(),
            cuda: entry.lines("cuda").next(),
            mends: entry.lines("mends").next().map(|answer| match answer {
                "yes" => Mends::Yes,
                "sometimes" => Mends::Sometimes,
                "no" => Mends::No,
                _ => panic!("causes.txt has 'mends: {answer}'"),
            }),
            around: entry.texts("around", " ").pop(),
        }
    }
}

const KEYS: [&str; 11] = ["id", "log", "like", "with", "unless", "means", "cuda", "mends", "fix", "around", "sample"];

struct Entry {
    name: &'static str,
    /// Each key, with its value's lines.
    fields: Vec<(&'static str, Vec<&'static str>)>,
}

impl Entry {
    fn values(&self, key: &'static str) -> impl Iterator<Item = &Vec<&'static str>> {
        self.fields.iter().filter(move |(other, _)| *other == key).map(|(_, lines)| lines)
    }

    fn lines(&self, key: &'static str) -> impl Iterator<Item = &'static str> {
        self.values(key).flatten().copied()
    }

    fn texts(&self, key: &'static str, separator: &str) -> Vec<String> {
        self.values(key).map(|lines| lines.join(separator)).collect()
    }
}

fn entries(file: &'static str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            entries.push(Entry { name, fields: Vec::new() });
            continue;
        }
        let fields = &mut entries.last_mut().expect("causes.txt starts with a name").fields;
        match (line.strip_prefix("  "), fields.last_mut(), line.split_once(": ")) {
            (Some(more), Some((_, lines)), _) => lines.push(more),
            (None, _, Some((key, value))) if KEYS.contains(&key) || key.starts_with('{') => {
                fields.push((key, vec![value]));
            }
            _ => panic!("causes.txt has a line with no known key: {line}"),
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_whole() {
        let entries = entries(include_str!("causes.txt"));
        for (cause, entry) in CAUSES.iter().zip(&entries) {
            let name = cause.name;
            assert!(std::ptr::eq(Cause::named(name), cause), "{name} is there twice");
            for other in ["like", "with", "unless"].into_iter().flat_map(|key| entry.lines(key)) {
                assert!(entries.iter().any(|entry| entry.name == other), "{name} names {other}");
            }
            assert!(cause.is_clue() || !(cause.samples.is_empty() || cause.fixes.is_empty()), "{name}");
        }
    }

    #[test]
    fn every_wording_gives_the_values_that_its_entry_prints() {
        for cause in CAUSES.iter() {
            let printed = [&cause.means, &cause.fixes.concat(), cause.cuda.unwrap_or_default()].concat();
            let names = printed.split('{').skip(1).map(|rest| rest.split('}').next().unwrap());
            let names: Vec<_> = names.filter(|name| *name != "line").collect();
            for wording in &cause.wordings {
                let (pattern, given) = (wording.regex(), wording.values(b""));
                assert!(wording.key().len() >= 5, "{pattern} would be tried all over a log");
                for name in &names {
                    let is_read = pattern.capture_names().any(|captured| captured == Some(name));
                    assert!(is_read || given.contains_key(name), "{}: {pattern} has no {name}", cause.name);
                }
            }
        }
    }
}
