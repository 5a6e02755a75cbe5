//! nvcc's command line: reading it into a request that remembers where each part stood, and editing
//! it there. Files are read and written by the caller.

mod edit;
mod flag;
mod grammar;
pub mod help;
mod options;
pub mod probes;
mod read;
mod request;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::ops::Range;

pub use edit::{Argument, Copier, Edit, Edited, list_option, options_file_argument};
pub use flag::{Flag, Meaning, Name};
pub use grammar::{Grammar, Toolkit};
pub use options::{ArchMacro, CompressMode, LinkArguments, Output, SearchFolder, Searched};
pub use read::{Loaded, OPTIONS_FILE_LIMIT, Unreadable};
pub use request::{GLIBC_MEND_FOLDER, Request};

/// nvcc reads the first variable before its arguments, and the second after them.
pub const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// Everything that nvcc is told, short of the options files that it names.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub arguments: Vec<OsString>,
    /// The values of `FLAG_VARIABLES`.
    pub variables: [OsString; 2],
}

impl Invocation {
    /// False only when the command surely names no target, which saves asking nvcc anything.
    pub fn may_name_targets(&self) -> bool {
        let names_one = |argument: &[u8]| grammar::steering(grammar::split_option(argument).0).is_some();
        // Older releases take brackets out of a variable's arguments, wherever they stand.
        let may_hide_one = |text: &[u8]| text.contains(&b'[') || text.split(u8::is_ascii_whitespace).any(names_one);
        self.arguments.iter().any(|argument| names_one(argument.as_encoded_bytes()))
            || self.variables.iter().any(|text| may_hide_one(text.as_encoded_bytes()))
    }
}

/// A command that has been read.
#[derive(Debug)]
pub struct Command<'a> {
    pub request: Request,
    invocation: &'a Invocation,
    /// How many of the arguments an appended one follows. The last may await its value from a variable.
    append_at: usize,
    /// Each use of `-optf`, with the files that it names. A use inside a file comes before the use that names that
    /// file.
    inclusions: Vec<(Site, Vec<usize>)>,
    files: Vec<OptionsFile>,
}

#[derive(Debug)]
struct OptionsFile {
    name: OsString,
    content: Vec<u8>,
    /// The file was a pipe, so nvcc can only get its content from us.
    drained: bool,
}

/// A way for arguments to reach nvcc. The same text means different things on each route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    Arguments,
    Variable(usize),
    File(usize),
}

/// Where an argument stood: a range of arguments, or of bytes on the other routes.
#[derive(Clone, Debug, PartialEq, Eq)]
struct ArgumentPlace {
    route: Route,
    span: Range<usize>,
}

/// Where an option stood, with its value where that is an argument of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    option: ArgumentPlace,
    value: Option<ArgumentPlace>,
}
