//! What a command has installed, or the wheels that it has made.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use walkdir::WalkDir;

use super::command::PythonCommand;
use super::frontend::Goal;
use super::requirements::{Limit, Package, package_name};
use crate::sys::{Stamp, glob, read_text, text};
use crate::toolkit::pytorch::Packages;

/// An editable project's folder may hold a whole data set.
const MOST_ENTRIES: usize = 20_000;

/// An installed distribution, or a wheel.
pub struct Product {
    pub name: String,
    pub version: String,
    /// A wheel for an index is `manylinux`, while a build here gives a plain `linux` one.
    pub may_be_built_here: bool,
    pub direct_url: Option<DirectUrl>,
    /// False for a package that the command found in place.
    pub is_new: bool,
    /// The wheel, or the distribution's `RECORD`.
    path: PathBuf,
}

/// `direct_url.json`, which an installer leaves for a package that came from no index.
#[derive(Deserialize)]
pub struct DirectUrl {
    pub url: String,
    pub subdirectory: Option<String>,
    pub vcs_info: Option<VcsInfo>,
    pub dir_info: Option<DirInfo>,
}

#[derive(Deserialize)]
pub struct VcsInfo {
    pub vcs: String,
    pub commit_id: String,
}

#[derive(Deserialize)]
pub struct DirInfo {
    #[serde(default)]
    editable: bool,
}

/// A stamp for each product that is there now. A product that the command makes or replaces gets another stamp.
pub fn stamps(command: &PythonCommand, packages: &Packages) -> Vec<Stamp> {
    let paths = if command.goal == Goal::Wheels {
        glob(&command.wheel_folder(), "*.whl")
    } else {
        let folders = command.other_destination().unwrap_or_else(|| packages.searched().map(Path::to_owned).collect());
        folders.iter().flat_map(|folder| glob(folder, "*.dist-info/RECORD")).collect()
    };
    paths.iter().map(|path| Stamp::of(path)).collect()
}

/// Every product that is there now. `before` holds the stamps from before the command.
pub fn of(command: &PythonCommand, packages: &Packages, before: &[Stamp]) -> Vec<Product> {
    let read = |stamp: Stamp| Some(Product { is_new: !before.contains(&stamp), ..Product::read(stamp.path())? });
    stamps(command, packages).into_iter().filter_map(read).collect()
}

impl Product {
    pub fn read(path: &Path) -> Option<Self> {
        let beside = |name: &str| read_text(path.with_file_name(name));
        let (stem, tags, direct_url) = if path.ends_with("RECORD") {
            let direct_url: Option<DirectUrl> = serde_json::from_str(&beside("direct_url.json")).ok();
            (text::of(path.parent()?.file_stem()?), beside("WHEEL"), direct_url)
        } else {
            (text::of(path.file_stem()?), text::of(path.file_stem()?), None)
        };
        let mut parts = stem.split('-');
        let (name, version) = (package_name(parts.next()?), parts.next()?.to_owned());
        let came_as_a_wheel = direct_url.as_ref().is_some_and(|direct| direct.url.ends_with(".whl"));
        let has_local_tag = tags.contains("-linux_") || tags.contains("-win_");
        let may_be_built_here = !came_as_a_wheel && (has_local_tag || direct_url.is_some());
        Some(Self { name, version, may_be_built_here, direct_url, is_new: true, path: path.to_owned() })
    }

    /// Whether the command has made the product, or asks for it and has found it in place.
    pub fn is_result_of(&self, command: &PythonCommand) -> bool {
        let is_asked_for = match command.goal {
            Goal::Install => command.requirements.packages.iter().any(|wanted| self.is(wanted)),
            Goal::Sync => self.may_be_built_here,
            Goal::Wheels => false,
        };
        // PyTorch has a check of its own, and it and NVIDIA's libraries are gigabytes.
        (self.is_new || is_asked_for) && self.name != "torch" && !self.name.starts_with("nvidia-")
    }

