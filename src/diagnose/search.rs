//! One pass over a log, which notes where each wording stands.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;

use super::cause::{CAUSES, Cause};
use super::names::QuotedSource;
use super::plain_text::PlainText;
use super::wording::{LONGEST_MATCH, Squashed, Values, Wording, ascii_regex, search_for_keys};

/// How much of its neighbours a chunk is searched with, so that a match across two is seen whole.
const CONTEXT: usize = 4096;
/// After this many matches of a wording, only those with new text are noted, and as many again of them.
const MOST_REPEATS: usize = 64;
/// A wording is given up after this many matches whose name is in no table, since each takes a look at the source.
const MOST_UNLISTED: usize = 10_000;
const LONGEST_QUOTE: usize = 240;

static WORDINGS: LazyLock<Vec<(&Cause, Wording)>> =
    LazyLock::new(|| CAUSES.iter().flat_map(|cause| cause.wordings().map(move |wording| (cause, wording))).collect());

/// The search for all keys, and for each key the places in `WORDINGS` of the wordings that have it.
static KEYS: LazyLock<(AhoCorasick, Vec<Vec<usize>>)> = LazyLock::new(|| {
    let mut owners = BTreeMap::<String, Vec<usize>>::new();
    for (index, (_, wording)) in WORDINGS.iter().enumerate() {
        wording.keys().into_iter().for_each(|key| owners.entry(key).or_default().push(index));
    }
    (search_for_keys(owners.keys()), owners.into_values().collect())
});

/// "Error" is in many harmless lines, so unlike a wording this depends on where the line starts, and on letter case.
static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r#"(?mRx) ^
        (?: [A-Za-z][\w.-]*\ +\|\  )?  # a service of Docker Compose
        (?: [^A-Za-z|"'/*\n] | \d[TZ] | \[[^\]\n]{1,40}\] | \([^)\n]{1,40}\) )*  # a time, a step or a rank
        (?: (?:[\w./+-]+\ ?:\ )? (?:fatal\ |Fatal\ )? (?:error|Error|ERROR) (?:\[\w+\]|\ [A-Z]+\d+)? \ ?:\ +\S
          | (?:fatal|FATAL): \ \S
          | (?:[\w.]+\.)? (?: [A-Z]\w*Error | (?:[A-Z]\w*)?Exception ) (?::\ [^\s\#]|:\ ?$)
          | \#\#\[error\]
          | CMake\ Error
          | thread\ '.{1,40}\ panicked\ at
          | Segmentation\ fault
        )"#,
    )
});

/// The last words of pip, uv, setuptools, CMake and cargo when all went well.
static GOOD_ENDING: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r"(?mx) ^ [^A-Za-z\n]*
        (?: Successfully\ (?:installed|built) | Installed\ \d+\ package | Finished\ processing\ dependencies
          | Build\ files\ have\ been\ written | Built\ target | Finished\ .*\ target
        ) .* (?: \n (?: \s* | \[notice\].* | WARNING:.* | Remove.* | nvcc-shim:\ .* | \ [-+~]\ .* ) )* \z",
    )
});

#[derive(Clone)]
pub struct Match {
    pub cause: &'static Cause,
    /// Where the match stands in the log's plain text.
    pub place: Range<usize>,
    /// The text of each placeholder, and the quoted `line`.
    pub values: Values,
}

pub struct Evidence {
    /// The matches, in the order of the log.
    pub matches: Vec<Match>,
    pub ends_well: bool,
}

pub fn search(log: impl Read) -> io::Result<Evidence> {
    let mut log = PlainText::new(log);
    let mut window = Window::default();
    let mut search = Search { tallies: WORDINGS.iter().map(|_| Sightings::default()).collect(), ..Search::default() };
    loop {
        let is_last = log.read_into(&mut window.text)?;
        let end = if is_last { window.text.len() } else { window.text.len().saturating_sub(CONTEXT) };
        window.own.end = end.max(window.own.start);
        search.wordings(&window);
        search.error_lines(&window);
        window.advance();
        if is_last {
            search.matches.sort_by_key(|found| found.place.start);
            return Ok(Evidence { matches: search.matches, ends_well: GOOD_ENDING.is_match(window.text.as_bytes()) });
        }
    }
}

#[derive(Default)]
struct Window {
    text: String,
    /// Where `text` starts in the log.
    offset: usize,
    /// A match that starts elsewhere is left to the window before or after.
    own: Range<usize>,
}

impl Window {
    fn advance(&mut self) {
        let dropped = self.boundary(self.own.end.saturating_sub(CONTEXT));
        self.text.drain(..dropped);
        self.offset += dropped;
        self.own.start = self.own.end - dropped;
    }

    fn boundary(&self, at: usize) -> usize {
        (at..self.text.len()).find(|at| self.text.is_char_boundary(*at)).unwrap_or(self.text.len())
    }

    fn note(&self, cause: &'static Cause, place: Range<usize>, mut values: Values) -> Match {
        values.insert("line".to_owned(), self.line_at(place.start));
        Match { cause, place: self.offset + place.start..self.offset + place.end, values }
    }

    fn source_under(&self, at: usize) -> QuotedSource {
        QuotedSource::under(&self.text[self.boundary(at)..self.boundary(at + CONTEXT - LONGEST_MATCH)])
    }

    /// The shim's notices and its closing report quote errors, which may since have been mended.
    fn is_inside_a_notice(&self, at: usize) -> bool {
        let before = &self.text[self.boundary(at.saturating_sub(2 * LONGEST_QUOTE))..at];
        // Python writes the line breaks of output that it quotes as `\n`.
        let line = before.rsplit(['\n', '\r']).next().and_then(|line| line.rsplit("\\n").next());
        line.is_some_and(|line| line.contains("nvcc-shim: "))
    }

