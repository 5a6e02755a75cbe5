//! The packages that a command names, in its words and in its requirements files.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::command::{EDITABLE, PipArguments, PipOption, REQUIREMENT_FILES};
use super::limits::Limit;
use crate::auto::build_tool::BuildTool;
use crate::sys::text;

/// Requirements files can name each other in a circle.
const DEEPEST_FILE: usize = 5;

pub enum WantedPackage {
    Project(PathBuf),
    /// An archive or a repository, as it was typed.
    Address(String),
    Name(String),
}

#[derive(Default)]
pub struct Wanted {
    pub packages: Vec<WantedPackage>,
    /// The options in the requirements files, such as an index.
    pub options: Vec<PipOption>,
    pub has_hashes: bool,
    /// A requirements file is a pipe or an address, which we can't read.
    pub has_unread_file: bool,
    /// What the words, and each requirements or constraints file, ask of PyTorch.
    pub limits: Vec<Limit>,
}

impl Wanted {
    pub fn by(arguments: &PipArguments, here: &Path) -> Self {
        let mut wanted = Self { has_hashes: arguments.has(&["--require-hashes"]), ..Self::default() };
        let operands: Vec<String> = arguments.operands.iter().map(text::of).collect();
        wanted.limits.push(Limit::among(operands.iter().map(String::as_str)));
        wanted.add(arguments, here, here, 0);
        wanted
    }

    /// A file names another relative to itself, but a project relative to the working folder.
    fn add(&mut self, arguments: &PipArguments, here: &Path, beside: &Path, depth: usize) {
        let named = arguments.operands.iter().map(OsString::as_os_str).chain(arguments.values(&EDITABLE));
        self.packages.extend(named.flat_map(|word| WantedPackage::read(word.as_encoded_bytes(), here)));
        // Reading a pipe would take its lines from pip.
        let is_plain = |file: &Path| depth < DEEPEST_FILE && file.is_file() && !file.starts_with("/dev");
        let read = |file: &Path| is_plain(file).then(|| fs::read_to_string(file).ok()).flatten();
        for file in arguments.values(&["-c", "--constraint", "--constraints"]) {
            self.limits.push(Limit::among(read(&beside.join(file)).unwrap_or_default().lines()));
        }
        for file in arguments.values(&REQUIREMENT_FILES).map(|file| beside.join(file)) {
            let Some(content) = read(&file) else {
                self.has_unread_file = true;
                continue;
            };
            self.limits.push(Limit::among(content.lines()));
            self.has_hashes |= content.contains("--hash");
            for line in content.replace("\\\n", " ").lines() {
                let line = line.split(" #").next().unwrap_or_default().trim();
                let words: Vec<OsString> = match line.chars().next() {
                    None | Some('#') => continue,
                    Some('-') => line.split_whitespace().map(OsString::from).collect(),
                    Some(_) => line.split(" --").take(1).map(OsString::from).collect(),
                };
                let line = PipArguments::read(&words, BuildTool::Pip);
                self.add(&line, here, file.parent().unwrap_or(here), depth + 1);
                self.options.extend(line.options);
            }
        }
    }

    pub fn projects(&self) -> impl Iterator<Item = &Path> {
        self.packages.iter().filter_map(|package| match package {
            WantedPackage::Project(folder) => Some(folder.as_path()),
            _ => None,
        })
    }
}

impl WantedPackage {
    /// A bare word can be both a name and a folder, and the tools differ in which they take.
    pub fn read(word: &[u8], here: &Path) -> Vec<Self> {
        let without_extras = word.split(|byte| *byte == b'[').next().unwrap_or_default();
        let is_a_path = without_extras.starts_with(b".") || without_extras.iter().any(|byte| b"/\\".contains(byte));
        let path = here.join(text::os_string(without_extras));
        let has_project_file = ["setup.py", "pyproject.toml"].iter().any(|name| path.join(name).is_file());
        let project = has_project_file.then(|| dunce::canonicalize(&path).ok()).flatten().map(Self::Project);
        let typed = text::of_bytes(word);
        match project {
            Some(project) if is_a_path => vec![project],
            None if is_a_path || path.is_file() => vec![Self::Address(typed)],
            _ => project.into_iter().chain([Self::Name(package_name(&typed))]).collect(),
        }
    }
}

/// The name that starts a requirement, in the one spelling that all its spellings share.
pub fn package_name(requirement: &str) -> String {
    let name = requirement.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next();
    let parts = name.unwrap_or_default().split(['-', '_', '.']).filter(|part| !part.is_empty());
    text::list(parts, "-").to_ascii_lowercase()
}
