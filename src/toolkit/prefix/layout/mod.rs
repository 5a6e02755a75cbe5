//! Where a toolkit keeps its programs, headers and libraries, as the links that make a prefix look
//! like a whole classic toolkit.

mod linux;
mod names;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cuda::Part;
use crate::resolve::PartFiles;
pub use names::is_library;

/// The folders below `bin` in which CUDA 13 keeps its DLLs on Windows.
pub const DLL_FOLDERS: [&str; 2] = ["x64", "x86_64"];

/// The folder for `LIBRARY_PATH`. It holds no shared library, because CMake writes no `RUNPATH` for a
/// folder on that list, and a program that linked one from it would not start. It is two levels down,
/// because gcc adds each entry's `../lib` to the list.
pub const STATIC_LIBRARIES: &str = "static/archives";

/// In this folder, gcc and clang find us under the names of their own helper programs. It goes on `COMPILER_PATH`.
pub const WRAPPERS: &str = "search/programs";
pub const SHIM_FROM_WRAPPERS: &str = "../../bin/nvcc";
/// gcc prefers this name to `ld`, whatever `-fuse-ld` says. Unlike `ld`, it never shows in `gcc -print-prog-name=ld`.
pub const GCCS_LINKER: &str = "collect-ld";
/// clang takes an entry of `COMPILER_PATH` that is no folder as the start of a program's path. gcc ignores it.
pub const CLANGS_PREFIX: &str = "clang-";

pub const LINKER_NAMES: [&str; 6] =
    [GCCS_LINKER, "clang-ld", "clang-ld.bfd", "clang-ld.gold", "clang-ld.lld", "clang-ld.mold"];
/// Only `--auto` puts this folder on `COMPILER_PATH`, and nvcc's own runs of gcc never see it.
pub const COMPILER_WRAPPERS: &str = "search/compilers";
pub const GCCS_CPP_COMPILER: &str = "cc1plus";

#[derive(Debug, Default)]
pub struct Layout {
    /// Each link's target, by the link's path in the prefix. A relative target leads to another place in the prefix.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The folders that were listed. A change to one may call for new links.
    pub watched: Vec<PathBuf>,
    /// This nvcc may not find its own libraries when it links.
    pub needs_library_path: bool,
}

impl Layout {
    /// `program` is the toolkit's own nvcc.
    pub fn of(program: &Path, extras: &Extras) -> Self {
        let mut layout = Self::default();
        if let Some((bin, root)) = program.parent().and_then(|bin| Some((bin, bin.parent()?))) {
            // This folder goes on PATH, where an environment's Python or gcc must not follow it.
            let is_shared = is_shared(root);
            let is_the_shims_place = |name: &str| matches!(name, "nvcc" | "nvcc.exe" | "nvcc.profile");
            layout.link_entries("bin".as_ref(), bin, |name| {
                names::is_program(name) || (cfg!(unix) && !is_shared && !is_the_shims_place(name))
            });
            if cfg!(windows) {
                add_for_windows(&mut layout, root, extras)
            } else {
                linux::add(&mut layout, root, extras)
            }
        }
        layout
    }

    /// Adds a folder's entries to a place that may so far be one link to another folder.
    fn join_entries(&mut self, place: &Path, folder: &Path, wanted: impl Fn(&str) -> bool) {
        if let Some(whole) = self.links.remove(place) {
            self.link_entries(place, &whole, |_| true);
        }
        self.link_entries(place, folder, wanted);
    }

    /// Links again, in another place, what one place holds.
    fn repeat_entries(&mut self, place: &Path, from: &Path, wanted: impl Fn(&str) -> bool) {
        if let Some(whole) = self.links.get(from).cloned() {
            return self.link_entries(place, &whole, wanted);
        }
        let below = self.links.iter().filter_map(|(old, target)| Some((old.strip_prefix(from).ok()?, target)));
        let kept = below.filter(|(rest, _)| rest.iter().next().is_some_and(|name| wanted(&name.to_string_lossy())));
        let links: Vec<_> = kept.map(|(rest, target)| (place.join(rest), target.clone())).collect();
        links.into_iter().for_each(|(place, target)| self.link(place, target));
    }

    fn entries_in(&self, folder: &Path) -> Vec<(OsString, PathBuf)> {
        let inside = self.links.iter().filter(|(place, _)| place.parent() == Some(folder));
        inside.filter_map(|(place, target)| Some((place.file_name()?.to_owned(), target.clone()))).collect()
    }

    /// The first link to a place wins.
    fn link(&mut self, place: impl Into<PathBuf>, target: impl Into<PathBuf>) {
        self.links.entry(place.into()).or_insert_with(|| target.into());
    }

    fn link_entries(&mut self, place: &Path, folder: &Path, wanted: impl Fn(&str) -> bool) {
        self.watched.push(folder.to_owned());
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if wanted(&name.to_string_lossy()) && entry.path().exists() {
                self.link_or_join(place.join(name), entry.path());
            }
        }
    }

    /// Two folders for one place, such as `lib/cmake`, are joined.
    fn link_or_join(&mut self, place: PathBuf, target: PathBuf) {
        let next = self.links.range(place.clone()..).next().filter(|(other, _)| other.starts_with(&place));
        let is_another_folder =
            |first: &Path| first.is_dir() && !same_file::is_same_file(first, &target).unwrap_or(true);
        let must_join = next.is_some_and(|(other, first)| *other != place || is_another_folder(first));
        if !must_join {
            self.link(place, target);
        } else if target.is_dir() {
            self.join_entries(&place, &target, |_| true);
        }
    }
}