    pub fn is(&self, wanted: &Package) -> bool {
        match wanted {
            Package::Name(name) => *name == self.name,
            Package::Project(folder) => self.local_source().is_some_and(|source| source == *folder),
            Package::Address(typed) => self.direct_url.as_ref().is_some_and(|direct| {
                let last_part = direct.url.rsplit('/').next().unwrap_or_default().trim_end_matches(".git");
                typed.contains(last_part) && direct.subdirectory.as_ref().is_none_or(|folder| typed.contains(folder))
            }),
        }
    }

    pub fn local_source(&self) -> Option<PathBuf> {
        let path = self.direct_url.as_ref()?.url.strip_prefix(if cfg!(windows) { "file:///" } else { "file://" })?;
        dunce::canonicalize(text::os_string(&percent_decode_str(path).collect::<Vec<_>>())).ok()
    }

    pub fn is_editable(&self) -> bool {
        self.direct_url.as_ref().and_then(|direct| direct.dir_info.as_ref()).is_some_and(|folder| folder.editable)
    }

    /// What the package's metadata asks of PyTorch.
    pub fn limit(&self) -> Limit {
        let in_wheel = || {
            let mut wheel = zip::ZipArchive::new(File::open(&self.path).ok()?).ok()?;
            let name = wheel.file_names().flatten().find(|name| name.ends_with(".dist-info/METADATA"))?.into_owned();
            io::read_to_string(wheel.by_name(&name).ok()?).ok()
        };
        let metadata = in_wheel().unwrap_or_else(|| read_text(self.path.with_file_name("METADATA")));
        let lines = metadata.lines().filter(|line| !line.contains("extra =="));
        Limit::among(lines.filter_map(|line| line.strip_prefix("Requires-Dist:")))
    }

    /// Whether a binary of the package names one of PyTorch's libraries or symbols.
    pub fn uses_pytorch(&self) -> bool {
        let Ok(signs) = AhoCorasick::new(["libtorch", "libc10", "torch_cpu.dll", "c10.dll", "N3c10", "N2at"]) else {
            return true;
        };
        let has_a_sign = |file: &mut dyn Read| signs.stream_find_iter(file).next().is_some_and(|found| found.is_ok());
        let Some(mut wheel) = File::open(&self.path).ok().and_then(|file| zip::ZipArchive::new(file).ok()) else {
            return self.binaries().iter().flat_map(File::open).any(|mut file| has_a_sign(&mut file));
        };
        (0..wheel.len()).any(|at| {
            wheel
                .by_index(at)
                .is_ok_and(|mut file| file.name().is_ok_and(|name| is_a_binary(&name)) && has_a_sign(&mut file))
        })
    }

    /// The files that may hold compiled code.
    pub fn binaries(&self) -> Vec<PathBuf> {
        let Some(site) = self.path.ancestors().nth(2).filter(|_| self.path.ends_with("RECORD")) else {
            return vec![self.path.clone()];
        };
        let record = read_text(&self.path);
        let listed = record.lines().filter_map(|line| line.rsplitn(3, ',').nth(2));
        let mut files: Vec<PathBuf> = listed.map(|name| site.join(name.trim_matches('"'))).collect();
        files.extend(self.local_source().filter(|_| self.is_editable()).iter().flat_map(|source| files_in(source)));
        files.retain(|file| is_a_binary(&text::file_name(file)));
        files
    }
}

fn is_a_binary(name: &str) -> bool {
    [".so", ".pyd", ".dll"].iter().any(|ending| name.ends_with(ending)) || name.contains(".so.")
}

/// The files that an editable install can import, which leaves out build folders and environments.
pub fn files_in(project: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let may_be_imported = |entry: &walkdir::DirEntry| {
        let is_apart = entry.file_name() == "build" || entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_an_environment = || ["pyvenv.cfg", "conda-meta"].iter().any(|sign| entry.path().join(sign).exists());
        entry.depth() == 0 || !entry.file_type().is_dir() || !(is_apart || is_an_environment())
    };
    let entries = WalkDir::new(project).into_iter().filter_entry(may_be_imported);
    entries.take(MOST_ENTRIES).flatten().map(walkdir::DirEntry::into_path)
}
