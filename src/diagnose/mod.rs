//! From a build's output to its causes, and from each cause to what it requires. It is pure, and takes bounded
//! memory. The shim, `run` and `doctor --log` share it, and the files in `causes/` hold all that it knows.

mod cause;
mod languages;
mod names;
mod needs;
mod plain_text;
mod quoted_source;
mod search;
mod select;
pub mod target;
mod wording;

use std::io::{self, Read};

pub use cause::{CAUSES, Cause, Fix, Mends};
pub use search::Match;
pub use select::Diagnosis;

pub fn diagnose(log: impl Read) -> io::Result<Diagnosis> {
    Ok(select::diagnosis(search::search(log)?))
}
