//! What is known of one build folder. It is in the cache, so losing it costs at most a rebuild.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::cuda::Release;
use crate::cuda::images::Destination;
use crate::resolve::Lesson;
use crate::rewrite::Amendment;
use crate::sys::{Environment, folders, text, write_whole};

const FORMAT: u32 = 1;

/// What decides a build's result, and that its own tool doesn't see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub release: Release,
    pub gcc: Option<u32>,
    /// The options that every compile with nvcc gets.
    pub options: Vec<String>,
    pub destinations: String,
    pub is_pruned: bool,
}

impl Recipe {
    pub fn new(release: Release, lessons: &[Lesson], destinations: &[Destination]) -> Self {
        let (mut gcc, mut options) = (None, Vec::new());
        for lesson in lessons {
            match lesson.amendment() {
                Some(Amendment::Gcc(major)) => gcc = gcc.max(Some(*major)),
                Some(Amendment::NvccOption(option)) => options.push(option.clone()),
                _ => {}
            }
        }
        options.sort();
        let destinations = text::json(&destinations.iter().map(|to| (to.gpu, to.driver)).collect::<Vec<_>>());
        Self { release, gcc, options, destinations, is_pruned: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Staleness {
    OtherToolkit,
    UnknownToolkit,
    OtherGcc,
    OtherOptions,
    OtherGpu,
    Pruned,
}

/// What is known of one file. The note holds until the file is written again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileNote {
    pub modified: SystemTime,
    /// `None` for a file that looks stale though this recipe made it, so that another build is in vain.
    pub staleness: Option<Staleness>,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FolderLedger {
    format: u32,
    /// The recipe of the last command. Each file that was built in another way has a note.
    pub recipe: Option<Recipe>,
    /// The state of PyTorch's extensions when they were last judged.
    pub extensions: u64,
    /// The notes, by each file's packed path.
    pub notes: BTreeMap<String, FileNote>,
}

impl FolderLedger {
    pub fn path(root: &Path, environment: &Environment) -> Option<PathBuf> {
        Some(folders::cache(environment)?.join("builds").join(format!("{:016x}.json", text::digest(root))))
    }

    pub fn read(path: Option<&Path>) -> Self {
        let stored = path.and_then(|path| serde_json::from_slice::<Self>(&std::fs::read(path).ok()?).ok());
        stored.filter(|stored| stored.format == FORMAT).unwrap_or(Self { format: FORMAT, ..Self::default() })
    }

    pub fn write(&self, path: &Path) {
        let written = write_whole(path, &text::json(self));
        tracing::debug!(?path, ?written, "noted the state of a build folder");
    }
}
