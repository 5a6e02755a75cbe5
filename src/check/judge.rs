//! Judges each file by what it holds, in the light of the other files.

use super::alternatives::Alternatives;
use super::device_links::{self, Parts};
use super::{BuiltFile, CheckedFile, Excuse, Judgement, nvidia_libraries};
use crate::cuda::Fit;
use crate::cuda::images::{Coverage, Destination};
use crate::sys::text;

pub fn judge(files: &[BuiltFile], destinations: &[Destination]) -> Vec<CheckedFile> {
    let parts = Parts::among(files);
    let alternatives = Alternatives::among(files, destinations);
    let mut checked = Vec::new();
    for file in files {
        let contents = parts.complete(&file.contents);
        let coverages = destinations.iter().map(|destination| contents.coverage(*destination));
        let coverages = coverages.filter(|coverage| coverage.modules() > 0);
        let judgements =
            coverages.map(|coverage| Judgement { excuse: excuse(file, &coverage, &alternatives), coverage });
        checked.push(CheckedFile {
            path: text::of(&file.path),
            images: file.contents.image_counts(),
            verdicts: judgements.collect(),
        });
    }
    checked
}

fn excuse(file: &BuiltFile, coverage: &Coverage, alternatives: &Alternatives) -> Option<Excuse> {
    if coverage.fit != Fit::Missing {
        None
    } else if device_links::is_kept_intermediate(file) {
        Some(Excuse::Intermediate)
    } else if alternatives.one_serves(file, coverage.gpu) {
        Some(Excuse::AnotherFileServes)
    } else {
        nvidia_libraries::excuse(&text::of(file.path.file_name()?), coverage)
    }
}
