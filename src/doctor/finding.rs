//! Something that is wrong, and the command that mends it.

use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};

use crate::advice::Remedy;
pub use crate::advice::Severity;
use crate::diagnose::Mends;

/// The findings about a machine. Scripts read their names, which stay when the wording changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Id {
    BadSetting,
    CompileFails,
    CompileNotTried,
    DriverFails,
    DriverTooOld,
    FlagsUnsupported,
    GlibcTooNew,
    GpuTooNew,
    GpuTooOld,
    HomeHasNoNvcc,
    HostCompiler,
    IncompleteToolkit,
    ListMissesGpu,
    ListUnsupported,
    MissingHeader,
    NoNinja,
    NoToolkit,
    NotOnPath,
    NvccIsALink,
    PytorchCudaMismatch,
    PytorchLacksGpu,
    PytorchNeedsList,
    PytorchNotChecked,
    PytorchRejectsList,
    PytorchWithoutCuda,
    ShimBypassed,
    ToolkitShadowed,
    ToolkitsDiffer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// An `Id`, or the id of a cause in a log.
    pub id: &'static str,
    pub severity: Severity,
    pub message: String,
    /// The fixes are alternatives, best first.
    pub fixes: Vec<Remedy>,
    /// Whether plain `run` mends the fault. It is set only for a cause in a build's log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shim_mends: Option<Mends>,
}

impl Finding {
    pub fn new(severity: Severity, id: &'static str, message: impl Into<String>) -> Self {
        Self { id, severity, message: message.into(), fixes: Vec::new(), shim_mends: None }
    }

    pub fn error(id: Id, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, id.into(), message)
    }

    pub fn warning(id: Id, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, id.into(), message)
    }

    pub fn fix(mut self, remedy: impl Into<Remedy>) -> Self {
        self.fixes.push(remedy.into());
        self
    }
}
