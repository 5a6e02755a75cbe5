//! The entries of the files in `causes/`. `docs/contributing.md` shows how to add one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::names;
use super::needs::NeedTemplate;
use super::wording::{Values, Wording};

/// Where two entries match the same text, the first has it. So a special case stands above the general one.
const FILES: [&str; 12] = [
    include_str!("causes/clues.toml"),
    include_str!("causes/amendments.toml"),
    include_str!("causes/targets.toml"),
    include_str!("causes/no-toolkit.toml"),
    include_str!("causes/parts.toml"),
    include_str!("causes/host.toml"),
    include_str!("causes/pytorch.toml"),
    include_str!("causes/old-projects.toml"),
    include_str!("causes/releases.toml"),
    include_str!("causes/source.toml"),
    include_str!("causes/links.toml"),
    include_str!("causes/last-resorts.toml"),
];

pub static CAUSES: LazyLock<Vec<Cause>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        cause: Vec<Cause>,
    }
    let read = |file| toml::from_str::<File>(file).expect("a test reads every file of causes").cause;
    let mut causes: Vec<Cause> = FILES.into_iter().flat_map(read).collect();
    // Nothing marks the end of a file's name once blanks are gone, so the wordings must know the names.
    for cause in causes.iter_mut().filter(|cause| matches!(cause.needs, Some(NeedTemplate::SuccessorOfFile(_)))) {
        cause.words.insert("name".to_owned(), names::removed_files());
    }
    causes
});

/// An entry that means nothing is only a clue, for other entries to name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cause {
    pub name: String,
    id: Option<String>,
    wordings: Vec<Spelled>,
    /// The entries whose wordings this entry shares.
    like: Vec<String>,
    pub(super) with: Vec<String>,
    pub(super) unless: Vec<String>,
    /// For each of the entry's own placeholders, the words that it stands for.
    pub(super) words: BTreeMap<String, String>,
    pub means: String,
    pub(super) needs: Option<NeedTemplate>,
    pub(super) also_needs: Option<NeedTemplate>,
    /// Words that the source must have for `needs` to hold. Only a compile can check that, and a log can't.
    pub(super) presumes: Option<String>,
    /// The change that would fix the project for good.
    pub(super) for_good: String,
    pub mends: Option<Mends>,
    pub fixes: Vec<Fix>,
    /// What to do instead, where the build already ran under the shim and so must have gone around it.
    pub around: Option<String>,
    /// Logs that show this cause and no other.
    pub samples: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Spelled {
    Plain(String),
    /// The other keys are values that the wording stands for.
    WithValues {
        text: String,
        #[serde(flatten)]
        values: Values,
    },
}

/// Whether the shim alone mends a cause, under plain `run`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mends {
    Yes,
    Sometimes,
    No,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fix {
    /// `run --auto`, with the flags that the needs of the whole log call for.
    RunAuto,
    Run,
    /// The flag that `--auto` would add, and the change that would fix the source for good.
    Amend,
    /// The line that leads a program to the library `{name}`, which it opens by name.
    LoadLibrary,
    NoBuildIsolation,
    PtxasForTriton,
    PytorchForGpu,
    PytorchForNvcc,
    /// The newest PyTorch that has `{name}`.
    OlderPytorch,
    PipInstall(String),
    Set(String, String),
    Say(String),
}

impl Cause {
    pub fn named(name: &str) -> &'static Self {
        CAUSES.iter().find(|cause| cause.name == name).expect("a test checks the names of causes")
    }

    /// The finding's id, which several causes may share.
    pub fn id(&self) -> &str {
        self.id.as_ref().unwrap_or(&self.name)
    }

    pub fn goes_by_a_table(&self) -> bool {
        self.needs.as_ref().is_some_and(NeedTemplate::is_in_a_table)
    }

    /// Whether the entry says only that something failed, which the user can see.
    pub fn names_no_cause(&self) -> bool {
        [super::COMPILERS_ERROR, super::BUILD_STOPPED].contains(&self.id())
    }

    pub fn is_clue(&self) -> bool {
        self.means.is_empty()
    }

    pub(super) fn wordings(&'static self) -> impl Iterator<Item = Wording> {
        let lent = self.like.iter().flat_map(|name| &Self::named(name).wordings);
        self.wordings.iter().chain(lent).map(|spelled| match spelled {
            Spelled::Plain(text) => Wording::new(text, Values::new(), &self.words),
            Spelled::WithValues { text, values } => Wording::new(text, values.clone(), &self.words),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_whole() {
        for cause in CAUSES.iter() {
            let name = &cause.name;
            assert!(std::ptr::eq(Cause::named(name), cause), "{name} is there twice");
            for other in cause.like.iter().chain(&cause.with).chain(&cause.unless) {
                assert!(CAUSES.iter().any(|entry| entry.name == *other), "{name} names {other}");
            }
            assert!(cause.is_clue() || !(cause.samples.is_empty() || cause.fixes.is_empty()), "{name}");
        }
    }

    #[test]
    fn every_wording_gives_the_values_that_its_entry_prints() {
        for cause in CAUSES.iter() {
            let printed = format!("{} {:?} {:?}", cause.means, cause.fixes, cause.needs);
            let names = printed.split('{').skip(1).map(|rest| rest.split('}').next().unwrap());
            let is_from_table = |name: &str| cause.goes_by_a_table() && ["name", "removed by"].contains(&name);
            let names: Vec<_> = names.filter(|name| *name != "line" && !is_from_table(name)).collect();
            for wording in cause.wordings() {
                let (pattern, given) = (wording.regex(), wording.values(b""));
                assert!(wording.keys().iter().all(|key| key.len() >= 5), "{pattern} would be tried all over a log");
                for name in &names {
                    let is_read = pattern.capture_names().any(|captured| captured == Some(name));
                    assert!(is_read || given.contains_key(*name), "{}: {pattern} has no {name}", cause.name);
                }
            }
        }
    }
}
