//! nvcc's words: reading them into a request that remembers where each part stood, and editing
//! them there. Files are read and written by the caller.

mod edit;
mod flag;
mod grammar;
mod name;
mod read;
mod request;
#[cfg(test)]
mod tests;
mod tokens;

use std::ffi::OsString;
use std::ops::Range;

#[cfg(windows)]
pub use edit::options_file_word;
pub use edit::{Copier, Edit, Edited, Edits, Word};
pub use flag::Flag;
pub use grammar::Grammar;
pub use name::{Meaning, Name};
pub use read::{Loaded, OPTIONS_FILE_LIMIT, Unreadable};
pub use request::{ArchMacro, Output, Request};

/// nvcc reads the first before its arguments, and the second after them.
pub const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// Everything that nvcc is told, short of the options files that it names.
#[derive(Clone, Debug, Default)]
pub struct Words {
    pub arguments: Vec<OsString>,
    /// The values of `FLAG_VARIABLES`.
    pub variables: [OsString; 2],
}

impl Words {
    /// False only when the command surely names no target, which saves asking nvcc anything.
    pub fn may_name_targets(&self) -> bool {
        let names_one = |word: &[u8]| grammar::steers_targets(grammar::split_option(word).0);
        // Older releases take brackets out of a variable's words, wherever they stand.
        let may_hide_one = |text: &[u8]| text.contains(&b'[') || text.split(u8::is_ascii_whitespace).any(names_one);
        self.arguments.iter().any(|word| names_one(word.as_encoded_bytes()))
            || self.variables.iter().any(|text| may_hide_one(text.as_encoded_bytes()))
    }
}

/// A command that has been read.
#[derive(Debug)]
pub struct Command<'a> {
    pub request: Request,
    words: &'a Words,
    /// Where each of the request's flags stood.
    sites: Vec<Site>,
    /// Each use of `-optf`, with the files that it names. One inside a file comes before the one
    /// that names that file.
    inclusions: Vec<(Site, Vec<usize>)>,
    files: Vec<OptionsFile>,
}

#[derive(Debug)]
struct OptionsFile {
    name: OsString,
    content: Vec<u8>,
    /// It was a pipe, so nvcc can only get its content from us.
    drained: bool,
}

/// A way for words to reach nvcc. The same text means different things on each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Arguments,
    Variable(usize),
    File(usize),
}

/// Where a word stood: a range of arguments, or of bytes on the other routes.
#[derive(Clone, Debug)]
struct Place {
    route: Route,
    span: Range<usize>,
}

/// An option, and its value where that is a word of its own.
#[derive(Clone, Debug)]
struct Site {
    option: Place,
    value: Option<Place>,
}
