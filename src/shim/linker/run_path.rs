//! Decides the run path of a link: the folders in which its program looks for shared libraries.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::link_line::LinkLine;
use crate::sys::text;

/// A shared library of the prefix that a link takes.
#[derive(Debug)]
pub struct UsedLibrary {
    /// The library's real folder. `None` where it finds the libraries that it needs only through the prefix.
    pub real_folder: Option<PathBuf>,
    /// The real folder, or the prefix's where the real one would put other software's libraries ahead of the usual
    /// ones.
    pub folder_to_add: PathBuf,
}

#[derive(Debug, Default)]
pub struct RunPathNeeds {
    pub used: Vec<UsedLibrary>,
    /// The link's entries that are in the prefix, each with the folders that it stands for.
    pub in_prefix: Vec<(PathBuf, Vec<PathBuf>)>,
    pub is_in_meson_folder: bool,
    /// `LD_RUN_PATH`, which the linker takes for the run path only if it is given no `-rpath`.
    pub default: Option<OsString>,
}

impl RunPathNeeds {
    pub fn apply(&self, line: &LinkLine, arguments: &mut Vec<OsString>) {
        // CMake and Meson edit the run path when they install, and count on the text that they asked for. CMake pads a
        // run path that it will edit with colons.
        let is_padded = line.run_paths.iter().any(|run_path| run_path.value.as_encoded_bytes().ends_with(b":"));
        let is_edited_later = is_padded || self.is_in_meson_folder;
        if !is_edited_later && self.used.iter().all(|library| library.real_folder.is_some()) {
            let lasting = self.replace_the_prefix(line, arguments);
            let is_missing = |library: &&UsedLibrary| !lasting.iter().any(|entry| library.is_in(entry));
            arguments.extend(self.options_for(self.used.iter().filter(is_missing), line));
        } else {
            // Behind the padding, our folder would be installed after an empty entry, which means the working folder.
            let position = if is_padded { 0 } else { arguments.len() };
            arguments.splice(position..position, self.options_for(self.used.iter(), line));
        }
    }

    /// Puts the real folders in place of each entry in the prefix, and gives all the entries that result.
    fn replace_the_prefix(&self, line: &LinkLine, arguments: &mut Vec<OsString>) -> Vec<PathBuf> {
        let replace = |entry: PathBuf| match self.in_prefix.iter().find(|(ours, _)| *ours == entry) {
            Some((_, real)) => real.clone(),
            None => vec![entry],
        };
        let mut all = Vec::new();
        for run_path in line.run_paths.iter().rev() {
            let entries: Vec<PathBuf> = run_path.entries().flat_map(replace).collect();
            let argument = arguments[run_path.index].as_encoded_bytes();
            let mut replaced = text::os_string(&argument[..argument.len() - run_path.value.len()]);
            if entries.is_empty() {
                // An empty entry would mean the working folder, so the whole option goes.
                arguments.drain(run_path.index - usize::from(replaced.is_empty())..=run_path.index);
                continue;
            }
            replaced.push(entries.iter().map(|entry| entry.as_os_str()).collect::<Vec<_>>().join(OsStr::new(":")));
            arguments[run_path.index] = replaced;
            all.extend(entries);
        }
        all
    }

    fn options_for<'a>(&self, libraries: impl Iterator<Item = &'a UsedLibrary>, line: &LinkLine) -> Vec<OsString> {
        let mut values: Vec<OsString> = Vec::new();
        for folder in libraries.map(|library| library.folder_to_add.as_os_str()) {
            if !values.iter().any(|value| value == folder) {
                values.push(folder.to_owned());
            }
        }
        let default = self.default.clone().filter(|_| line.run_paths.is_empty() && !values.is_empty());
        default.into_iter().chain(values).flat_map(|value| ["-rpath".into(), value]).collect()
    }
}

impl UsedLibrary {
    fn is_in(&self, folder: &PathBuf) -> bool {
        self.real_folder.as_ref() == Some(folder) || self.folder_to_add == *folder
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mended(words: &str, needs: &RunPathNeeds) -> String {
        let mut arguments: Vec<OsString> = words.split(' ').map(OsString::from).collect();
        needs.apply(&LinkLine::read(&arguments), &mut arguments);
        text::list(arguments.iter().map(text::of), " ")
    }

    #[test]
    fn the_real_folder_comes_and_the_builds_own_entries_stay() {
        let mut needs = RunPathNeeds {
            used: vec![UsedLibrary { real_folder: Some("/real".into()), folder_to_add: "/real".into() }],
            in_prefix: vec![("/prefix".into(), vec!["/real".into(), "/wheel".into()])],
            default: Some("/default".into()),
            ..RunPathNeeds::default()
        };
        for (given, expected) in [
            ("a.o", "a.o -rpath /default -rpath /real"),
            ("-rpath $ORIGIN/", "-rpath $ORIGIN/ -rpath /real"),
            ("-rpath /real", "-rpath /real"),
            ("-rpath=/a:/prefix/:/b", "-rpath=/a:/real:/wheel:/b"),
            ("-rpath /prefix::", "-rpath /real -rpath /prefix::"),
        ] {
            assert_eq!(mended(given, &needs), expected);
        }
        needs.is_in_meson_folder = true;
        assert_eq!(mended("-rpath /prefix", &needs), "-rpath /prefix -rpath /real");
        needs = RunPathNeeds { in_prefix: vec![("/prefix".into(), Vec::new())], ..RunPathNeeds::default() };
        assert_eq!(mended("-rpath /prefix a.o -rpath=/prefix -rpath /prefix:/a", &needs), "a.o -rpath /a");
        assert_eq!(mended("a.o", &needs), "a.o");
    }
}
