//! Links, permissions and private files.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::libc;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access};

pub fn link_folder(target: &Path, link: &Path) -> io::Result<()> {
    symlink(target, link)
}

pub fn link_file(target: &Path, link: &Path) -> io::Result<()> {
    symlink(target, link)
}

pub fn is_link(path: &Path) -> bool {
    path.is_symlink()
}

pub fn is_link_to(link: &Path, target: &Path) -> bool {
    fs::read_link(link).is_ok_and(|current| current == target)
}

pub fn remove_link(link: &Path) -> io::Result<()> {
    fs::remove_file(link)
}

pub fn replace_file(new: &Path, old: &Path) -> io::Result<()> {
    fs::rename(new, old)
}

pub fn file_id(metadata: &Metadata) -> u64 {
    metadata.ino()
}

pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.mode() & 0o111 != 0
}

/// False on a `noexec` mount. The folder need not exist yet.
pub fn can_execute_in(folder: &Path) -> bool {
    let mount = folder.ancestors().find_map(|folder| statvfs(folder).ok());
    mount.is_none_or(|mount| !mount.flags().contains(FsFlags::ST_NOEXEC))
}

/// The folder need not exist yet.
pub fn can_write_in(folder: &Path) -> bool {
    folder.ancestors().find(|folder| folder.exists()).is_some_and(|folder| access(folder, AccessFlags::W_OK).is_ok())
}

pub fn make_executable(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o755))
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// This user's place in a folder that all users share.
pub fn private_folder_in(shared: &Path) -> PathBuf {
    shared.join(format!("nvcc-shim-{}", nix::unistd::geteuid()))
}

/// Makes the folder, and fails unless it is this user's alone, since others can write beside it.
pub fn claim_private_folder(path: &Path) -> io::Result<()> {
    create_private_folder(path)?;
    let metadata = fs::symlink_metadata(path)?;
    if metadata.is_dir() && metadata.uid() == nix::unistd::geteuid().as_raw() && metadata.mode() & 0o077 == 0 {
        Ok(())
    } else {
        Err(io::Error::other(format!("{} is not private to this user", crate::sys::text::of(path))))
    }
}

/// Opens the log for a write of `length` bytes that can neither hang nor kill us.
pub fn open_log(path: &Path, length: u64) -> io::Result<File> {
    let file = OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    // A write past `ulimit -f` raises SIGXFSZ.
    let (size_limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
    if size_limit != libc::RLIM_INFINITY && file.metadata()?.len() + length > size_limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(file)
}

pub fn has_same_owner(one: &Metadata, other: &Metadata) -> bool {
    one.uid() == other.uid()
}
