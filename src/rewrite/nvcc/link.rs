//! The arguments that tell a link which built files to read.

use std::ffi::OsString;

use crate::sys::text::os_string;

/// nvcc passes any other built file, such as a shared library, only to the host's linker.
const DEVICE_LINKED: [&str; 4] = [".o", ".obj", ".a", ".lib"];

#[derive(Clone, Debug, Default)]
pub struct LinkArguments {
    /// Objects and archives.
    pub files: Vec<OsString>,
    /// Each name in a `-l`.
    pub libraries: Vec<OsString>,
    /// Each folder in a `-L`.
    pub folders: Vec<OsString>,
    /// `-Xnvlink` can name more files, or change what the link does with them.
    pub has_nvlink_options: bool,
}

impl LinkArguments {
    pub(super) fn note_input(&mut self, name: &[u8]) {
        if DEVICE_LINKED.iter().any(|ending| name.ends_with(ending.as_bytes())) {
            self.files.push(os_string(name));
        }
    }

    pub(super) fn note_libraries(&mut self, list: &[u8]) {
        self.libraries.extend(items(list));
    }

    pub(super) fn note_folders(&mut self, list: &[u8]) {
        self.folders.extend(items(list));
    }
}

fn items(list: &[u8]) -> impl Iterator<Item = OsString> {
    super::flag::split_list(list, false).into_iter().flatten().map(|item| os_string(&item))
}
