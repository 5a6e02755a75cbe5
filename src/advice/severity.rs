use serde::{Deserialize, Serialize};

/// The order is worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// A build would fail, or its result would not run.
    Error,
    Warning,
    Note,
}
