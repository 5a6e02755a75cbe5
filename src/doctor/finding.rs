//! Something that is wrong and the commands that mend it, which must agree with all other fixes on the screen.

use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};

use super::{Activation, Examination};
use crate::advice::{Error, Remedy, Severity};
use crate::diagnose::Mends;
use crate::resolve::FoundBy;
use crate::variables;

/// The findings about a machine. Scripts read their names, which stay when the wording changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Id {
    AbandonedLock,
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

    pub(super) fn of_error(id: Id, error: Error) -> Self {
        Self { fixes: error.hints, ..Self::error(id, [vec![error.message], error.details].concat().join("; ")) }
    }

    pub fn fix(mut self, remedy: impl Into<Remedy>) -> Self {
        self.fixes.push(remedy.into());
        self
    }
}

fn is_a_run(fix: &Remedy) -> bool {
    matches!(fix, Remedy::RunAuto | Remedy::RunWithCuda(_) | Remedy::Run | Remedy::RunWithNvcc { .. })
}

/// Plain `run` with the examined toolkit. Under `doctor --nvcc`, that isn't the toolkit that `run` would find.
fn plain_run(exam: &Examination) -> Remedy {
    let named = exam.machine.builds_own().filter(|chosen| chosen.found_by == Some(FoundBy::Flag));
    named.map_or(Remedy::Run, |named| named.toolkit.run_remedy())
}

pub fn make_agree(findings: &mut [Finding], exam: &Examination) {
    let errors = || findings.iter().filter(|finding| finding.severity == Severity::Error);
    let is_plain = |fix: &Remedy| matches!(fix, Remedy::Run | Remedy::RunWithNvcc { .. });
    // Plain `run` is offered only where it mends all that any `run` would.
    let plain_run_will_do = errors().all(|error| error.fixes.iter().any(is_plain) || !error.fixes.iter().any(is_a_run));
    let with_cuda =
        findings.iter().flat_map(|finding| &finding.fixes).find(|fix| matches!(fix, Remedy::RunWithCuda(_))).cloned();
    let auto_would_fail = exam.resolution().is_none_or(|resolution| resolution.is_a_compromise() && !exam.is_settled());
    let is_held_back = !exam.settings.mode.may_rewrite();
    let unset_mode = Remedy::UnsetVariable(variables::MODE);

    for finding in findings {
        let mut fixes = Vec::new();
        for fix in std::mem::take(&mut finding.fixes) {
            let fix = match fix {
                Remedy::Run | Remedy::RunWithNvcc { .. } if !plain_run_will_do => continue,
                Remedy::Run if is_held_back && exam.activation == Activation::Active => unset_mode.clone(),
                Remedy::Run => plain_run(exam),
                Remedy::RunAuto if auto_would_fail && with_cuda.is_none() => continue,
                Remedy::RunAuto => with_cuda.clone().unwrap_or(Remedy::RunAuto),
                fix => fix,
            };
            let steps_before = exam.new_pytorch.iter().chain(is_held_back.then_some(&unset_mode));
            let steps_before: Vec<_> = steps_before.filter(|_| is_a_run(&fix)).cloned().collect();
            fixes.push(steps_before.into_iter().fold(fix, |fix, step| Remedy::Both(Box::new([step, fix]))));
        }
        if fixes.is_empty() {
            fixes.push("first mend the other errors, then run `nvcc-shim doctor` again".into());
        }
        fixes.sort_by_key(Remedy::replaces_pytorch);
        finding.fixes = fixes;
    }
}
