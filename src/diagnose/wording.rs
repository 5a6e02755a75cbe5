//! One way in which a tool words a fault, and the search for it.
//!
//! Wordings and logs are both compared without their blanks, so it makes no difference where a line was wrapped.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};

/// No match is longer, blanks aside.
pub const LONGEST_MATCH: usize = 600;
/// Longer keys would be hardly rarer, and the search for them would take longer to set up.
const LONGEST_KEY: usize = 20;

/// What a match says: the text of each placeholder that has one.
pub type Values = BTreeMap<String, String>;

/// The words that a cause lists for its own placeholders.
type WordLists = &'static BTreeMap<String, String>;

/// The characters of a text that count in a comparison.
pub struct Squashed {
    pub text: Vec<u8>,
    pub lowercase: Vec<u8>,
    /// Where each character stood in the original.
    pub offsets: Vec<usize>,
}

impl Squashed {
    pub fn new(original: &str) -> Self {
        let mut text = Vec::with_capacity(original.len());
        let mut offsets = Vec::with_capacity(original.len());
        for (offset, character) in original.char_indices() {
            text.push(match character {
                '"' | '`' | '‘' | '’' | '“' | '”' | '„' | '«' | '»' | '「' | '」' => b'\'',
                '：' => b':',
                // Python puts backslashes before the quotes in output that it quotes.
                '\\' => continue,
                '!'..='~' => character as u8,
                _ => continue,
            });
            offsets.push(offset);
        }
        Self { lowercase: text.to_ascii_lowercase(), text, offsets }
    }
}

enum Piece {
    /// Literal text, squashed and in lower case.
    Text(String),
    Placeholder(&'static str),
}

pub struct Wording {
    pieces: Vec<Piece>,
    lists: WordLists,
    /// The values that the entry gives beside the text.
    given: Values,
    /// Most logs need few wordings, so each regex is compiled when its key is first seen.
    regex: OnceLock<Regex>,
}

impl Wording {
    pub fn new(mut rest: &'static str, given: Values, lists: WordLists) -> Self {
        let mut pieces = Vec::new();
        while let Some((text, after)) = rest.split_once('{')
            && let Some((name, after)) = after.split_once('}')
        {
            pieces.extend([Piece::Text(comparable(text)), Piece::Placeholder(name)]);
            rest = after;
        }
        pieces.push(Piece::Text(comparable(rest)));
        Self { pieces, lists, given, regex: OnceLock::new() }
    }

    /// Texts of which every match holds one. The longer they are, the less of a log the regex has to see.
    pub fn keys(&self) -> BTreeSet<String> {
        let key = |text: &str| text.get(..LONGEST_KEY).unwrap_or(text).to_owned();
        let of_a_text = self.pieces.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(BTreeSet::from([key(text)])),
            Piece::Placeholder(_) => None,
        });
        let of_a_text_and_its_list = self.pieces.windows(2).filter_map(|pair| {
            let [Piece::Text(text), Piece::Placeholder(name)] = pair else { return None };
            let starts = self.lists.get(*name)?.split_whitespace().filter_map(|word| word.split('*').next());
            Some(starts.map(|start| key(&format!("{text}{}", comparable(start)))).collect())
        });
        let shortest = |keys: &BTreeSet<String>| keys.iter().map(String::len).min();
        of_a_text_and_its_list.chain(of_a_text).max_by_key(shortest).unwrap_or_default()
    }

    /// The regex expects text that is squashed, and in lower case.
    pub fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let pattern: String = self.pieces.iter().map(|piece| self.pattern(piece)).collect();
            ascii_regex(&pattern)
        })
    }

    /// Reads a match, which is squashed but has its own letter case.
    pub fn values(&self, matched: &[u8]) -> Values {
        let mut values = self.given.clone();
        let lowercase = matched.to_ascii_lowercase();
        let Some(captures) = self.regex().captures(&lowercase) else { return values };
        for piece in &self.pieces {
            if let Piece::Placeholder(name) = piece
                && let Some(value) = captures.name(name)
            {
                values.insert((*name).to_owned(), String::from_utf8_lossy(&matched[value.range()]).into_owned());
            }
        }
        values
    }

    fn pattern(&self, piece: &Piece) -> String {
        let name = match piece {
            Piece::Text(text) => return regex::escape(text),
            Piece::Placeholder(name) => *name,
        };
        if let Some(words) = self.lists.get(name) {
            let word = |word: &str| regex::escape(&comparable(word)).replace(r"\*", r"\w{0,60}");
            // The first word that fits is taken, and one may be the start of another.
            let mut words: Vec<_> = words.split_whitespace().map(word).collect();
            words.sort_by_key(|word| Reverse(word.len()));
            return format!("(?<{name}>{})", words.join("|"));
        }
        match name {
            "..." => ".{0,200}?".to_owned(),
            // These stop at the colon of the next `warning:`, and at the bracket of quoted source.
            "words" => "[^:(]{0,80}?".to_owned(),
            "path" => "[^:']{0,160}?".to_owned(),
            // What follows is worded alike in CMake's warnings.
            "cmake error" => r"cmakeerrorat.{0,240}?\(message\):".to_owned(),
            "end" => r"\z".to_owned(),
            "number" => "[0-9]{1,10}".to_owned(),
            "version" => "[0-9][0-9.]{0,16}".to_owned(),
            "place" => r"(?:[a-z_]\([0-9,]{1,16}\)|[a-z_+]:[0-9:]{1,16}|<command-line>|<built-in>)".to_owned(),
            // A traceback also quotes the line that raises, with `{arch}` in it.
            "arch" | "name" => format!("(?<{name}>[^'{{}}()]{{0,80}})"),
            "folder" => r"(?<folder>[/.~][^:'=,()\[\]]{0,160}?)".to_owned(),
            "mangled template" => r"_z\w{1,100}?i\w{1,400}?ev\w".to_owned(),
            "header" => "(?<header>[a-z0-9_./]{1,40})".to_owned(),
            "symbol" => "[^']{0,400}?".to_owned(),
            "owner" => "(?<owner>[a-z_:]{1,40})".to_owned(),
            "gpu" | "gcc" | "year" => format!("(?<{name}>[0-9]{{1,3}})"),
            "release" | "nvcc" | "pytorch" => format!(r"(?<{name}>[0-9]{{1,2}}(?:\.[0-9]{{1,2}})?)(?:\.[0-9]{{1,4}})?"),
            _ => panic!("a cause uses {{{name}}}, which is no placeholder"),
        }
    }
}

fn comparable(text: &str) -> String {
    String::from_utf8_lossy(&Squashed::new(text).lowercase).into_owned()
}

pub fn ascii_regex(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the tests compile every pattern")
}

/// A DFA is the slowest kind to set up, and the fastest on a long log.
pub fn search_for_keys(keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> AhoCorasick {
    AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(keys).expect("the keys are few")
}
