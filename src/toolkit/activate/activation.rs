//! The prefix, the variables and the command as they will be run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::advice::{Error, Result};
use crate::cuda::{Part, Release};
use crate::report::{self, Preparation};
use crate::rewrite::nvcc::Toolkit;
use crate::settings;
use crate::sys::Environment;
use crate::sys::platform::NVCC;
use crate::sys::text::{self, Packed};
use crate::toolkit::build_variables::{self, CommandValue};
use crate::toolkit::contents::parts_of;
use crate::toolkit::facts::candidate::Candidate;
use crate::toolkit::host::HostCompilers;
use crate::toolkit::is_compiler_cache;
use crate::toolkit::prefix::layout::{
    CLANGS_PREFIX, COMPILER_WRAPPERS, DLL_FOLDERS, SEARCH_HEADERS, SEARCH_LIBRARIES, STATIC_LIBRARIES, WRAPPERS,
};
use crate::toolkit::prefix::{ClangsToolkit, Prefix, Ready, Record, needs_quotes};
use crate::toolkit::undo::{self, Step};
use crate::variables;

/// What `execvp` searches when there is no PATH.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// The environment in which every build finds the prefix's nvcc. Each change is noted, so that it can be taken back.
pub struct Activation {
    pub prefix: Prefix,
    pub record: Record,
    pub toolkit: Toolkit,
    /// The toolkit is our own choice, and not the one that the build would have used.
    pub is_switched: bool,
    /// The release of the build's own toolkit, where we have chosen another.
    pub passed_over: Option<Release>,
    pub environment: Environment,
    /// The build tool's words. There are none for a shell.
    pub command: Vec<OsString>,
    /// What was changed for the whole build, and is yet to be said and logged.
    pub changes: Vec<Preparation>,
    steps: Vec<(String, Step)>,
}

impl Activation {
    /// `base` must hold no earlier activation, so that activating twice changes nothing.
    pub fn new(ready: Ready, cache_key: Option<&Path>, base: &Environment) -> Result<Self> {
        let clang = ClangsToolkit::stand_in(&ready, base);
        let Ready { prefix, record, toolkit } = ready;
        let (is_switched, passed_over, command, changes, steps) = Default::default();
        let environment = base.clone();
        let mut activation =
            Self { prefix, record, toolkit, is_switched, passed_over, environment, command, changes, steps };
        activation.lead_to_our_nvcc()?;
        if let Some(clang) = &clang {
            activation.insert("PATH", place_on_path(base), &clang.programs())?;
        }
        activation.add_search_paths(clang.as_ref())?;
        if let Some(key) = cache_key {
            activation.insert("CCACHE_EXTRAFILES", 0, key)?;
        }
        // Compiles run in other folders, some of which don't outlast the build.
        if let Some(Ok(log)) = settings::log_path(base).filter(|log| log.is_relative()).map(std::path::absolute) {
            activation.replace(variables::LOG, log);
        }
        Ok(activation)
    }

    fn lead_to_our_nvcc(&mut self) -> Result<()> {
        let (prefix, base) = (self.prefix.clone(), self.environment.clone());
        if cfg!(unix) && base.get("PATH").is_none() {
            self.replace("PATH", [prefix.bin().as_os_str(), DEFAULT_PATH.as_ref()].join(":".as_ref()));
        } else {
            let position = place_on_path(&base);
            let dll_folders = DLL_FOLDERS.map(|name| prefix.bin().join(name));
            for folder in dll_folders.iter().filter(|folder| cfg!(windows) && folder.is_dir()) {
                self.insert("PATH", position, folder)?;
            }
            self.insert("PATH", position, &prefix.bin())?;
        }
        for name in build_variables::all() {
            redirect(self, name, &prefix);
        }
        if base.get("CCACHE_PATH").is_some() {
            self.insert("CCACHE_PATH", 0, &prefix.bin())?;
        }
        // CMake searches these before PATH.
        if base.entries("CMAKE_PREFIX_PATH").iter().any(|folder| folder.join("bin").join(NVCC).is_file()) {
            self.insert("CMAKE_PREFIX_PATH", 0, &prefix.root)?;
        }
        Ok(())
    }

