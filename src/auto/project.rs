//! What earlier runs have found out about one project. It is in the cache, so losing it costs only a failed attempt, or
//! a rebuild that the user must ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::stale::MadeFile;
use crate::build::{Attempt, Build};
use crate::resolve::{Lesson, Need, Start};
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Stored, folders, glob};

#[derive(Default, Serialize, Deserialize)]
pub struct ProjectRecord {
    /// The first of two lessons that conflict is the one that counts.
    lessons: Vec<Remembered>,
    pub made: BTreeMap<Packed, MadeFile>,
    /// The files that `--rebuild` could not have made again, each with its state at the time.
    pub beyond_rebuild: BTreeMap<Packed, String>,
    /// A digest of each note of the last run. The next run prints only those that are new.
    pub notes: BTreeSet<u64>,
}

impl Stored for ProjectRecord {
    const FORMAT: u32 = 2;
}

#[derive(Clone, Serialize, Deserialize)]
struct Remembered {
    lesson: Lesson,
    /// The error that the lesson is to get the build past. `None` once an attempt has shown that it does.
    unproven_against: Option<String>,
}

impl ProjectRecord {
    pub fn lessons(&self) -> Vec<Lesson> {
        self.lessons.iter().map(|remembered| remembered.lesson.clone()).collect()
    }

    pub fn remember(&mut self, lessons: &[Lesson], unproven_against: Option<&str>) {
        self.forget(lessons);
        let lasting = lessons.iter().filter(|lesson| lesson.need != Need::Started(Start::WithFreshWheels));
        let unproven_against = unproven_against.map(str::to_owned);
        let new =
            lasting.map(|lesson| Remembered { lesson: lesson.clone(), unproven_against: unproven_against.clone() });
        self.lessons.splice(..0, new);
    }

    pub fn forget(&mut self, lessons: &[Lesson]) {
        self.lessons.retain(|remembered| !remembered.lesson.is_among(lessons));
    }

    /// Settles each unproven lesson that an attempt has heeded, by whether its error is still there.
    pub fn settle(&mut self, heeded: &[Lesson], attempt: &Attempt) {
        self.lessons.retain_mut(|remembered| {
            let error = remembered.unproven_against.take_if(|_| remembered.lesson.is_among(heeded));
            error.is_none_or(|error| attempt.errors().all(|other| other != error))
        });
    }
}

/// Where a project's record is kept. The default keeps nothing.
#[derive(Default)]
pub struct ProjectFile(Option<PathBuf>);

impl ProjectFile {
    pub fn of(build: &Build, environment: &Environment) -> Self {
        let name = text::digest(text::json(&(Packed::new(&build.project), &build.packages)));
        Self(folders::cache(environment).map(|cache| cache.join(format!("projects/{name:016x}.json"))))
    }

    pub fn read(&self) -> ProjectRecord {
        self.0.as_deref().and_then(ProjectRecord::load).unwrap_or_default()
    }

    pub fn update(&self, change: impl FnOnce(&mut ProjectRecord)) {
        let updated = self.0.as_deref().map(|path| ProjectRecord::update(path, change));
        tracing::debug!(path = ?self.0, ?updated, "updated the project's record");
    }
}

/// An earlier release gave stale files a time in 1980 while the command ran, and left them so when it was killed. Its
/// records of their true times are used once, and deleted.
pub fn give_times_back(environment: &Environment) {
    #[derive(Serialize, Deserialize)]
    struct AgedFiles {
        notes: BTreeMap<Packed, TrueTime>,
    }
    #[derive(Serialize, Deserialize)]
    struct TrueTime {
        modified: SystemTime,
    }
    impl Stored for AgedFiles {}

    let in_1980 = SystemTime::UNIX_EPOCH + Duration::from_secs(315_705_600);
    let is_aged = |file: &Path| file.metadata().and_then(|file| file.modified()).is_ok_and(|time| time == in_1980);
    for record in folders::cache(environment).iter().flat_map(|cache| glob(cache, "builds/*.json")) {
        let mut notes = AgedFiles::load(&record).map(|files| files.notes).unwrap_or_default();
        notes.retain(|file, time| {
            let open = || File::options().read(true).write(cfg!(windows)).open(file.path());
            is_aged(file.path()) && open().and_then(|file| file.set_modified(time.modified)).is_err()
        });
        if notes.is_empty() {
            let _ = fs::remove_file(record);
        }
    }
}

/// What the earlier builds of this project have taught.
pub fn remembered(build: &Build, environment: &Environment) -> Vec<Lesson> {
    ProjectFile::of(build, environment).read().lessons()
}
