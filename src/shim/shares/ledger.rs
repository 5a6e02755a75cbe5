//! The folder in which compiles keep their shares. A share's file is locked for as long as its holder lives.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::plan::MemoryClaim;
use crate::shim::events::{Event, EventFile};
use crate::sys::{Environment, folders, glob, lock, platform, text};

const EVENTS: &str = "events";
/// The latest compiles say the most about the next one.
const PEAKS_HEEDED: usize = 8;
/// The events of `env --auto` outlive any run, and would otherwise grow for ever.
const LONGEST_EVENTS_OF_SHELLS: u64 = 1 << 20;

/// A holder writes its claim again at least every second, unless it was stopped, as by Ctrl-Z.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

pub struct MemoryLedger(PathBuf);

pub(super) struct Holding {
    pub ticket: u64,
    path: PathBuf,
    claim: File,
    _lock: File,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Headcount {
    pub compiled: usize,
    pub running: usize,
    pub waiting: usize,
}

impl MemoryLedger {
    pub fn at(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    /// A run has its own ledger. The shells of `env --auto` share one for each user and machine.
    pub(super) fn of(environment: &Environment) -> Option<Self> {
        let of_run = EventFile::of_this_run(environment).and_then(|events| Some(events.0.parent()?.to_owned()));
        let of_user = || {
            let base = folders::fallbacks(environment)
                .into_iter()
                .find(|base| platform::claim_private_folder(base).is_ok())?;
            let folder = base.join(format!("shares-{}", text::pack(platform::host_name(environment))));
            if folder.join(EVENTS).metadata().is_ok_and(|file| file.len() > LONGEST_EVENTS_OF_SHELLS) {
                let _ = fs::remove_file(folder.join(EVENTS));
            }
            fs::create_dir_all(&folder).ok().map(|()| folder)
        };
        of_run.or_else(of_user).map(Self)
    }

    /// A holder that was stopped in its turn must not stop the others.
    pub(super) fn take_turn(&self) -> Option<File> {
        lock::take(&self.0.join("turn"), Duration::from_secs(2))
    }

    pub(super) fn join(&self) -> io::Result<Holding> {
        let _turn = self.take_turn();
        let ticket = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64);
        let path = self.0.join(format!("share-{ticket}-{}", std::process::id()));
        // Windows lets nobody read a file that is locked, so the lock has a file of its own.
        let file = lock::open(&path.with_extension("lock"))?;
        file.try_lock()?;
        let mut holding = Holding { ticket, claim: File::create(&path)?, path, _lock: file };
        holding.write(&MemoryClaim { ticket, ..MemoryClaim::default() }).map(|()| holding)
    }

    pub(super) fn others(&self, own: &Holding) -> Vec<MemoryClaim> {
        self.claims(Some(&own.path))
    }

    /// The share of a holder that has died is removed. A holder that was stopped is left out, so nobody waits for it.
    fn claims(&self, except: Option<&Path>) -> Vec<MemoryClaim> {
        let read = |lock: PathBuf| {
            let path = lock.with_extension("");
            if Some(&*path) == except {
                return None;
            }
            if !matches!(File::open(&lock).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock)) {
                let _ = (fs::remove_file(&path), fs::remove_file(&lock));
                return None;
            }
            let is_stopped = path.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|time| time > LONGEST_SILENCE);
            serde_json::from_slice(&fs::read(path).ok()?).ok().filter(|_| !is_stopped)
        };
        glob(&self.0, "share-*.lock").into_iter().filter_map(read).collect()
    }

    pub fn events(&self) -> EventFile {
        EventFile(self.0.join(EVENTS))
    }

    pub(super) fn peaks(&self) -> Vec<u64> {
        let peak = |event| if let Event::Finished { peak: peak @ 1.., .. } = event { Some(peak) } else { None };
        self.events().latest(PEAKS_HEEDED, peak)
    }

    pub fn headcount(&self) -> Headcount {
        let _turn = self.take_turn();
        let claims = self.claims(None);
        let running = claims.iter().filter(|claim| claim.is_running()).count();
        let has_passed = |event: &Event| matches!(event, Event::Finished { has_passed: true, .. });
        Headcount {
            compiled: self.events().read().into_iter().filter(has_passed).count(),
            running,
            waiting: claims.len() - running,
        }
    }
}

impl Holding {
    /// Each claim covers the last one whole. Emptying the file first would have ext4 send it to the disk.
    pub fn write(&mut self, claim: &MemoryClaim) -> io::Result<()> {
        self.claim.rewind()?;
        self.claim.write_all(format!("{:200}", text::json(claim)).as_bytes())
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        let _ = (fs::remove_file(&self.path), fs::remove_file(self.path.with_extension("lock")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_waits_for_a_holder_that_was_stopped() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = MemoryLedger::at(folder.path());
        let holding = ledger.join().unwrap();
        assert_eq!(ledger.claims(None).len(), 1);
        let file = File::options().write(true).open(&holding.path).unwrap();
        file.set_modified(SystemTime::now() - 2 * LONGEST_SILENCE).unwrap();
        assert!(ledger.claims(None).is_empty());
    }
}
