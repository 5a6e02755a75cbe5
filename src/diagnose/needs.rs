//! Turns a cause into a lesson, and that into a requirement for the resolver.

use serde::Deserialize;

use super::names::{self, Listing, QuotedSource};
use super::{Fix, Match, target};
use crate::cuda::{Part, PytorchVersion, Releases, last_pytorch_with};
use crate::resolve::{Lesson, Need, Requirement, Start};
use crate::rewrite::Amendment;

/// An entry's `needs`, from which a match makes a `Need`. Each text may hold the placeholders of the entry's wordings.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NeedTemplate {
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
    Header(String),
    /// A file of `shims/names`.
    OldNames(String),
    /// A change to how the build is started. It takes no placeholder.
    Started(Start),
    /// Our nvcc, in place of the one at this path.
    OurNvccFor(String),
    /// The header that `names/headers.toml` has for `{name}`.
    HeaderOfName,
    /// What `names/successors.toml` has for a `{name}` that this product removed.
    SuccessorOfName(String),
    /// What `names/successors.toml` has for a header or a library that this product removed.
    SuccessorOfFile(String),
}

impl NeedTemplate {
    pub fn is_in_a_table(&self) -> bool {
        matches!(self, Self::OldNames(_) | Self::HeaderOfName | Self::SuccessorOfName(_) | Self::SuccessorOfFile(_))
    }

    fn listing(&self, name: &str) -> Option<Listing> {
        let (listing, product) = match self {
            Self::OldNames(file) => (names::forced_file(file), ""),
            Self::HeaderOfName => (names::header_of(name), ""),
            Self::SuccessorOfName(product) => (names::successor_of(name), product.as_str()),
            Self::SuccessorOfFile(product) => (names::successor_of_file(name), product.as_str()),
            _ => return None,
        };
        listing.filter(|listing| listing.removed_by.starts_with(product))
    }
}

impl Match {
    /// Whether the cause has a need that nothing we know of can meet, such as a target that no release has.
    pub fn is_beyond_help(&self) -> bool {
        self.cause.needs.is_some() && self.lesson().is_none()
    }

    /// The last PyTorch that has the name, where the cause is that the source needs such a one.
    pub fn last_pytorch(&self) -> Option<PytorchVersion> {
        last_pytorch_with(self.value("name")).filter(|_| self.cause.fixes.contains(&Fix::OlderPytorch))
    }

    /// Adds the values that the entry's table gives. `None` where the wording fits, but the table lacks the name.
    pub(super) fn looked_up(mut self, source: &QuotedSource) -> Option<Self> {
        let Some(needs) = self.cause.needs.as_ref().filter(|_| self.cause.goes_by_a_table()) else { return Some(self) };
        let (name, listing) =
            self.names(source).into_iter().find_map(|name| Some((name.clone(), needs.listing(&name)?)))?;
        if name.strip_prefix("std::") == Some(self.value("name")) && self.value("owner").is_empty() {
            self.values.insert("presumed".to_owned(), "namespace std".to_owned());
        }
        // An older nvcc quotes no source, so only the source itself shows whether the name is called.
        let function = name.strip_suffix("()").filter(|function| *function == self.value("name"));
        if let Some(function) = function.filter(|function| !source.calls(function)) {
            self.values.insert("presumed".to_owned(), format!("{function}("));
        }
        let given = [("name", name), ("removed by", listing.removed_by.to_owned()), ("fix", listing.for_good)];
        self.values.extend(given.map(|(placeholder, value)| (placeholder.to_owned(), value)));
        Some(self)
    }

    /// The names that an error may be about, likeliest first.
    fn names(&self, source: &QuotedSource) -> Vec<String> {
        // An incomplete type comes with its template's arguments.
        let (owner, name) = (self.value("owner"), self.value("name").split('<').next().unwrap_or_default());
        if !owner.is_empty() {
            vec![format!("{owner}::{name}")]
        } else if self.value("marked") == "variable" {
            source.type_of_marked_variable().map(str::to_owned).into_iter().collect()
        } else if ["", "std", "thrust", "cub"].contains(&name) {
            source.marked_name().map(str::to_owned).into_iter().collect()
        } else {
            // After `using namespace std`, a function or a template stands bare. A bare variable is likelier a typo.
            let as_a_call = (source.calls(name) || source.is_empty()).then(|| format!("{name}()"));
            let as_the_librarys = source.calls(name).then(|| format!("std::{name}"));
            [name.to_owned()].into_iter().chain(as_a_call).chain(as_the_librarys).collect()
        }
    }

    /// Words that the source must have for this reading of the error to be right. Most often there are none.
    pub fn presumed_in_the_source(&self) -> &str {
        self.cause.presumes.as_deref().unwrap_or(self.value("presumed"))
    }

    pub fn lesson(&self) -> Option<Lesson> {
        self.lesson_of(self.cause.needs.as_ref()?)
    }

    pub fn lessons(&self) -> impl Iterator<Item = Lesson> {
        self.cause.needs.iter().chain(&self.cause.also_needs).filter_map(|needs| self.lesson_of(needs))
    }

    fn lesson_of(&self, needs: &NeedTemplate) -> Option<Lesson> {
        let range = |text: &str| Releases::parse(&self.filled(text));
        let need = match needs {
            NeedTemplate::Cuda(text) => Need::Releases(range(text)?),
            NeedTemplate::Target(name) => Need::Releases(target::releases(&self.filled(name))?),
            NeedTemplate::MajorOfPytorch(cuda) => Need::Releases(Releases::major(range(cuda)?.oldest.major)),
            NeedTemplate::Part(file) => Need::Parts(vec![Part::owner_of(&self.filled(file))?]),
            NeedTemplate::Standard(year) => Need::Amended(Amendment::Standard(self.filled(year).parse().ok()?)),
            NeedTemplate::Gcc(major) => Need::Amended(Amendment::Gcc(self.filled(major).parse().ok()?)),
            NeedTemplate::NvccOption(option) => Need::Amended(Amendment::NvccOption(option.clone())),
            NeedTemplate::Header(header) => Need::Amended(Amendment::Include(self.filled(header))),
            NeedTemplate::Started(start) => Need::Started(start.clone()),
            NeedTemplate::OurNvccFor(path) => Need::Started(Start::WithOurNvccFor(self.filled(path))),
            NeedTemplate::OldNames(_)
            | NeedTemplate::HeaderOfName
            | NeedTemplate::SuccessorOfName(_)
            | NeedTemplate::SuccessorOfFile(_) => Need::Amended(needs.listing(self.value("name"))?.amendment),
        };
        Some(Lesson { need, why: self.meaning(), for_good: self.filled(&self.cause.for_good) })
    }

    pub fn requirements(&self) -> Vec<Requirement> {
        if let Some(NeedTemplate::MajorOfPytorch(cuda)) = &self.cause.needs {
            let release = Releases::parse(&self.filled(cuda)).map(|releases| releases.oldest);
            return release.map(Requirement::pytorchs_major).into_iter().collect();
        }
        // A fix must not name the toolkit of a PyTorch that the build is to stop using.
        let lends_pytorch = matches!(self.cause.needs, Some(NeedTemplate::Started(Start::WithoutIsolation)));
        let count = if lends_pytorch { 1 } else { usize::MAX };
        self.lessons().take(count).map(|lesson| lesson.requirement()).collect()
    }

    pub fn meaning(&self) -> String {
        self.filled(&self.cause.means)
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
