//! The packages that a command names, in its words and in its files, and which versions of PyTorch they allow.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pep440_rs::{Version, VersionSpecifiers};

use super::frontend::Frontend;
use crate::build::words::{CommandOption, Words};
use crate::sys::{read_text, text};

pub const REQUIREMENT_FILES: [&str; 3] = ["-r", "--requirement", "--requirements"];
pub const EDITABLE: [&str; 2] = ["-e", "--editable"];
/// Requirements files can name each other in a circle.
const DEEPEST_FILE: usize = 5;

pub enum Package {
    Project(PathBuf),
    /// An archive or a repository, as it was typed.
    Address(String),
    Name(String),
}

#[derive(Default)]
pub struct Requirements {
    pub packages: Vec<Package>,
    /// The options in the requirements files, such as an index.
    pub options: Vec<CommandOption>,
    pub has_hashes: bool,
    /// A requirements file is a pipe or an address, which we can't read.
    pub has_unread_file: bool,
    /// What the words, and each requirements or constraints file, ask of PyTorch.
    pub limits: Vec<Limit>,
}

impl Requirements {
    pub fn of(arguments: &Words, here: &Path) -> Self {
        let mut read = Self { has_hashes: arguments.has(&["--require-hashes"]), ..Self::default() };
        let operands: Vec<String> = arguments.operands.iter().map(text::of).collect();
        read.limits.push(Limit::among(operands.iter().map(String::as_str)));
        read.add(arguments, here, here, 0);
        read
    }

    /// A file names another relative to itself, but a project relative to the working folder.
    fn add(&mut self, arguments: &Words, here: &Path, beside: &Path, depth: usize) {
        let named = arguments.operands.iter().map(OsString::as_os_str).chain(arguments.values(&EDITABLE));
        self.packages.extend(named.flat_map(|word| Package::read(word.as_encoded_bytes(), here)));
        // Reading a pipe would take its lines from pip.
        let is_plain = |file: &Path| depth < DEEPEST_FILE && file.is_file() && !file.starts_with("/dev");
        let read = |file: &Path| is_plain(file).then(|| read_text(file));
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
            for line in content.replace("\r\n", "\n").replace("\\\n", " ").lines() {
                let line = line.split(" #").next().unwrap_or_default().trim();
                let words: Vec<OsString> = match line.chars().next() {
                    None | Some('#') => continue,
                    Some('-') => line.split_whitespace().map(OsString::from).collect(),
                    Some(_) => line.split(" --").take(1).map(OsString::from).collect(),
                };
                let line = Frontend::Pip.read(&words);
                self.add(&line, here, file.parent().unwrap_or(here), depth + 1);
                self.options.extend(line.options);
            }
        }
    }

    pub fn projects(&self) -> impl Iterator<Item = &Path> {
        self.packages.iter().filter_map(|package| match package {
            Package::Project(folder) => Some(folder.as_path()),
            _ => None,
        })
    }
}

impl Package {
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

/// The requirements on PyTorch in one file. Several are taken for alternatives, since they differ in their markers.
#[derive(Default)]
pub struct Limit {
    /// `None` is an address, which may hold any version.
    alternatives: Vec<Option<VersionSpecifiers>>,
}

impl Limit {
    /// Any text that is no requirement on PyTorch is passed over.
    pub fn among<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let read = |text: &str| {
            let requirement = text.split([';', '#', '\\']).next()?.split(" --").next()?.trim();
            let rest = requirement.get("torch".len()..).filter(|_| package_name(requirement) == "torch")?;
            let rest = rest.rsplit(']').next()?.trim_matches([' ', '(', ')']);
            if rest.starts_with('@') { Some(None) } else { rest.parse().ok().map(Some) }
        };
        Self { alternatives: texts.into_iter().filter_map(read).collect() }
    }

    pub fn names_pytorch(&self) -> bool {
        !self.alternatives.is_empty()
    }

    pub fn rules_out(&self, version: &str) -> bool {
        let Ok(version) = version.parse::<Version>() else { return false };
        let mut narrow = self.alternatives.iter().filter(|it| it.as_ref().is_none_or(|it| !it.is_empty())).peekable();
        narrow.peek().is_some() && !narrow.flatten().any(|specifiers| specifiers.contains(&version))
    }

    /// What a project's build needs.
    pub fn of_build(project: &Path) -> Self {
        Self::among(strings_at(&read_toml(&project.join("pyproject.toml")), "build-system", "requires"))
    }

    /// What a project needs once it is installed. A `setup.py` can compute that, so each of its strings counts, and so
    /// does each text file that it names. To see a limit that isn't there only delays the loan.
    pub fn of_use(project: &Path) -> Vec<Self> {
        let read = |name: &str| read_text(project.join(name));
        let [script, settings, manifest] = ["setup.py", "setup.cfg", "pyproject.toml"].map(read);
        let strings = [&script, &settings, &manifest].into_iter().flat_map(|text| text.split(['"', '\'', ' ', '\n']));
        let lists = strings.filter(|string| string.ends_with(".txt")).map(read);
        let mut limits: Vec<Self> = lists.map(|list| Self::among(list.lines())).collect();
        limits.push(Self::among(script.split(['"', '\'', '\n']).chain(settings.lines())));
        limits.push(Self::among(strings_at(&read_toml(&project.join("pyproject.toml")), "project", "dependencies")));
        limits
    }

    /// The versions in a project's `uv.lock`.
    pub fn of_lock(project: &Path) -> Self {
        let lock = read_toml(&project.join("uv.lock"));
        let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
        let pin = |it: &toml::Value| Some(format!("{}=={}", it.get("name")?.as_str()?, it.get("version")?.as_str()?));
        Self::among(packages.filter_map(pin).collect::<Vec<_>>().iter().map(String::as_str))
    }
}

/// Whether the project's build requirements name PyTorch, or its `setup.py` imports it.
pub fn builds_with_pytorch(project: &Path) -> bool {
    Limit::of_build(project).names_pytorch()
        || read_text(project.join("setup.py")).lines().any(|line| imports(line, "torch"))
}

/// Whether a line of Python starts by importing this module, or a part of it.
pub fn imports(line: &str, module: &str) -> bool {
    let mut words = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty());
    matches!(words.next(), Some("import" | "from"))
        && words
            .next()
            .and_then(|name| name.strip_prefix(module))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn read_toml(path: &Path) -> toml::Table {
    toml::from_str(&read_text(path)).unwrap_or_default()
}

fn strings_at<'a>(manifest: &'a toml::Table, table: &str, key: &str) -> impl Iterator<Item = &'a str> {
    let list = manifest.get(table).and_then(|table| table.get(key)?.as_array());
    list.into_iter().flatten().filter_map(toml::Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_rules_a_version_out_only_if_no_line_allows_it() {
        for (list, expected) in [
            ("torch==2.4.0", true),
            ("Torch[opt] (>=2.8, <3) # new", true),
            ("torch==2.7.1+cu118 --hash=sha256:0", true),
            ("torch\ntorch~=2.4.0", true),
            ("torch @ file:///torch.whl", true),
            ("torch==2.7.1", false),
            ("torch==2.7.*", false),
            ("torch", false),
            ("torchvision==0.1\ntorch-scatter<1", false),
            ("torch>=2.8 is needed", false),
            ("torch<2.3; sys_platform == 'darwin'\ntorch>=2.3; sys_platform != 'darwin'", false),
        ] {
            assert_eq!(Limit::among(list.lines()).rules_out("2.7.1+cu126"), expected, "{list}");
        }
    }
}