/// Whether other software shares the toolkit's top folder.
fn is_shared(root: &Path) -> bool {
    let is_conda =
        root.ancestors().take(if cfg!(windows) { 2 } else { 1 }).any(|folder| folder.join("conda-meta").is_dir());
    // With no `nvvm`, this is only the folder of some wrapper.
    is_conda || !root.join("nvvm").is_dir() || is_the_systems(root)
}

/// Whether the toolkit lies in the system's own folders. A link to all of `/usr/include` would break `#include_next`.
fn is_the_systems(root: &Path) -> bool {
    ["/", "/usr", "/usr/local"].iter().any(|system| root == Path::new(system))
}

/// Top-level entries such as `nvvm`, `extras` and `samples`, which builds reach through `CUDA_HOME`.
fn link_top_level(layout: &mut Layout, root: &Path) {
    // Where Windows can make no link it must copy, so a shared folder's other entries are left out.
    let takes_all = if cfg!(windows) { !is_shared(root) } else { !is_the_systems(root) };
    layout.link_entries("".as_ref(), root, |name| match name {
        "bin" | "include" | "lib" | "lib64" | "targets" => false,
        // These would make the prefix pass for a conda or Python environment.
        "conda-meta" | "pyvenv.cfg" => false,
        "nvvm" | "extras" | "version.txt" | "version.json" => true,
        _ => {
            takes_all && !name.starts_with('.') && !super::is_our_name(name) && (cfg!(unix) || root.join(name).is_dir())
        }
    });
}

/// These folders go on the compiler's search paths, and hold only CUDA's files. They are not the prefix's `include` and
/// `lib`, because CMake leaves a folder that the compiler searches anyway out of a program's `RUNPATH`.
pub const SEARCH_HEADERS: &str = "search/headers";
pub const SEARCH_LIBRARIES: &str = "search/libraries";
/// Holds a folder for each library, with its shared files and those that they load, for a user's `LD_LIBRARY_PATH`.
pub const LOADABLE: &str = "search/loadable";

/// What `--auto` adds to a prefix, beyond the toolkit's own files. Each different value gets a prefix of its own,
/// so that no environment sees another's libraries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extras {
    pub borrowed: Vec<PartFiles>,
    pub has_search_folders: bool,
}

impl Extras {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A wheel's folder may hold the runtime's headers too. Those are never borrowed, since they must match nvcc.
    fn borrow(&self, layout: &mut Layout, include: &Path, lib: &Path) {
        for files in &self.borrowed {
            for (place, folder) in files.places(include, lib) {
                layout.join_entries(&place, &folder, |name| files.owns(name));
            }
        }
    }

    fn add_search_folders(&self, layout: &mut Layout, include: &Path, lib: &Path) {
        if self.has_search_folders {
            layout.repeat_entries(SEARCH_HEADERS.as_ref(), include, names::is_header);
            layout.repeat_entries(SEARCH_LIBRARIES.as_ref(), lib, names::is_library);
            add_loadable_folders(layout);
        }
    }
}

fn add_loadable_folders(layout: &mut Layout) {
    let mut shared = layout.entries_in(SEARCH_LIBRARIES.as_ref());
    shared.retain(|(name, _)| name.to_string_lossy().contains(".so"));
    let files_of = |part: Part| shared.iter().filter(move |(name, _)| part.owns(&name.to_string_lossy()));
    for library in Part::all().filter(|part| files_of(*part).next().is_some()) {
        for (name, target) in library.with_what_it_loads().flat_map(files_of) {
            layout.link(Path::new(LOADABLE).join(library.to_string()).join(name), target);
        }
    }
}

/// The Windows layouts: NVIDIA's installer, conda's `Library`, and the PyPI wheels.
fn add_for_windows(layout: &mut Layout, root: &Path, extras: &Extras) {
    link_top_level(layout, root);
    // Python ignores PATH for DLLs, so packages load them from `%CUDA_PATH%\bin`.
    let is_shared = is_shared(root);
    layout.link_entries("bin".as_ref(), &root.join("bin"), |name| {
        DLL_FOLDERS.contains(&name)
            || (name.to_ascii_lowercase().ends_with(".dll") && (!is_shared || names::is_library(name)))
    });

    // conda has kept its import libraries directly in `lib`.
    let (lib, x64) = (root.join("lib"), Path::new("lib").join("x64"));
    let libraries = Some(root.join(&x64)).filter(|folder| folder.is_dir()).unwrap_or(lib.clone());
    for (place, folder) in [(Path::new("include"), root.join("include")), (&x64, libraries)] {
        if folder.is_dir() {
            layout.link(place, &folder);
        }
        layout.watched.push(folder);
    }
    layout.watched.push(lib);
    extras.borrow(layout, "include".as_ref(), &x64);
}
