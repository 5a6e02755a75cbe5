//! Which name an error is about, and what the tables in `names/` say of it: the header that declares it, or what took
//! its place when it was removed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use super::wording::ascii_regex;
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
    header: Vec<OurFile>,
    library: Vec<OurFile>,
    forced: Vec<OurFile>,
}

#[derive(Deserialize)]
struct Renamed {
    old: String,
    new: String,
    include: Option<String>,
    removed_by: String,
}

/// A file of `shims` that takes the place of a removed one, or that declares the removed `names`.
#[derive(Deserialize)]
struct OurFile {
    #[serde(alias = "file")]
    name: String,
    #[serde(default)]
    names: Vec<String>,
    removed_by: String,
    fix: String,
}

impl OurFile {
    fn listing(&'static self, amendment: fn(String) -> Amendment) -> Listing {
        Listing { amendment: amendment(self.name.clone()), removed_by: &self.removed_by, for_good: self.fix.clone() }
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
    Some(SUCCESSORS.forced.iter().find(|file| file.names.iter().any(|old| old == name))?.listing(Amendment::OldNames))
}

/// Looks up a file of `shims/names` directly, for an error that names nothing.
pub fn forced_file(file: &str) -> Option<Listing> {
    Some(SUCCESSORS.forced.iter().find(|entry| entry.name == file)?.listing(Amendment::OldNames))
}

pub fn successor_of_file(name: &str) -> Option<Listing> {
    let among = |files: &'static [OurFile], amendment| {
        Some(files.iter().find(|file| file.name.eq_ignore_ascii_case(name))?.listing(amendment))
    };
    among(&SUCCESSORS.header, Amendment::OldHeader).or_else(|| among(&SUCCESSORS.library, Amendment::OldLibrary))
}

/// The names of the removed headers and libraries, as a list of words for a placeholder.
pub fn removed_files() -> String {
    SUCCESSORS.header.iter().chain(&SUCCESSORS.library).map(|file| &*file.name).collect::<Vec<_>>().join(" ")
}

/// A name from a library that has a table. `name` leaves out its members.
static QUALIFIED_NAME: LazyLock<Regex> = LazyLock::new(|| ascii_regex(r"\b(?<name>(?:std|thrust|cub)::\w+)(?:::\w+)*"));

/// The line of source that a compiler quotes under an error. Some errors name nothing, and then its caret must tell.
#[derive(Clone, Default)]
pub struct QuotedSource {
    line: String,
    caret: usize,
}

impl QuotedSource {
    /// `text` starts in the line of the error.
    pub fn under(text: &str) -> Self {
        let mut lines = text.lines().skip(1);
        let (line, marks) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
        let caret = marks.find('^').filter(|caret| marks[*caret..].trim_end().chars().all(|mark| "^~ ".contains(mark)));
        caret.map(|caret| Self { line: line.to_owned(), caret }).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    pub fn calls(&self, name: &str) -> bool {
        ["(", "<"].iter().any(|mark| self.line.contains(&format!("{name}{mark}")))
    }

    /// The last name that starts before the caret, and the text from its end to the caret.
    fn name_before_the_caret(&self) -> Option<(&str, &str)> {
        let starts_in_time =
            |found: &regex::bytes::Captures<'_>| found.get(0).is_some_and(|all| all.start() <= self.caret);
        let found = QUALIFIED_NAME.captures_iter(self.line.as_bytes()).take_while(starts_in_time).last()?;
        let end = found.get(0)?.end();
        Some((self.line.get(found.name("name")?.range())?, self.line.get(end..self.caret.max(end))?))
    }

    pub fn marked_name(&self) -> Option<&str> {
        self.name_before_the_caret().filter(|(_, between)| between.is_empty()).map(|(name, _)| name)
    }

    pub fn type_of_marked_variable(&self) -> Option<&str> {
        let is_only_arguments = |text: &str| text.is_empty() || text.starts_with('<') && text.ends_with('>');
        self.name_before_the_caret().filter(|(_, between)| is_only_arguments(between.trim())).map(|(name, _)| name)
    }
}
