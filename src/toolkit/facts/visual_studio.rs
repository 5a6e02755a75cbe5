//! The MSVC toolsets on the machine, and the folders that each one works with.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use find_msvc_tools::{Env, EnvGetter, Tool, find_tool_with_env};

use crate::cuda::Msvc;
use crate::resolve::Toolset;
use crate::sys::{Environment, glob, text};

const COMPILER: &str = "cl.exe";
const PROGRAM_FOLDERS: [&str; 2] = ["ProgramFiles", "ProgramFiles(x86)"];

/// The only variables that the search sees, so that a developer prompt has no say in it.
struct SearchVariables(Vec<(&'static str, OsString)>);

impl EnvGetter for SearchVariables {
    fn get_env(&self, name: &'static str) -> Option<Env> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| Env::Owned(value.clone()))
    }
}

impl SearchVariables {
    fn compiler(&self) -> Option<Tool> {
        find_tool_with_env("x64", COMPILER, self)
    }
}

impl Toolset {
    pub fn at(folder: &Path) -> Option<Self> {
        let version = Msvc::parse(&text::of(folder.file_name()?))?;
        Some(Self { version, folder: folder.to_owned() })
    }

    /// A compiler lies in `bin\Hostx64\x64`, or the like.
    fn of_compiler(program: &Path) -> Option<Self> {
        Self::at(program.ancestors().nth(4)?)
    }

    pub fn on_path(environment: &Environment) -> Option<Self> {
        Self::of_compiler(&environment.find_program(COMPILER)?)
    }

    /// The toolset that setuptools, CMake and MSBuild take by themselves: the default of the newest Visual Studio.
    pub fn default_one(environment: &Environment) -> Option<Self> {
        let folders = PROGRAM_FOLDERS.into_iter().filter_map(|name| Some((name, environment.get(name)?)));
        Self::of_compiler(SearchVariables(folders.collect()).compiler()?.path())
    }

    pub fn visual_studio(&self) -> &Path {
        self.folder.ancestors().nth(4).unwrap_or(&self.folder)
    }

    pub fn full_version(&self) -> OsString {
        self.folder.file_name().unwrap_or_default().to_owned()
    }

    /// Every toolset of the same Visual Studio.
    pub fn siblings(&self) -> Vec<Self> {
        glob(self.visual_studio(), "VC/Tools/MSVC/*").iter().filter_map(|folder| Self::at(folder)).collect()
    }

    /// `PATH`, `INCLUDE` and `LIB`, each with the folders that a developer prompt for x64 puts first. `None` where
    /// the toolset has no compiler for x64, or the machine has no Windows SDK.
    pub fn search_folders(&self) -> Option<Vec<(String, Vec<PathBuf>)>> {
        // The crate keeps to one Visual Studio only when it is asked from that one's prompt for another processor.
        let question = SearchVariables(vec![
            ("VSCMD_ARG_TGT_ARCH", "x86".into()),
            ("VSINSTALLDIR", self.visual_studio().into()),
            ("VCINSTALLDIR", self.visual_studio().join("VC").into()),
            ("VCToolsVersion", self.full_version()),
        ]);
        let folders = |list: &OsString| std::env::split_paths(list).filter(|folder| folder.is_absolute()).collect();
        Some(question.compiler()?.env().into_iter().map(|(name, list)| (text::of(name), folders(list))).collect())
    }
}

/// The build's own toolset comes first, then the newest. The list is empty where PATH has a `cl.exe` that belongs to no
/// toolset, such as a compiler cache, since its user has set things up.
pub fn toolsets(environment: &Environment) -> Vec<Toolset> {
    if !cfg!(windows) {
        return Vec::new();
    }
    let on_path = Toolset::on_path(environment);
    if on_path.is_none() && has_compiler_on_path(environment) {
        return Vec::new();
    }
    let known: Vec<Toolset> = on_path.iter().cloned().chain(Toolset::default_one(environment)).collect();
    let in_usual_places = PROGRAM_FOLDERS
        .into_iter()
        .filter_map(|name| environment.absolute_path(name))
        .flat_map(|programs| glob(&programs, "Microsoft Visual Studio/*/*/VC/Tools/MSVC/*"))
        .filter_map(|folder| Toolset::at(&folder));
    let mut others: Vec<Toolset> = known.iter().flat_map(Toolset::siblings).chain(in_usual_places).collect();
    others.sort_by_key(|toolset| Reverse(toolset.version));

    let mut all: Vec<Toolset> = Vec::new();
    for toolset in known.into_iter().chain(others) {
        let is_usable = || on_path.as_ref() == Some(&toolset) || toolset.search_folders().is_some();
        if !all.iter().any(|other| other.full_version() == toolset.full_version()) && is_usable() {
            all.push(toolset);
        }
    }
    all
}

pub fn has_compiler_on_path(environment: &Environment) -> bool {
    environment.find_program(COMPILER).is_some()
}
