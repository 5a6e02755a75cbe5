//! Which of CUDA's libraries a project's files name. A toolkit that we fetch comes with those, since a build that tests
//! for a library and finds none may drop a feature without a word.

use std::collections::BTreeSet;

use regex::Regex;

use super::files::{Kind, OwnFile, ProjectFiles, code_lines};
use super::{Build, Purpose};
use crate::cuda::{Group, Part};
use crate::shim::sources;
use crate::sys::text;

/// The cudarc crate loads these by default, and puts their names together as it runs. candle is built on it.
const OF_CUDARC: [&str; 3] = ["cublas", "curand", "nvrtc"];
const CUDARCS_USERS: [&str; 2] = ["cudarc", "candle-core"];
/// PyTorch's own CMake files ask for the usual libraries, and tell of only one that is missing at a time.
const FINDS_PYTORCH: &str = "find_package(Torch";

#[derive(Debug, Default)]
pub struct Libraries {
    pub named: BTreeSet<Part>,
    /// Those that the program opens by name as it runs, so that no link tells it where they are.
    pub loaded_by_name: BTreeSet<Part>,
}

impl Build {
    /// `None` where the project can't be seen.
    pub fn libraries(&self) -> Option<Libraries> {
        if !self.packages.is_empty() {
            return None;
        }
        let mut search = Search::new();
        search.read(&text::list(self.words.iter().map(text::of), " "), Kind::Rules);
        if self.tool.name() == "compiler" {
            let sources = self.named_files(Kind::Source).map(|file| file.path.into_os_string().into_encoded_bytes());
            let sources: Vec<_> = sources.collect();
            sources::with_their_headers(&sources, &[]).iter().for_each(|text| search.read(text, Kind::Source));
            return Some(search.found);
        }

        let outlying = self.folders.iter().filter(|folder| !folder.starts_with(&self.project));
        let outlying: Vec<_> = outlying.map(|folder| ProjectFiles::below(folder)).collect();
        let mut own: Vec<OwnFile> = self.scripts();
        for files in [self.files()].into_iter().chain(&outlying) {
            own.extend(files.is_whole.then(|| files.all.clone())?);
        }
        // A script may build something from elsewhere, as PyTorch's `load()` does for an installed package.
        let has_cuda = || own.iter().any(|file| file.path.extension().is_some_and(|ending| ending == "cu"));
        if self.purpose == Purpose::Unknown && self.folders.is_empty() && !has_cuda() {
            return None;
        }
        // A copy of CMake's own module names every library.
        let is_cmakes =
            |file: &OwnFile| file.path.file_name().is_some_and(|name| text::of(name).starts_with("FindCUDA"));
        for file in own.iter().filter(|file| !is_cmakes(file)) {
            search.read(&file.text(), file.kind);
        }
        let is_its_own = |part: &Part| part.header().is_some_and(|it| own.iter().any(|file| file.path.ends_with(it)));
        search.found.named.retain(|part| !is_its_own(part));
        Some(search.found)
    }
}

struct Search {
    /// A source names a library by its header or its file, and a mere word there may be in a comment.
    in_a_source: Regex,
    as_a_file: Regex,
    as_a_word: Regex,
    found: Libraries,
}

impl Search {
    fn new() -> Self {
        let names = text::list(Part::up_to(Group::Rare).filter(|part| part.header().is_some()), "|");
        let around = |before: &str, after: &str| text::regex(&format!("(?i)(?:{before})({names}){after}"));
        Self {
            in_a_source: around(r#"include[ \t(]*[<"](?:[\w./]*/)?|[ "']-l"#, ""),
            as_a_file: around(r#"["']lib"#, r"\w*\.so"),
            as_a_word: around(r"\b|_|-l|lib", ""),
            found: Libraries::default(),
        }
    }

    fn read(&mut self, text: &str, kind: Kind) {
        let parts = |pattern: &Regex, text: &str| -> Vec<Part> {
            pattern.captures_iter(text).filter_map(|found| Part::named(&found[1].to_ascii_lowercase())).collect()
        };
        let Libraries { named, loaded_by_name } = &mut self.found;
        if kind == Kind::Source {
            named.extend(parts(&self.in_a_source, text));
            loaded_by_name.extend(parts(&self.as_a_file, text));
        } else {
            named.extend(code_lines(text).flat_map(|(_, line)| parts(&self.as_a_word, line)));
            named.extend(Part::up_to(Group::Usual).filter(|_| text.contains(FINDS_PYTORCH)));
            let uses_cudarc = kind == Kind::Rules && CUDARCS_USERS.iter().any(|name| text.contains(name));
            loaded_by_name.extend(OF_CUDARC.into_iter().filter(|_| uses_cudarc).filter_map(Part::named));
        }
        named.extend(&*loaded_by_name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_counts_where_a_build_could_use_it() {
        for (kind, content, expected) in [
            (Kind::Source, "#  include <curand_kernel.h>\n// as fast as cuBLAS\nint npp;", "curand"),
            (Kind::Source, "#if __has_include(\"nvtx3/nvToolsExt.h\")\ndlopen(\"libnvrtc.so.12\")", "nvrtc nvtx"),
            (Kind::Makefile, "# -lcufft\nLIBS = -lcudart -lcublasLt -lnvJitLink\nsnppy:", "cublas nvjitlink"),
            (Kind::Cmake, "find_package(CUDNN)\nif(CUDA_cufft_LIBRARY OR TARGET CUDA::nppc)", "cudnn cufft npp"),
            (Kind::Cmake, "find_package(Torch REQUIRED)", "cublas cufft curand cusolver cusparse nvrtc"),
            (Kind::Rules, "name = \"cudarc\"", "cublas curand nvrtc"),
        ] {
            let mut search = Search::new();
            search.read(content, kind);
            assert_eq!(text::list(search.found.named, " "), expected);
        }
    }
}
