//! Every toolkit on the machine, for hints and for `doctor`.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::find::{Sighting, named_by, on_path};
use super::{Chain, Compiler, Toolkit, probe, variables};
use crate::environment::Environment;
use crate::text;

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
        std::env::vars_os().filter(|(name, _)| text::of(name).to_ascii_uppercase().starts_with("CUDA_PATH_V"));
    let program_files =
        environment.get("ProgramFiles").map(|folder| expand(folder.as_ref(), "NVIDIA GPU Computing Toolkit/CUDA/v*"));
    let installed =
        program_files.into_iter().flatten().map(|folder| (folder.file_name().unwrap_or_default().to_owned(), folder));
    let conda =
        environment.get("CONDA_PREFIX").map(PathBuf::from).into_iter().flat_map(|root| [root.join("Library"), root]);
    newest_first(versioned.map(|(name, folder)| (name, folder.into())).collect())
        .chain(newest_first(installed.collect()))
        .chain(conda)
        .collect()
}

/// Those that answer a probe, newest first.
pub fn toolkits(environment: &Environment) -> Vec<Toolkit> {
    // A shim behind a wrapper would search again for each wrapper that is probed here.
    if !Chain::read(environment).is_empty() {
        return Vec::new();
    }
    probed(compilers(environment), environment)
}

pub fn probed(compilers: impl IntoIterator<Item = Compiler>, environment: &Environment) -> Vec<Toolkit> {
    let mut toolkits: Vec<_> =
        compilers.into_iter().filter_map(|compiler| probe(&compiler, environment).ok()).collect();
    toolkits.sort_by_key(|toolkit| Reverse(toolkit.version.clone()));
    toolkits
}

pub fn compilers(environment: &Environment) -> Vec<Compiler> {
    let named = variables::all().filter_map(|name| named_by(name, environment));
    let system = SYSTEM_FOLDERS.into_iter().flat_map(|pattern| expand(Path::new("/"), pattern));
    let in_environments = environment_roots(environment)
        .into_iter()
        .flat_map(|root| FOLDERS_IN_ENVIRONMENT.map(|pattern| expand(&root, pattern)))
        .flatten();
    let homes = usual_places(environment).into_iter().chain(system).chain(in_environments);
    let places =
        named.chain(on_path(environment)).chain(homes.map(|home| home.join("bin").join(crate::platform::NVCC)));

    let mut compilers: Vec<Compiler> = Vec::new();
    for compiler in places.filter_map(|place| Sighting::at(&place, environment).compiler().ok().flatten()) {
        if !compilers.iter().any(|known| known.identity() == compiler.identity()) {
            compilers.push(compiler);
        }
    }
    compilers
}

fn environment_roots(environment: &Environment) -> Vec<PathBuf> {
    let variable = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut installations: Vec<PathBuf> =
        ["CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "VIRTUAL_ENV"].into_iter().filter_map(variable).collect();
    installations.extend(variable("CONDA_EXE").and_then(|conda| Some(conda.parent()?.parent()?.to_owned())));
    installations.extend(environment.search_path().filter_map(|folder| Some(folder.parent()?.to_owned())));
    if let Some(home) = std::env::home_dir().filter(|home| home.is_absolute()) {
        installations.extend(FOLDERS_IN_HOME.into_iter().flat_map(|pattern| expand(&home, pattern)));
        installations.push(home.join(".local"));
        let listed = fs::read(home.join(".conda").join("environments.txt")).unwrap_or_default();
        let listed = listed.split(|byte| *byte == b'\n').map(|line| PathBuf::from(text::os_string(line.trim_ascii())));
        installations.extend(listed.filter(|root| root.is_absolute()));
    }
    let named_environments: Vec<_> = installations.iter().flat_map(|root| expand(root, "envs/*")).collect();
    [installations, named_environments].concat()
}

/// The paths that match, where a part of `pattern` may end in `*`. The base is never a pattern.
pub fn expand(base: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split_terminator('/').fold(vec![base.to_owned()], |folders, part| match part.strip_suffix('*') {
        None => folders.into_iter().map(|folder| folder.join(part)).collect(),
        Some(start) => {
            let entries = folders.into_iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
            let matching = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
            let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
            paths.sort();
            paths
        }
    })
}
