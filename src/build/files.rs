//! The sources and the build files of a project, which may also hold results, logs and a whole data set.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::sys::read_start;

const MOST_ENTRIES: usize = 100_000;
/// A longer file is generated, or is an installer with its payload.
const LONGEST_FILE: u64 = 2 << 20;
const SOURCE_ENDINGS: &str = "c cc cpp cxx c++ cu cuh h hh hpp hxx inl pyx py rs go";
/// Words of a build file that may lead to CUDA, if only through a parent folder or a project that it fetches.
const SIGNS_OF_CUDA: &str = "cuda nvcc nvidia gpu cublas cudnn cufft curand nccl torch kokkos python fetchcontent \
    externalproject ../";
/// A folder with one of these entries is an environment, a toolkit, or a cache such as Cargo's `target`.
const NOT_THE_PROJECTS: [&str; 4] = ["pyvenv.cfg", "conda-meta", "nvvm", "CACHEDIR.TAG"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Source,
    Makefile,
    Cmake,
    Shell,
    /// Any other file that says how to build.
    Rules,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_ascii_lowercase();
        let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
        Some(match (stem, ending) {
            ("cmakelists", "txt") | (_, "cmake") => Self::Cmake,
            (_, "sh" | "bash") => Self::Shell,
            ("setup", "py") | ("build", "rs" | "ninja") | ("meson", "build") | ("configure", "" | "ac") => Self::Rules,
            ("cargo" | "pyproject", "toml") | ("cargo", "lock") | (_, "vcxproj" | "bazel" | "bzl") => Self::Rules,
            _ if SOURCE_ENDINGS.split(' ').any(|known| known == ending) => Self::Source,
            ("make" | "makefile" | "gnumakefile", _) | (_, "mk" | "mak" | "make" | "config" | "inc") => Self::Makefile,
            _ if name.starts_with("makefile") => Self::Makefile,
            _ => return None,
        })
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct OwnFile {
    pub path: PathBuf,
    pub kind: Kind,
}

impl OwnFile {
    pub fn text(&self) -> String {
        read_start(&self.path, LONGEST_FILE)
    }
}

/// The lines of a build file that are no comments, each after its number.
pub fn code_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim_start().starts_with('#'))
}

pub struct ProjectFiles {
    pub all: Vec<OwnFile>,
    /// False where the walk has reached its limit.
    pub is_whole: bool,
}

impl ProjectFiles {
    /// Links to folders are not followed.
    pub fn below(project: &Path) -> Self {
        let is_its_own = |entry: &DirEntry| {
            let name = entry.file_name();
            let is_foreign = || {
                ["CMakeFiles", "site-packages", "node_modules"].iter().any(|foreign| name == *foreign)
                    || NOT_THE_PROJECTS.iter().any(|marker| entry.path().join(marker).exists())
            };
            entry.depth() == 0
                || !(name.as_encoded_bytes().starts_with(b".") || (entry.file_type().is_dir() && is_foreign()))
        };
        let mut entries = WalkDir::new(project).into_iter().filter_entry(is_its_own);
        let own = |entry: DirEntry| Some(OwnFile { kind: Kind::of(entry.path())?, path: entry.into_path() });
        let mut files: Vec<OwnFile> = entries.by_ref().take(MOST_ENTRIES).flatten().filter_map(own).collect();
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Self { all: files, is_whole: entries.next().is_none() }
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &OwnFile> {
        self.all.iter().filter(move |file| file.kind == kind)
    }

    /// A source alone is no sign unless it is CUDA's, since many ask for a header of CUDA's and do without it.
    pub fn show_no_cuda(&self, command: &str) -> bool {
        let has_a_sign = |text: &str| {
            let text = text.to_ascii_lowercase();
            SIGNS_OF_CUDA.split(' ').any(|sign| text.contains(sign))
        };
        let is_cudas = |file: &OwnFile| match file.kind {
            Kind::Source => file.path.extension().is_some_and(|ending| ending == "cu" || ending == "cuh"),
            _ => has_a_sign(&file.text()),
        };
        let has_build_files = self.all.iter().any(|file| file.kind != Kind::Source);
        self.is_whole && has_build_files && !has_a_sign(command) && !self.all.iter().any(is_cudas)
    }
}
