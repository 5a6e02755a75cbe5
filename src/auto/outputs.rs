//! What a build may have made below the working folder.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

/// setuptools builds in `build/temp.linux-x86_64/<name>`.
const DEEPEST: usize = 3;
/// A working folder may hold a whole data set.
const MOST_ENTRIES: usize = 5000;
/// A file's time comes from a coarser clock than ours.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

/// A file that was unpacked or copied may have an old time, but it was created anew.
pub fn was_written_since(path: &Path, start: SystemTime) -> bool {
    let time = path.metadata().ok().and_then(|file| file.modified().ok().max(file.created().ok()));
    time.is_some_and(|time| time + CLOCK_SLACK >= start)
}

pub struct Outputs {
    pub folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    start: SystemTime,
}

impl Outputs {
    /// `start` is when the build began. Hidden folders are left out.
    pub fn search(start: SystemTime) -> Self {
        let mut outputs = Self { folders: Vec::new(), files: Vec::new(), start };
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = WalkDir::new(".").max_depth(DEEPEST).into_iter().filter_entry(is_visible);
        for entry in entries.take(MOST_ENTRIES).flatten() {
            let list = if entry.file_type().is_dir() { &mut outputs.folders } else { &mut outputs.files };
            list.push(entry.into_path());
        }
        outputs
    }

    /// `Makefile:3` for each of the first lines of the project's own small files that hold this text.
    pub fn lines_that_name(&self, wanted: &str) -> impl Iterator<Item = String> {
        const LARGEST: u64 = 256 << 10;
        let is_a_source = |file: &&PathBuf| {
            !self.has_changed(file) && file.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST)
        };
        let places = self.files.iter().filter(is_a_source).flat_map(move |file| {
            let (content, name) =
                (std::fs::read_to_string(file).unwrap_or_default(), file.strip_prefix(".").unwrap_or(file));
            let lines = content.lines().zip(1..).filter(|(line, _)| line.contains(wanted));
            lines.map(|(_, number)| format!("{}:{number}", crate::sys::text::of(name))).collect::<Vec<_>>()
        });
        places.take(5)
    }

    pub fn has_changed(&self, path: &Path) -> bool {
        was_written_since(path, self.start)
    }
}
