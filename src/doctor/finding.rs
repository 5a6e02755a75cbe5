//! Something that is wrong, and the command that mends it.

use serde::Serialize;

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
    pub fixes: Vec<String>,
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

    pub fn fix(mut self, command: impl Into<String>) -> Self {
        self.fixes.push(command.into());
        self
    }

    pub fn mends(self, mends: Mends) -> Self {
        Self { shim_mends: Some(mends), ..self }
    }
}

pub const RUN_THROUGH_SHIM: &str = "nvcc-shim run -- <your build>";

pub fn install_cuda(version: impl std::fmt::Display) -> String {
    format!("conda install -c conda-forge cuda-nvcc={version}")
}

/// The command that sets a variable in this platform's usual shell.
pub fn set_variable(name: &str, value: &str) -> String {
    if cfg!(windows) {
        format!("$env:{name} = '{}'", value.replace('\'', "''"))
    } else {
        format!("export {name}={}", crate::text::quoted(value))
    }
}
