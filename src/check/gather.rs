//! Reads the files that were named, and those in the folders and wheels.

use std::collections::BTreeSet;
use std::fs::File;
use std::hint::black_box;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use object::{ReadCache, ReadRef};
use walkdir::{DirEntry, WalkDir};

use super::stubs::Linkage;
use super::{BuiltFile, Skipped, wheel};
use crate::advice::Error;
use crate::cuda::images::{self, Module, UnreadableBinary};
use crate::sys::{full_path, text};

const WHEEL_ENDINGS: [&str; 3] = ["whl", "egg", "jar"];
/// A file with one of these endings must be readable.
const IMAGE_ENDINGS: [&str; 3] = ["cubin", "fatbin", "ptx"];
/// A file with one of these endings holds GPU code in a format that has no reader here.
const UNREAD_ENDINGS: [&str; 3] = ["ltoir", "optixir", "tilebc"];
/// A file with one of these endings may be something else, such as a linker script.
const HOST_ENDINGS: [&str; 8] = ["a", "o", "so", "lib", "obj", "dll", "pyd", "exe"];
const COMPRESSED_ENDINGS: [&str; 4] = ["gz", "xz", "bz2", "zst"];
const UNKNOWN_FORMAT: &str = "it holds GPU code in a format that check can't read";

#[derive(Default)]
pub struct Gathered {
    pub files: Vec<BuiltFile>,
    /// The linkage of each program and shared library, after its index in `files`.
    pub linkages: Vec<(usize, Linkage)>,
    pub skipped: Vec<Skipped>,
    pub errors: Vec<Error>,
}

pub fn gather(paths: &[PathBuf]) -> Gathered {
    let mut gathered = Gathered::default();
    let mut seen = BTreeSet::new();
    for path in paths {
        match path.metadata() {
            Ok(metadata) if metadata.is_dir() => gathered.add_folder(path, &mut seen),
            Ok(metadata) if metadata.is_file() => gathered.add_path(path, true),
            // Opening a pipe would wait for a writer.
            Ok(_) => gathered.errors.push(not_built(path)),
            Err(cause) => gathered.errors.push(cannot_read(path, &cause)),
        }
    }
    gathered
}

/// Reads the files that hold GPU code, and passes over every file that can't be read.
pub fn with_gpu_code(files: &[PathBuf]) -> Vec<BuiltFile> {
    let mut gathered = Gathered::default();
    for path in files {
        File::open(path).into_iter().for_each(|file| gathered.add_file(path, file, false));
    }
    gathered.files
}

pub fn has_built_ending(path: &Path) -> bool {
    has_host_ending(path) || has_ending(path, &IMAGE_ENDINGS)
}

