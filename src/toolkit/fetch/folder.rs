//! The folder that holds our downloads. Each appears whole, by one rename, or not at all.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use aho_corasick::AhoCorasick;
use walkdir::WalkDir;

use crate::advice::{Error, Result};
use crate::report;
use crate::sys::{Environment, Stored, folders, glob, lock, platform, text, write_whole};
use crate::toolkit::contents::FETCHED_MARKER;
use crate::toolkit::facts::downloads::{Contents, Fetched, UNFINISHED};

const DATA_VARIABLE: &str = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_DATA_HOME" };
/// An hour lets another process fetch a gigabyte over a slow link. After that we download too, and the first download
/// to finish is kept.
const PATIENCE: Duration = Duration::from_secs(3600);
const WORTH_SHARING: u64 = 1 << 20;

impl Fetched {
    /// The folder is renamed first, so that it stops looking usable at once, however long the deleting takes.
    pub fn remove(&self) -> Result<()> {
        let aside = self.folder.with_file_name(format!("{UNFINISHED}{}", self.contents.folder_name()));
        let _ = fs::remove_dir_all(&aside);
        let removed = fs::rename(&self.folder, &aside).and_then(|()| fs::remove_dir_all(&aside));
        removed.map_err(|cause| Error::io("remove", &self.folder, &cause).hint("check the folder's permissions"))
    }
}

/// A download that is not yet finished. It is deleted unless it is published.
pub struct Staged(tempfile::TempDir);

impl Staged {
    /// This folder doesn't exist until the download makes it.
    pub fn root(&self) -> PathBuf {
        self.0.path().join("root")
    }
}

/// The folder of downloads, held by this process alone.
pub struct DownloadFolder {
    pub path: PathBuf,
    _turn: File,
}

impl DownloadFolder {
    pub fn open(environment: &Environment) -> Result<Self> {
        let is_usable = |folder: &PathBuf| platform::can_write_in(folder) && platform::can_execute_in(folder);
        let base = folders::first_that_suits(environment, is_usable);
        let hint = &*format!("set {DATA_VARIABLE} to a folder that you can write to and run programs from");
        let folder =
            base.ok_or_else(|| Error::new("there is no folder to download into").hint(hint))?.join(folders::DOWNLOADS);
        let turn = fs::create_dir_all(&folder).and_then(|()| lock::open(&folder.join(".lock")));
        let turn = turn.map_err(|cause| Error::io("write to", &folder, &cause).hint(hint))?;

        let first_try = turn.try_lock();
        if matches!(first_try, Err(fs::TryLockError::WouldBlock)) {
            report::say("waiting for another nvcc-shim to finish its download");
        }
        if first_try.is_ok() || lock::acquire(|| turn.try_lock(), PATIENCE) {
            // We hold the lock, so any unfinished folder was left by a process that was killed.
            glob(&folder, &format!("{UNFINISHED}*")).iter().for_each(|path| drop(fs::remove_dir_all(path)));
        }
        Ok(Self { path: folder, _turn: turn })
    }

    pub fn announce(&self, what: &str, source: impl Display, licence: &str) {
        report::say(&format!("fetching {what} from {source} into {}, under {licence}", text::of(&self.path)));
    }

    pub fn stage(&self) -> Result<Staged> {
        let staged = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&self.path);
        staged.map(Staged).map_err(|cause| self.cannot_write(&cause))
    }

    /// The folder goes when this process has had its turn.
    pub fn package_cache(&self) -> PathBuf {
        self.path.join(format!("{UNFINISHED}packages-{}", std::process::id()))
    }

    /// Gives the download's lasting folder.
    pub fn publish(&self, staged: &Staged, contents: Contents) -> Result<PathBuf> {
        let (finished, folder) = (staged.root(), self.path.join(contents.folder_name()));
        share_big_files(&finished, &self.path);
        let published = relocate(&finished, &folder)
            .and_then(|()| contents.save(&finished.join(FETCHED_MARKER)))
            .and_then(|()| fs::rename(finished, &folder));
        match published {
            // Where the file system has no locks, another process may have been first.
            Err(cause) if !folder.join(FETCHED_MARKER).is_file() => Err(self.cannot_write(&cause)),
            _ => Ok(folder),
        }
    }

    pub fn cannot_write(&self, cause: &io::Error) -> Error {
        Error::io("write to", &self.path, cause)
            .hint(format!("free some space there, or set {DATA_VARIABLE} to another folder"))
    }
}

