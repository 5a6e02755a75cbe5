//! Whether the driver is new enough for what the toolkit builds.

use super::Machine;
use super::finding::Finding;
use crate::cuda::Fit;
use crate::nvcc::Toolkit;

pub fn check(machine: &Machine, toolkit: &Toolkit) -> Option<Finding> {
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
    Some(finding.fix(machine.switch_toolkit(|other| other.release <= limit, limit)))
}
