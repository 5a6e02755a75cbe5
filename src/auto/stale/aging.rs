//! Makes files look old to make, ninja and setuptools, and gives them their times back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::sys::text;

/// The first days of 1980, since a zip file such as a wheel can hold no earlier time.
pub fn long_ago() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(315_705_600)
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

pub fn set_time(path: &Path, time: SystemTime) {
    let set = File::options().read(true).write(cfg!(windows)).open(path).and_then(|file| file.set_modified(time));
    if let Err(cause) = set {
        tracing::debug!(?path, %cause, "cannot set the file's time");
    }
}

pub fn make_old(files: &BTreeSet<&Path>) {
    files.iter().for_each(|file| set_time(file, long_ago()));
    let folders: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
    for folder in folders {
        if let Err(cause) = tell_ninja(folder, files)
            && cause.kind() != io::ErrorKind::NotFound
        {
            tracing::debug!(?folder, %cause, "cannot add to ninja's log");
        }
    }
}

/// For a rule with `restat`, as all of CMake's custom commands have, ninja trusts its log and not the file.
/// A line of the log is the start, the end, the output's time, its path and a hash. The last for a path counts.
fn tell_ninja(folder: &Path, files: &BTreeSet<&Path>) -> io::Result<()> {
    const OLD: &[u8] = b"1";
    let path = folder.join(".ninja_log");
    let log = fs::read(&path)?;
    let lines = log.split(|byte| *byte == b'\n').map(|line| line.split(|byte| *byte == b'\t').collect::<Vec<_>>());
    let last: BTreeMap<&[u8], [&[u8]; 5]> =
        lines.filter_map(|fields| Some((*fields.get(3)?, fields.try_into().ok()?))).collect();
    let mut added = Vec::new();
    for [start, end, time, output, hash] in last.into_values() {
        if time != OLD && files.contains(folder.join(text::os_string(output)).as_path()) {
            added.extend([start, end, OLD, output, hash].join(&b'\t').into_iter().chain([b'\n']));
        }
    }
    File::options().append(true).open(path)?.write_all(&added)
}
