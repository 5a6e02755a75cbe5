//! Users' text on its way into messages, JSON and our own files, where it must stay text.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::hash::Hasher;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const PACKED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The inverse of `OsStr::as_encoded_bytes`. On Windows, what isn't UTF-8 is lost.
pub fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).to_owned();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// Bytes as a string, with `\xNN` for those that aren't UTF-8.
pub fn of_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

pub fn of(text: impl AsRef<OsStr>) -> String {
    of_bytes(text.as_ref().as_encoded_bytes())
}

pub fn file_name(path: impl AsRef<Path>) -> String {
    of(path.as_ref().file_name().unwrap_or_default())
}

/// `pip` for `/usr/bin/pip3.11`, and `msbuild` for `MSBuild.exe`.
pub fn program_name(program: &OsStr) -> String {
    let name = file_name(program).to_ascii_lowercase();
    name.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c)).to_owned()
}

/// The line of a program's output that most likely says what went wrong.
pub fn first_error(output: &str) -> Option<&str> {
    output.lines().find(|line| line.contains("error") || line.contains("fatal"))
}

/// Compiles one of our own patterns, all of which are ASCII.
pub fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(&format!("(?-u){pattern}")).expect("the tests compile every pattern")
}

/// Control characters, and those that reorder the text around them.
fn acts_on_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaping(text: &str, escape: impl Fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(acts_on_a_terminal) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if acts_on_a_terminal(c) { escape(c, &mut escaped) } else { escaped.push(c) }
    }
    escaped.into()
}

/// One line that is safe to print.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaping(text, |c, escaped| escaped.extend(c.escape_default()))
}

/// One line of JSON that is safe to print.
pub fn json(value: &impl Serialize) -> String {
    // Our types have only string keys, so this can't fail.
    let json = serde_json::to_string(value).unwrap_or_default();
    escaping(&json, |c, escaped| escaped.push_str(&format!("\\u{:04x}", u32::from(c)))).into_owned()
}

pub fn list(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Any path or value as percent-encoded ASCII, which survives JSON and every shell.
pub fn pack(text: impl AsRef<OsStr>) -> String {
    percent_encode(text.as_ref().as_encoded_bytes(), PACKED).to_string()
}

pub fn unpack(packed: &str) -> OsString {
    os_string(&Cow::from(percent_decode_str(packed)))
}

/// A path or a value in one of our JSON files, whatever bytes it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Packed(pub OsString);

impl Packed {
    pub fn new(text: impl Into<OsString>) -> Self {
        Self(text.into())
    }

    pub fn path(&self) -> &Path {
        self.0.as_ref()
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&pack(&self.0))
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(unpack(&String::deserialize(deserializer)?)))
    }
}

/// FNV-1a. Prefixes are named by it, so it can never change.
pub fn digest(text: impl AsRef<OsStr>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_ref().as_encoded_bytes());
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_reaches_the_terminal_as_a_command() {
        let text = of_bytes(b"a\x1b[2J\n\xff\xc2\x9b\xc3\xa9");
        assert_eq!(printable(&text), r"a\u{1b}[2J\n\xff\u{9b}é");
        assert_eq!(json(&text), r#""a\u001b[2J\n\\xff\u009bé""#);
    }

    #[cfg(unix)]
    #[test]
    fn packing_loses_nothing() {
        let awkward = os_string(b"/a b/%41,=\n\xff");
        assert_eq!(pack(&awkward), "/a%20b/%2541%2C%3D%0A%FF");
        assert_eq!(unpack(&pack(&awkward)), awkward);
    }
}
