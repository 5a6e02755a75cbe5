//! Finds files by a pattern.

use std::fs;
use std::path::{Path, PathBuf};

use glob::Pattern;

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
