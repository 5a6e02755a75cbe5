//! Puts the messages of `languages.toml` into English, so that each cause needs its wordings in one language only.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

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

static KEYS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let keys = TRANSLATIONS.iter().map(Translation::key);
    AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(keys).expect("the keys are few")
});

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

pub fn push_in_english(text: &mut String, mut lines: &str) {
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
