//! Where this user's prefixes, toolkits and log are kept.

use std::path::PathBuf;

use super::Environment;

pub fn data(environment: &Environment) -> Option<PathBuf> {
    ours(environment, "XDG_DATA_HOME", ".local/share")
}

pub fn state(environment: &Environment) -> Option<PathBuf> {
    ours(environment, "XDG_STATE_HOME", ".local/state")
}

fn ours(environment: &Environment, variable: &str, below_home: &str) -> Option<PathBuf> {
    // Junctions and logs must not roam, so on Windows all is in the local app data.
    let (variable, below_home) =
        if cfg!(windows) { ("LOCALAPPDATA", r"AppData\Local") } else { (variable, below_home) };
    let base = environment.absolute_path(variable).or_else(|| Some(environment.home()?.join(below_home)))?;
    Some(base.join("nvcc-shim"))
}
