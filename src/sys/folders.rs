//! Where this user's prefixes, toolkits and log are kept.

use std::path::PathBuf;

use super::{Environment, platform};

pub fn data(environment: &Environment) -> Option<PathBuf> {
    ours(environment, "XDG_DATA_HOME", ".local/share")
}

pub fn state(environment: &Environment) -> Option<PathBuf> {
    ours(environment, "XDG_STATE_HOME", ".local/state")
}

pub fn cache(environment: &Environment) -> Option<PathBuf> {
    ours(environment, "XDG_CACHE_HOME", ".cache")
}

/// Where to keep what belongs in the data folder, when that can't hold it. Best first, and not yet made.
pub fn fallbacks(environment: &Environment) -> Vec<PathBuf> {
    let mut bases = vec![std::env::temp_dir()];
    if cfg!(unix) {
        bases.push("/var/tmp".into());
        bases.extend(environment.absolute_path("XDG_RUNTIME_DIR"));
    }
    bases.iter().filter_map(|base| Some(platform::private_folder_in(&std::path::absolute(base).ok()?))).collect()
}

/// The folders that may hold what we keep: the data folder, and those of its fallbacks that were needed.
pub fn in_use(environment: &Environment) -> Vec<PathBuf> {
    let is_ours = |folder: &PathBuf| folder.exists() && platform::claim_private_folder(folder).is_ok();
    data(environment).into_iter().chain(fallbacks(environment).into_iter().filter(is_ours)).collect()
}

/// The data folder, or else the first fallback, whichever is first to suit. A fallback is made, and private.
pub fn first_that_suits(environment: &Environment, suits: impl Fn(&PathBuf) -> bool) -> Option<PathBuf> {
    let is_claimed = |folder: &PathBuf| platform::claim_private_folder(folder).is_ok();
    data(environment).filter(&suits).or_else(|| fallbacks(environment).into_iter().filter(&suits).find(is_claimed))
}

pub const DOWNLOADS: &str = "toolkits";

pub fn downloads(environment: &Environment) -> Vec<PathBuf> {
    in_use(environment).iter().map(|folder| folder.join(DOWNLOADS)).collect()
}

fn ours(environment: &Environment, variable: &str, below_home: &str) -> Option<PathBuf> {
    // Junctions and logs must not roam, so on Windows all is in the local app data.
    let (variable, below_home) =
        if cfg!(windows) { ("LOCALAPPDATA", r"AppData\Local") } else { (variable, below_home) };
    let base = environment.absolute_path(variable).or_else(|| Some(environment.home()?.join(below_home)))?;
    Some(base.join("nvcc-shim"))
}