    /// Compilers put a caret under the source that they quote, in warnings too.
    fn is_quoted_source(&self, line_start: usize) -> bool {
        self.text[line_start..].lines().nth(1).is_some_and(|next| next.trim().trim_matches('~') == "^")
    }

    /// A line that ends in a colon, as CMake's do, comes with the next.
    fn line_at(&self, at: usize) -> String {
        let earliest = self.boundary(at.saturating_sub(LONGEST_QUOTE / 2));
        let start = self.text[earliest..at].rfind(['\n', '\r']).map_or(earliest, |before| earliest + before + 1);
        let rest = &self.text[start..self.boundary(at + LONGEST_QUOTE)];
        let mut lines = rest.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let first = lines.next().unwrap_or_default();
        let second = lines.next().filter(|_| first.trim_end().ends_with(':')).unwrap_or_default();
        first.split_whitespace().chain(second.split_whitespace()).collect::<Vec<_>>().join(" ")
    }
}

/// Bounds what is kept of one wording.
#[derive(Default)]
struct Sightings {
    noted: usize,
    unlisted: usize,
    texts: HashSet<Vec<u8>>,
}

impl Sightings {
    fn is_full(&self) -> bool {
        self.noted >= 2 * MOST_REPEATS || self.unlisted >= MOST_UNLISTED
    }

    fn has_room_for(&self, text: &[u8]) -> bool {
        self.noted < MOST_REPEATS || !(self.is_full() || self.texts.contains(text))
    }

    fn add(&mut self, text: &[u8]) {
        self.noted += 1;
        self.texts.insert(text.to_owned());
    }
}

#[derive(Default)]
struct Search {
    matches: Vec<Match>,
    /// One tally for each of `WORDINGS`.
    tallies: Vec<Sightings>,
    error_lines: usize,
}

impl Search {
    fn wordings(&mut self, window: &Window) {
        let Squashed { text, lowercase, offsets } = Squashed::new(&window.text);
        for (index, stretches) in stretches_near_keys(&lowercase).into_iter().enumerate() {
            let ((cause, wording), tally) = (&WORDINGS[index], &mut self.tallies[index]);
            if tally.is_full() {
                continue;
            }
            for stretch in stretches {
                for found in wording.regex().find_iter(&lowercase[stretch.clone()]) {
                    let (start, end) = (stretch.start + found.start(), stretch.start + found.end());
                    let place = offsets[start]..offsets[end - 1] + 1;
                    if !window.own.contains(&place.start)
                        || !tally.has_room_for(found.as_bytes())
                        || window.is_inside_a_notice(place.start)
                    {
                        continue;
                    }
                    let source = window.source_under(place.end);
                    if let Some(noted) = window.note(cause, place, wording.values(&text[start..end])).looked_up(&source)
                    {
                        tally.add(found.as_bytes());
                        self.matches.push(noted);
                    } else {
                        tally.unlisted += 1;
                    }
                }
            }
        }
    }

    fn error_lines(&mut self, window: &Window) {
        let found = ERROR_LINE.find_iter(window.text.as_bytes());
        let found =
            found.filter(|found| window.own.contains(&found.start()) && !window.is_quoted_source(found.start()));
        for found in found.take(MOST_REPEATS - self.error_lines) {
            let rest = window.text.as_bytes()[found.end()..].iter().take(LONGEST_QUOTE);
            let end = found.end() + rest.take_while(|byte| **byte != b'\n').count();
            self.matches.push(window.note(Cause::named("error-line"), found.start()..end, Values::new()));
            self.error_lines += 1;
        }
    }
}

/// For each wording, the parts of the text that could hold it.
fn stretches_near_keys(text: &[u8]) -> Vec<Vec<Range<usize>>> {
    let mut stretches: Vec<Vec<Range<usize>>> = vec![Vec::new(); WORDINGS.len()];
    let (search, owners) = &*KEYS;
    for key in search.find_overlapping_iter(text) {
        let near = key.end().saturating_sub(LONGEST_MATCH)..text.len().min(key.start() + LONGEST_MATCH);
        for &wording in &owners[key.pattern()] {
            match stretches[wording].last_mut() {
                Some(last) if last.end >= near.start => last.end = last.end.max(near.end),
                _ => stretches[wording].push(near.clone()),
            }
        }
    }
    stretches
}

#[cfg(test)]
mod tests {
    use super::super::plain_text::CHUNK;
    use super::*;

    #[test]
    fn a_listed_name_is_found_behind_others_up_to_a_limit() {
        let undefined = |name: &str| format!("k.cu(1): error: identifier \"{name}\" is undefined\n");
        for (others, is_found) in [(MOST_UNLISTED / 2, true), (MOST_UNLISTED, false)] {
            let log = undefined("x").repeat(others) + &" ".repeat(2 * CHUNK) + &undefined("FLT_MAX");
            let matches = search(log.as_bytes()).unwrap().matches;
            assert_eq!(matches.iter().any(|found| found.cause.goes_by_a_table()), is_found, "{others}");
        }
    }

    #[test]
    fn a_match_across_two_chunks_is_found_whole_and_once() {
        let line = "unsupported \x1b[01;31mGNU version! gcc versions later than 11 are not supported";
        for border in [CHUNK - CONTEXT, CHUNK] {
            for inside in [0, 1, 14, 60, line.len()] {
                let log = "é".repeat(100) + &" ".repeat(border - inside - 200) + line + &" ".repeat(CONTEXT);
                let matches = search(log.as_bytes()).unwrap().matches;
                let newest: Vec<_> = matches.iter().filter_map(|found| found.values.get("gcc")).collect();
                assert_eq!(newest, ["11"], "{border} {inside}");
            }
        }
    }
}