impl Gathered {
    /// Follows links. `seen` holds the real paths that have been read, since a library and the links to it are one file.
    fn add_folder(&mut self, folder: &Path, seen: &mut BTreeSet<PathBuf>) {
        let real_folder = full_path(folder);
        let is_new = |entry: &DirEntry| {
            let Ok(real) = dunce::canonicalize(entry.path()) else { return true };
            // A link to a folder above would bring in all that lies beside this folder.
            let leads_up = entry.depth() > 0 && real_folder.starts_with(&real);
            !leads_up && seen.insert(real)
        };
        let mut probe_folders = BTreeSet::new();
        for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_new) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => match probe_folder_of(entry.path(), folder) {
                    Some(probes) => _ = probe_folders.insert(probes.to_owned()),
                    None => self.add_path(entry.path(), false),
                },
                Err(cause) if cause.loop_ancestor().is_none() => {
                    let (path, cause) = (cause.path().unwrap_or(folder).to_owned(), io::Error::from(cause));
                    if path.is_symlink() && cause.kind() != io::ErrorKind::PermissionDenied {
                        self.skip(&path, "it is a link that leads nowhere");
                    } else {
                        self.errors.push(cannot_read(&path, &cause));
                    }
                }
                _ => {}
            }
        }
        for probes in probe_folders {
            self.skip(&probes, "it holds the build system's own tests of the compiler");
        }
    }

    fn add_path(&mut self, path: &Path, was_named: bool) {
        match File::open(path).and_then(|file| Ok((is_zip(&file)?, file))) {
            Ok((is_zip, file)) if has_ending(path, &WHEEL_ENDINGS) || (was_named && is_zip) => {
                let failure = self.add_wheel(path, file).err();
                self.errors.extend(failure);
            }
            Ok((_, file)) => self.add_file(path, file, was_named),
            Err(cause) => self.errors.push(cannot_read(path, &cause)),
        }
    }

    fn add_wheel(&mut self, path: &Path, file: File) -> Result<(), Error> {
        let mut archive = wheel::open(path, file)?;
        for index in 0..archive.len() {
            match wheel::unpack(&mut archive, path, index, may_hold_gpu_code)? {
                Some((member, _)) if has_ending(&member, &WHEEL_ENDINGS) => {
                    self.skip(&member, "it is a wheel within a wheel");
                }
                Some((member, file)) => self.add_file(&member, file, false),
                None => {}
            }
        }
        Ok(())
    }

    /// A file that was not named is of interest only if it holds GPU code.
    fn add_file(&mut self, path: &Path, file: File, was_named: bool) {
        let file = ReadCache::new(file);
        let contents = match images::read(&file) {
            Err(UnreadableBinary::NotBuilt) if has_ending(path, &UNREAD_ENDINGS) => {
                Err(UnreadableBinary::UnknownFormat)
            }
            Err(UnreadableBinary::NotBuilt) if was_named || has_ending(path, &IMAGE_ENDINGS) => images::read_ptx(&file),
            contents => contents,
        };
        let contents = contents.map_err(|why| match why {
            UnreadableBinary::NotBuilt if (was_named || has_host_ending(path)) && starts_like_built(&file) => {
                UnreadableBinary::Damaged("it is cut short".to_owned())
            }
            why => why,
        });
        let is_library =
            contents.as_ref().is_ok_and(|code| code.is_finished && code.modules.iter().any(Module::has_code));
        self.linkages
            .extend(is_library.then(|| Linkage::read(&file)).flatten().map(|linkage| (self.files.len(), linkage)));
        if matches!(contents, Err(UnreadableBinary::Damaged(_)))
            && let Err(cause) = confirm_readable(file.into_inner())
        {
            return self.errors.push(cannot_read(path, &cause));
        }
        match contents {
            Ok(contents) => {
                if contents.modules.iter().any(|module| module.has_unknown_images && !module.has_code()) {
                    self.skip(path, "some of its GPU code is in a format that check can't read");
                }
                if was_named || contents.modules.iter().any(Module::has_code) {
                    self.files.push(BuiltFile { path: path.to_owned(), was_named, contents });
                }
            }
            Err(why) => self.add_unreadable(path, why, was_named),
        }
    }

    fn add_unreadable(&mut self, path: &Path, why: UnreadableBinary, was_named: bool) {
        let name = text::of(path);
        let damaged =
            |cause: &str| Error::new(format!("{name} is damaged: {cause}")).hint("build or download it again");
        let error = match why {
            UnreadableBinary::Damaged(cause) => damaged(&cause),
            UnreadableBinary::NotBuilt if has_ending(path, &["ptx"]) => Error::new(format!("{name} is not PTX"))
                .hint("PTX is ASCII text with no byte-order mark, and only comments before its .version"),
            UnreadableBinary::NotBuilt if has_ending(path, &IMAGE_ENDINGS) => damaged("it has no header of its kind"),
            UnreadableBinary::UnknownFormat if !was_named => return self.skip(path, UNKNOWN_FORMAT),
            UnreadableBinary::ThinArchive if !was_named => {
                return self.skip(path, "it is a thin archive, which holds only names");
            }
            UnreadableBinary::NotBuilt if !was_named && is_compressed_image(path) => {
                return self.skip(path, "it is compressed");
            }
            UnreadableBinary::NotBuilt if !was_named => return,
            UnreadableBinary::NotBuilt => not_built(path),
            UnreadableBinary::UnknownFormat => Error::new(format!("cannot check {name}: {UNKNOWN_FORMAT}"))
                .hint("build it with -fatbin, or check the program that it goes into"),
            UnreadableBinary::ThinArchive => Error::new(format!("{name} is a thin archive, which holds only names"))
                .hint("check the folder of its objects"),
        };
        self.errors.push(error);
    }

    fn skip(&mut self, path: &Path, reason: &'static str) {
        self.skipped.push(Skipped { path: text::of(path), reason });
    }
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|found| endings.iter().any(|ending| found.eq_ignore_ascii_case(ending)))
}

