//! Brings a prefix's links in line with a layout. Each change is atomic, because builds may be
//! running, and none ever reaches through a link into the toolkit.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::UNFINISHED;
use super::manifest::Links;
use crate::sys::platform::{self, is_link, is_link_to, remove_link};
use crate::toolkit::prefix::layout::Layout;

/// After this long, unfinished work is taken to belong to a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// `old` are the links that we made before.
pub fn sync(root: &Path, layout: &Layout, old: &Links) -> io::Result<()> {
    let folders: BTreeSet<&Path> =
        layout.links.keys().flat_map(|place| place.ancestors().skip(1)).chain([Path::new("bin")]).collect();
    for place in old.keys().filter(|place| !layout.links.contains_key(*place)) {
        let _ = remove_link(&root.join(place));
    }
    for folder in folders.iter().filter(|folder| !folder.as_os_str().is_empty()) {
        make_real_folder(&root.join(folder))?;
    }
    for (place, target) in &layout.links {
        set_link(&root.join(place), target)?;
    }
    folders.into_iter().for_each(|folder| sweep(&root.join(folder)));
    Ok(())
}

pub fn make_real_folder(path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        let _ = remove_link(path);
    }
    match fs::create_dir(path) {
        Err(_) if path.is_dir() && !path.is_symlink() => Ok(()),
        result => result,
    }
}

fn set_link(link: &Path, target: &Path) -> io::Result<()> {
    if is_link_to(link, target) {
        return Ok(());
    }
    if link.is_dir() && !is_link(link) {
        remove_empty_folders(link);
        if link.exists() {
            // What is left there is the user's own.
            return Ok(());
        }
    }
    let is_folder = target.is_relative() || target.is_dir();
    place(link, |new| if is_folder { platform::link_folder(target, new) } else { platform::link_file(target, new) })
}

/// Makes something under a new name, and then moves it over `path`.
pub fn place(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let new = unfinished_beside(path, make)?;
    platform::replace_file(&new, path).inspect_err(|_| drop(remove_link(&new)))
}

/// `make` must fail where its path already exists.
pub fn unfinished_beside(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<PathBuf> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let make = |new: &Path| {
        make(new).inspect_err(|cause| {
            if cause.kind() != io::ErrorKind::AlreadyExists {
                let _ = remove_link(new);
            }
        })
    };
    let made =
        tempfile::Builder::new().prefix(UNFINISHED).rand_bytes(12).disable_cleanup(true).make_in(folder, make)?;
    Ok(made.path().to_owned())
}

pub fn is_unfinished(entry: &fs::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(UNFINISHED.as_bytes())
}

pub fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().filter(is_unfinished) {
        // The shim's copy is back-dated, so only the last access shows that it is still being written.
        let touched = entry.metadata().and_then(|metadata| Ok(metadata.modified()?.max(metadata.accessed()?)));
        if touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
}

/// Removes unfinished work below a folder, and each folder that is then empty. It follows no link.
pub fn remove_empty_folders(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if is_unfinished(&entry) {
            let _ = remove_link(&path);
        } else if path.is_dir() && !is_link(&path) {
            remove_empty_folders(&path);
        }
    }
    let _ = fs::remove_dir(folder);
}
