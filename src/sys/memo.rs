//! Keeps answers that are slow to find, until a file that they rest on changes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::store::{Stored, take_turn};
use super::{Environment, Stamp, folders, text};

const PATIENCE: Duration = Duration::from_secs(120);

/// Any file of the memo may be lost or deleted at any time, which only costs asking again.
pub struct Memo {
    folder: Option<PathBuf>,
    may_write: bool,
}

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    rests_on: Vec<Stamp>,
    answer: T,
}

impl<T: Serialize + DeserializeOwned> Stored for Entry<T> {}

impl Memo {
    pub fn new(environment: &Environment) -> Self {
        Self { folder: folders::cache(environment).map(|cache| cache.join("answers")), may_write: true }
    }

    /// A memo that writes nothing, for commands that promise to change nothing.
    pub fn read_only(environment: &Environment) -> Self {
        Self { may_write: false, ..Self::new(environment) }
    }

    /// `find_out` gives the answer, and the files that it rests on. A failure is not kept.
    pub fn answer<T: Serialize + DeserializeOwned, E>(
        &self,
        topic: &str,
        question: &impl Serialize,
        find_out: impl FnOnce() -> Result<(T, Vec<PathBuf>), E>,
    ) -> Result<T, E> {
        let name = format!("{topic}-{:016x}.json", text::digest(text::json(question)));
        let path = self.folder.as_ref().map(|folder| folder.join(name));
        if let Some(answer) = path.as_deref().and_then(recall) {
            return Ok(answer);
        }
        let Some(path) = path.filter(|_| self.may_write) else { return find_out().map(|(answer, _)| answer) };

        // Of many ranks that start at once, one finds out and the others read its answer.
        let _turn = take_turn(&path, PATIENCE);
        if let Some(answer) = recall(&path) {
            return Ok(answer);
        }
        tracing::debug!(topic, "no answer is kept, so finding out");
        let (answer, files) = find_out()?;
        let entry = Entry { rests_on: files.iter().map(|file| Stamp::of(file)).collect(), answer };
        if let Err(cause) = entry.save(&path) {
            tracing::debug!(?path, %cause, "cannot keep the answer");
        }
        Ok(entry.answer)
    }
}

fn recall<T: Serialize + DeserializeOwned>(path: &Path) -> Option<T> {
    let entry = Entry::<T>::load(path)?;
    entry.rests_on.iter().all(Stamp::is_current).then_some(entry.answer)
}
