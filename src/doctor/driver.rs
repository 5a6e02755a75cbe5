//! Whether the driver works, and is new enough for what the toolkit builds.

use super::arch_lists::compile_with_variables;
use super::{Examination, Finding, Id, Severity};
use crate::advice::Remedy;
use crate::cuda::images::DriverNeed;
use crate::resolve::{Installed, Need};
use crate::settings::is_under_auto;
use crate::sys::Environment;
use crate::toolkit::driver::NoAnswer;

pub fn failure(exam: &Examination) -> Option<Finding> {
    let why = exam.driver.as_ref().err()?;
    let (meaning, advice) = match why {
        NoAnswer::NoGpu(_) => return None,
        NoAnswer::TimedOut { .. } => {
            return Some(Finding::warning(Id::DriverFails, why.to_string()).fix("name your GPUs in NVCC_SHIM_GPUS"));
        }
        NoAnswer::Error(802) => ("the fabric manager isn't running", "ask the machine's administrator to start it"),
        NoAnswer::Error(803) => (
            "its library and its kernel module are of different versions",
            "reboot, if the driver was just upgraded; otherwise take any other libcuda.so.1 off LD_LIBRARY_PATH",
        ),
        NoAnswer::Error(804) => (
            "a forward-compatibility library is loaded, and this GPU can't use it",
            "take CUDA's compat folder off LD_LIBRARY_PATH, or out of the container",
        ),
        NoAnswer::Error(_) | NoAnswer::Crashed => ("it can't start", "see whether nvidia-smi works; if not, reboot"),
    };
    let message = format!("{why}: {meaning}. No CUDA program runs here, and no build can detect the GPU");
    // A build for GPUs that were named may be meant for another machine.
    let severity = if exam.settings.gpus.is_some() { Severity::Warning } else { Severity::Error };
    Some(Finding::new(severity, Id::DriverFails.into(), message).fix(advice))
}

/// Only nvcc's own variables show a build's `-compress-mode` before it runs.
pub fn cannot_unpack(exam: &Examination, own: &Installed, environment: &Environment) -> Option<Finding> {
    let needed = DriverNeed::ZSTD.release;
    let is_mended = exam.is_shielded() && is_under_auto(environment);
    let limit = exam.machine.driver.filter(|limit| *limit < needed && !is_mended)?;
    let request = compile_with_variables(&own.toolkit, environment)?;
    let mode = request.compress_modes.last().filter(|mode| mode.writes_zstd())?;
    let message = format!(
        "nvcc's variables give every compile -compress-mode={}, which needs a driver for CUDA {needed}, and this one \
         supports CUDA {limit}: expect `device kernel image is invalid`",
        mode.name
    );
    Some(Finding::error(Id::DriverTooOld, message).fix(Remedy::RunAuto))
}

/// A driver of the toolkit's own major runs its cubins. `--auto` keeps such a toolkit, and adds the cubins.
pub fn lacks_only_ptx(exam: &Examination, own: &Installed) -> Option<Finding> {
    let (limit, cuda) = (exam.machine.driver?, own.release());
    let fails =
        own.unmet(&exam.machine, &exam.requirements).iter().any(|unmet| unmet.need == Need::RunsOnDriver(limit));
    let message = format!(
        "the driver supports CUDA {limit}, and the toolkit is CUDA {cuda}: cubins run, \
         but code that has only PTX for this GPU fails with `unsupported toolchain`"
    );
    (limit < cuda && !fails).then(|| Finding::warning(Id::DriverTooOld, message).fix(Remedy::RunAuto))
}
