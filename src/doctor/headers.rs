//! Whether the headers that a build includes are there.

use std::path::PathBuf;

use super::fixes::with_other_toolkit;
use super::{Finding, Machine};
use crate::advice::Remedy;
use crate::choose::installed::Installed;
use crate::cuda::{Library, OLDEST_DOWNLOAD};
use crate::pytorch::Packages;
use crate::sys::{Environment, text};
use crate::toolkit::contents::{has_library, root_of};

const RUNTIME_HEADER: &str = "cuda_runtime_api.h";

pub fn of_runtime(machine: &Machine, chosen: &Installed, environment: &Environment) -> Option<Finding> {
    let cuda = chosen.toolkit.release;
    let message = match chosen.headers {
        None if !is_on_search_path(RUNTIME_HEADER, environment) => {
            format!("CUDA {cuda} has an nvcc, but not the runtime's headers")
        }
        // Before 13, nvcc takes the headers of another minor.
        Some(headers) if headers.major != cuda.major || (headers != cuda && cuda.major >= 13) => {
            format!("nvcc is CUDA {cuda}, and the runtime's headers are CUDA {headers}")
        }
        _ => return None,
    };
    Some(with_other_toolkit(Finding::error("incomplete-toolkit", message), machine))
}

pub fn for_pytorch(
    machine: &Machine,
    chosen: &Installed,
    packages: &Packages,
    environment: &Environment,
) -> Option<Finding> {
    let pytorch = packages.pytorch()?;
    let (program, cuda) = (chosen.compiler.identity(), chosen.toolkit.release);
    let is_missing =
        |library: &Library| !has_library(program, *library) && !is_on_search_path(&library.header(), environment);
    let missing: Vec<Library> = Library::IN_PYTORCHS_HEADERS.into_iter().filter(is_missing).collect();
    if !missing.is_empty() {
        let headers = text::list(missing.iter().map(|library| library.header()), ", ");
        let finding =
            Finding::error("missing-header", format!("PyTorch's headers include {headers}, which CUDA {cuda} lacks"));
        let wheels_have_them = missing.iter().all(|library| packages.library(*library, pytorch.cuda.major).is_some());
        return Some(if wheels_have_them || (machine.may_download && pytorch.cuda >= OLDEST_DOWNLOAD) {
            finding.fix(Remedy::RunAuto)
        } else {
            finding.fix(format!("add the development files of {} to the toolkit", text::list(missing, ", ")))
        });
    }

    // nvcc finds these by itself, but PyTorch gives the host compiler only this folder.
    let is_in_home = root_of(program).join("include").join(RUNTIME_HEADER).is_file();
    (chosen.headers.is_some() && !is_in_home && !is_on_search_path(RUNTIME_HEADER, environment)).then(|| {
        let message = format!("this toolkit keeps {RUNTIME_HEADER} where PyTorch doesn't look for it");
        Finding::error("missing-header", message).fix(Remedy::RunAuto).fix(Remedy::Run)
    })
}

/// Whether a compiler finds the header through the build's variables, or in the system's folder.
fn is_on_search_path(header: &str, environment: &Environment) -> bool {
    let mut folders: Vec<PathBuf> =
        ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"].iter().flat_map(|name| environment.entries(name)).collect();
    folders.extend(environment.absolute_path("CUDA_HOME").map(|home| home.join("include")));
    folders.push("/usr/include".into());
    for flags in ["CPPFLAGS", "CFLAGS", "CXXFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"]
        .iter()
        .filter_map(|name| environment.get(name))
    {
        folders.extend(text::of(flags).split_whitespace().map(|flag| PathBuf::from(flag.trim_start_matches("-I"))));
    }
    folders.iter().any(|folder| folder.join(header).is_file())
}
