//! Has a build make a file again by moving it out of the build's sight, and puts it back if the build doesn't.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::check::members_of;
use crate::sys::{Environment, folders, lock, text};

/// With this ending, no recipe's `find -name '*.o'` comes upon the file.
const ENDING: &str = "aside";
/// Stands for `..` in the path of a file that lies outside the build's folder.
const UP: &str = "^up";

/// The files of one build folder that are out of its sight. Each lies at its old path below `folder`, so a run that
/// follows a kill needs no record to put it back.
pub struct SetAside {
    root: PathBuf,
    folder: PathBuf,
    _turn: File,
}

impl SetAside {
    /// Where the files may go, best first. A recipe may pack or clean all that is in the build's own folder, so that
    /// serves only where a file can't be moved to ours, as from another file system.
    pub fn folders_for(root: &Path, environment: &Environment) -> impl Iterator<Item = PathBuf> + use<> {
        let ours = folders::state(environment).map(|state| state.join(format!("aside/{:016x}", text::digest(root))));
        ours.into_iter().chain([root.join(".nvcc-shim-aside")])
    }

    /// `None` where the folder can't be written to, or another run has files in it.
    pub fn open(root: &Path, folder: &Path) -> Option<Self> {
        fs::create_dir_all(folder).ok()?;
        let turn = lock::open(&folder.join("lock")).ok()?;
        let is_taken = matches!(turn.try_lock(), Err(fs::TryLockError::WouldBlock));
        (!is_taken).then(|| Self { root: root.to_owned(), folder: folder.to_owned(), _turn: turn })
    }

    /// Puts back what a run that was killed has left aside.
    pub fn recover(root: &Path, environment: &Environment) {
        let folders = Self::folders_for(root, environment).filter(|folder| folder.is_dir());
        folders.filter_map(|folder| Self::open(root, &folder)).for_each(|left| drop(left.put_back(|_| true)));
    }

    pub fn add(&self, file: &Path) -> io::Result<()> {
        let (climbs, below) = (self.root.ancestors().enumerate())
            .find_map(|(climbs, folder)| Some((climbs, file.strip_prefix(folder).ok()?)))
            .ok_or(io::ErrorKind::CrossesDevices)?;
        let place = self.folder.join(PathBuf::from_iter(vec![UP; climbs])).join(below).with_added_extension(ENDING);
        fs::create_dir_all(place.parent().unwrap_or(&place))?;
        fs::rename(file, place)
    }

    /// Gives the files that went back. A file that is there again stays if `is_whole` says so, unless it is an
    /// archive that has lost a member.
    pub fn put_back(self, is_whole: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let (folder, mut returned) = (self.folder.clone(), Vec::new());
        for entry in WalkDir::new(&folder).contents_first(true).into_iter().flatten() {
            let place = entry.path();
            if entry.file_type().is_dir() || place.extension().is_none_or(|ending| ending != ENDING) {
                let _ = fs::remove_file(place).or_else(|_| fs::remove_dir(place));
                continue;
            }
            let mut file = self.root.clone();
            for name in place.with_extension("").strip_prefix(&folder).into_iter().flatten() {
                if name == UP { _ = file.pop() } else { file.push(name) }
            }
            let done = if file.exists() && is_whole(&file) && members_of(place).is_subset(&members_of(&file)) {
                fs::remove_file(place)
            } else {
                returned.push(file.clone());
                fs::create_dir_all(file.parent().unwrap_or(&file)).and_then(|()| fs::rename(place, &file))
            };
            tracing::debug!(?file, ?done, "settled a file that was set aside");
        }
        returned
    }
}
