//! What went wrong and what to do about it, as the user is told. Nothing here touches the machine.

mod error;
mod remedy;

pub use error::{Error, ErrorKind, Result};
pub use remedy::Remedy;
