//! This process's environment, with the changes that a child or a shell is to get.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// `None` unsets.
    changes: BTreeMap<&'static str, Option<OsString>>,
}

impl Environment {
    pub fn get_even_if_empty(&self, name: &str) -> Option<OsString> {
        self.changes.get(name).cloned().unwrap_or_else(|| std::env::var_os(name))
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        self.get_even_if_empty(name).filter(|value| !value.is_empty())
    }

    /// The entries of a list like PATH.
    pub fn entries(&self, name: &str) -> Vec<PathBuf> {
        self.get(name).map(|list| std::env::split_paths(&list).collect()).unwrap_or_default()
    }

    /// PATH, less the entries that depend on the working folder. A project must not be able to
    /// plant a compiler there.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> + use<> {
        self.entries("PATH").into_iter().filter(|folder| folder.is_absolute())
    }

    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let folders = std::env::join_paths(self.search_path()).ok()?;
        which::which_in_global(name, Some(folders)).ok()?.next()
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.changes.insert(name, Some(value.into()));
    }

    pub fn unset(&mut self, name: &'static str) {
        self.changes.insert(name, None);
    }

    pub fn changes(&self) -> impl Iterator<Item = (&'static str, Option<&OsString>)> {
        self.changes.iter().map(|(name, value)| (*name, value.as_ref()))
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in self.changes() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
