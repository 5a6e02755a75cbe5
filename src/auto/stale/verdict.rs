//! Decides which built files are stale.

use super::ledger::{Recipe, Staleness};
use crate::check::Provenance;

/// What is known of one file.
#[derive(Clone, Copy, Default)]
pub struct FileEvidence {
    pub is_an_object: bool,
    /// `None` for a file with no GPU code. It is `Unknown` for a host object that calls CUDA's runtime.
    pub provenance: Option<Provenance>,
    /// No later link takes the file's code in.
    pub is_finished: bool,
    pub cannot_run: bool,
    /// The file has a note already, or the command has just written it.
    pub is_settled: bool,
}

impl FileEvidence {
    pub fn looks_stale(&self) -> bool {
        self.cannot_run || (self.provenance == Some(Provenance::Other) && !self.is_finished)
    }
}

/// `last` is the recipe that the folder was last built with, where that is known.
pub fn staleness(files: &[FileEvidence], last: Option<&Recipe>, now: &Recipe) -> Vec<Option<Staleness>> {
    let has_object_of = |provenance| {
        files.iter().any(|file| file.is_an_object && !file.is_settled && file.provenance == Some(provenance))
    };
    let differs = |differs: fn(&Recipe, &Recipe) -> bool| last.is_some_and(|last| differs(last, now));
    // A host object doesn't show whether it included CUDA's headers, whose types differ between releases.
    let of_all = if differs(|last, now| last.release != now.release) || has_object_of(Provenance::Other) {
        Some(Staleness::OtherToolkit)
    } else if last.is_none() && has_object_of(Provenance::Unknown) && !has_object_of(Provenance::Same) {
        Some(Staleness::UnknownToolkit)
    } else {
        (last.and_then(|last| last.gcc) != now.gcc).then_some(Staleness::OtherGcc)
    };
    let has_other_options = last.map_or(&[][..], |last| &last.options) != now.options;

    let of_one = |file: &FileEvidence| match file.provenance {
        _ if file.is_settled => None,
        None => of_all.filter(|_| file.is_an_object),
        Some(_) if of_all.is_some() => of_all,
        Some(_) if has_other_options => Some(Staleness::OtherOptions),
        Some(_) if file.cannot_run => Some(Staleness::OtherGpu),
        Some(_) if differs(|last, now| last.is_pruned && !now.is_pruned) => Some(Staleness::Pruned),
        Some(_) => file.looks_stale().then_some(Staleness::OtherToolkit),
    };
    files.iter().map(of_one).collect()
}

#[cfg(test)]
mod tests {
    use super::Staleness::*;
    use super::*;
    use crate::cuda::Release;

    #[test]
    fn a_host_object_is_stale_only_where_its_compiler_or_its_headers_may_differ() {
        let now = Recipe::new(Release::new(12, 4), &[], &[]);
        let host = FileEvidence { is_an_object: true, ..FileEvidence::default() };
        let device = |provenance| FileEvidence { provenance: Some(provenance), ..host };
        let same = device(Provenance::Same);
        for (file, last, expected) in [
            (same, None, [None, None]),
            (FileEvidence { cannot_run: true, ..same }, None, [None, Some(OtherGpu)]),
            (device(Provenance::Other), Some(now.clone()), [Some(OtherToolkit); 2]),
            (FileEvidence { is_settled: true, ..device(Provenance::Other) }, None, [None, None]),
            (device(Provenance::Unknown), None, [Some(UnknownToolkit); 2]),
            (device(Provenance::Unknown), Some(now.clone()), [None, None]),
            (same, Some(Recipe { gcc: Some(13), ..now.clone() }), [Some(OtherGcc); 2]),
            (same, Some(Recipe { options: vec!["-G".into()], ..now.clone() }), [None, Some(OtherOptions)]),
        ] {
            assert_eq!(staleness(&[host, file], last.as_ref(), &now), expected, "{last:?}");
        }
    }
}
