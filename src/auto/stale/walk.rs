//! Finds the built files below a folder, which may also hold a whole data set.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use crate::check;
use crate::sys::platform;

const MOST_ENTRIES: usize = 200_000;
/// A folder that starts with this many entries, and no built file among them, holds data.
const MOST_OTHERS: usize = 5000;
/// A folder with one of these entries is an environment or a toolkit.
const INSTALLATIONS: [&str; 3] = ["pyvenv.cfg", "conda-meta", "nvvm"];
const OBJECT_ENDINGS: [&str; 2] = ["o", "obj"];

fn has_an_objects_name(path: &Path) -> bool {
    path.extension().is_some_and(|found| OBJECT_ENDINGS.iter().any(|ending| found == *ending))
}

/// Links are not followed, and hidden folders are left out, but for libtool's.
/// A home folder holds all of its user's projects, so there only `build` and `obj` are entered.
pub fn built_files(root: &Path, is_a_home: bool) -> Vec<PathBuf> {
    let (mut found, mut folders, mut budget) = (Vec::new(), VecDeque::from([root.to_owned()]), MOST_ENTRIES);
    while let Some(folder) = folders.pop_front().filter(|_| budget > 0) {
        let (mut files, mut below, mut is_installed) = (Vec::new(), Vec::new(), false);
        for (count, entry) in fs::read_dir(&folder).into_iter().flatten().flatten().take(budget).enumerate() {
            budget -= 1;
            let name = entry.file_name();
            is_installed |= folder != root && INSTALLATIONS.iter().any(|marker| name == *marker);
            let is_hidden = name.as_encoded_bytes().starts_with(b".") && name != ".libs";
            match entry.file_type() {
                Ok(kind) if kind.is_dir() && !is_hidden && name != "site-packages" => below.push(entry.path()),
                Ok(kind) if kind.is_file() && may_be_built(&entry) => files.push(entry.path()),
                _ if files.is_empty() && count > MOST_OTHERS => break,
                _ => {}
            }
        }
        if is_installed {
            continue;
        }
        found.append(&mut files);
        below.retain(|next| !is_a_home || folder != root || next.ends_with("build") || next.ends_with("obj"));
        for next in below.into_iter().filter(|next| !check::is_probe_folder(next)) {
            // The likely folders go first, in case the budget runs out.
            let name = next.strip_prefix(root).unwrap_or(&next).to_string_lossy().to_lowercase();
            if ["build", "obj", "cmakefiles"].iter().any(|word| name.contains(word)) {
                folders.push_front(next);
            } else {
                folders.push_back(next);
            }
        }
    }
    found.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
    found
}

fn may_be_built(entry: &DirEntry) -> bool {
    let name = PathBuf::from(entry.file_name());
    let may_be_a_program = name.extension().is_none_or(|ending| ending == "out" || ending == "bin");
    has_an_objects_name(&name)
        || check::has_built_ending(&name)
        || (may_be_a_program && entry.metadata().is_ok_and(|file| platform::is_executable(&file)))
}
