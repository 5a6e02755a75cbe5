//! Finds the lines of a project that name an nvcc which isn't there, for the user to change.

use std::path::Path;

use regex::Regex;

use super::Build;
use super::files::{Kind, OwnFile, code_lines};
use crate::sys::{full_path, read_start, text};

const MOST_PLACES: usize = 5;
const PATH: &str = r"/[\w./+-]*";

impl Build {
    /// The command's words that are files of this kind.
    pub(super) fn named_files(&self, kind: Kind) -> impl Iterator<Item = OwnFile> {
        let is_of_the_kind = move |path: &&Path| match Kind::of(path) {
            _ if !path.is_file() => false,
            None => kind == Kind::Shell && starts_a_shell(path),
            known => known == Some(kind),
        };
        self.words.iter().map(Path::new).filter(is_of_the_kind).map(move |path| OwnFile { path: full_path(path), kind })
    }

    pub(super) fn scripts(&self) -> Vec<OwnFile> {
        self.named_files(Kind::Shell).collect()
    }

    fn scripts_and(&self, is_wanted: impl Fn(&OwnFile) -> bool) -> Vec<OwnFile> {
        let scripts = self.scripts();
        let others = self.files().all.iter().filter(|file| is_wanted(file) && !scripts.contains(file));
        scripts.iter().chain(others).cloned().collect()
    }

    /// The advice for a build whose error has named this nvcc.
    pub fn how_to_replace(&self, nvcc: &str) -> Option<String> {
        advice(nvcc, &self.scripts_and(|file| file.kind != Kind::Source))
    }

    /// The same for a shell script, whose errors we don't see. It may leave the work to other scripts of the project.
    pub fn how_to_replace_a_scripts_nvcc(&self) -> Option<String> {
        let mut scripts = self.scripts();
        let code = text::list(scripts.iter().map(OwnFile::text), "\n");
        if code.contains(".sh") {
            scripts = self.scripts_and(|file| file.kind == Kind::Shell && code.contains(&text::file_name(&file.path)));
        }
        advice(&missing_nvcc_in(&text::list(scripts.iter().map(OwnFile::text), "\n"))?, &scripts)
    }
}

fn starts_a_shell(path: &Path) -> bool {
    let start = read_start(path, 40);
    start.starts_with("#!") && start.lines().next().is_some_and(|line| line.split(' ').any(|word| word.ends_with("sh")))
}

/// The first nvcc that a build file names and that doesn't exist: by its whole path, or through a shell's variable.
pub fn missing_nvcc_in(content: &str) -> Option<String> {
    if !content.contains("/nvcc") {
        return None;
    }
    let code = text::list(code_lines(content).map(|(_, line)| line), "\n");
    let by_path = text::regex(&format!(r#"(?m)(?:^|[\s=(`])["']?({PATH}/nvcc)\b"#));
    let assignment = text::regex(&format!(r#"(\w+)=["']?({PATH})"#));
    let bare = code.replace(['{', '}', '"'], "");
    let of_variables =
        assignment.captures_iter(&code).filter(|found| bare.contains(&format!("${}/bin/nvcc", &found[1])));
    let of_variables = of_variables.map(|found| format!("{}/bin/nvcc", found[2].trim_end_matches('/')));
    by_path
        .captures_iter(&code)
        .map(|found| found[1].to_owned())
        .chain(of_variables)
        .find(|nvcc| !Path::new(nvcc).exists())
}

/// Names the lines with nvcc's whole path, or else those with its toolkit's folder.
fn advice(nvcc: &str, files: &[OwnFile]) -> Option<String> {
    let here = full_path(".");
    let places = |path: &str| {
        let whole = Regex::new(&format!(r#"(?-u){}/?(?:$|[\s"');`])"#, regex::escape(path))).ok()?;
        let in_file = |file: &OwnFile| {
            let (content, name) = (file.text(), text::of(file.path.strip_prefix(&here).unwrap_or(&file.path)));
            let lines = code_lines(&content).filter(|(_, line)| whole.is_match(line));
            lines.map(|(number, _)| (file.kind, format!("{name}:{number}"))).collect::<Vec<_>>()
        };
        let found: Vec<_> = files.iter().flat_map(in_file).take(MOST_PLACES).collect();
        let kind = found.first()?.0;
        Some((kind, text::list(found.iter().filter(|(its, _)| *its == kind).map(|(_, place)| place), ", ")))
    };
    if let Some((_, places)) = places(nvcc) {
        return Some(format!("{places} names {nvcc}; write plain `nvcc` there"));
    }
    let root = Some(nvcc.strip_suffix("/bin/nvcc")?.trim_end_matches('/')).filter(|root| !root.is_empty())?;
    let (kind, places) = places(root)?;
    let ours = match kind {
        Kind::Shell => "`$CUDA_HOME`",
        Kind::Makefile => "`$(shell printenv CUDA_HOME)`",
        Kind::Cmake => "`$ENV{CUDA_HOME}`",
        Kind::Source | Kind::Rules => "the value of the variable CUDA_HOME",
    };
    Some(format!("{places} names {root}, which has no nvcc; write {ours} there"))
}