/// A shared library's version may follow its ending, as in `libops.so.1`.
fn has_host_ending(path: &Path) -> bool {
    let name = text::file_name(path);
    has_ending(name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()).as_ref(), &HOST_ENDINGS)
}

fn starts_like_built(file: &ReadCache<File>) -> bool {
    let start = file.len().and_then(|size| file.read_bytes_at(0, size.min(images::MAGIC_SIZE)));
    start.is_ok_and(images::starts_like_built)
}

fn is_compressed_image(path: &Path) -> bool {
    has_ending(path, &COMPRESSED_ENDINGS) && has_ending(&path.with_extension(""), &IMAGE_ENDINGS)
}

fn is_zip(file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(wheel::MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start == wheel::MAGIC)
}

/// `object` gives the same error for damage as for a failing disk or a lack of memory, so this rules those out.
fn confirm_readable(mut file: File) -> io::Result<()> {
    file.rewind()?;
    let size = io::copy(&mut file, &mut io::sink())?;
    // The optimiser would drop an allocation that nothing uses.
    Ok(black_box(&mut Vec::<u8>::new()).try_reserve_exact(size.try_into().unwrap_or(usize::MAX))?)
}

fn may_hold_gpu_code(path: &Path, start: &[u8]) -> bool {
    let endings = [&IMAGE_ENDINGS[..], &UNREAD_ENDINGS, &WHEEL_ENDINGS].concat();
    let may_be_cut_short = has_host_ending(path) && images::starts_like_built(start);
    images::may_be_built(start) || may_be_cut_short || has_ending(path, &endings) || is_compressed_image(path)
}

fn not_built(path: &Path) -> Error {
    Error::new(format!("{} is not an object, a library or a program", text::of(path)))
        .hint("give a built file, a wheel or a folder; unpack any other package first")
}

fn cannot_read(path: &Path, cause: &io::Error) -> Error {
    let error = Error::io("read", path, cause);
    match cause.kind() {
        io::ErrorKind::OutOfMemory => error.hint("free some memory, or raise the limit that `ulimit -v` shows"),
        _ => error,
    }
}

/// The probe folder that holds `file`, if there is one below `root`.
fn probe_folder_of<'a>(file: &'a Path, root: &Path) -> Option<&'a Path> {
    let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != root);
    folders.find(|folder| is_probe_folder(folder))
}

/// Whether a build system tests the compiler here. What it builds is for nvcc's default target, and is no part of the
/// project.
pub fn is_probe_folder(folder: &Path) -> bool {
    let name = text::file_name(folder);
    let is_in_cmake_files = folder.parent().is_some_and(|parent| parent.ends_with("CMakeFiles"));
    // A target's folder ends in `.dir`, whatever its name.
    let is_cmake_version = name.starts_with(|c: char| c.is_ascii_digit()) && !name.ends_with(".dir");
    name == "meson-private" || (is_in_cmake_files && (is_cmake_version || name == "CMakeTmp" || name == "CMakeScratch"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_build_systems_own_folders_count() {
        for (file, root, expected) in [
            ("out/CMakeFiles/3.25.1/CompilerIdCUDA/a.out", "out", Some("out/CMakeFiles/3.25.1")),
            ("out/CMakeFiles/4.0.0-rc1/x.bin", "out/CMakeFiles", Some("out/CMakeFiles/4.0.0-rc1")),
            ("out/meson-private/sanity.exe", "out", Some("out/meson-private")),
            ("out/CMakeFiles/3d.dir/k.cu.o", "out", None),
            ("out/3.25.1/k.o", "out", None),
            ("out/CMakeFiles/3.25.1/a.out", "out/CMakeFiles/3.25.1", None),
        ] {
            assert_eq!(probe_folder_of(file.as_ref(), root.as_ref()), expected.map(Path::new), "{file}");
        }
    }
}
