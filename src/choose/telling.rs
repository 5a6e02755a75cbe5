//! The words for a choice of toolkit, and for demands that no toolkit meets.

use std::path::Path;

use super::choice::{Demands, Shortfall};
use super::installed::Installed;
use crate::advice::{Error, Remedy};
use crate::cuda::OLDEST_DOWNLOAD;
use crate::cuda::releases::{first_with, last_with};
use crate::cuda::{Gpu, PytorchBuild};
use crate::report::wording;
use crate::sys::{quoted, text};

/// Enough to show what was tried.
const MOST_TOOLKITS_LISTED: usize = 6;

/// One line: the toolkit, and why it was taken.
pub fn reason(chosen: &Installed, installed: &[Installed], demands: &Demands) -> String {
    let own = installed.iter().find_map(|toolkit| Some((toolkit, toolkit.origin?)));
    let why = match own.map(|(own, origin)| (own, origin, demands.shortfall(own))) {
        None => "the build has no nvcc of its own".to_owned(),
        Some((own, origin, _)) if own.compiler == chosen.compiler => format!("it is the build's own, from {origin}"),
        Some((own, origin, shortfall)) => {
            format!("CUDA {}, from {origin}, {}", own.toolkit.release, text::list(shortfall, ""))
        }
    };
    let verdict = match demands.shortfall(chosen) {
        None => suits(demands),
        Some(Shortfall::LacksGpu(gpu)) => format!("; it lacks GPU {gpu}, so the shim will rewrite that target"),
        Some(shortfall) => format!("; warning: it {shortfall}"),
    };
    format!("using CUDA {} ({}): {why}{verdict}", chosen.toolkit.release, text::of(&chosen.toolkit.nvcc))
}

fn suits(demands: &Demands) -> String {
    let met = [
        (!demands.gpus.is_empty()).then(|| wording::gpus(&demands.gpus)),
        demands.pytorch.map(|pytorch| format!("PyTorch's CUDA {pytorch}")),
        demands.driver.map(|_| "the driver".to_owned()),
    ];
    match &met.into_iter().flatten().collect::<Vec<_>>()[..] {
        [] => "; no GPU or driver is known".to_owned(),
        [only] => format!("; this one suits {only}"),
        [others @ .., last] => format!("; this one suits {} and {last}", others.join(", ")),
    }
}

/// Why downloads were of no use.
pub enum Downloads {
    NoneWouldDo,
    Offline,
    NotOnWindows,
    Failed(Error),
}

pub fn conflict(demands: &Demands, installed: &[Installed], downloads: Downloads, python: Option<&Path>) -> Error {
    let mut error = Error::new("no CUDA toolkit meets every demand");
    error.details.extend(demands.range.iter().map(|range| format!("--cuda asks for {range}")));
    error.details.extend(demands.pytorch.map(|pytorch| format!("PyTorch needs CUDA {}", pytorch.major)));
    error.details.extend(demands.driver.map(|driver| format!("the driver supports CUDA up to {driver}")));
    error.details.extend(demands.gpus.iter().map(|gpu| releases_with(*gpu)));
    error.details.extend(installed.iter().take(MOST_TOOLKITS_LISTED).map(|other| {
        let shortfall = text::list(demands.shortfall(other), "");
        format!("CUDA {} ({}) {shortfall}", other.toolkit.release, text::of(&other.toolkit.nvcc))
    }));

    let wanted = demands.relaxed_for_range().iter().find_map(|demands| demands.download(installed));
    match (wanted, downloads) {
        (Some(wanted), Downloads::Offline) => error
            .detail(format!("{wanted} would do, but downloads are off"))
            .hint(format!("where there is a network, run: nvcc-shim toolkit install {}", quoted(wanted.range()))),
        (Some(wanted), Downloads::NotOnWindows) => error
            .detail("nvcc-shim fetches no toolkit on Windows")
            .hint(format!("install {wanted} with NVIDIA's installer")),
        (_, Downloads::Failed(failure)) => {
            error.details.push(failure.message);
            error.details.extend(failure.details);
            Error { hints: failure.hints, ..error }
        }
        _ => {
            error.hints = ways_out(demands, installed, python);
            error.detail(format!("no download would do; only CUDA {OLDEST_DOWNLOAD} and newer can be fetched"))
        }
    }
}

fn releases_with(gpu: Gpu) -> String {
    match (first_with(gpu.cubin().arch), last_with(gpu.cubin().arch)) {
        (_, Some(last)) => format!("GPU {gpu} needs CUDA {last} or older"),
        (Some(first), None) => format!("GPU {gpu} is native from CUDA {first}"),
        (None, None) => format!("no CUDA that nvcc-shim knows of has GPU {gpu}"),
    }
}

/// Each is tried against the demands, so that it works when it is typed.
pub fn ways_out(demands: &Demands, installed: &[Installed], python: Option<&Path>) -> Vec<Remedy> {
    let mut remedies = Vec::new();
    let own = installed.first().map(|installed| installed.toolkit.release);
    let build = PytorchBuild::that_suits(&demands.gpus, demands.driver, own).filter(|build| {
        let with_it = Demands { pytorch: Some(build.cuda), ..demands.clone() };
        demands.pytorch.is_some() && with_it.choose(installed, true).is_some()
    });
    if let (Some(python), Some(_)) = (python, &build) {
        remedies.push(Remedy::other_pytorch(python, build));
    }

    // PTX reaches a GPU that is newer than the toolkit, but not one that the toolkit has dropped.
    let mut through_ptx = demands.clone();
    through_ptx.gpus.retain(|gpu| last_with(gpu.cubin().arch).is_some());
    if let Some(download) = through_ptx.download(installed).filter(|_| demands.range.is_none()) {
        remedies.push(Remedy::RunWithCuda(download.range()));
    }
    if remedies.is_empty() || demands.pytorch.is_some_and(|pytorch| pytorch < OLDEST_DOWNLOAD) {
        remedies.push(Remedy::Advice(format!(
            "install {} from NVIDIA's archive or your cluster's modules, and name it with --nvcc",
            toolkit_to_install(demands)
        )));
    }
    remedies
}

/// By name, where the demands lead to one that is too old to fetch.
fn toolkit_to_install(demands: &Demands) -> String {
    if let Some(range) = &demands.range {
        return format!("CUDA {}", range.to_string().trim_start_matches('='));
    }
    let of_gpus = demands.gpus.iter().filter_map(|gpu| last_with(gpu.cubin().arch));
    let newest = of_gpus.chain(demands.driver).min().filter(|newest| *newest < OLDEST_DOWNLOAD);
    match (demands.pytorch, newest) {
        (None, Some(newest)) => format!("CUDA {newest}"),
        (Some(pytorch), Some(newest)) if pytorch.major == newest.major => format!("CUDA {newest}"),
        (Some(pytorch), _) if pytorch < OLDEST_DOWNLOAD => format!("a CUDA {}", pytorch.major),
        _ => "a toolkit that suits the GPUs, the driver and PyTorch".to_owned(),
    }
}
