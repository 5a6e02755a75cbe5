//! Which of a prefix's shared libraries a link takes, and where those really are.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use object::read::elf::{Dyn, FileHeader};
use object::{Endianness, ReadCache, elf};

use super::link_line::LinkLine;
use super::run_path::UsedLibrary;
use crate::sys::folders::can_be_listed;
use crate::sys::{is_same_file, text};
use crate::toolkit::contents::{is_fetched, root_of};
use crate::toolkit::prefix::Prefix;
use crate::toolkit::prefix::layout::{SEARCH_LIBRARIES, is_library};

pub struct PrefixLibraries {
    prefix: Prefix,
    /// The prefix's folder with all of CUDA's libraries, the borrowed ones too.
    folder: PathBuf,
}

impl PrefixLibraries {
    pub fn new(prefix: Prefix) -> Self {
        let search = Some(prefix.root.join(SEARCH_LIBRARIES)).filter(|folder| folder.is_dir());
        Self { folder: search.unwrap_or_else(|| prefix.root.join("lib64")), prefix }
    }

    /// Whether we fetched the libraries or put them on the search paths. The user's `LD_LIBRARY_PATH` won't lead to
    /// those.
    pub fn are_supplied_by_us(&self) -> bool {
        self.folder.ends_with(SEARCH_LIBRARIES) || self.prefix.real_nvcc().is_some_and(|nvcc| is_fetched(&nvcc))
    }

    pub fn used_by(&self, line: &LinkLine) -> Vec<UsedLibrary> {
        let searched = line.libraries.iter().filter_map(|name| search(name, &line.folders));
        searched.chain(line.files.iter().cloned()).filter_map(|file| self.used(&file)).collect()
    }

    fn used(&self, file: &Path) -> Option<UsedLibrary> {
        let name = file.file_name().filter(|name| is_shared(name) && is_library(&name.to_string_lossy()))?;
        // nvcc links against the stubs, and the program then loads the library of that name. The driver has only a stub.
        let ours = [self.folder.join(name), self.folder.join("stubs").join(name)];
        ours.iter().find(|ours| is_same_file(ours, file))?;
        let real = self.outside_the_prefix(&ours[0])?;
        let folder = real.parent().filter(|folder| !is_searched_anyway(folder) && can_be_listed(folder))?;

        let stands_alone = !self.needs_its_neighbours(&real);
        let is_an_environments = folder.with_file_name("conda-meta").is_dir();
        Some(UsedLibrary {
            real_folder: stands_alone.then(|| folder.to_owned()),
            folder_to_add: if stands_alone && !is_an_environments { folder } else { &self.folder }.to_owned(),
        })
    }

    /// The folders that a run path's entry in the prefix stands for, the toolkit's own first. `None` for any other entry.
    pub fn real_folders(&self, entry: &Path) -> Option<Vec<PathBuf>> {
        let is_the_prefix = |folder: &Path| is_same_file(folder, &self.prefix.root);
        entry.ancestors().find(|folder| folder.is_absolute() && is_the_prefix(folder))?;
        let files = fs::read_dir(entry).ok()?.flatten().filter(|file| is_shared(&file.file_name()));
        let real_folder = |file: fs::DirEntry| Some(self.outside_the_prefix(&file.path())?.parent()?.to_owned());
        let folders: BTreeSet<PathBuf> = files.filter_map(real_folder).collect();

        let mut folders = Vec::from_iter(folders);
        let nvcc = self.prefix.real_nvcc()?;
        folders.sort_by_key(|folder| !folder.starts_with(root_of(&nvcc)));
        let can_replace = !folders.is_empty() && folders.iter().all(|folder| can_be_listed(folder));
        // In a run path, the system's folder would hide the build's own libraries that come after it.
        folders.retain(|folder| !is_searched_anyway(folder));
        can_replace.then_some(folders)
    }

    /// Follows only links of our making. A package manager's own may lead into its cache, away from the other packages.
    fn outside_the_prefix(&self, file: &Path) -> Option<PathBuf> {
        let mut file = dunce::canonicalize(file.parent()?).ok()?.join(file.file_name()?);
        if file.starts_with(&self.prefix.root) {
            // A plain file there is the user's own, and is nowhere else.
            file = fs::read_link(&file).map_or(file.clone(), |target| file.with_file_name(target));
        }
        if is_fetched(&file) { dunce::canonicalize(file).ok() } else { file.exists().then_some(file) }
    }

    /// Some wheels look for other wheels' libraries, such as nvJitLink, only in their own folder.
    fn needs_its_neighbours(&self, library: &Path) -> bool {
        let (Some(needs), Some(origin)) = (LoaderNeeds::of(library), library.parent()) else { return false };
        let is_found_from = |origin: &Path, name: &str| {
            let run_path = needs.run_path.replace("${ORIGIN}", "$ORIGIN");
            let mut relative = run_path.split(':').filter_map(|entry| entry.strip_prefix("$ORIGIN"));
            relative.any(|rest| origin.join(rest.trim_start_matches('/')).join(name).exists())
        };
        let mut cudas = needs.libraries.iter().filter(|name| is_library(name));
        cudas.any(|name| !is_found_from(origin, name) && is_found_from(&self.folder, name))
    }
}

/// What a shared library asks of the loader.
#[derive(Default)]
struct LoaderNeeds {
    libraries: Vec<String>,
    run_path: String,
}

impl LoaderNeeds {
    fn of(library: &Path) -> Option<Self> {
        let data = &ReadCache::new(File::open(library).ok()?);
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let sections = header.sections(endian, data).ok()?;
        let (entries, strings) = sections.dynamic(endian, data).ok()??;
        let strings = sections.strings(endian, data, strings).ok()?;
        let mut needs = Self::default();
        for entry in entries {
            let value = || entry.string(endian, strings).ok().map(text::of_bytes);
            match entry.d_tag(endian) {
                elf::DT_NEEDED => needs.libraries.push(value()?),
                elf::DT_RUNPATH | elf::DT_RPATH => needs.run_path = value()?,
                _ => {}
            }
        }
        Some(needs)
    }
}

/// The file that the linker takes for one of CUDA's names after `-l`.
fn search(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    let name = name.to_str()?;
    let files: Vec<OsString> = match name.strip_prefix(':') {
        Some(exact) if is_library(exact) => vec![exact.into()],
        None if is_library(name) => ["so", "a"].map(|ending| format!("lib{name}.{ending}").into()).into(),
        _ => return None,
    };
    folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file))).find(|file| file.exists())
}

fn is_shared(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.ends_with(".so") || name.contains(".so."))
}

/// Whether the loader searches the folder by default. Debian's packages put CUDA in such a folder.
fn is_searched_anyway(folder: &Path) -> bool {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let below = folder.strip_prefix("/usr").or_else(|_| folder.strip_prefix("/"));
    below.is_ok_and(|below| ["lib", "lib64", &multiarch].iter().any(|usual| below == Path::new(usual)))
}
