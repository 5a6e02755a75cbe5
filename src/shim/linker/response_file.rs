//! The `@file` arguments of the GNU tools.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::sys::text;

/// A response file may name itself, so the nesting is limited.
const DEEPEST: usize = 8;

/// An argument that names no plain file stays, for the linker to read or to refuse.
pub fn expand(arguments: &[OsString]) -> Vec<OsString> {
    arguments.iter().flat_map(|argument| expand_one(argument.clone(), DEEPEST)).collect()
}

fn expand_one(argument: OsString, depth: usize) -> Vec<OsString> {
    let name = argument.as_encoded_bytes().strip_prefix(b"@").map(text::os_string);
    match name.filter(|name| depth > 0 && Path::new(name).is_file()).and_then(|name| fs::read(name).ok()) {
        Some(content) => split(&content).into_iter().flat_map(|word| expand_one(word, depth - 1)).collect(),
        None => vec![argument],
    }
}

/// Unlike a shell's, a backslash escapes inside either kind of quotes.
fn split(content: &[u8]) -> Vec<OsString> {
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

pub fn join(arguments: &[OsString]) -> Vec<u8> {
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
    fn words_survive_a_round_trip() {
        let words = split(b" a\\ b\n'c \"d\\'' \"\" e\\\\#f");
        assert_eq!(words, ["a b", "c \"d'", "", "e\\#f"]);
        assert_eq!(split(&join(&words)), words);
    }
}
