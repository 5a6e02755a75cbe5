//! Keeps answers that are slow to find, until a file that they rest on changes. Any file of the cache may be lost or
//! deleted at any time, which only costs asking again.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::store::{Stored, take_turn};
use super::text::Packed;
use super::{Environment, folders, platform, text};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
struct Entry<T> {
    rests_on: Vec<Stamp>,
    answer: T,
}

impl<T: Serialize + DeserializeOwned> Stored for Entry<T> {}

impl Environment {
    /// `find_out` gives the answer, and the files that it rests on. A failure is not kept.
    pub fn cached<T: Serialize + DeserializeOwned, E>(
        &self,
        topic: &str,
        question: &impl Serialize,
        find_out: impl FnOnce() -> Result<(T, Vec<PathBuf>), E>,
    ) -> Result<T, E> {
        let name = format!("{topic}-{:016x}.json", text::digest(text::json(question)));
        let path = folders::cache(self).map(|cache| cache.join("answers").join(name));
        if let Some(answer) = path.as_deref().and_then(recall) {
            return Ok(answer);
        }
        let Some(path) = path.filter(|_| !self.is_read_only) else { return find_out().map(|(answer, _)| answer) };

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

/// A path, and what its file was like. It tells cheaply whether the file has changed.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    path: Packed,
    pub state: String,
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self { path: Packed::new(path), state: state(path) }
    }

    pub fn path(&self) -> &Path {
        self.path.path()
    }

    pub fn is_current(&self) -> bool {
        state(self.path()) == self.state
    }
}

fn state(path: &Path) -> String {
    match fs::metadata(path) {
        Ok(metadata) => format!("{} {}", size_and_time(&metadata), platform::file_id(&metadata)),
        Err(_) => "missing".to_owned(),
    }
}

pub fn size_and_time(metadata: &Metadata) -> String {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    format!("{} {}", metadata.len(), modified.unwrap_or_default().as_nanos())
}
