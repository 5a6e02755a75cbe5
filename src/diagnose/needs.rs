//! Turns a cause into a lesson, and that into a requirement for the resolver.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{Match, names, target};
use crate::cuda::{Part, Releases};
use crate::mend::Amendment;
use crate::resolve::{Lesson, Need, Requirement, Start};

static QUALIFIED_NAME: LazyLock<Regex> = LazyLock::new(|| {
    RegexBuilder::new(r"\b(?:std|thrust|cub)::\w+").unicode(false).build().expect("the pattern is valid")
});

/// An entry's `needs`. Each text may hold the placeholders of the entry's wordings.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Needs {
    /// A range, as `--cuda` takes it.
    Cuda(String),
    /// A release that has this target.
    Target(String),
    /// The major of this release, which a PyTorch was built with.
    MajorOfPytorch(String),
    /// The part that owns this header, library or program.
    Part(String),
    /// The year of a C++ standard.
    Standard(String),
    /// The oldest gcc that will do.
    Gcc(String),
    NvccOption(String),
    /// A file of `shims/names`.
    OldNames(String),
    /// The environment's own PyTorch, in a build that pip or uv has isolated.
    InstalledPytorch,
    /// A build tool, such as ninja.
    Tool(String),
    /// Our nvcc, in place of the one at this path.
    OurNvccFor(String),
    /// A match counts only where a table of `names/` has the name that it is about.
    Table(Table),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Table {
    Headers,
    RemovedNames,
    RemovedFiles,
}

impl Match {
    /// Whether the cause has a need that nothing we know of can meet, such as a target that no release has.
    pub fn is_beyond_help(&self) -> bool {
        self.cause.needs.is_some() && self.lesson().is_none()
    }

    /// False where the wording fits, but the entry's table lacks the name.
    pub(super) fn counts(&self) -> bool {
        !matches!(self.cause.needs, Some(Needs::Table(_))) || self.lesson().is_some()
    }

    pub fn lesson(&self) -> Option<Lesson> {
        let range = |text: &str| Releases::parse(&self.filled(text));
        let need = match self.cause.needs.as_ref()? {
            Needs::Cuda(text) => Need::Releases(range(text)?),
            Needs::Target(name) => Need::Releases(target::releases(&self.filled(name))?),
            Needs::MajorOfPytorch(cuda) => Need::Releases(Releases::major(range(cuda)?.oldest.major)),
            Needs::Part(file) => Need::Parts(vec![Part::all().find(|part| part.owns(&self.filled(file)))?]),
            Needs::Standard(year) => Need::Amended(Amendment::Standard(self.filled(year).parse().ok()?)),
            Needs::Gcc(major) => Need::Amended(Amendment::Gcc(self.filled(major).parse().ok()?)),
            Needs::NvccOption(option) => Need::Amended(Amendment::NvccOption(option.clone())),
            Needs::InstalledPytorch => Need::Started(Start::WithoutIsolation),
            Needs::Tool(tool) => Need::Started(Start::WithTool(self.filled(tool))),
            Needs::OurNvccFor(path) => Need::Started(Start::WithOurNvccFor(self.filled(path))),
            Needs::OldNames(file) => return names::forced_file(file, self.value("name"), self.cause.clues.first()?),
            Needs::Table(Table::Headers) => return self.names().iter().find_map(|name| names::header_of(name)),
            Needs::Table(Table::RemovedNames) => return self.names().iter().find_map(|name| names::successor_of(name)),
            Needs::Table(Table::RemovedFiles) => return names::successor_of_file(self.value("name")),
        };
        let clues = self.cause.clues.iter().map(|clue| self.filled(clue)).collect();
        Some(Lesson { need, why: self.filled(&self.cause.means), clues, for_good: self.filled(&self.cause.for_good) })
    }

    /// The names that an error may be about, likeliest first. Some errors name nothing, or only a namespace, and then
    /// the source line that the compiler quotes must tell.
    fn names(&self) -> Vec<String> {
        let (owner, source) = (self.value("owner"), self.value("source"));
        // An incomplete type comes with its template's arguments, and gcc puts the variable's name after it.
        let name = self.value("name").split('<').next().unwrap_or_default();
        if !owner.is_empty() {
            return vec![format!("{owner}::{name}")];
        } else if ["", "std", "thrust", "cub"].contains(&name) {
            let found = QUALIFIED_NAME.find_iter(source.as_bytes());
            return found.map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned()).collect();
        }
        // After `using namespace std`, a function or a template stands bare. A bare variable is likelier a typo.
        let is_called = ["(", "<"].iter().any(|mark| source.contains(&format!("{name}{mark}")));
        [name.to_owned()].into_iter().chain(is_called.then(|| format!("std::{name}"))).collect()
    }

    pub fn requirement(&self) -> Option<Requirement> {
        match self.cause.needs.as_ref()? {
            Needs::MajorOfPytorch(cuda) => {
                Some(Requirement::pytorchs_major(Releases::parse(&self.filled(cuda))?.oldest))
            }
            _ => self.lesson().map(|lesson| lesson.requirement()),
        }
    }

    pub fn meaning(&self) -> String {
        self.lesson().map_or_else(|| self.filled(&self.cause.means), |lesson| lesson.why)
    }

    /// The text that stood for a placeholder. It is empty where the wording has no such placeholder.
    pub fn value(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }

    /// Fills a template in one pass, so that braces in the log's own text stay as they are.
    pub fn filled(&self, template: &str) -> String {
        let mut parts = template.split('{');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for (name, rest) in parts.filter_map(|part| part.split_once('}')) {
            text += self.value(name);
            text += rest;
        }
        text
    }
}
