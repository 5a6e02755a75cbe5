//! Something that is wrong, and the command that mends it.

use serde::Serialize;

use crate::advice::Remedy;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// A build would fail, or its result would not run.
    Error,
    Warning,
    Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mends {
    Yes,
    Sometimes,
    No,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// For scripts: it stays when the wording changes.
    pub id: &'static str,
    pub severity: Severity,
    pub message: String,
    /// Alternatives, best first.
    pub fixes: Vec<Remedy>,
    /// Only for a cause in a build's log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shim_mends: Option<Mends>,
}

impl Finding {
    pub fn new(severity: Severity, id: &'static str, message: impl Into<String>) -> Self {
        Self { id, severity, message: message.into(), fixes: Vec::new(), shim_mends: None }
    }

    pub fn error(id: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, id, message)
    }

    pub fn warning(id: &'static str, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, id, message)
    }

    pub fn fix(mut self, remedy: impl Into<Remedy>) -> Self {
        self.fixes.push(remedy.into());
        self
    }

    pub fn mends(self, mends: Mends) -> Self {
        Self { shim_mends: Some(mends), ..self }
    }
}
