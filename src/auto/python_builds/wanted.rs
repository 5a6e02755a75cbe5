//! The packages that a command names, in its words and in its requirements files.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::command::{EDITABLE, PipArguments, PipOption, REQUIREMENT_FILES};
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
}

impl Wanted {
    pub fn by(arguments: &PipArguments, here: &Path) -> Self {
        let mut wanted = Self { has_hashes: arguments.has(&["--require-hashes"]), ..Self::default() };
        wanted.add(arguments, here, here, 0);
        wanted
    }

    /// A file names another relative to itself, but a project relative to the working folder.
    fn add(&mut self, arguments: &PipArguments, here: &Path, beside: &Path, depth: usize) {
        let named = arguments.operands.iter().map(OsString::as_os_str).chain(arguments.values(&EDITABLE));
        self.packages.extend(named.flat_map(|word| WantedPackage::read(word.as_encoded_bytes(), here)));
        for file in arguments.values(&REQUIREMENT_FILES).map(|file| beside.join(file)) {
            // Reading a pipe would take its lines from pip.
            let is_plain = depth < DEEPEST_FILE && file.is_file() && !file.starts_with("/dev");
            let content = is_plain.then(|| fs::read_to_string(&file).ok()).flatten().unwrap_or_default();
            self.has_hashes |= content.contains("--hash");
            for line in content.replace("\\\n", " ").lines() {
                let line = line.split(" #").next().unwrap_or_default().trim();
                let words: Vec<OsString> = match line.chars().next() {
                    None | Some('#') => continue,
                    Some('-') => line.split_whitespace().map(OsString::from).collect(),
                    Some(_) => line.split(" --").take(1).map(OsString::from).collect(),
                };
                let line = PipArguments::read(&words, |_| false);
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
    fn read(word: &[u8], here: &Path) -> Vec<Self> {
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

/// Whether the project's build requirements name PyTorch, or its `setup.py` imports it.
pub fn builds_with_pytorch(project: &Path) -> bool {
    let read = |name: &str| fs::read_to_string(project.join(name)).unwrap_or_default();
    let manifest: toml::Table = toml::from_str(&read("pyproject.toml")).unwrap_or_default();
    let requires = manifest.get("build-system").and_then(|system| system.get("requires")?.as_array());
    let imports_it = |line: &str| {
        let mut words = line.split([' ', '\t', '.', ',']).filter(|word| !word.is_empty());
        matches!((words.next(), words.next()), (Some("import" | "from"), Some("torch")))
    };
    requires.into_iter().flatten().filter_map(toml::Value::as_str).any(|required| package_name(required) == "torch")
        || read("setup.py").lines().any(imports_it)
}
