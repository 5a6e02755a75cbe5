//! Where this user's prefixes and log are kept.

use std::path::PathBuf;

use etcetera::BaseStrategy;

fn ours(pick: impl Fn(&dyn BaseStrategy) -> Option<PathBuf>) -> Option<PathBuf> {
    let bases = etcetera::choose_base_strategy().ok()?;
    // On Windows this is the local app data. Junctions and logs must not roam.
    let base = if cfg!(windows) { bases.cache_dir() } else { pick(&bases)? };
    base.is_absolute().then(|| base.join("nvcc-shim"))
}

pub fn data() -> Option<PathBuf> {
    ours(|bases| Some(bases.data_dir()))
}

pub fn state() -> Option<PathBuf> {
    ours(|bases| bases.state_dir())
}
