//! Puts new options where the old ones stood. No other argument moves, or changes by a byte.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::Range;
use std::path::Path;

use super::{Command, FLAG_VARIABLES, Grammar, Invocation, Route, Site};
use crate::sys::text::os_string;

/// A change to one option. New arguments are given as they would stand on a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// With no arguments, this removes the option.
    Replace(Site, Vec<OsString>),
    /// The option stays, and the arguments follow it.
    Follow(Site, Vec<OsString>),
    Append(Vec<OsString>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The original argument at this position.
    Kept(usize),
    New(OsString),
}

impl Argument {
    pub fn text<'a>(&'a self, original: &'a [OsString]) -> &'a OsStr {
        match self {
            Self::Kept(index) => &original[*index],
            Self::New(argument) => argument,
        }
    }
}

/// A command as the real nvcc gets it.
#[derive(Debug)]
pub struct Edited {
    pub arguments: Vec<Argument>,
    /// The flag variables that changed, with their new values.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Edited {
    pub fn words(&self, original: &[OsString]) -> Vec<OsString> {
        self.arguments.iter().map(|argument| argument.text(original).to_owned()).collect()
    }

    pub fn untouched(invocation: &Invocation) -> Self {
        Self { arguments: (0..invocation.arguments.len()).map(Argument::Kept).collect(), variables: Vec::new() }
    }
}

/// Stores the new content of the named options file, and gives the name of the copy. The content
/// comes in pieces, so that a large file is not held twice.
pub type Copier<'a> = dyn FnMut(&OsStr, &[Cow<'_, [u8]>]) -> io::Result<OsString> + 'a;

type Splice = (Range<usize>, Vec<OsString>);

#[derive(Default)]
struct Splices(BTreeMap<Route, Vec<Splice>>);

impl Splices {
    fn replace(&mut self, site: &Site, arguments: Vec<OsString>) {
        self.0.entry(site.option.route).or_default().push((site.option.span.clone(), arguments));
        if let Some(value) = &site.value {
            self.0.entry(value.route).or_default().push((value.span.clone(), Vec::new()));
        }
    }

    fn insert(&mut self, route: Route, at: usize, arguments: Vec<OsString>) {
        self.0.entry(route).or_default().push((at..at, arguments));
    }

    fn take(&mut self, route: Route) -> Vec<Splice> {
        let mut splices = self.0.remove(&route).unwrap_or_default();
        splices.sort_by_key(|(span, _)| (span.start, span.end));
        splices
    }
}

impl Command<'_> {
    pub fn edit(&self, edits: &[Edit], grammar: &Grammar, copy: &mut Copier<'_>) -> io::Result<Edited> {
        let mut splices = Splices::default();
        for edit in edits {
            match edit {
                Edit::Replace(site, new) => splices.replace(site, spell(new, site.option.route, grammar, copy)?),
                Edit::Follow(site, new) => {
                    let last = site.value.as_ref().unwrap_or(&site.option);
                    splices.insert(last.route, last.span.end, spell(new, last.route, grammar, copy)?);
                }
                Edit::Append(new) => splices.insert(Route::Arguments, self.append_at, new.clone()),
            }
        }

        for (site, files) in &self.inclusions {
            if !files.iter().any(|file| self.files[*file].drained || splices.0.contains_key(&Route::File(*file))) {
                continue;
            }
            // Copying every file of the list spares us from quoting the user's names anew.
            let mut arguments = Vec::new();
            for &index in files {
                let file = &self.files[index];
                let content = splice_text(&file.content, splices.take(Route::File(index)));
                arguments.push(options_file_argument(&copy(&file.name, &content)?));
            }
            splices.replace(site, arguments);
        }

        let mut variables = Vec::new();
        for (index, name) in FLAG_VARIABLES.into_iter().enumerate() {
            let changes = splices.take(Route::Variable(index));
            if !changes.is_empty() {
                let pieces = splice_text(self.invocation.variables[index].as_encoded_bytes(), changes);
                variables.push((name, os_string(&pieces.concat())));
            }
        }
        let arguments = splice_arguments(self.invocation.arguments.len(), splices.take(Route::Arguments));
        Ok(Edited { arguments, variables })
    }
}

/// New arguments as they must be written on a route to mean the same there.
fn spell(new: &[OsString], route: Route, grammar: &Grammar, copy: &mut Copier<'_>) -> io::Result<Vec<OsString>> {
    let for_a_file = || new.iter().map(|argument| quote_for_file(argument.as_encoded_bytes(), grammar));
    let needs_quoting = |argument: &OsString| argument.as_encoded_bytes().iter().any(is_special);
    Ok(match route {
        Route::File(_) => for_a_file().map(|argument| os_string(&argument)).collect(),
        // Quotes stay part of an argument in a variable, so an argument that needs them must go through a file.
        Route::Variable(index) if new.iter().any(needs_quoting) => {
            let content = for_a_file().collect::<Vec<_>>().join(&b' ');
            vec![options_file_argument(&copy(FLAG_VARIABLES[index].as_ref(), &[content.into()])?)]
        }
        Route::Variable(_) | Route::Arguments => new.to_vec(),
    })
}

fn is_special(byte: &u8) -> bool {
    b" \t\r\n\\[]".contains(byte)
}

fn quote_for_file(argument: &[u8], grammar: &Grammar) -> Vec<u8> {
    if grammar.windows && argument.iter().any(is_special) {
        return [b"\"", argument, b"\""].concat();
    }
    let escaped = argument.iter().flat_map(|byte| [is_special(byte).then_some(b'\\'), Some(*byte)]);
    escaped.flatten().collect()
}

/// An option whose value nvcc splits at each comma outside quotes.
pub fn list_option(option: &str, item: &Path) -> OsString {
    let quote = OsStr::new(if item.as_os_str().as_encoded_bytes().contains(&b',') { "\"" } else { "" });
    OsString::from_iter([OsStr::new(option), quote, item.as_os_str(), quote])
}

pub fn options_file_argument(path: &OsStr) -> OsString {
    let needs_quotes = path.as_encoded_bytes().iter().any(|byte| b" \t,[".contains(byte));
    let quote = OsStr::new(if needs_quotes { "\"" } else { "" });
    [OsStr::new("-optf="), quote, path, quote].into_iter().collect()
}

fn splice_text(text: &[u8], splices: Vec<Splice>) -> Vec<Cow<'_, [u8]>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (span, arguments) in splices {
        // Arguments that follow a flag need a blank before them.
        let start = span.is_empty().then_some(&b""[..]);
        let arguments: Vec<&[u8]> =
            start.into_iter().chain(arguments.iter().map(|argument| argument.as_encoded_bytes())).collect();
        pieces.extend([text[done..span.start].into(), arguments.join(&b' ').into()]);
        done = span.end;
    }
    pieces.push(text[done..].into());
    pieces
}

fn splice_arguments(count: usize, splices: Vec<Splice>) -> Vec<Argument> {
    let mut result = Vec::with_capacity(count + 4);
    let mut done = 0;
    for (span, arguments) in splices {
        result.extend((done..span.start).map(Argument::Kept));
        result.extend(arguments.into_iter().map(Argument::New));
        done = span.end;
    }
    result.extend((done..count).map(Argument::Kept));
    result
}
