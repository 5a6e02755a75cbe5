//! A log as a terminal would show it: decoded, and without colour codes. The messages of `languages.toml` are put into
//! English, so that each cause needs its wordings in one language only.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use anstream::adapter::StripBytes;
use encoding_rs::{Decoder, UTF_8};
use regex::Regex;

use super::wording::search_for_keys;

pub const CHUNK: usize = 256 << 10;
const LONGEST_HELD_BACK: usize = 1024;

pub struct PlainText<R> {
    log: R,
    /// A byte order mark switches the decoder to UTF-16.
    decoder: Decoder,
    /// The stripper also drops NULs, which leaves the ASCII of UTF-16 that has no mark.
    stripper: StripBytes,
    /// The line that the last chunk ended in, since only a whole line can be translated.
    held_back: String,
}

impl<R: Read> PlainText<R> {
    pub fn new(log: R) -> Self {
        Self { log, decoder: UTF_8.new_decoder(), stripper: StripBytes::new(), held_back: String::new() }
    }

    /// Adds the next chunk to `text`, and tells whether it was the last.
    pub fn read_into(&mut self, text: &mut String) -> io::Result<bool> {
        let mut lines = std::mem::take(&mut self.held_back);
        let is_last = self.read_untranslated(&mut lines)?;
        let last_line = lines.rfind('\n').map_or(0, |end| end + 1);
        if !is_last && lines.len() - last_line <= LONGEST_HELD_BACK {
            self.held_back = lines.split_off(last_line);
        }
        push_in_english(text, &lines);
        Ok(is_last)
    }

    fn read_untranslated(&mut self, text: &mut String) -> io::Result<bool> {
        let mut bytes = Vec::with_capacity(CHUNK);
        let is_last = self.log.by_ref().take(CHUNK as u64).read_to_end(&mut bytes)? < CHUNK;
        let mut decoded = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(&bytes, &mut decoded, is_last);
        // A log that was pasted from a web page has no-break spaces.
        let decoded = decoded.replace('\u{a0}', " ");

        // The stripper is not shown line breaks, since a log that was wrapped can have one inside a colour code.
        for line in decoded.split_inclusive('\n') {
            let (content, start) = (line.trim_end_matches(['\r', '\n']), text.len());
            text.extend(self.stripper.strip_next(content.as_bytes()).map(String::from_utf8_lossy));
            if line.ends_with('\n') {
                // A code that never ends would hide the rest of the log.
                if text.len() == start && !content.is_empty() && !content.contains('\x1b') {
                    self.stripper = StripBytes::new();
                }
                text.push('\n');
            }
        }
        Ok(is_last)
    }
}

const QUOTES: &str = "'\"`‘’“”„«»「」";

struct Translation {
    foreign: String,
    /// The English, written as a regex's replacement.
    english: String,
    /// Most logs need no translation, so each regex is compiled when its key is first seen.
    regex: OnceLock<Regex>,
}

/// The longest translation comes first, since it may contain a shorter one.
static TRANSLATIONS: LazyLock<Vec<Translation>> = LazyLock::new(|| {
    let table: BTreeMap<String, Vec<String>> =
        toml::from_str(include_str!("languages.toml")).expect("a test reads the table");
    let mut all = Vec::new();
    for (english, translations) in table {
        let english = english.replace('{', "${word");
        all.extend(translations.into_iter().map(|foreign| Translation {
            foreign,
            english: english.clone(),
            regex: OnceLock::new(),
        }));
    }
    all.sort_by_key(|translation| Reverse(translation.foreign.len()));
    all
});

static KEYS: LazyLock<AhoCorasick> = LazyLock::new(|| search_for_keys(TRANSLATIONS.iter().map(Translation::key)));

impl Translation {
    /// A text that every match holds.
    fn key(&self) -> &str {
        self.foreign.split(['\'', ':', '{', '}']).map(str::trim).max_by_key(|text| text.len()).unwrap_or_default()
    }

    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let mut pattern = String::new();
            let mut characters = self.foreign.chars();
            let mut previous = ' ';
            while let Some(character) = characters.next() {
                pattern += &match character {
                    '{' => {
                        let number: String = characters.by_ref().take_while(|digit| *digit != '}').collect();
                        let word = if previous == '\'' { format!("[^{QUOTES}]+?") } else { "[!-9;-~]+".to_owned() };
                        format!("(?<word{number}>{word})")
                    }
                    '\'' => format!(" ??[{QUOTES}] ??"),
                    ':' => " ?[:：]".to_owned(),
                    // Without its blank, Portuguese `Erro 2` would be found in `Error 2`.
                    ' ' if !previous.is_ascii_alphabetic() => " ?".to_owned(),
                    other => regex::escape(other.encode_utf8(&mut [0; 4])),
                };
                previous = character;
            }
            Regex::new(&pattern).expect("a test compiles every translation")
        })
    }
}

fn push_in_english(text: &mut String, mut lines: &str) {
    while let Some(key) = KEYS.find(lines) {
        let start = lines[..key.start()].rfind('\n').map_or(0, |end| end + 1);
        let end = lines[key.end()..].find('\n').map_or(lines.len(), |length| key.end() + length);
        text.push_str(&lines[..start]);
        text.push_str(&in_english(&lines[start..end]));
        lines = &lines[end..];
    }
    text.push_str(lines);
}

fn in_english(line: &str) -> String {
    let candidates: BTreeSet<_> = KEYS.find_overlapping_iter(line).map(|key| key.pattern()).collect();
    candidates.into_iter().map(|index| &TRANSLATIONS[index]).fold(line.to_owned(), |line, translation| {
        translation.regex().replace_all(&line, &translation.english).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_translation_gives_its_english() {
        let squashed = |text: &str| text.replace(' ', "");
        for Translation { foreign, english, .. } in TRANSLATIONS.iter() {
            let line = foreign.replace("{1}", "first").replace("{2}", "second");
            let expected = english.replace("${word1}", "first").replace("${word2}", "second");
            assert_eq!(squashed(&in_english(&line)), squashed(&expected), "{foreign}");
            assert_eq!(in_english(&expected), expected);
        }
    }
}
