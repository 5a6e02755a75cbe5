//! Links that need no privilege: junctions for folders and hard links for files, and copies where
//! the disk has neither.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::sys::text;

/// This file marks a folder that we copied in place of a junction, and says what the source was like then.
const COPY_MARK: &str = ".nvcc-shim-copy";

pub fn link_folder(target: &Path, link: &Path) -> io::Result<()> {
    if link.symlink_metadata().is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    if junction::create(target, link).is_ok() && link.is_symlink() {
        return Ok(());
    }
    fs::create_dir_all(link)?;
    fs::write(link.join(COPY_MARK), describe(target)?)?;
    for entry in walkdir::WalkDir::new(target).min_depth(1).follow_links(true) {
        let entry = entry?;
        let copy = link.join(entry.path().strip_prefix(target).map_err(io::Error::other)?);
        if entry.file_type().is_dir() { fs::create_dir(copy)? } else { link_file(entry.path(), &copy)? }
    }
    Ok(())
}

fn describe(folder: &Path) -> io::Result<String> {
    Ok(format!("{} {}", text::pack(folder), folder.metadata()?.last_write_time()))
}

pub fn link_file(target: &Path, link: &Path) -> io::Result<()> {
    fs::hard_link(target, link).or_else(|_| {
        let (mut source, mut copy) = (File::open(target)?, File::create_new(link)?);
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(source.metadata()?.modified()?)
    })
}

/// A hard link looks like any file, so it is known by where it stands.
pub fn is_link(path: &Path) -> bool {
    let is_program = path.parent().is_some_and(|folder| folder.ends_with("bin"))
        && path
            .extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("exe") || ending.eq_ignore_ascii_case("dll"));
    path.is_symlink()
        || path.join(COPY_MARK).is_file()
        || (path.is_file() && (is_program || path.ends_with("version.json")))
}

pub fn is_link_to(link: &Path, target: &Path) -> bool {
    let compare = || {
        if link.is_symlink() {
            same_file::is_same_file(link, target)
        } else if target.is_dir() {
            Ok(fs::read_to_string(link.join(COPY_MARK))? == describe(target)?)
        } else {
            let state = |path: &Path| path.metadata().map(|metadata| (metadata.len(), metadata.last_write_time()));
            Ok(state(link)? == state(target)?)
        }
    };
    compare().unwrap_or(false)
}

/// `remove_dir_all` takes a junction away without following it.
pub fn remove_link(link: &Path) -> io::Result<()> {
    fs::remove_file(link).or_else(|_| fs::remove_dir_all(link))
}

/// A folder, or a program that is running, can't be replaced, but can be moved aside.
pub fn replace_file(new: &Path, old: &Path) -> io::Result<()> {
    fs::rename(new, old).or_else(|_| {
        let aside = new.with_extension("old");
        fs::rename(old, &aside)?;
        let replaced = fs::rename(new, old);
        let _ = remove_link(&aside);
        replaced
    })
}

pub fn file_id(metadata: &Metadata) -> u64 {
    metadata.creation_time()
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.is_file()
}

pub fn make_executable(_: &File) -> io::Result<()> {
    Ok(())
}

/// The folder is private because it inherits the access rules of the user's profile.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn private_folder_in(shared: &Path) -> PathBuf {
    shared.join("nvcc-shim")
}

pub fn claim_private_folder(path: &Path) -> io::Result<()> {
    create_private_folder(path)
}

pub fn can_write_in(_: &Path) -> bool {
    true
}

pub fn can_execute_in(_: &Path) -> bool {
    true
}

pub fn open_log(path: &Path, _length: u64) -> io::Result<File> {
    OpenOptions::new().read(true).append(true).create(true).open(path)
}

/// Windows keeps each user's temporary files apart, so the owner is not looked up.
pub fn has_same_owner(_: &Metadata, _: &Metadata) -> bool {
    true
}
