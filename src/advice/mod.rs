//! What went wrong and what to do about it, as the user is told. Nothing here touches the machine.

mod error;
mod installer;
mod remedy;
mod severity;

pub use error::{Error, ErrorKind, Result};
pub use installer::{InstallTool, Installer};
pub use remedy::Remedy;
pub use severity::Severity;
