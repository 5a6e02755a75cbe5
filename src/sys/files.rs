//! Finds and reads other people's files, which may be missing or unreadable at any time.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use glob::Pattern;

/// A file's text, however it was saved. It is empty for a file that can't be read, and for a pipe, whose lines are
/// meant for its own reader.
pub fn read_text(path: impl AsRef<Path>) -> String {
    read_start(path, u64::MAX)
}

pub fn read_start(path: impl AsRef<Path>, bytes: u64) -> String {
    let mut content = Vec::with_capacity(4096);
    if path.as_ref().is_file() {
        let _ = File::open(path).and_then(|file| file.take(bytes).read_to_end(&mut content));
    }
    encoding_rs::UTF_8.decode(&content).0.into_owned()
}

/// The path with no link in it. A folder that is yet to be made has a full path too.
pub fn full_path(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    dunce::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

pub fn is_same_file(one: impl AsRef<Path>, other: impl AsRef<Path>) -> bool {
    same_file::is_same_file(one, other).unwrap_or(false)
}

/// The paths below `base` that match, sorted. A part with no wildcard is taken as it is, whether or not it exists.
///
/// The pattern is applied a part at a time, because `glob::glob` takes no base that isn't UTF-8.
pub fn glob(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![base.to_owned()];
    for part in pattern.split_terminator('/') {
        paths = match Pattern::new(part) {
            Ok(pattern) if part.contains('*') => paths.iter().flat_map(|folder| entries(folder, &pattern)).collect(),
            _ => paths.iter().map(|folder| folder.join(part)).collect(),
        };
    }
    paths
}

fn entries(folder: &Path, pattern: &Pattern) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = all.filter(|entry| pattern.matches(&entry.file_name().to_string_lossy()));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
