//! The variables of a pruned build. They keep its results out of the caches that other builds use.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::cuda::Gpu;
use crate::sys::{Environment, folders, platform, text};
use crate::variables;

/// pip and uv cache the wheels that they build by source alone, whatever GPUs a wheel is for.
const INSTALLERS: [(&str, &str); 2] = [("PIP_CACHE_DIR", "pip"), ("UV_CACHE_DIR", "uv")];
/// How the names of the caches' download folders start. uv reaches `archive-` only through its other folders.
const DOWNLOADS: [&str; 6] = ["http", "archive-", "wheels-", "simple-", "flat-index-", "git-"];

pub fn variables_for_pruning(gpus: &[Gpu], base: &Environment) -> Vec<(&'static str, OsString)> {
    let list = text::list(gpus, ",");
    let mut variables = vec![(variables::PRUNE, "1".into()), (variables::PRUNED_FOR, list.into())];
    for (variable, installer) in INSTALLERS {
        let named = base.get(variable).and_then(|folder| std::path::absolute(folder).ok());
        if let Some(usual) = named.or_else(|| default_cache(installer, base)) {
            // uv moves files between its folders, so all must be on one file system.
            let own = usual.join(format!("nvcc-shim-pruned-{}", text::list(gpus, "-")));
            share_downloads(&usual, &own);
            variables.push((variable, own.into()));
        }
    }
    variables
}

fn default_cache(installer: &str, environment: &Environment) -> Option<PathBuf> {
    let folder = folders::cache(environment)?.with_file_name(installer);
    Some(if cfg!(windows) { folder.join("cache") } else { folder })
}

/// The links are made only once, so that an index and the files that it names are either both shared or both not. Where
/// linking fails, the installer only downloads again.
fn share_downloads(usual: &Path, own: &Path) {
    let Ok(entries) = fs::create_dir(own).and_then(|()| usual.read_dir()) else { return };
    for name in entries.flatten().map(|entry| entry.file_name()) {
        if DOWNLOADS.iter().any(|start| text::of(&name).starts_with(start)) {
            let linked = platform::link_folder(&usual.join(&name), &own.join(&name));
            tracing::debug!(?name, ?linked, "shared a folder of downloads");
        }
    }
}
