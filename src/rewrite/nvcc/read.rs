//! Walks a command's arguments in nvcc's order, through variables and nested options files.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::ops::Range;

use super::flag::split_list;
use super::grammar::{Steering, split_option, steering};
use super::{
    ArgumentPlace, Command, FLAG_VARIABLES, Flag, Grammar, Invocation, Name, OptionsFile, Output, Request, Route, Site,
};
use crate::cuda::Kind;
use crate::sys::text::os_string;

/// The most that is read from the options files of one command.
pub const OPTIONS_FILE_LIMIT: usize = 64 << 20;
/// nvcc's own limit.
const DEEPEST_NESTING: usize = 15;
/// Each use of a file counts for at least this much, so that small files which name each other
/// many times over reach the limit quickly.
const LEAST_FILE_COST: usize = 1 << 10;

/// What the caller found under an options file's name.
pub enum Loaded {
    File(Vec<u8>),
    /// All the content of a pipe, which is now empty.
    Drained(Vec<u8>),
    /// A pipe, left for nvcc to read.
    Unread,
    TooLarge,
    Failed(String),
}

/// Why a command could not be read. nvcc rejects all of these itself, but for `TooLarge`.
#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    TooLarge(OsString),
    CannotOpen(OsString, String),
    IncludesItself(OsString),
    NestedTooDeeply(OsString),
    ByteOrderMark(OsString),
    /// The quote is in the file or the variable of this name.
    UnfinishedQuote(OsString),
    MissingValue(OsString),
}

/// Loads an options file, given its name and the most bytes to read.
pub type Loader<'a> = dyn FnMut(&OsStr, usize) -> Loaded + 'a;

impl<'a> Command<'a> {
    pub fn read(invocation: &'a Invocation, grammar: &Grammar, load: &mut Loader<'_>) -> Result<Self, Unreadable> {
        let mut reader = Reader {
            command: Self {
                request: Request::default(),
                invocation,
                append_at: 0,
                inclusions: Vec::new(),
                files: Vec::new(),
            },
            grammar,
            load,
            awaiting_value: None,
            open_files: Vec::new(),
            bytes_left: OPTIONS_FILE_LIMIT,
        };
        reader.variable(0)?;
        for (index, argument) in invocation.arguments.iter().enumerate() {
            reader.argument(
                argument.as_encoded_bytes(),
                ArgumentPlace { route: Route::Arguments, span: index..index + 1 },
            )?;
            if reader.awaiting_value.is_none() {
                reader.command.append_at = index + 1;
            }
        }
        reader.variable(1)?;
        reader.expect_no_open_option()?;
        Ok(reader.command)
    }
}

struct Reader<'a, 'b, 'c> {
    command: Command<'a>,
    grammar: &'b Grammar,
    load: &'b mut Loader<'c>,
    awaiting_value: Option<(Vec<u8>, ArgumentPlace)>,
    open_files: Vec<OsString>,
    bytes_left: usize,
}

impl Reader<'_, '_, '_> {
    fn variable(&mut self, index: usize) -> Result<(), Unreadable> {
        let tokens = Tokens::of_variable(self.command.invocation.variables[index].as_encoded_bytes(), self.grammar);
        self.tokens(tokens, Route::Variable(index), FLAG_VARIABLES[index].as_ref())
    }

    fn tokens(&mut self, tokens: Tokens<'_>, route: Route, origin: &OsStr) -> Result<(), Unreadable> {
        for token in tokens {
            let token = token.map_err(|_| Unreadable::UnfinishedQuote(origin.to_owned()))?;
            self.argument(&token.argument, ArgumentPlace { route, span: token.span })?;
        }
        Ok(())
    }

    fn argument(&mut self, argument: &[u8], place: ArgumentPlace) -> Result<(), Unreadable> {
        if let Some((option, option_place)) = self.awaiting_value.take() {
            return self.option(&option, argument, Site { option: option_place, value: Some(place) });
        }
        let (option, value) = split_option(argument);
        if option.starts_with(b"-") {
            self.command.request.limit_output(Output::of_option(option, self.grammar), option);
        }
        if !option.starts_with(b"-") || !self.grammar.takes_value(option) {
            self.command.request.note_argument(argument, Site { option: place, value: None });
            return Ok(());
        }
        match value.filter(|value| !value.is_empty() || !self.grammar.empty_value_takes_next_argument()) {
            Some(value) => self.option(option, value, Site { option: place, value: None }),
            None => {
                self.awaiting_value = Some((option.to_vec(), place));
                Ok(())
            }
        }
    }

    fn option(&mut self, option: &[u8], value: &[u8], site: Site) -> Result<(), Unreadable> {
        let brackets_group = self.grammar.brackets_group();
        let flag = match steering(option) {
            Some(Steering::Gencode) => Flag::gencode(value),
            Some(Steering::Arch) => Some(Flag::Arch(Name::read(value, Kind::Cubin))),
            Some(Steering::Code) => Flag::code(value, brackets_group),
            Some(Steering::OptionsFile) => match split_list(value, brackets_group) {
                Some(names) => return self.inclusion(&names, site),
                None => None,
            },
            None => {
                self.command.request.note_option(option, value, site);
                return Ok(());
            }
        };
        self.command.request.flags.push(flag.unwrap_or(Flag::Malformed));
        self.command.request.flag_sites.push(site);
        Ok(())
    }

    fn inclusion(&mut self, names: &[Vec<u8>], site: Site) -> Result<(), Unreadable> {
        let mut files = Vec::new();
        for name in names {
            files.extend(self.file(os_string(name))?);
        }
        self.command.inclusions.push((site, files));
        Ok(())
    }

    fn file(&mut self, name: OsString) -> Result<Option<usize>, Unreadable> {
        if self.open_files.contains(&name) {
            return Err(Unreadable::IncludesItself(name));
        }
        if self.open_files.len() > DEEPEST_NESTING {
            return Err(Unreadable::NestedTooDeeply(name));
        }
        let (content, drained) = match (self.load)(&name, self.bytes_left) {
            Loaded::File(content) => (content, false),
            Loaded::Drained(content) => (content, true),
            Loaded::Unread => {
                self.command.request.is_partial = true;
                return Ok(None);
            }
            Loaded::TooLarge => return Err(Unreadable::TooLarge(name)),
            Loaded::Failed(cause) => return Err(Unreadable::CannotOpen(name, cause)),
        };
        let Some(bytes_left) = self.bytes_left.checked_sub(content.len().max(LEAST_FILE_COST)) else {
            return Err(Unreadable::TooLarge(name));
        };
        self.bytes_left = bytes_left;
        if matches!(content[..], [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Unreadable::ByteOrderMark(name));
        }

        self.command.request.has_drained_pipe |= drained;
        let index = self.command.files.len();
        self.command.files.push(OptionsFile { name: name.clone(), content: Vec::new(), drained });
        self.open_files.push(name.clone());
        self.tokens(Tokens::of_file(&content, self.grammar), Route::File(index), &name)?;
        self.expect_no_open_option()?;
        self.open_files.pop();
        self.command.files[index].content = content;
        Ok(Some(index))
    }

    fn expect_no_open_option(&self) -> Result<(), Unreadable> {
        self.awaiting_value.as_ref().map_or(Ok(()), |(option, _)| Err(Unreadable::MissingValue(os_string(option))))
    }
}

