//! The sources and the build files of a project, which may also hold results, logs and a whole data set.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::python::starts_a_build;
use crate::sys::{full_path, read_start, text};

const MOST_ENTRIES: usize = 100_000;
/// A longer file is generated, or is an installer with its payload.
const LONGEST_FILE: u64 = 2 << 20;
const SOURCE_ENDINGS: &str = "c cc cpp cxx c++ cu cuh h hh hpp hxx inl pyx py rs go";
const SIGNS_OF_CUDA: &str = "cuda nvcc nvidia gpu cublas cudnn cufft curand nccl thrust torch kokkos";
const INCLUSIONS: [&str; 4] = ["include", "-include", "add_subdirectory", "subninja"];
/// CMake's commands that bring in another project start with these.
const FETCHES: [&str; 3] = ["fetchcontent", "externalproject", "cpmaddpackage"];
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

    /// Whether the file's text may take in rules from outside the project, where we don't look.
    fn reaches_out_of(&self, project: &Path, text: &str) -> bool {
        let depth = self.path.strip_prefix(project).map_or(1, |below| below.iter().count());
        let climb = "../".repeat(depth);
        let place_named_by = |word: &str| dunce::canonicalize(self.path.with_file_name(&word[word.find("..")?..])).ok();
        code_lines(text).any(|(_, line)| {
            let (command, rest) = line.trim().split_once([' ', '(']).unwrap_or_default();
            let is_absolute = rest.starts_with('/') && !rest.starts_with(&text::of(project));
            let includes = INCLUSIONS.contains(&command) && (is_absolute || rest.contains(&climb));
            let fetches = FETCHES.iter().any(|start| command.to_ascii_lowercase().starts_with(start));
            // A bare `..` mostly leads back from a folder that a recipe has entered. In `TOP = ..` it does not.
            let may_mean_a_parent =
                line.contains("-C") || (depth == 1 && line.contains('=') && !line.starts_with('\t'));
            let is_outside =
                |place: PathBuf| !place.starts_with(project) && (may_mean_a_parent || !project.starts_with(place));
            let words = line.split(|sign: char| sign.is_whitespace() || "=;()\"'".contains(sign));
            includes
                || fetches
                || (line.contains("-C") && line.contains(&climb))
                || words.filter_map(place_named_by).any(is_outside)
        })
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
    has_a_linked_folder: bool,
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
        let (mut files, mut has_a_linked_folder) = (Vec::new(), false);
        for entry in entries.by_ref().take(MOST_ENTRIES).flatten() {
            let leads_out = || entry.path().is_dir() && !full_path(entry.path()).starts_with(project);
            has_a_linked_folder |= entry.path_is_symlink() && leads_out();
            files.extend(Kind::of(entry.path()).map(|kind| OwnFile { kind, path: entry.into_path() }));
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Self { all: files, is_whole: entries.next().is_none(), has_a_linked_folder }
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &OwnFile> {
        self.all.iter().filter(move |file| file.kind == kind)
    }

    /// A source alone is no sign unless it is CUDA's, since many ask for a header of CUDA's and do without it.
    pub fn show_no_cuda(&self, project: &Path) -> bool {
        let may_lead_to_cuda = |file: &OwnFile| {
            if file.kind == Kind::Source {
                return file.path.extension().is_some_and(|ending| ending == "cu" || ending == "cuh");
            }
            let (text, is_read_by_the_tool) = (file.text(), file.kind != Kind::Shell);
            let leads_elsewhere =
                || (file.kind == Kind::Makefile && starts_a_build(&text)) || file.reaches_out_of(project, &text);
            has_a_sign_of_cuda(&text) || (is_read_by_the_tool && leads_elsewhere())
        };
        let has_build_files = self.all.iter().any(|file| file.kind != Kind::Source);
        self.is_whole && !self.has_a_linked_folder && has_build_files && !self.all.iter().any(may_lead_to_cuda)
    }
}

pub fn has_a_sign_of_cuda(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    SIGNS_OF_CUDA.split(' ').any(|sign| text.contains(sign))
}
