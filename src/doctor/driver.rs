//! Whether the driver works, and is new enough for what the toolkit builds.

use super::Machine;
use super::finding::{Finding, Severity};
use super::fixes::with_other_toolkit;
use crate::advice::Remedy;
use crate::cuda::Fit;
use crate::driver::NoAnswer;
use crate::nvcc::Toolkit;

pub fn failure(machine: &Machine) -> Option<Finding> {
    let why = machine.driver.as_ref().err()?;
    let (meaning, advice) = match why {
        NoAnswer::NoGpu(_) => return None,
        NoAnswer::TimedOut { .. } => {
            return Some(Finding::warning("driver-fails", why.to_string()).fix("name your GPUs in NVCC_SHIM_GPUS"));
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
    let severity = if machine.settings.gpus.is_some() { Severity::Warning } else { Severity::Error };
    Some(Finding::new(severity, "driver-fails", message).fix(advice))
}

pub fn too_old(machine: &Machine, toolkit: &Toolkit) -> Option<Finding> {
    let driver = machine.driver.as_ref().ok()?;
    let (limit, cuda) = (driver.release()?, toolkit.release);
    if limit >= cuda {
        return None;
    }
    let facts = format!("the driver supports CUDA {limit}, and the toolkit is CUDA {cuda}");
    let needs_ptx = driver.gpus().into_iter().find(|gpu| toolkit.supported.best_fit(*gpu) == Fit::Ptx);
    let finding = if limit.major < cuda.major {
        Finding::error("driver-too-old", format!("{facts}: its programs won't start, and its PTX won't compile"))
    } else if let Some(gpu) = needs_ptx {
        Finding::error("driver-too-old", format!("{facts}: it can't compile the PTX that GPU {gpu} needs"))
    } else {
        Finding::warning(
            "driver-too-old",
            format!("{facts}: cubins run, but code that has only PTX for this GPU fails with `unsupported toolchain`"),
        )
    };
    // `--auto` keeps such a toolkit, and adds the cubins that this driver needs.
    let fixed = if finding.severity == Severity::Warning {
        finding.fix(Remedy::RunAuto)
    } else {
        with_other_toolkit(finding, machine)
    };
    Some(fixed)
}
