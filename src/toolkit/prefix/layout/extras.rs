//! What `--auto` adds to a prefix, beyond the toolkit's own files.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Layout, names};
use crate::resolve::PartFiles;

/// These folders go on the compiler's search paths, and hold only CUDA's files. They are not the prefix's `include` and
/// `lib`, because CMake leaves a folder that the compiler searches anyway out of a program's `RUNPATH`.
pub const SEARCH_HEADERS: &str = "search/headers";
pub const SEARCH_LIBRARIES: &str = "search/libraries";

/// Each different value gets a prefix of its own, so that no environment sees another's libraries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extras {
    pub borrowed: Vec<PartFiles>,
    pub has_search_folders: bool,
}

impl Extras {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A wheel's folder may hold the runtime's headers too. Those are never borrowed, since they must match nvcc.
    pub(super) fn borrow(&self, layout: &mut Layout, include: &Path, lib: &Path) {
        for files in &self.borrowed {
            for (place, folder) in files.places(include, lib) {
                layout.join_entries(&place, &folder, |name| files.owns(name));
            }
        }
    }

    pub(super) fn add_search_folders(&self, layout: &mut Layout, include: &Path, lib: &Path) {
        if self.has_search_folders {
            layout.repeat_entries(SEARCH_HEADERS.as_ref(), include, names::is_header);
            layout.repeat_entries(SEARCH_LIBRARIES.as_ref(), lib, names::is_library);
        }
    }
}
