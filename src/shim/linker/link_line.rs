//! Reads a linker's arguments: the response files of the GNU tools, and what is said about shared libraries.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::sys::text;

#[derive(Debug, Default)]
pub struct LinkLine {
    /// Each `-L`. They all count for every `-l`, wherever they stand.
    pub folders: Vec<PathBuf>,
    /// What follows each `-l` that may take a shared library.
    pub libraries: Vec<OsString>,
    /// The other words, among which are the libraries that are named by their paths.
    pub files: Vec<PathBuf>,
    pub run_paths: Vec<RunPath>,
}

/// The value of one `-rpath`.
#[derive(Debug)]
pub struct RunPath {
    /// The argument that ends in the value.
    pub index: usize,
    pub value: OsString,
}

impl RunPath {
    pub fn entries(&self) -> impl Iterator<Item = PathBuf> {
        self.value.as_encoded_bytes().split(|byte| *byte == b':').map(|entry| text::os_string(entry).into())
    }
}

impl LinkLine {
    pub fn read(arguments: &[OsString]) -> Self {
        let mut line = Self::default();
        let (mut is_static, mut pushed) = (false, Vec::new());
        let mut rest = arguments.iter().enumerate();
        while let Some((index, argument)) = rest.next() {
            let Some((option, joined)) = split_option(argument) else {
                line.files.push(argument.into());
                continue;
            };
            let mut value = || match joined {
                Some(joined) => Some((index, text::os_string(joined))),
                None => rest.next().map(|(index, next)| (index, next.clone())),
            };
            match option {
                b"L" | b"library-path" => line.folders.extend(value().map(|(_, folder)| folder.into())),
                b"l" | b"library" => line.libraries.extend(value().map(|(_, name)| name).filter(|_| !is_static)),
                b"R" | b"rpath" => line.run_paths.extend(value().map(|(index, value)| RunPath { index, value })),
                b"o" | b"output" | b"h" | b"soname" => drop(value()),
                b"Bstatic" | b"static" | b"dn" | b"non_shared" => is_static = true,
                b"Bdynamic" | b"dy" | b"call_shared" => is_static = false,
                b"push-state" => pushed.push(is_static),
                b"pop-state" => is_static = pushed.pop().unwrap_or(is_static),
                // An object file has no run path.
                b"r" | b"relocatable" => return Self::default(),
                _ => {}
            }
        }
        line
    }

    pub fn run_path_entries(&self) -> impl Iterator<Item = PathBuf> {
        self.run_paths.iter().flat_map(RunPath::entries)
    }
}

/// An option's name with no dashes, and the value that is joined to it.
fn split_option(argument: &OsStr) -> Option<(&[u8], Option<&[u8]>)> {
    let word = argument.as_encoded_bytes().strip_prefix(b"-")?;
    if let [b'L' | b'l' | b'R', _, ..] = word {
        return Some((&word[..1], Some(&word[1..])));
    }
    let mut parts = word.strip_prefix(b"-").unwrap_or(word).splitn(2, |byte| *byte == b'=');
    Some((parts.next()?, parts.next()))
}

/// A response file may name itself, so the nesting is limited.
const DEEPEST: usize = 8;

/// Reads each `@file`. One that names no plain file stays, for the linker to read or to refuse.
pub fn expand_response_files(arguments: &[OsString]) -> Vec<OsString> {
    arguments.iter().flat_map(|argument| expand_one(argument.clone(), DEEPEST)).collect()
}

fn expand_one(argument: OsString, depth: usize) -> Vec<OsString> {
    let name = argument.as_encoded_bytes().strip_prefix(b"@").map(text::os_string);
    match name.filter(|name| depth > 0 && Path::new(name).is_file()).and_then(|name| fs::read(name).ok()) {
        Some(content) => {
            split_response_file(&content).into_iter().flat_map(|word| expand_one(word, depth - 1)).collect()
        }
        None => vec![argument],
    }
}

/// Unlike a shell's, a backslash escapes inside either kind of quotes.
fn split_response_file(content: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = content.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.iter().chain(&word).map(|word| text::os_string(word)).collect()
}

pub fn as_response_file(arguments: &[OsString]) -> Vec<u8> {
    let mut content = Vec::new();
    for argument in arguments {
        content.push(b'"');
        for byte in argument.as_encoded_bytes() {
            content.extend(b"\"\\".contains(byte).then_some(b'\\'));
            content.push(*byte);
        }
        content.extend(b"\"\n");
    }
    content
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_libraries_that_may_be_shared_count() {
        let words = "-o a.so -L /a -L/b -la -Bstatic -lb --push-state -Bdynamic -l c --pop-state -ld -dy --library=e \
            -rpath-link /x -rpath=/r:/s --rpath /t -R/u f.so";
        let line = LinkLine::read(&words.split(' ').map(OsString::from).collect::<Vec<_>>());
        assert_eq!(line.libraries, ["a", "c", "e"]);
        assert_eq!(line.folders, ["/a", "/b"].map(PathBuf::from));
        assert_eq!(line.files, ["/x", "f.so"].map(PathBuf::from));
        assert_eq!(line.run_path_entries().collect::<Vec<_>>(), ["/r", "/s", "/t", "/u"].map(PathBuf::from));
    }

    #[test]
    fn words_survive_a_round_trip() {
        let words = split_response_file(b" a\\ b\n'c \"d\\'' \"\" e\\\\#f");
        assert_eq!(words, ["a b", "c \"d'", "", "e\\#f"]);
        assert_eq!(split_response_file(&as_response_file(&words)), words);
    }
}