    /// A build may hard-code a CUDA folder that doesn't exist, and nvcc doesn't know of borrowed parts.
    /// `shims/cmake/project_hook.cmake` gives a later plain build the same paths, and a test holds the two together.
    fn add_search_paths(&mut self, clang: Option<&ClangsToolkit>) -> Result<()> {
        let (root, has_search_folders) = (self.prefix.root.clone(), self.record.extras.has_search_folders);
        if self.record.needs_library_path {
            self.insert("LIBRARY_PATH", usize::MAX, &root.join(STATIC_LIBRARIES))?;
        }
        if cfg!(unix) {
            self.insert("COMPILER_PATH", 0, &root.join(WRAPPERS).join(CLANGS_PREFIX))?;
            self.insert("COMPILER_PATH", 0, &root.join(WRAPPERS))?;
        }
        if cfg!(unix) && has_search_folders {
            // `CPATH` is avoided, since it goes ahead of a build's own `-isystem`, and exposes the headers to `-Werror`.
            for folder in self.header_folders() {
                self.insert("C_INCLUDE_PATH", usize::MAX, &folder)?;
                let for_cpp = clang.map_or(folder.clone(), |clang| clang.in_place_of(folder));
                self.insert("CPLUS_INCLUDE_PATH", usize::MAX, &for_cpp)?;
            }
            self.library_folders().iter().try_for_each(|folder| self.insert("LIBRARY_PATH", usize::MAX, folder))?;
            self.insert("COMPILER_PATH", usize::MAX, &root.join(COMPILER_WRAPPERS))?;
        }
        // A Makefile's own default may work where a path that needs quotes would not.
        for name in build_variables::MAKEFILE_HOMES.into_iter().filter(|_| has_search_folders && !needs_quotes(&root)) {
            if self.environment.get_even_if_empty(name).is_none() {
                self.replace(name, &root);
            }
        }
        Ok(())
    }

    /// CUDA 13 moved Thrust, CUB and libcu++ into a folder that only nvcc knows of.
    pub fn header_folders(&self) -> Vec<PathBuf> {
        let headers = self.prefix.root.join(SEARCH_HEADERS);
        let moved = Some(headers.join("cccl")).filter(|folder| folder.is_dir());
        [headers].into_iter().chain(moved).collect()
    }

    pub fn library_folders(&self) -> [PathBuf; 2] {
        let libraries = self.prefix.root.join(SEARCH_LIBRARIES);
        [libraries.clone(), libraries.join("stubs")]
    }

