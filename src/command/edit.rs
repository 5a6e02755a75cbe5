//! Puts new flags where the old ones stood. No other word moves, or changes by a byte.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::Range;

use super::{Command, FLAG_VARIABLES, Route, Site, Words};
use crate::text::os_string;

/// What becomes of one flag. The words need no quoting on any route.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    /// The flag stays, and the words follow it.
    pub keeps_flag: bool,
    pub words: Vec<String>,
}

/// By the flag's position in the request.
pub type Edits = BTreeMap<usize, Edit>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    /// The original argument at this position.
    Kept(usize),
    New(OsString),
}

impl Word {
    pub fn text<'a>(&'a self, original: &'a [OsString]) -> &'a OsStr {
        match self {
            Self::Kept(index) => &original[*index],
            Self::New(word) => word,
        }
    }
}

/// A command as the real nvcc gets it.
#[derive(Debug)]
pub struct Edited {
    pub arguments: Vec<Word>,
    /// Only those that changed.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Edited {
    pub fn untouched(words: &Words) -> Self {
        Self { arguments: (0..words.arguments.len()).map(Word::Kept).collect(), variables: Vec::new() }
    }
}

/// Stores the new content of the named options file, and gives the name of the copy. The content
/// comes in pieces, so that a large file is not held twice.
pub type Copier<'a> = dyn FnMut(&OsStr, &[Cow<'_, [u8]>]) -> io::Result<OsString> + 'a;

type Splice = (Range<usize>, Vec<OsString>);

#[derive(Default)]
struct Splices(BTreeMap<Route, Vec<Splice>>);

impl Splices {
    fn replace(&mut self, site: &Site, words: Vec<OsString>) {
        self.0.entry(site.option.route).or_default().push((site.option.span.clone(), words));
        if let Some(value) = &site.value {
            self.0.entry(value.route).or_default().push((value.span.clone(), Vec::new()));
        }
    }

    fn follow(&mut self, site: &Site, words: Vec<OsString>) {
        let last = site.value.as_ref().unwrap_or(&site.option);
        self.0.entry(last.route).or_default().push((last.span.end..last.span.end, words));
    }

    fn take(&mut self, route: Route) -> Vec<Splice> {
        let mut splices = self.0.remove(&route).unwrap_or_default();
        splices.sort_by_key(|(span, _)| (span.start, span.end));
        splices
    }
}

impl Command<'_> {
    pub fn edit(&self, edits: &Edits, copy: &mut Copier<'_>) -> io::Result<Edited> {
        let mut splices = Splices::default();
        for (flag, edit) in edits {
            let words = edit.words.iter().map(OsString::from).collect();
            if edit.keeps_flag {
                splices.follow(&self.sites[*flag], words);
            } else {
                splices.replace(&self.sites[*flag], words);
            }
        }

        for (site, files) in &self.inclusions {
            if !files.iter().any(|file| self.files[*file].drained || splices.0.contains_key(&Route::File(*file))) {
                continue;
            }
            // Copying every file of the list spares us from quoting the user's names anew.
            let mut words = Vec::new();
            for &index in files {
                let file = &self.files[index];
                let content = splice_text(&file.content, splices.take(Route::File(index)));
                words.push(options_file_word(&copy(&file.name, &content)?));
            }
            splices.replace(site, words);
        }

        let mut variables = Vec::new();
        for (index, name) in FLAG_VARIABLES.into_iter().enumerate() {
            let changes = splices.take(Route::Variable(index));
            if !changes.is_empty() {
                variables.push((
                    name,
                    os_string(&splice_text(self.words.variables[index].as_encoded_bytes(), changes).concat()),
                ));
            }
        }
        let arguments = splice_arguments(self.words.arguments.len(), splices.take(Route::Arguments));
        Ok(Edited { arguments, variables })
    }
}

pub fn options_file_word(path: &OsStr) -> OsString {
    let needs_quotes = path.as_encoded_bytes().iter().any(|byte| b" \t,[".contains(byte));
    let quote = OsStr::new(if needs_quotes { "\"" } else { "" });
    [OsStr::new("-optf="), quote, path, quote].into_iter().collect()
}

fn splice_text(text: &[u8], splices: Vec<Splice>) -> Vec<Cow<'_, [u8]>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (span, words) in splices {
        // Words that follow a flag need a blank before them.
        let start = span.is_empty().then_some(&b""[..]);
        let words: Vec<&[u8]> = start.into_iter().chain(words.iter().map(|word| word.as_encoded_bytes())).collect();
        pieces.extend([text[done..span.start].into(), words.join(&b' ').into()]);
        done = span.end;
    }
    pieces.push(text[done..].into());
    pieces
}

fn splice_arguments(count: usize, splices: Vec<Splice>) -> Vec<Word> {
    let mut result = Vec::with_capacity(count + 4);
    let mut done = 0;
    for (span, words) in splices {
        result.extend((done..span.start).map(Word::Kept));
        result.extend(words.into_iter().map(Word::New));
        done = span.end;
    }
    result.extend((done..count).map(Word::Kept));
    result
}
