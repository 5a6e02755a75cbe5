//! Brings a prefix's links in line with a layout. Each change is atomic, because builds may be
//! running, and none ever reaches through a link into the toolkit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::layout::SHIM_FROM_WRAPPERS;
use super::{MANIFEST, Prefix};
use crate::sys::platform::{self, is_link, is_link_to, remove_link};
use crate::sys::text::Packed;
use crate::sys::{Stored, UNFINISHED};
use crate::toolkit::contents::{debians_usr, root_of};

/// After this long, unfinished work is taken to belong to a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Each link's target, by the link's path in the prefix.
type Links = BTreeMap<PathBuf, PathBuf>;

/// Says which of a prefix's links are ours, so that one which the user added is never removed. While a prefix is being
/// refreshed, a place is listed with its old target and its new one.
#[derive(Serialize, Deserialize)]
struct PrefixManifest {
    links: BTreeSet<(Packed, Packed)>,
}

impl Stored for PrefixManifest {}

impl Prefix {
    /// Links are listed before they are made, so that a process which is killed leaves none that looks like the user's.
    pub(super) fn set_links(&self, links: &Links) -> io::Result<()> {
        let old = self.our_links();
        let listed = links.iter().chain(&old).map(|(place, target)| (Packed::new(place), Packed::new(target)));
        PrefixManifest { links: listed.collect() }.save(&self.root.join(MANIFEST))?;

        let folders: BTreeSet<&Path> =
            links.keys().flat_map(|place| place.ancestors().skip(1)).chain([Path::new("bin")]).collect();
        for place in old.keys().filter(|place| !links.contains_key(*place)) {
            let _ = remove_link(&self.root.join(place));
        }
        for folder in folders.iter().filter(|folder| !folder.as_os_str().is_empty()) {
            make_real_folder(&self.root.join(folder))?;
        }
        for (place, target) in links {
            set_link(&self.root.join(place), target)?;
        }
        folders.into_iter().for_each(|folder| sweep(&self.root.join(folder)));
        Ok(())
    }

    /// The links that are here now, and that we made. The search follows no link.
    pub(super) fn our_links(&self) -> Links {
        let listed = PrefixManifest::load(&self.root.join(MANIFEST)).map(|manifest| manifest.links);
        let toolkit = self.record().map(|record| record.program()).or_else(|| self.real_nvcc());

        let mut ours = Links::new();
        let mut entries = walkdir::WalkDir::new(&self.root).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let Some(entry) = entry.ok().filter(|entry| is_link(entry.path())) else { continue };
            // On Windows, a copy may take the place of a link.
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            let place = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
            let target = fs::read_link(entry.path()).unwrap_or_default();
            let is_ours = match &listed {
                Some(listed) if cfg!(windows) => listed.iter().any(|(other, _)| other.path() == place),
                Some(listed) => listed.contains(&(Packed::new(place), Packed::new(&target))),
                None => cfg!(windows) || toolkit.as_deref().is_some_and(|program| leads_into(&target, program)),
            };
            if is_ours && entry.path() != self.shim() {
                ours.insert(place.to_owned(), target);
            }
        }
        ours
    }
}

/// Whether a link leads into the toolkit. In a prefix that has no manifest, such a link counts as ours.
fn leads_into(target: &Path, program: &Path) -> bool {
    let root = root_of(program);
    target.starts_with("targets")
        || target == Path::new(SHIM_FROM_WRAPPERS)
        || target.starts_with(debians_usr(root).unwrap_or(root))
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

/// Makes something under a new name, and then moves it over `path`. `make` must fail where its path already exists.
pub fn place(path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let put = |new: &Path| {
        make(new).and_then(|()| platform::replace_file(new, path)).inspect_err(|cause| {
            if cause.kind() != io::ErrorKind::AlreadyExists {
                let _ = remove_link(new);
            }
        })
    };
    tempfile::Builder::new().prefix(UNFINISHED).rand_bytes(12).disable_cleanup(true).make_in(folder, put).map(drop)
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
