//! Has a build make a file again by moving it out of the build's sight, and puts it back if the build doesn't.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::sys::lock;

/// A hidden folder at the top of the build's own. Each file lies at its old path below it, so a run that follows a
/// kill needs no record to put it back.
const FOLDER: &str = ".nvcc-shim-aside";
/// With this ending, no recipe's `find -name '*.o'` comes upon the file.
const ENDING: &str = "aside";
/// Stands for `..` in the path of a file that lies outside the build's folder.
const UP: &str = "^up";

pub struct SetAside {
    root: PathBuf,
    _turn: File,
}

impl SetAside {
    /// `None` where the folder can't be written to, or another run is building in it.
    pub fn open(root: &Path) -> Option<Self> {
        fs::create_dir_all(root.join(FOLDER)).ok()?;
        let turn = lock::open(&root.join(FOLDER).join("lock")).ok()?;
        (!matches!(turn.try_lock(), Err(fs::TryLockError::WouldBlock)))
            .then(|| Self { root: root.to_owned(), _turn: turn })
    }

    /// Puts back what a run that was killed has left aside.
    pub fn recover(root: &Path) {
        if let Some(left) = root.join(FOLDER).is_dir().then(|| Self::open(root)).flatten() {
            left.put_back(|_| true);
        }
    }

    pub fn add(&self, file: &Path) -> io::Result<()> {
        let (climbs, below) = (self.root.ancestors().enumerate())
            .find_map(|(climbs, folder)| Some((climbs, file.strip_prefix(folder).ok()?)))
            .ok_or(io::ErrorKind::CrossesDevices)?;
        let place =
            self.root.join(FOLDER).join(PathBuf::from_iter(vec![UP; climbs])).join(below).with_added_extension(ENDING);
        fs::create_dir_all(place.parent().unwrap_or(&place))?;
        fs::rename(file, place)
    }

    /// Gives the files that went back. A file that is there again stays if `is_whole` says so.
    pub fn put_back(self, is_whole: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let (folder, mut returned) = (self.root.join(FOLDER), Vec::new());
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
            let done = if file.exists() && is_whole(&file) {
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