    pub fn host_compilers(&self) -> HostCompilers<'_> {
        HostCompilers { nvcc: self.record.compiler(), release: self.toolkit.release, environment: &self.environment }
    }

    pub fn has(&self, part: Part) -> bool {
        self.record.extras.borrowed.iter().any(|files| files.part == part)
            || parts_of(&self.record.program()).contains(&part)
    }

    pub fn is_auto(&self) -> bool {
        settings::is_under_auto(&self.environment)
    }

    /// Whether this nvcc, or the one behind this shim, is of the active toolkit.
    pub fn has_toolkit_of(&self, nvcc: &Path) -> bool {
        let compiler = Candidate::at(nvcc, &self.environment).compiler().ok().flatten();
        compiler.is_some_and(|compiler| compiler.identity() == self.record.compiler().identity())
    }

    /// Whether the prefix's path can stand in a build folder's flags. nvcc splits the value of `-Xcompiler` at a comma,
    /// and hands it to a shell.
    pub fn can_be_kept_in_a_build_folder(&self) -> bool {
        cfg!(unix) && !needs_quotes(&self.prefix.root) && !text::of(&self.prefix.root).contains(',')
    }

    /// The build tool with its arguments, for asking it a question.
    pub fn tool(&self) -> Command {
        let mut words = self.command.iter();
        let mut tool = self.finished().command(words.next().cloned().unwrap_or_default());
        tool.args(words);
        tool
    }

    pub fn log(&self, changes: &[Preparation]) {
        report::log_preparations(changes, &self.toolkit, &self.environment);
    }

    pub fn replace(&mut self, name: &str, value: impl Into<OsString>) {
        let value = value.into();
        let before = self.environment.get_even_if_empty(name).map(Packed);
        self.steps.push((name.to_owned(), Step::Replaced { ours: text::digest(&value), before }));
        self.environment.set(name, value);
    }

    /// Unsets a variable that was unset before the activation.
    pub fn take_back_if_new(&mut self, name: &str) {
        let is_its_start =
            |(other, step): &(String, Step)| other == name && matches!(step, Step::Replaced { before: None, .. });
        if self.steps.iter().any(is_its_start) {
            self.steps.retain(|(other, _)| other != name);
            self.environment.unset(name);
        }
    }

    pub fn insert(&mut self, name: &str, position: usize, entry: &Path) -> Result<()> {
        let mut entries = self.environment.entries(name);
        entries.insert(position.min(entries.len()), entry.to_owned());
        let list = std::env::join_paths(&entries).map_err(|cause| {
            Error::new(format!("{} can't go on {name}: {cause}", text::of(entry)))
                .hint("set XDG_DATA_HOME to a folder with a plainer name")
        })?;
        // Undo removes a list that we began as a whole, so its digest must follow each new entry.
        let began = self.steps.iter_mut().find(|(other, step)| other == name && matches!(step, Step::Replaced { .. }));
        if let Some((_, Step::Replaced { ours, .. })) = began {
            *ours = text::digest(&list);
        }
        if entries.len() == 1 {
            self.replace(name, list);
        } else {
            self.environment.set(name, list);
        }
        self.steps.push((name.to_owned(), Step::Inserted(Packed::new(entry))));
        Ok(())
    }

    /// The variables that the command or the shell gets.
    pub fn finished(&self) -> Environment {
        let mut environment = self.environment.clone();
        undo::remember(&self.steps, &mut environment);
        environment
    }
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

fn redirect(activation: &mut Activation, name: &'static str, prefix: &Prefix) {
    let value = activation.environment.get(name);
    if !build_variables::COMMANDS.contains(&name) {
        match value {
            // The other folders hold the parts that the one with nvcc lacks.
            Some(list) if build_variables::folders_in(name, &list).len() > 1 => {
                let separator = if list.as_encoded_bytes().contains(&b';') { ";" } else { ":" };
                activation.replace(name, [prefix.root.as_os_str(), &list].join(separator.as_ref()));
            }
            None if !build_variables::HOMES.contains(&name) => {}
            _ => activation.replace(name, &prefix.root),
        }
        return;
    }
    match value.map(|value| CommandValue::parse(&value)) {
        Some(Some(command)) if !is_compiler_cache(&command.nvcc, &activation.environment) => {
            activation.replace(name, command.with_nvcc(&prefix.shim()));
        }
        // CMake has other places to look before PATH. Setting the others would override the
        // flags in a Makefile's `NVCC ?= nvcc -flags`.
        None if name == "CUDACXX" => activation.replace(name, prefix.shim()),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cmakes_hook_names_each_search_folder_of_an_activation() {
        let hook = include_str!("../../../shims/cmake/project_hook.cmake").replace("${search}", "search");
        let clangs = format!("{WRAPPERS}/{CLANGS_PREFIX}");
        for folder in [WRAPPERS, &clangs, COMPILER_WRAPPERS, SEARCH_HEADERS, SEARCH_LIBRARIES] {
            assert!(hook.contains(folder), "{folder}");
        }
    }
}