impl Drop for DownloadFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.package_cache());
    }
}

/// cuSOLVER brings cuBLAS, which an earlier download may hold too. Each such file becomes a hard link to the earlier one.
fn share_big_files(root: &Path, downloads: &Path) {
    let earlier: Vec<PathBuf> =
        glob(downloads, "*").into_iter().filter(|it| it.join(FETCHED_MARKER).is_file()).collect();
    let size_of = |path: &Path| path.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len());
    for file in WalkDir::new(root).into_iter().flatten().map(walkdir::DirEntry::into_path) {
        let Some(size) = size_of(&file).filter(|size| *size >= WORTH_SHARING) else { continue };
        let is_the_same =
            |other: &PathBuf| size_of(other) == Some(size) && have_one_content(other, &file).unwrap_or(false);
        let mut others = earlier.iter().filter_map(|folder| Some(folder.join(file.strip_prefix(root).ok()?)));
        if let Some(other) = others.find(is_the_same) {
            let link = root.with_file_name("link");
            let _ = fs::hard_link(other, &link).and_then(|()| fs::rename(&link, &file));
            let _ = fs::remove_file(link);
        }
    }
}

fn have_one_content(one: &Path, other: &Path) -> io::Result<bool> {
    let (mut one, mut other) = (File::open(one)?, File::open(other)?);
    let (mut ones_block, mut others_block) = (vec![0; 1 << 20], vec![0; 1 << 20]);
    while let length @ 1.. = one.read(&mut ones_block)? {
        other.read_exact(&mut others_block[..length])?;
        if ones_block[..length] != others_block[..length] {
            return Ok(false);
        }
    }
    Ok(true)
}

/// conda writes the folder that it installs into in some files. cuda-gdb doesn't start unless its Python finds itself.
fn relocate(root: &Path, new_root: &Path) -> io::Result<()> {
    let (old, new) = (root.as_os_str().as_encoded_bytes(), new_root.as_os_str().as_encoded_bytes());
    let finder = AhoCorasick::new([old]).map_err(io::Error::other)?;
    let moved = |text: &[u8]| finder.replace_all_bytes(text, &[new]);
    // A file may be a hard link into the package manager's cache, so it is replaced and not written to.
    for file in glob(root, "lib/pkgconfig/*.pc") {
        write_whole(&file, moved(&fs::read(&file)?))?;
    }
    let libraries = ["lib/libpython*.so*", "lib/libtinfo*.so*"].into_iter().flat_map(|pattern| glob(root, pattern));
    for file in libraries.filter(|file| !file.is_symlink()) {
        let mut content = fs::read(&file)?;
        let mut start = 0;
        while let Some(found) = finder.find(&content[start..]) {
            start += found.start();
            start += replace_padded_string(&mut content[start..], moved);
        }
        write_whole(&file, content)?;
    }
    Ok(())
}

/// Changes the C string at the start of `bytes`, if the zeros that conda has left behind it give enough room. Gives the
/// length of the string with those zeros.
fn replace_padded_string(bytes: &mut [u8], change: impl Fn(&[u8]) -> Vec<u8>) -> usize {
    let length = bytes.iter().take_while(|byte| **byte != 0).count();
    let room = length + bytes[length..].iter().take_while(|byte| **byte == 0).count();
    let new = change(&bytes[..length]);
    if new.len() < room {
        bytes[..room].fill(0);
        bytes[..new.len()].copy_from_slice(&new);
    }
    room
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_learns_the_lasting_folder_and_keeps_its_size() {
        let folder = tempfile::tempdir().unwrap();
        let (root, library) = (folder.path(), folder.path().join("lib/libpython3.so"));
        let content = |root: &Path| {
            let path = format!("{}/lib", root.display());
            format!("code\0{path:\0<300}more\0{path:\0<300}end")
        };
        write_whole(&library, content(root)).unwrap();
        relocate(root, &root.join("longer")).unwrap();
        assert_eq!(fs::read_to_string(library).unwrap(), content(&root.join("longer")));
    }
}
