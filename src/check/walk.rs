//! Lists the files in a folder, following links and giving each file only once.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub enum FoundPath {
    File(PathBuf),
    DanglingLink(PathBuf),
    Unreadable(PathBuf, io::Error),
}

/// `seen` holds the real paths that have been given already, since a library and the links to it are one file.
pub fn entries(folder: &Path, seen: &mut BTreeSet<PathBuf>) -> Vec<FoundPath> {
    let real_folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let is_new = |entry: &walkdir::DirEntry| {
        let Ok(real) = dunce::canonicalize(entry.path()) else { return true };
        // A link to a folder above would bring in all that lies beside this folder.
        let leads_up = entry.depth() > 0 && real_folder.starts_with(&real);
        !leads_up && seen.insert(real)
    };
    let mut entries = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_new) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => entries.push(FoundPath::File(entry.into_path())),
            Ok(_) => {}
            Err(cause) if cause.loop_ancestor().is_some() => {}
            Err(cause) => entries.push(failure(cause.path().unwrap_or(folder).to_owned(), cause.into())),
        }
    }
    entries
}

fn failure(path: PathBuf, cause: io::Error) -> FoundPath {
    if path.is_symlink() && cause.kind() != io::ErrorKind::PermissionDenied {
        FoundPath::DanglingLink(path)
    } else {
        FoundPath::Unreadable(path, cause)
    }
}
