//! The environment in which every build finds the prefix's nvcc.

use std::path::{Path, PathBuf};

use super::journal::Journal;
use crate::advice::Result;
use crate::settings::{self};
use crate::sys::Environment;
use crate::sys::platform::NVCC;
use crate::toolkit::build_variables::{self, CommandValue};
use crate::toolkit::is_compiler_cache;
use crate::toolkit::prefix::layout::{
    CLANGS_PREFIX, COMPILER_WRAPPERS, DLL_FOLDERS, SEARCH_HEADERS, SEARCH_LIBRARIES, STATIC_LIBRARIES, WRAPPERS,
};
use crate::toolkit::prefix::{Prefix, Ready, needs_quotes};
use crate::variables;

/// What `execvp` searches when there is no PATH.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// `base` must hold no earlier activation, so that activating twice changes nothing.
pub fn activate(ready: &Ready, cache_key: Option<&Path>, base: &Environment) -> Result<Journal> {
    let prefix = &ready.prefix;
    let mut journal = Journal::new(base.clone());

    if cfg!(unix) && base.get("PATH").is_none() {
        journal.replace("PATH", [prefix.bin().as_os_str(), DEFAULT_PATH.as_ref()].join(":".as_ref()));
    } else {
        let position = place_on_path(base);
        for folder in
            DLL_FOLDERS.map(|name| prefix.bin().join(name)).iter().filter(|folder| cfg!(windows) && folder.is_dir())
        {
            journal.insert("PATH", position, folder)?;
        }
        journal.insert("PATH", position, &prefix.bin())?;
    }
    for name in build_variables::all() {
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
    if cfg!(unix) {
        let wrappers = prefix.root.join(WRAPPERS);
        journal.insert("COMPILER_PATH", 0, &wrappers.join(CLANGS_PREFIX))?;
        journal.insert("COMPILER_PATH", 0, &wrappers)?;
    }
    if ready.record.extras.has_search_folders {
        if cfg!(unix) {
            add_search_folders(&mut journal, prefix)?;
            journal.insert("COMPILER_PATH", usize::MAX, &prefix.root.join(COMPILER_WRAPPERS))?;
        }
        // A Makefile's own default may work where a path that needs quotes would not.
        for name in build_variables::MAKEFILE_HOMES.into_iter().filter(|_| !needs_quotes(&prefix.root)) {
            if base.get_even_if_empty(name).is_none() {
                journal.replace(name, &prefix.root);
            }
        }
    }
    if let Some(key) = cache_key {
        journal.insert("CCACHE_EXTRAFILES", 0, key)?;
    }
    // Compiles run in other folders, some of which don't outlast the build.
    if let Some(Ok(log)) = settings::log_path(base).filter(|log| log.is_relative()).map(std::path::absolute) {
        journal.replace(variables::LOG, log);
    }
    Ok(journal)
}

/// Puts CUDA's files on the compiler's search paths. A build may hard-code a CUDA folder that doesn't exist, and nvcc
/// doesn't know of borrowed parts.
fn add_search_folders(journal: &mut Journal, prefix: &Prefix) -> Result<()> {
    // `CPATH` is avoided, since it goes ahead of a build's own `-isystem`, and exposes the headers to `-Werror`.
    for name in ["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"] {
        header_folders(prefix).iter().try_for_each(|folder| journal.insert(name, usize::MAX, folder))?;
    }
    library_folders(prefix).iter().try_for_each(|folder| journal.insert("LIBRARY_PATH", usize::MAX, folder))
}

/// CUDA 13 moved Thrust, CUB and libcu++ into a folder that only nvcc knows of.
pub(super) fn header_folders(prefix: &Prefix) -> Vec<PathBuf> {
    let headers = prefix.root.join(SEARCH_HEADERS);
    let moved = Some(headers.join("cccl")).filter(|folder| folder.is_dir());
    [headers].into_iter().chain(moved).collect()
}

pub(super) fn library_folders(prefix: &Prefix) -> [PathBuf; 2] {
    let libraries = prefix.root.join(SEARCH_LIBRARIES);
    [libraries.clone(), libraries.join("stubs")]
}

/// The prefix goes first on PATH, but behind a compiler cache named `nvcc`, which then calls us and keeps caching.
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
    if !build_variables::COMMANDS.contains(&name) {
        match value {
            // The other folders hold the parts that the one with nvcc lacks.
            Some(list) if build_variables::folders_in(name, &list).len() > 1 => {
                let separator = if list.as_encoded_bytes().contains(&b';') { ";" } else { ":" };
                journal.replace(name, [prefix.root.as_os_str(), &list].join(separator.as_ref()));
            }
            None if !build_variables::HOMES.contains(&name) => {}
            _ => journal.replace(name, &prefix.root),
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
