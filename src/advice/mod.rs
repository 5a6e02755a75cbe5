//! What went wrong and what to do about it, as the user is told. Nothing here touches the machine.

mod installer;
mod remedy;

use std::io;
use std::path::Path;

pub use installer::{InstallTool, Installer};
pub use remedy::Remedy;
use serde::{Deserialize, Serialize};

use crate::sys::text;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    pub details: Vec<String>,
    pub hints: Vec<Remedy>,
    pub kind: ErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Failure,
    CannotRun,
    NotFound,
}

impl ErrorKind {
    /// The codes are those that shells give for a command that they can't start.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Failure => 1,
            Self::CannotRun => 126,
            Self::NotFound => 127,
        }
    }
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), details: Vec::new(), hints: Vec::new(), kind: ErrorKind::Failure }
    }

    /// `action` reads after "cannot".
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        Self::new(format!("cannot {action} {}: {cause}", text::of(path)))
    }

    pub fn kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub fn hint(mut self, hint: impl Into<Remedy>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// The error with the user's own command in its hints.
    pub fn for_command(&self, command: &str) -> Self {
        let hints = self.hints.iter().map(|hint| Remedy::from(hint.as_hint()).for_command(command).into());
        Self { hints: hints.collect(), ..self.clone() }
    }

    /// The lines that follow the message.
    pub fn explanation(&self) -> impl Iterator<Item = String> {
        self.details.iter().cloned().chain(self.hints.iter().map(|hint| format!("hint: {}", hint.as_hint())))
    }
}

/// The order is worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// A build would fail, or its result would not run.
    Error,
    Warning,
    Note,
}
