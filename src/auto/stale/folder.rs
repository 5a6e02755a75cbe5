//! One folder of built files, before and after an attempt.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::ledger::{FileNote, FolderLedger, Recipe, Staleness};
use super::verdict::{self, FileEvidence};
use super::{aging, walk};
use crate::auto::attempt::CommandAttempt;
use crate::auto::outputs::was_written_since;
use crate::check::{self, Provenance};
use crate::cuda::images::Destination;
use crate::report::Preparation;
use crate::sys::{Environment, Stamp, glob, text};

pub struct BuildFolder {
    root: PathBuf,
    /// PyTorch puts the toolkit's path into each command, so ninja itself sees any change but that of the GPU.
    holds_extensions: bool,
    is_a_home: bool,
    ledger: FolderLedger,
    ledger_path: Option<PathBuf>,
}

struct Judged {
    path: PathBuf,
    evidence: FileEvidence,
    was_written: bool,
    /// Why the file is stale, if this search was the first to find that.
    staleness: Option<Staleness>,
}

impl BuildFolder {
    pub fn open(root: PathBuf, holds_extensions: bool, environment: &Environment) -> Self {
        let ledger_path = FolderLedger::path(&root, environment);
        let ledger = FolderLedger::read(ledger_path.as_deref());
        let home = environment.home().and_then(|home| dunce::canonicalize(home).ok());
        let is_a_home = home.is_some_and(|home| home.starts_with(&root));
        Self { root, holds_extensions, is_a_home, ledger, ledger_path }
    }

    /// The folder is searched only where something has changed since the last command.
    pub fn before(&mut self, recipe: &Recipe, destinations: &[Destination]) -> Option<Preparation> {
        // A run that was killed has left its files looking old.
        self.give_times_back();
        let known = self.ledger.clone();
        self.ledger.extensions = self.state_of_extensions();
        let is_another_recipe = known.recipe.as_ref() != Some(recipe);
        self.ledger.notes.retain(|path, note| {
            let rests_on_the_recipe = matches!(note.staleness, None | Some(Staleness::OtherGpu | Staleness::Pruned));
            !(is_another_recipe && rests_on_the_recipe) && aging::modified(&unpacked(path)) == Some(note.modified)
        });
        let has_changed = is_another_recipe || known.extensions != self.ledger.extensions;
        let judged = if has_changed { self.judge(recipe, destinations, None) } else { Vec::new() };
        self.save_unless_it_is(&known);

        let stale = self.ledger.notes.iter().filter(|(_, note)| note.staleness.is_some());
        let stale: Vec<PathBuf> = stale.map(|(path, _)| unpacked(path)).collect();
        aging::make_old(&stale.iter().map(PathBuf::as_path).collect());
        change(&judged, recipe)
    }

    pub fn give_times_back(&self) {
        for (path, note) in self.ledger.notes.iter().map(|(path, note)| (unpacked(path), note)) {
            if aging::modified(&path) == Some(aging::long_ago()) {
                aging::set_time(&path, note.modified);
            }
        }
    }

    /// Gives what another attempt would make again, and a warning of what it wouldn't.
    pub fn after(
        &mut self,
        attempt: &CommandAttempt,
        is_a_build: bool,
        destinations: &[Destination],
    ) -> (Option<Preparation>, Vec<String>) {
        let Some(recipe) = self.ledger.recipe.clone() else { return (None, Vec::new()) };
        let known = self.ledger.clone();
        self.ledger.notes.retain(|path, note| aging::modified(&unpacked(path)) == Some(note.modified));
        self.ledger.extensions = self.state_of_extensions();
        let mut judged = self.judge(&recipe, destinations, Some(attempt.start));
        self.save_unless_it_is(&known);

        judged.retain(|file| file.was_written || (is_a_build && !self.holds_extensions));
        if attempt.ended.has_failed() {
            // Objects of two toolkits can fail a link, but code for another GPU fails no build.
            judged.retain(|file| file.staleness == Some(Staleness::OtherToolkit));
        }
        (change(&judged, &recipe), if attempt.ended.has_passed() { warnings(&judged) } else { Vec::new() })
    }

