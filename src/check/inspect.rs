//! What `run --auto` asks of the files that a build has left: whether they run, and which toolkit made them.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, ReadCache};

use super::{Judgement, gather, judge};
use crate::cuda::Release;
use crate::cuda::images::{Destination, Module};

/// Whether a given toolkit built a file. A file takes the highest value among its modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provenance {
    Unknown,
    Same,
    Other,
}

pub struct Inspected {
    pub provenance: Provenance,
    pub is_finished: bool,
    pub cannot_run: bool,
}

/// Judges the files that hold GPU code. Any other file, and any that can't be read, is left out.
pub fn inspect(paths: &[PathBuf], destinations: &[Destination], release: Release) -> BTreeMap<PathBuf, Inspected> {
    let files = gather::with_gpu_code(paths);
    let checked = judge::judge(&files, destinations);
    let provenance = |module: &Module| match module.is_from(release) {
        Some(true) => Provenance::Same,
        Some(false) => Provenance::Other,
        None => Provenance::Unknown,
    };
    let inspected = files.into_iter().zip(checked).map(|(file, checked)| {
        let inspected = Inspected {
            provenance: file.contents.modules.iter().map(provenance).max().unwrap_or(Provenance::Unknown),
            is_finished: file.contents.is_finished || file.contents.is_one_image,
            cannot_run: checked.verdicts.iter().any(Judgement::is_fault),
        };
        (file.path, inspected)
    });
    inspected.collect()
}

pub fn calls_the_runtime(object: &Path) -> bool {
    let Ok(file) = File::open(object).map(ReadCache::new) else { return false };
    object::File::parse(&file).is_ok_and(|file| {
        file.symbols().any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(|name| name.starts_with("cuda")))
    })
}
