//! What `--auto` adds to a prefix, beyond the toolkit's own files.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Layout, names};
use crate::resolve::PartFiles;

/// For the compiler's search paths. They hold only CUDA's files, and are not the prefix's own `include` and `lib`,
/// because CMake leaves a folder that the compiler searches anyway out of a program's `RUNPATH`.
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

    /// A wheel's folder may hold the runtime's headers too. Those never come, since they must match nvcc.
    pub(super) fn borrow(&self, layout: &mut Layout, include: &Path, lib: &Path) {
        for files in &self.borrowed {
            let place = if files.part.program().is_some() { Path::new("bin") } else { include };
            layout.join_entries(place, files.folder.path(), |name| files.owns(name));
            files.lib.iter().for_each(|folder| layout.join_entries(lib, folder.path(), |name| files.owns(name)));
            // NVML is in the driver, so its part has only a stub to link against.
            for stubs in files.lib.iter().map(|folder| folder.path().join("stubs")).filter(|stubs| stubs.is_dir()) {
                layout.join_entries(&lib.join("stubs"), &stubs, |name| files.owns(name));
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
