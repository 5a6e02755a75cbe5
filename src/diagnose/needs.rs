//! Turns a cause into a requirement for the resolver.

use serde::Deserialize;

use super::{Match, target};
use crate::cuda::{Part, Releases};
use crate::resolve::{Firmness, Need, Origin, Requirement};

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
    /// The part that owns this header or library.
    Part(String),
}

impl Match {
    /// Whether the cause has a need that nothing we know of can meet, such as a target that no release has.
    pub fn is_beyond_help(&self) -> bool {
        self.cause.needs.is_some() && self.requirement().is_none()
    }

    pub fn requirement(&self) -> Option<Requirement> {
        let need = match self.cause.needs.as_ref()? {
            Needs::Cuda(range) => Need::Releases(Releases::parse(&self.filled(range))?),
            Needs::Target(name) => Need::Releases(target::releases(&self.filled(name))?),
            Needs::MajorOfPytorch(cuda) => {
                return Some(Requirement::pytorchs_major(Releases::parse(&self.filled(cuda))?.oldest));
            }
            Needs::Part(file) => Need::Parts(vec![Part::all().find(|part| part.owns(&self.filled(file)))?]),
        };
        Some(Requirement::new(need, Origin::Build(self.meaning()), Firmness::Needed))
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
