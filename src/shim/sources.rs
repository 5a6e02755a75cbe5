//! Reads a compile's sources, to tell what an error in them may mean.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::cuda::Part;
use crate::sys::{read_text, text};

const MOST_FILES: usize = 2000;
const LARGEST_FILE: u64 = 4 << 20;
/// A folder with one of these is the toolkit's, PyTorch's or Python's, and not the project's.
const LIBRARY_SIGNS: [&str; 4] = ["cuda_runtime.h", "ATen/ATen.h", "torch/all.h", "Python.h"];
const PYTORCH_FOLDERS: [&str; 6] = ["torch/", "ATen/", "c10/", "caffe2/", "TH/", "THC/"];
/// PyTorch's headers are too many to read. This stands for their text, where a cause presumes them.
const PYTORCHS_TEXT: &str = "namespace c10";

fn is_a_library(folder: &Path) -> bool {
    LIBRARY_SIGNS.iter().any(|sign| folder.join(sign).exists())
}

pub fn is_in_a_library(header: &Path) -> bool {
    header.ancestors().any(is_a_library)
}

/// The text of each source, and of each header of the project's that they may include. `folders` are those of `-I`.
pub fn with_their_headers(sources: &[Vec<u8>], folders: &[PathBuf]) -> Vec<String> {
    let folders: Vec<&Path> = folders.iter().map(PathBuf::as_path).filter(|folder| !is_a_library(folder)).collect();
    let is_small = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);

    let mut waiting: Vec<PathBuf> =
        sources.iter().map(|source| text::os_string(source).into()).filter(is_small).collect();
    let (mut seen, mut texts) = (BTreeSet::new(), Vec::new());
    while let Some(path) = waiting.pop().filter(|_| texts.len() < MOST_FILES) {
        if seen.insert(dunce::canonicalize(&path).ok()) {
            let content = read_text(&path);
            for name in included_by(&content) {
                let places = path.parent().into_iter().chain(folders.iter().copied());
                waiting.extend(places.map(|folder| folder.join(name)).find(is_small));
            }
            texts.push(content);
        }
    }
    if include(&texts, &PYTORCH_FOLDERS) {
        texts.push(PYTORCHS_TEXT.to_owned());
    }
    texts
}

fn included_by(source: &str) -> impl Iterator<Item = &str> {
    let includes = source.lines().filter(|line| line.trim_start().starts_with('#') && line.contains("include"));
    includes.filter_map(|line| line.split(['"', '<', '>']).nth(1))
}

fn include(sources: &[String], starts: &[&str]) -> bool {
    sources.iter().flat_map(|source| included_by(source)).any(|name| starts.iter().any(|start| name.starts_with(start)))
}

/// Whether one of these texts includes a header of CUDA's or PyTorch's.
pub fn include_cuda(sources: &[String]) -> bool {
    include(sources, &["cuda", "cub/", "thrust/"])
        || include(sources, &PYTORCH_FOLDERS)
        || sources.iter().flat_map(|source| included_by(source)).any(|name| Part::all().any(|part| part.owns(name)))
}
