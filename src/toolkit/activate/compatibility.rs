//! Puts the files of `shims`, such as our compatibility headers, where compilers and CMake can read them.

use std::io;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use crate::rewrite::Amendment;
use crate::sys::{Environment, folders, platform, text, write_folder, write_whole};

static SHIMS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/shims");

pub struct CompatibilityFiles(PathBuf);

impl CompatibilityFiles {
    /// Builds list these files among their dependencies, so the folder is named by its content and never changes.
    pub fn write(environment: &Environment) -> io::Result<Self> {
        let name = format!("compatibility-{:016x}", digest(&SHIMS));
        let base =
            folders::first_that_suits(environment, |base| base.join(&name).is_dir() || platform::can_write_in(base));
        let folder = base.ok_or(io::ErrorKind::PermissionDenied)?.join(name);
        write_folder(&folder, |unfinished| SHIMS.extract(unfinished))?;
        Ok(Self(folder))
    }

    pub fn cmakes_initial_cache(&self) -> PathBuf {
        self.0.join("cmake/initial_cache.cmake")
    }

    /// Writes a header beside the folder `names`, and gives its path.
    pub fn add_header(&self, content: &str) -> io::Result<PathBuf> {
        let file = self.0.join(format!("forced-{:016x}.h", text::digest(content)));
        if file.is_file() { Ok(file) } else { write_whole(&file, content).map(|()| file) }
    }

    /// The variable that must end in one of our folders for this amendment, and that folder.
    pub fn search_path_for(&self, amendment: &Amendment) -> Option<(&'static str, PathBuf)> {
        match amendment {
            Amendment::OldHeader(_) => {
                Some((if cfg!(windows) { "INCLUDE" } else { "CPLUS_INCLUDE_PATH" }, self.0.join("headers")))
            }
            Amendment::OldLibrary(_) => {
                Some((if cfg!(windows) { "LIB" } else { "LIBRARY_PATH" }, self.0.join("libraries")))
            }
            _ => None,
        }
    }
}

fn digest(folder: &Dir<'_>) -> u64 {
    let of_files =
        folder.files().map(|file| text::digest(text::os_string(file.contents())) ^ text::digest(file.path()));
    of_files.chain(folder.dirs().map(digest)).fold(0, u64::wrapping_add)
}
