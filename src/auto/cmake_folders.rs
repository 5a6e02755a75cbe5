//! When a folder that CMake has configured is taken over. It keeps the nvcc that it first found, so until then its
//! compiles go around the shim. A folder that works as it is stays as it is.

use std::path::{Path, PathBuf};

use super::Session;
use crate::build::Attempt;
use crate::build::cmake::{Cache, TakenOver};
use crate::report;
use crate::resolve::{FoundBy, Lesson, Need, Start};
use crate::sys::text::{self, Packed};
use crate::toolkit::activate::Activation;
use crate::toolkit::facts::candidate::Candidate;
use crate::toolkit::facts::find::Found;

/// The folders that the command names, and those that earlier attempts have shown it to build in.
pub fn of(lessons: &[Lesson], session: &Session<'_>) -> Vec<PathBuf> {
    let learned = lessons.iter().filter_map(|lesson| match &lesson.need {
        Need::Started(Start::WithOurNvccIn(folder)) => Some(folder.path().to_owned()),
        _ => None,
    });
    let mut folders: Vec<PathBuf> = session.build.tool.cmake_folders().into_iter().chain(learned).collect();
    folders.sort();
    folders.dedup();
    folders
}

/// The toolkit that the user configured a folder with is the build's own, whatever is on PATH.
pub fn own_toolkit(lessons: &[Lesson], session: &Session<'_>) -> Option<Found> {
    let nvccs = of(lessons, session).into_iter().filter_map(|folder| Cache::of(&folder)?.nvcc());
    let mut nvccs = nvccs.filter(|nvcc| nvcc.file_stem().is_some_and(|name| name == "nvcc"));
    let compiler = nvccs.find_map(|nvcc| Candidate::at(&nvcc, session.environment).compiler().ok()?)?;
    Some(Found { compiler, found_by: FoundBy::BuildFolder })
}

pub fn can_take_over(folder: &Path, activation: &Activation, session: &Session<'_>) -> bool {
    // CMake would only put the command's choice back.
    session.build.other_nvccs(activation).is_empty()
        && Cache::of(folder).is_some_and(|cache| cache.leads_elsewhere(activation))
}

/// `has_stale_files` says that the build is about to make files again, which only the shim would make better.
pub fn take_over(
    lessons: &[Lesson],
    has_stale_files: bool,
    activation: &mut Activation,
    session: &Session<'_>,
) -> Vec<TakenOver> {
    let has_new_gcc = lessons.iter().any(Lesson::changes_the_host_compiler);
    let mut taken = Vec::new();
    for (cache, folder) in of(lessons, session).iter().filter_map(|folder| Some((Cache::of(folder)?, folder))) {
        let needs_the_shim = has_stale_files
            || !lessons.is_empty()
            || session.prunes()
            || cache.is_unfinished()
            || cache.nvcc().is_some_and(|nvcc| !activation.has_toolkit_of(&nvcc))
            || session.gpus.at_hand().iter().any(|gpu| cache.leaves_out(*gpu));
        if !needs_the_shim || !session.build.other_nvccs(activation).is_empty() {
            continue;
        }
        match cache.take_over(has_new_gcc, activation) {
            Ok(None) => {}
            Ok(Some((before, change))) => {
                activation.changes.push(change);
                taken.push(before);
            }
            Err(cause) => {
                report::say(&format!("warning: cannot take over the CMake folder {}: {cause}", text::of(folder)))
            }
        }
    }
    taken
}

/// A lesson for each folder in which the attempt has needed the shim, and has gone around it.
pub fn review(attempt: &Attempt, activation: &Activation, session: &Session<'_>) -> Vec<Lesson> {
    if !attempt.has_failed() && !activation.is_switched {
        return Vec::new();
    }
    let mut folders = [session.build.tool.cmake_folders(), session.build.cmake_folders_changed_by(attempt)].concat();
    folders.retain(|folder| can_take_over(folder, activation, session));
    folders.dedup();
    let lesson = |folder: PathBuf| {
        let why = match Cache::of(&folder)?.nvcc() {
            None if attempt.has_failed() => "CMake has found no nvcc before".to_owned(),
            Some(nvcc)
                if attempt.failed_around_us() || (activation.is_switched && !activation.has_toolkit_of(&nvcc)) =>
            {
                format!("CMake calls {} by its path", text::of(nvcc))
            }
            _ => return None,
        };
        Some(Lesson::new(Need::Started(Start::WithOurNvccIn(Packed::new(folder))), why))
    };
    folders.into_iter().filter_map(lesson).collect()
}
