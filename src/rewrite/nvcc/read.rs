//! Walks a command's arguments in nvcc's order, through variables and nested options files.

use std::ffi::{OsStr, OsString};

use super::flag::split_list;
use super::grammar::{Steering, split_option, steering};
use super::tokens::Tokens;
use super::{
    ArgumentPlace, Command, FLAG_VARIABLES, Flag, Grammar, Invocation, Name, OptionsFile, Request, Route, Site,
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
            self.command.request.note_output_mode(option, self.grammar);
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
