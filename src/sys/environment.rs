//! A set of environment variables, with the changes that a child or a shell is to get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

/// The default is empty. Only `main` takes the process's own, and everything else is handed one.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    inherited: Rc<Vec<(OsString, OsString)>>,
    /// The home folder: `HOME`, or the user database's where that is unset.
    home: Option<PathBuf>,
    /// A value of `None` unsets the variable.
    changes: BTreeMap<String, Option<OsString>>,
    pub(super) is_read_only: bool,
}

impl Environment {
    pub fn of_this_process() -> Self {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        Self { inherited: Rc::new(std::env::vars_os().collect()), home, ..Self::default() }
    }

    /// The same variables, for a command that promises to change nothing. It adds nothing to the cache of answers.
    pub fn read_only(&self) -> Self {
        Self { is_read_only: true, ..self.clone() }
    }

    pub fn get_even_if_empty(&self, name: &str) -> Option<OsString> {
        if let Some(changed) = self.changes.get(name) {
            return changed.clone();
        }
        let (_, value) = self.inherited.iter().find(|(other, _)| is_same_name(other, name))?;
        Some(value.clone())
    }

    pub fn get(&self, name: &str) -> Option<OsString> {
        self.get_even_if_empty(name).filter(|value| !value.is_empty())
    }

    /// A value that another of our processes has left in a variable.
    pub fn json<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(self.get(name)?.as_encoded_bytes()).ok()
    }

    /// A variable that names a folder, unless that depends on the working folder.
    pub fn absolute_path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// Every variable that is set.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        let is_changed = |name: &OsStr| self.changes.keys().any(|changed| is_same_name(name, changed));
        let kept = self.inherited.iter().filter(move |(name, _)| !is_changed(name));
        let set = self.changes().filter_map(|(name, value)| Some((name.as_ref(), value?)));
        kept.map(|(name, value)| (name.as_os_str(), value.as_os_str())).chain(set)
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.home.clone()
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

    /// Each program of this name on the search path, in order.
    pub fn programs_named(&self, name: impl Into<OsString>) -> impl Iterator<Item = PathBuf> {
        let folders = std::env::join_paths(self.search_path()).ok();
        which::which_in_global(name.into(), folders.or_else(|| Some(OsString::new()))).into_iter().flatten()
    }

    pub fn find_program(&self, name: impl Into<OsString>) -> Option<PathBuf> {
        self.programs_named(name).next()
    }

    /// Whether the program exists at this path, or on PATH.
    pub fn has_program(&self, name: &OsStr) -> bool {
        std::path::Path::new(name).exists() || self.find_program(name).is_some()
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.changes.insert(name.to_owned(), Some(value.into()));
    }

    /// Puts a folder at the end of a list like PATH. False where the list can't hold its name.
    pub fn append(&mut self, name: &str, folder: &std::path::Path) -> bool {
        let list = std::env::join_paths(self.entries(name).iter().map(PathBuf::as_path).chain([folder]));
        list.map(|list| self.set(name, list)).is_ok()
    }

    pub fn unset(&mut self, name: &str) {
        self.changes.insert(name.to_owned(), None);
    }

    pub fn changes(&self) -> impl Iterator<Item = (&str, Option<&OsStr>)> {
        self.changes.iter().map(|(name, value)| (name.as_str(), value.as_deref()))
    }

    /// A child that gets these variables and no others.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables());
        command
    }

    /// The program that takes this process's place. With no changes, even the variables' order stays.
    pub(super) fn successor(&self, program: impl AsRef<OsStr>) -> Command {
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

fn is_same_name(name: &OsStr, other: &str) -> bool {
    if cfg!(windows) { name.eq_ignore_ascii_case(other) } else { name == other }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_comes_from_the_process_unasked() {
        assert!(Environment::of_this_process().get("PATH").is_some());
        let mut environment = Environment::default();
        assert_eq!((environment.get("PATH"), environment.home(), environment.find_program("sh")), (None, None, None));
        environment.set("ONLY", "this");
        #[cfg(unix)]
        assert_eq!(environment.command("/usr/bin/env").output().unwrap().stdout, b"ONLY=this\n");
    }
}
