//! The environment in which every build finds the prefix's nvcc.

use std::path::Path;

use super::undo::{Journal, deactivated};
use super::{Prefix, Ready};
use crate::environment::Environment;
use crate::error::Result;
use crate::platform::NVCC;
use crate::settings::{self, LOG_VARIABLE, NVCC_VARIABLE};
use crate::text;
use crate::toolkit::find::{Found, Origin, Sighting, named_by, on_path};
use crate::toolkit::layout::{DLL_FOLDERS, STATIC_LIBRARIES};
use crate::toolkit::variables::{self, CommandValue};
use crate::toolkit::{Compiler, is_compiler_cache};

/// What `execvp` searches when there is no PATH.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// Any earlier activation is undone first, so that doing this twice changes nothing.
pub fn activate(ready: &Ready, cache_key: Option<&Path>, current: &Environment) -> Result<Environment> {
    let prefix = &ready.prefix;
    let base = deactivated(current);
    let mut journal = Journal::new(base.clone());

    if cfg!(unix) && base.get("PATH").is_none() {
        journal.replace("PATH", [prefix.bin().as_os_str(), DEFAULT_PATH.as_ref()].join(":".as_ref()));
    } else {
        let position = place_on_path(&base);
        for folder in
            DLL_FOLDERS.map(|name| prefix.bin().join(name)).iter().filter(|folder| cfg!(windows) && folder.is_dir())
        {
            journal.insert("PATH", position, folder)?;
        }
        journal.insert("PATH", position, &prefix.bin())?;
    }
    for name in variables::all() {
        redirect(&mut journal, name, prefix);
    }
    if base.get("CCACHE_PATH").is_some() {
        journal.insert("CCACHE_PATH", 0, &prefix.bin())?;
    }
    // CMake searches these before PATH.
    if base.entries("CMAKE_PREFIX_PATH").iter().any(|folder| folder.join("bin").join(NVCC).is_file()) {
        journal.insert("CMAKE_PREFIX_PATH", 0, &prefix.root)?;
    }
    if ready.record.needs_library_path {
        journal.insert("LIBRARY_PATH", usize::MAX, &prefix.root.join(STATIC_LIBRARIES))?;
    }
    if let Some(key) = cache_key {
        journal.insert("CCACHE_EXTRAFILES", 0, key)?;
    }
    // Compiles run in other folders, some of which don't outlast the build.
    if let Some(Ok(log)) = settings::log_path(&base).filter(|log| log.is_relative()).map(std::path::absolute) {
        journal.replace(LOG_VARIABLE, log);
    }
    Ok(journal.finish())
}

/// First, but behind a compiler cache that had the name `nvcc`: it calls us, and keeps caching.
fn place_on_path(environment: &Environment) -> usize {
    let entries = environment.entries("PATH");
    let holders =
        entries.iter().enumerate().map(|(index, folder)| (index, folder.join(NVCC))).filter(|(_, nvcc)| nvcc.is_file());
    let caches = holders.take_while(|(_, nvcc)| nvcc.is_absolute() && is_compiler_cache(nvcc, environment));
    let behind_caches = caches.last().map_or(0, |(index, _)| index + 1);
    // A relative entry ahead of us could hold an nvcc in another working folder.
    entries.iter().take(behind_caches).position(|folder| folder.is_relative()).map_or(behind_caches, |_| 0)
}

fn redirect(journal: &mut Journal, name: &'static str, prefix: &Prefix) {
    let value = journal.environment.get(name);
    if !variables::COMMANDS.contains(&name) {
        if value.is_some() || variables::HOMES.contains(&name) {
            journal.replace(name, &prefix.root);
        }
        return;
    }
    match value.map(|value| CommandValue::parse(&value)) {
        Some(Some(command)) if !is_compiler_cache(&command.nvcc, &journal.environment) => {
            journal.replace(name, command.with_nvcc(&prefix.shim()));
        }
        // CMake has other places to look before PATH. Setting the others would override the
        // flags in a Makefile's `NVCC ?= nvcc -flags`.
        None if name == "CUDACXX" => journal.replace(name, prefix.shim()),
        _ => {}
    }
}

/// A sentence for each value of the user's that activation replaces without honouring, or can't replace.
pub fn conflicts(chosen: &Found, environment: &Environment) -> Vec<String> {
    let using = format!("using {}, from {}", text::of(&chosen.compiler.path), chosen.origin);
    let differs = |shown: &str, other: Compiler| {
        let advice = format!("to use it instead, pass --nvcc {}", text::quoted(&other.path));
        (other.identity() != chosen.compiler.identity()).then(|| format!("{shown} conflicts: {using}; {advice}"))
    };
    let conflict = |name: &'static str| {
        let value = environment.get(name)?;
        let shown = format!("{name}={}", text::quoted(&value));
        if variables::COMMANDS.contains(&name) && CommandValue::parse(&value).is_none() {
            return Some(format!("{shown} is not nvcc, so it stays, and builds that read it may go around the shim"));
        }
        match Sighting::at(&named_by(name, environment)?, environment) {
            Sighting::Shim | Sighting::Cache => None,
            sighting => match sighting.compiler().ok().flatten() {
                Some(other) => differs(&shown, other),
                None => Some(format!("{shown} leads to no nvcc: {using}")),
            },
        }
    };
    // CMake and Meson take the nvcc on PATH, whatever CUDA_HOME says.
    let is_users_choice = matches!(chosen.origin, Origin::Flag | Origin::Variable(NVCC_VARIABLE));
    let first_on_path = || {
        let mut sightings = on_path(environment).map(|nvcc| Sighting::at(&nvcc, environment));
        match sightings.find(|sighting| matches!(sighting, Sighting::Compiler(_) | Sighting::Prefix(_)))? {
            Sighting::Compiler(other) => differs(&format!("{}, which is first on PATH,", text::of(&other.path)), other),
            _ => None,
        }
    };
    let on_path = if is_users_choice || chosen.origin == Origin::Path { None } else { first_on_path() };
    variables::all().filter_map(conflict).chain(on_path).collect()
}
