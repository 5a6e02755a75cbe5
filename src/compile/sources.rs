//! Reads a compile's sources, to tell whether what another file taught holds for these too.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::sys::text;

const MOST_FILES: usize = 64;
const LARGEST_FILE: u64 = 4 << 20;

/// The text of the sources, and of the headers that they include from beside themselves.
pub fn with_local_headers(sources: &[Vec<u8>]) -> String {
    let mut waiting: Vec<PathBuf> = sources.iter().map(|source| text::os_string(source).into()).collect();
    let (mut seen, mut all) = (BTreeSet::new(), String::new());
    while let Some(path) = waiting.pop().filter(|_| seen.len() < MOST_FILES) {
        let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
        if is_small && seen.insert(path.clone()) {
            let content = text::of_bytes(&fs::read(&path).unwrap_or_default());
            let included =
                content.lines().filter(|line| line.contains("include")).filter_map(|line| line.split('"').nth(1));
            waiting.extend(included.filter_map(|name| Some(path.parent()?.join(name))));
            all += &content;
        }
    }
    all
}
