//! The tables in `names/`: which header declares a name, and what took the place of a name that was removed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::mend::Amendment;
use crate::resolve::{Lesson, Need};

/// Each name, with the header that declares it.
static HEADERS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let table: BTreeMap<String, Vec<String>> =
        toml::from_str(include_str!("names/headers.toml")).expect("a test reads the table");
    table.into_iter().flat_map(|(header, names)| names.into_iter().map(move |name| (name, header.clone()))).collect()
});

static SUCCESSORS: LazyLock<Successors> =
    LazyLock::new(|| toml::from_str(include_str!("names/successors.toml")).expect("a test reads the table"));

#[derive(Deserialize)]
struct Successors {
    renamed: Vec<Renamed>,
    header: Vec<RemovedFile>,
    library: Vec<RemovedFile>,
    forced: Vec<Forced>,
}

#[derive(Deserialize)]
struct Renamed {
    old: String,
    new: String,
    include: Option<String>,
    removed_by: String,
}

#[derive(Deserialize)]
struct RemovedFile {
    name: String,
    removed_by: String,
    fix: String,
}

#[derive(Deserialize)]
struct Forced {
    file: String,
    names: Vec<String>,
    removed_by: String,
    fix: String,
}

fn lesson(amendment: Amendment, why: String, clue: &str, for_good: &str) -> Lesson {
    Lesson { need: Need::Amended(amendment), why, clues: vec![clue.to_owned()], for_good: for_good.to_owned() }
}

fn gone(name: &str, removed_by: &str) -> String {
    format!("the source uses {name}, which {removed_by} no longer has")
}

pub fn header_of(name: &str) -> Option<Lesson> {
    let header = HEADERS.get(name)?;
    let why = format!("the source uses {name} without including its header");
    Some(lesson(
        Amendment::Include(header.clone()),
        why,
        name.trim_start_matches("std::"),
        &format!("add #include <{header}>"),
    ))
}

pub fn successor_of(name: &str) -> Option<Lesson> {
    if let Some(Renamed { old, new, include, removed_by }) = SUCCESSORS.renamed.iter().find(|entry| entry.old == name) {
        let rename = Amendment::Rename { old: old.clone(), new: new.clone(), include: include.clone() };
        return Some(lesson(rename, gone(old, removed_by), old, &format!("write {new} for {old}")));
    }
    let Forced { file, removed_by, fix, .. } =
        SUCCESSORS.forced.iter().find(|entry| entry.names.iter().any(|old| old == name))?;
    Some(lesson(Amendment::OldNames(file.clone()), gone(name, removed_by), name, fix))
}

/// For a file of `shims/names` whose error names nothing. `what` is the thing that was removed.
pub fn forced_file(file: &str, what: &str, clue: &str) -> Option<Lesson> {
    let Forced { removed_by, fix, .. } = SUCCESSORS.forced.iter().find(|entry| entry.file == file)?;
    Some(lesson(Amendment::OldNames(file.to_owned()), gone(what, removed_by), clue, fix))
}

pub fn successor_of_file(name: &str) -> Option<Lesson> {
    let among = |files: &[RemovedFile], amendment: fn(String) -> Amendment| {
        let RemovedFile { removed_by, fix, .. } = files.iter().find(|file| file.name == name)?;
        Some(lesson(amendment(name.to_owned()), gone(name, removed_by), name, fix))
    };
    among(&SUCCESSORS.header, Amendment::OldHeader).or_else(|| among(&SUCCESSORS.library, Amendment::OldLibrary))
}
