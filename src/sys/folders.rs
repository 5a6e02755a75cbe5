//! Where this user's prefixes, toolkits and log are kept.

use std::path::{Path, PathBuf};

use super::{Environment, platform};

pub fn data(environment: &Environment) -> Option<PathBuf> {
    ours(environment, "XDG_DATA_HOME", ".local/share")
}

pub fn state(environment: &Environment) -> Option<PathBuf> {
    ours(environment, "XDG_STATE_HOME", ".local/state")
}

pub fn cache(environment: &Environment) -> Option<PathBuf> {
    let usual = ours(environment, "XDG_CACHE_HOME", ".cache")?;
    if suits_variables(&usual) {
        return Some(usual);
    }
    Some(
        first_that_suits(environment, |base| platform::can_write_in(base))
            .map_or(usual, |base| base.join("cache/nvcc-shim")),
    )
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

/// The data folder, or else the first fallback, whichever is first to suit. A fallback is made, and private. A folder
/// whose name would break a build's variables is the last choice.
pub fn first_that_suits(environment: &Environment, suits: impl Fn(&PathBuf) -> bool) -> Option<PathBuf> {
    let data = data(environment);
    let mut all: Vec<_> = data.iter().cloned().chain(fallbacks(environment)).collect();
    all.sort_by_key(|folder| !suits_variables(folder));
    all.into_iter()
        .filter(suits)
        .find(|folder| Some(folder) == data.as_ref() || platform::claim_private_folder(folder).is_ok())
}

/// Whether a list like PATH can hold the folder. On Unix it can't hold a colon.
pub fn can_be_listed(folder: &Path) -> bool {
    std::env::join_paths([folder]).is_ok()
}

/// Some tools, such as uv, fail on a variable that isn't UTF-8.
fn suits_variables(folder: &Path) -> bool {
    can_be_listed(folder) && folder.to_str().is_some()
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