    /// Judges each built file, and notes the stale ones in the ledger. `start` is when the last attempt began.
    fn judge(&mut self, recipe: &Recipe, destinations: &[Destination], start: Option<SystemTime>) -> Vec<Judged> {
        let paths = walk::built_files(&self.root, self.is_a_home);
        let mut found = check::inspect(&paths, destinations, recipe.release);
        let last = if self.holds_extensions { Some(recipe) } else { self.ledger.recipe.as_ref() };
        let judge = |path: PathBuf| {
            let mut evidence = FileEvidence { is_an_object: walk::is_an_object(&path), ..FileEvidence::default() };
            if let Some(file) = found.remove(&path) {
                let provenance = Some(if self.holds_extensions { Provenance::Same } else { file.provenance });
                evidence =
                    FileEvidence { provenance, is_finished: file.is_finished, cannot_run: file.cannot_run, ..evidence };
            } else if last.is_none() && evidence.is_an_object && check::calls_the_runtime(&path) {
                evidence.provenance = Some(Provenance::Unknown);
            }
            // A build may copy a file together with the time that we gave it.
            let is_a_copy = || evidence.looks_stale() && aging::modified(&path) == Some(aging::long_ago());
            let was_written = start.is_some_and(|start| was_written_since(&path, start) || is_a_copy());
            evidence.is_settled = was_written || self.ledger.notes.contains_key(&text::pack(&path));
            Judged { path, evidence, was_written, staleness: None }
        };
        let mut judged: Vec<Judged> = paths.into_iter().map(judge).collect();
        let verdicts = verdict::staleness(&judged.iter().map(|file| file.evidence).collect::<Vec<_>>(), last, recipe);
        for (file, staleness) in judged.iter_mut().zip(verdicts) {
            file.staleness = staleness;
            let is_in_vain = file.was_written && file.evidence.looks_stale();
            if let Some(modified) = (staleness.is_some() || is_in_vain).then(|| aging::modified(&file.path)).flatten() {
                self.ledger.notes.insert(text::pack(&file.path), FileNote { modified, staleness });
            }
        }
        self.ledger.recipe = Some(recipe.clone());
        judged
    }

    fn state_of_extensions(&self) -> u64 {
        let patterns = ["*/.ninja_log", "*/*/.ninja_log"].into_iter().filter(|_| self.holds_extensions);
        let records = patterns.flat_map(|pattern| glob(&self.root, pattern));
        text::digest(text::list(records.map(|record| Stamp::of(&record).state), " "))
    }

    fn save_unless_it_is(&self, known: &FolderLedger) {
        if let Some(path) = self.ledger_path.as_ref().filter(|_| self.ledger != *known) {
            self.ledger.write(path);
        }
    }
}

fn unpacked(path: &str) -> PathBuf {
    text::unpack(path).into()
}

/// Names files like `a.o and 3 more files`.
fn in_short(files: &[&Path]) -> Option<String> {
    let (first, more) = files.split_first()?;
    let here = std::env::current_dir().unwrap_or_default();
    let first = text::of(first.strip_prefix(here).unwrap_or(first));
    Some(if more.is_empty() { first } else { format!("{first} and {}", text::counted(more.len(), "more file")) })
}

fn change(judged: &[Judged], recipe: &Recipe) -> Option<Preparation> {
    let stale: Vec<&Path> = judged.iter().filter(|file| file.staleness.is_some()).map(|file| &*file.path).collect();
    let why = match judged.iter().filter_map(|file| file.staleness).min()? {
        Staleness::OtherToolkit => format!("built with another toolkit than CUDA {}", recipe.release),
        Staleness::UnknownToolkit => "built with a toolkit that can't be told".to_owned(),
        Staleness::OtherGcc => "built with another gcc".to_owned(),
        Staleness::OtherOptions if recipe.options.is_empty() => "built with other options".to_owned(),
        Staleness::OtherOptions => format!("built without {}", recipe.options.join(" ")),
        Staleness::Pruned => "built with --prune".to_owned(),
        Staleness::OtherGpu => "built for another GPU or driver".to_owned(),
    };
    let files = in_short(&stale)?;
    let message = format!("marking {files} out of date, as {why}");
    Some(Preparation { reason: "stale", from: why, to: files, message })
}

fn warnings(judged: &[Judged]) -> Vec<String> {
    let left = |is_meant: fn(&Judged) -> bool| {
        let mut files: Vec<&Judged> = judged.iter().filter(|file| file.staleness.is_none() && is_meant(file)).collect();
        files.sort_by_key(|file| !file.evidence.is_finished);
        in_short(&files.iter().map(|file| &*file.path).collect::<Vec<_>>())
    };
    let cannot_run = left(|file| file.evidence.cannot_run).map(|files| {
        format!(
            "warning: {files} won't run on this GPU, and this command doesn't change that. A prebuilt file must be \
             replaced; `nvcc-shim check` says what it holds"
        )
    });
    let may_have_linked = judged.iter().any(|file| file.was_written && !file.evidence.is_an_object);
    let mixed = left(|file| file.evidence.looks_stale() && !file.evidence.cannot_run && !file.was_written);
    let mixed = mixed.filter(|_| may_have_linked).map(|files| {
        format!("warning: another toolkit built {files}, which this command doesn't build again; a program that links such a file may misbehave")
    });
    cannot_run.into_iter().chain(mixed).collect()
}
