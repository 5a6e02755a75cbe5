//! Every toolkit on the machine.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::candidate::{Candidate, named_by, on_path};
use super::{downloads, search_path};
use crate::advice::Result;
use crate::resolve::{FoundBy, Installed};
use crate::rewrite::nvcc::Toolkit;
use crate::sys::{Environment, glob, text};
use crate::toolkit::contents::{
    FETCHED_MARKER, RUNTIME_HEADER, headers_release, parts_of, release_of_headers_in, root_of,
};
use crate::toolkit::{Chain, Compiler, build_variables, locate_behind_wrapper, probe_once};

pub const USUAL_PLACES: &str =
    if cfg!(windows) { "CUDA_PATH_V*, Program Files and conda's Library" } else { "/usr/local/cuda" };

const SYSTEM_FOLDERS: [&str; 6] =
    ["usr/local/cuda*", "opt/*", "opt/cuda/*", "opt/*/cuda*", "opt/nvidia/hpc_sdk/*/*/cuda/*", "opt/*/envs/*"];
const FOLDERS_IN_HOME: [&str; 7] =
    ["cuda*", "anaconda*", "miniconda*", "miniforge*", "mambaforge*", "micromamba", ".conda"];
/// Below the root of a Python or conda environment.
const FOLDERS_IN_ENVIRONMENT: [&str; 5] = [
    "",
    "Library",
    "lib/python*/site-packages/nvidia/*",
    "lib/python*/dist-packages/nvidia/*",
    "Lib/site-packages/nvidia/*",
];

impl Installed {
    pub fn inspect(compiler: Compiler, found_by: Option<FoundBy>, environment: &Environment) -> Result<Self> {
        let toolkit = probe_once(&compiler, environment)?;
        let program = compiler.program.clone().or_else(|| locate_behind_wrapper(&compiler, environment));
        let is_fetched = root_of(compiler.identity()).join(FETCHED_MARKER).is_file();
        let on_search_path = || release_of_headers_in(&search_path::folder_with(RUNTIME_HEADER, environment)?);
        // The user's variables were set for the build's own toolkit, and for no other.
        let headers = program.as_deref().and_then(headers_release).or_else(|| found_by.and_then(|_| on_search_path()));
        let parts = parts_of(program.as_deref().unwrap_or(&compiler.path));
        Ok(Self { toolkit, program: compiler.program, headers, parts, found_by, is_fetched })
    }

    pub fn compiler(&self) -> Compiler {
        Compiler { path: self.toolkit.nvcc.clone(), program: self.program.clone() }
    }
}

/// The build's own toolkit first, then the newest. A toolkit that doesn't answer a probe is left out.
pub fn all(own: Option<Installed>, environment: &Environment) -> Vec<Installed> {
    let mut others = compilers(environment);
    others.retain(|other| own.as_ref().is_none_or(|own| own.compiler().identity() != other.identity()));
    let others = others.into_iter().flat_map(|compiler| Installed::inspect(compiler, None, environment));
    let mut all: Vec<_> = own.into_iter().chain(others).collect();
    all.sort_by_key(|installed| (installed.found_by.is_none(), Reverse(installed.toolkit.release.in_full())));
    all
}

/// Where builds look when nothing names a toolkit, best first.
pub fn usual_places(environment: &Environment) -> Vec<PathBuf> {
    if !cfg!(windows) {
        return vec![USUAL_PLACES.into()];
    }
    let newest_first = |mut named: Vec<(OsString, PathBuf)>| {
        let numbers = |name: &OsString| -> Vec<u32> {
            text::of(name).split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect()
        };
        named.sort_by_key(|(name, _)| Reverse(numbers(name)));
        named.into_iter().map(|(_, folder)| folder)
    };
    let versioned =
        environment.variables().filter(|(name, _)| text::of(name).to_ascii_uppercase().starts_with("CUDA_PATH_V"));
    let program_files =
        environment.get("ProgramFiles").map(|folder| glob(folder.as_ref(), "NVIDIA GPU Computing Toolkit/CUDA/v*"));
    let installed =
        program_files.into_iter().flatten().map(|folder| (folder.file_name().unwrap_or_default().to_owned(), folder));
    let conda =
        environment.get("CONDA_PREFIX").map(PathBuf::from).into_iter().flat_map(|root| [root.join("Library"), root]);
    newest_first(versioned.map(|(name, folder)| (name.into(), folder.into())).collect())
        .chain(newest_first(installed.collect()))
        .chain(conda)
        .collect()
}

/// The toolkits that answer a probe, newest first.
pub fn toolkits(environment: &Environment) -> Vec<Toolkit> {
    // A shim behind a wrapper would search again for each wrapper that is probed here.
    if !Chain::read(environment).is_empty() {
        return Vec::new();
    }
    all(None, &environment.read_only()).into_iter().map(|installed| installed.toolkit).collect()
}

fn compilers(environment: &Environment) -> Vec<Compiler> {
    let named = build_variables::all().filter_map(|name| named_by(name, environment));
    let system = SYSTEM_FOLDERS.into_iter().flat_map(|pattern| glob(Path::new("/"), pattern));
    let in_environments = environment_roots(environment)
        .into_iter()
        .flat_map(|root| FOLDERS_IN_ENVIRONMENT.map(|pattern| glob(&root, pattern)))
        .flatten();
    let homes = usual_places(environment).into_iter().chain(system).chain(in_environments);
    let homes = homes
        .filter(|home| !downloads::is_unfinished(home))
        .chain(downloads::list(environment).into_iter().map(|item| item.folder));
    let places =
        named.chain(on_path(environment)).chain(homes.map(|home| home.join("bin").join(crate::sys::platform::NVCC)));

    // Most places hold nothing, and one look tells that.
    let places = places.filter(|place| place.exists());

    let mut compilers: Vec<Compiler> = Vec::new();
    for compiler in places.filter_map(|place| Candidate::at(&place, environment).compiler().ok().flatten()) {
        if !compilers.iter().any(|known| known.identity() == compiler.identity()) {
            compilers.push(compiler);
        }
    }
    compilers
}

fn environment_roots(environment: &Environment) -> Vec<PathBuf> {
    let variable = |name| environment.absolute_path(name);
    let mut installations: Vec<PathBuf> =
        ["CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "VIRTUAL_ENV"].into_iter().filter_map(variable).collect();
    installations.extend(variable("CONDA_EXE").and_then(|conda| Some(conda.parent()?.parent()?.to_owned())));
    installations.extend(environment.search_path().filter_map(|folder| Some(folder.parent()?.to_owned())));
    if let Some(home) = environment.home() {
        installations.extend(FOLDERS_IN_HOME.into_iter().flat_map(|pattern| glob(&home, pattern)));
        installations.push(home.join(".local"));
        let listed = fs::read(home.join(".conda").join("environments.txt")).unwrap_or_default();
        let listed = listed.split(|byte| *byte == b'\n').map(|line| PathBuf::from(text::os_string(line.trim_ascii())));
        installations.extend(listed.filter(|root| root.is_absolute()));
    }
    installations.sort();
    installations.dedup();
    let named_environments: Vec<_> = installations.iter().flat_map(|root| glob(root, "envs/*")).collect();
    [installations, named_environments].concat()
}
