//! The headers that a build finds through its own variables, outside any toolkit.

use std::path::PathBuf;

use crate::cuda::Part;
use crate::sys::{Environment, text};

/// After `CUDNN` or `NCCL`, the variables by which builds find their own copy.
const OWN_COPY_ENDINGS: [&str; 7] = ["ROOT", "ROOT_DIR", "HOME", "PATH", "DIR", "INCLUDE_DIR", "INCLUDE_PATH"];
const SEARCH_PATHS: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CMAKE_PREFIX_PATH"];
const FLAG_VARIABLES: [&str; 5] = ["CPPFLAGS", "CFLAGS", "CXXFLAGS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// The first folder in which a compiler finds the header, through the build's variables or among the system's.
pub fn folder_with(header: &str, environment: &Environment) -> Option<PathBuf> {
    let mut folders: Vec<PathBuf> =
        ["CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE"].iter().flat_map(|name| environment.entries(name)).collect();
    for flags in FLAG_VARIABLES.iter().filter_map(|name| environment.get(name)) {
        folders.extend(text::of(flags).split_whitespace().map(|flag| PathBuf::from(flag.trim_start_matches("-I"))));
    }
    folders.extend(environment.absolute_path("CUDA_HOME").map(|home| home.join("include")));
    folders.push("/usr/include".into());
    folders.into_iter().find(|folder| folder.join(header).is_file())
}

/// Builds search `CUDA_HOME` first, so a borrowed cuDNN would hide the one that the user chose.
pub fn has_own_copy(part: Part, environment: &Environment) -> bool {
    let Some(header) = part.header().filter(|_| part.is_sold_apart()) else { return false };
    let name = part.to_string().to_ascii_uppercase();
    let own_variables = OWN_COPY_ENDINGS.map(|ending| format!("{name}_{ending}"));
    let variables = own_variables.iter().map(String::as_str).chain(SEARCH_PATHS);
    let holds_header = |folder: PathBuf| ["", "include"].iter().any(|below| folder.join(below).join(header).is_file());
    variables.flat_map(|variable| environment.entries(variable)).any(holds_header)
}
