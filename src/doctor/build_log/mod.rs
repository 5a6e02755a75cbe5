//! Finds the causes in a failed build's output, in bounded memory. `causes.txt` holds all that we know.

mod advice;
mod cause;
mod compression;
mod plain_text;
mod releases;
mod search;
mod select;
mod target;
mod wording;

use std::io::{self, Read};

pub use cause::{CAUSES, Cause};
pub use compression::Compression;

use super::finding::Finding;

#[derive(Debug)]
pub enum Unreadable {
    Io(io::Error),
    Compressed(Compression),
}

/// One finding for each cause, however often the log repeats it, and the first one first.
pub fn findings(mut log: impl Read) -> Result<Vec<Finding>, Unreadable> {
    let mut start = Vec::new();
    log.by_ref().take(compression::MAGIC_LENGTH).read_to_end(&mut start).map_err(Unreadable::Io)?;
    if let Some(compression) = Compression::of(&start) {
        return Err(Unreadable::Compressed(compression));
    }
    let evidence = search::search(start.chain(log)).map_err(Unreadable::Io)?;
    Ok(advice::findings(&select::verdict(&evidence)))
}
