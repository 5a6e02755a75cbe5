//! What earlier downloads have left in our folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cuda::{Part, Release, Releases};
use crate::resolve::{PartFiles, SparePart};
use crate::sys::{Environment, Stored, folders, glob, text};
use crate::toolkit::contents::FETCHED_MARKER;

/// Starts the name of a folder that is still being filled, or being deleted.
pub const UNFINISHED: &str = ".unfinished-";

/// A folder's name has at most 255 bytes.
const LONGEST_LIST: usize = 200;

/// What a download holds. Its marker stores this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Contents {
    Toolkit { cuda: Release },
    Libraries { cuda: Release, libraries: Vec<Part> },
    Gcc { major: u32 },
    Tool { name: String },
}

impl Stored for Contents {}

#[derive(Clone, Debug)]
pub struct Fetched {
    pub folder: PathBuf,
    pub contents: Contents,
}

impl Contents {
    /// Prefixes are named after their toolkit's path, so this must never change.
    pub fn folder_name(&self) -> String {
        match self {
            Self::Toolkit { cuda } => format!("cuda-{cuda}"),
            Self::Libraries { cuda, libraries } => match text::list(libraries, "-") {
                names if names.len() > LONGEST_LIST => format!("libraries-{cuda}-{:016x}", text::digest(names)),
                names => format!("libraries-{cuda}-{names}"),
            },
            Self::Gcc { major } => format!("gcc-{major}"),
            Self::Tool { name } => name.clone(),
        }
    }

    pub fn cuda(&self) -> Option<Release> {
        match self {
            Self::Toolkit { cuda } | Self::Libraries { cuda, .. } => Some(*cuda),
            Self::Gcc { .. } | Self::Tool { .. } => None,
        }
    }
}

pub fn list(environment: &Environment) -> Vec<Fetched> {
    let read = |folder: PathBuf| {
        let contents = Contents::load(&folder.join(FETCHED_MARKER))?;
        (!is_unfinished(&folder) && !folder.is_symlink()).then_some(Fetched { folder, contents })
    };
    folders::downloads(environment).iter().flat_map(|folder| glob(folder, "*")).filter_map(read).collect()
}

/// conda lists each folder that it installs into, so a search for toolkits can come upon an unfinished download.
pub fn is_unfinished(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().starts_with(UNFINISHED.as_bytes()))
}

/// The parts that were fetched apart from a toolkit. A download also brings the libraries that its own ones load.
pub fn spare_parts(environment: &Environment) -> Vec<SparePart> {
    let mut spares = Vec::new();
    for Fetched { folder, contents } in list(environment) {
        if let Contents::Libraries { cuda, .. } = contents {
            let files = Part::all().filter_map(|part| PartFiles::below(&folder, part));
            spares.extend(files.map(|files| SparePart { files, releases: Releases::exactly(cuda), is_a_wheel: false }));
        }
    }
    spares
}
