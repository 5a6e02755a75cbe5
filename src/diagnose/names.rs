//! The tables in `names/`: which header declares a name, and what took the place of a name that was removed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::rewrite::Amendment;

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

impl Forced {
    fn listing(&'static self) -> Listing {
        let amendment = Amendment::OldNames(self.file.clone());
        Listing { amendment, removed_by: &self.removed_by, for_good: self.fix.clone() }
    }
}

/// What a table says of one name.
pub struct Listing {
    pub amendment: Amendment,
    /// A release, such as `CUDA 13`. It is empty for a name that only lacks its header.
    pub removed_by: &'static str,
    pub for_good: String,
}

pub fn header_of(name: &str) -> Option<Listing> {
    let header = HEADERS.get(name)?;
    let for_good = format!("add #include <{header}>");
    Some(Listing { amendment: Amendment::Include(header.clone()), removed_by: "", for_good })
}

pub fn successor_of(name: &str) -> Option<Listing> {
    if let Some(Renamed { old, new, include, removed_by }) = SUCCESSORS.renamed.iter().find(|entry| entry.old == name) {
        let amendment = Amendment::Rename { old: old.clone(), new: new.clone(), include: include.clone() };
        return Some(Listing { amendment, removed_by, for_good: format!("write {new} for {old}") });
    }
    SUCCESSORS.forced.iter().find(|entry| entry.names.iter().any(|old| old == name)).map(Forced::listing)
}

/// Looks up a file of `shims/names` directly, for an error that names nothing.
pub fn forced_file(file: &str) -> Option<Listing> {
    SUCCESSORS.forced.iter().find(|entry| entry.file == file).map(Forced::listing)
}

pub fn successor_of_file(name: &str) -> Option<Listing> {
    let among = |files: &'static [RemovedFile], amendment: fn(String) -> Amendment| {
        let RemovedFile { name, removed_by, fix } = files.iter().find(|file| file.name.eq_ignore_ascii_case(name))?;
        Some(Listing { amendment: amendment(name.clone()), removed_by, for_good: fix.clone() })
    };
    among(&SUCCESSORS.header, Amendment::OldHeader).or_else(|| among(&SUCCESSORS.library, Amendment::OldLibrary))
}

/// The names of the removed headers and libraries, as a list of words for a placeholder.
pub fn removed_files() -> String {
    SUCCESSORS.header.iter().chain(&SUCCESSORS.library).map(|file| &*file.name).collect::<Vec<_>>().join(" ")
}
