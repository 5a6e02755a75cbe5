//! A folder in a `-I` or a `-L` that could be a toolkit's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Site;
use crate::sys::text::os_string;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Searched {
    Headers,
    Libraries,
}

#[derive(Clone, Debug)]
pub struct SearchFolder {
    pub searched: Searched,
    pub path: PathBuf,
    pub site: Site,
}

impl SearchFolder {
    /// `None` unless the folder's name is one that toolkits use. A command can have thousands of other folders.
    pub(super) fn new(searched: Searched, value: &[u8], site: Site) -> Option<Self> {
        let endings: &[&[u8]] = match searched {
            Searched::Headers => &[b"/include"],
            Searched::Libraries => &[b"/lib64", b"/lib"],
        };
        let folder = value.strip_suffix(b"/").unwrap_or(value);
        let could_be_a_toolkits = endings.iter().any(|ending| folder.ends_with(ending)) && !folder.contains(&b',');
        could_be_a_toolkits.then(|| Self { searched, path: os_string(folder).into(), site })
    }

    /// The option that adds a folder of the same kind.
    pub fn option_for(&self, folder: &Path) -> OsString {
        super::list_option(
            if self.searched == Searched::Headers { "--include-path=" } else { "--library-path=" },
            folder,
        )
    }
}