/// Ends a file that Windows reads as text.
const CONTROL_Z: u8 = 0x1a;

#[derive(Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub span: Range<usize>,
    pub argument: Cow<'a, [u8]>,
}

/// A quote, bracket or escape that the text never finishes.
#[derive(Debug, PartialEq, Eq)]
pub struct Unfinished;

/// Splits an options file or a variable into arguments, as nvcc does.
pub struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    splits_at_line_ends: bool,
    keeps_quotes: bool,
    backslash: Backslash,
    brackets_group: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Backslash {
    Ordinary,
    /// The backslash stays, and keeps a quote after it from closing a quoted stretch.
    GuardsQuote,
    Escapes,
}

impl<'a> Tokens<'a> {
    pub fn of_variable(text: &'a [u8], grammar: &Grammar) -> Self {
        Self {
            text,
            at: 0,
            splits_at_line_ends: false,
            keeps_quotes: true,
            backslash: if grammar.quotes_can_be_escaped() { Backslash::GuardsQuote } else { Backslash::Ordinary },
            brackets_group: grammar.brackets_group(),
        }
    }

    pub fn of_file(text: &'a [u8], grammar: &Grammar) -> Self {
        let end = text.iter().position(|byte| *byte == 0 || (grammar.windows && *byte == CONTROL_Z));
        let like_a_variable = Self::of_variable(&text[..end.unwrap_or(text.len())], grammar);
        Self {
            splits_at_line_ends: true,
            keeps_quotes: false,
            backslash: if grammar.windows { like_a_variable.backslash } else { Backslash::Escapes },
            ..like_a_variable
        }
    }

    fn is_blank(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') || (self.splits_at_line_ends && matches!(byte, b'\r' | b'\n'))
    }

    fn read_argument(&mut self) -> Result<Cow<'a, [u8]>, Unfinished> {
        let rest = &self.text[self.at..];
        let is_plain = |byte: &&u8| !self.is_blank(**byte) && !matches!(byte, b'"' | b'\\' | b'[');
        let plain = rest.iter().take_while(is_plain).count();
        self.at += plain;
        if rest.get(plain).is_none_or(|byte| self.is_blank(*byte)) {
            return Ok(Cow::Borrowed(&rest[..plain]));
        }

        let mut argument = rest[..plain].to_vec();
        let (mut quoted, mut depth) = (false, 0_usize);
        while let Some(&byte) = self.text.get(self.at) {
            if !quoted && depth == 0 && self.is_blank(byte) {
                break;
            }
            self.at += 1;
            let next = self.text.get(self.at).copied();
            match (byte, self.backslash) {
                (b'\\', Backslash::Escapes) => {
                    // nvcc strips quotes after it has undone the escapes, so an escaped quote goes too.
                    let escaped = next.ok_or(Unfinished)?;
                    if escaped != b'"' {
                        argument.push(escaped);
                    }
                    self.at += 1;
                }
                (b'\\', Backslash::GuardsQuote) if quoted && next == Some(b'"') => {
                    argument.extend(b"\\\"");
                    self.at += 1;
                }
                (b'"', _) => {
                    quoted = !quoted;
                    if self.keeps_quotes {
                        argument.push(byte);
                    }
                }
                (b'[', _) if self.brackets_group && !quoted => depth += 1,
                (b']', _) if depth > 0 && !quoted => depth -= 1,
                _ => argument.push(byte),
            }
        }
        if quoted || depth > 0 { Err(Unfinished) } else { Ok(Cow::Owned(argument)) }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Result<Token<'a>, Unfinished>;

    fn next(&mut self) -> Option<Self::Item> {
        self.at += self.text[self.at..].iter().position(|byte| !self.is_blank(*byte))?;
        let start = self.at;
        Some(self.read_argument().map(|argument| Token { span: start..self.at, argument }))
    }
}
