//! The variables of a pruned build. They keep its results out of the caches that other builds use.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cuda::Gpu;
use crate::sys::{Environment, child, folders, platform, read_text, text};
use crate::variables;

/// pip and uv cache the wheels that they build by source alone, whatever GPUs a wheel is for.
const INSTALLERS: [(&str, &str); 2] = [("PIP_CACHE_DIR", "pip"), ("UV_CACHE_DIR", "uv")];
/// How the names of the caches' download folders start. uv reaches `archive-` only through its other folders.
const DOWNLOADS: [&str; 6] = ["http", "archive-", "wheels-", "simple-", "flat-index-", "git-"];

/// sccache puts this variable's value into its key.
const SCCACHES_SALT: &str = "SCCACHE_C_CUSTOM_CACHE_BUSTER";

pub fn variables_for_pruning(gpus: &[Gpu], base: &Environment) -> Vec<(&'static str, OsString)> {
    let (list, label) = (text::list(gpus, ","), format!("pruned-{}", text::list(gpus, "-")));
    let mut variables = vec![(variables::PRUNE, "1".into()), (variables::PRUNED_FOR, list.into())];
    let own_salt = base.get(SCCACHES_SALT).map(text::of).unwrap_or_default();
    variables.push((SCCACHES_SALT, (own_salt + &label).into()));
    for (variable, installer) in INSTALLERS {
        let named = base.get(variable).and_then(|folder| std::path::absolute(folder).ok());
        if let Some(usual) =
            named.or_else(|| configured_cache(installer, base)).or_else(|| default_cache(installer, base))
        {
            // uv moves files between its folders, so all must be on one file system.
            let own = usual.join(format!("nvcc-shim-{label}"));
            share_downloads(&usual, &own);
            variables.push((variable, own.into()));
        }
    }
    variables
}

/// The folder that the installer's own settings name. An installer is slow to start, so it is asked only where
/// they may name one.
fn configured_cache(installer: &str, environment: &Environment) -> Option<PathBuf> {
    settings_files(installer, environment).iter().any(|file| read_text(file).contains("cache")).then_some(())?;
    let program = environment.find_program(installer).or_else(|| environment.find_program(format!("{installer}3")))?;
    let answer = child::output(environment.command(program).args(["cache", "dir"]), Duration::from_secs(30)).ok()?;
    answer.succeeded.then(|| std::path::absolute(text::os_string(answer.stdout.trim_ascii_end())).ok())?
}

fn settings_files(installer: &str, environment: &Environment) -> Vec<PathBuf> {
    let names = ["pip.conf", "pip.ini", "uv.toml", "pyproject.toml"];
    let mut folders = vec![PathBuf::from("/etc")];
    folders.extend(["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(|name| environment.absolute_path(name)));
    let homes = environment.home().into_iter().map(|home| home.join(".config"));
    let of_variables = ["XDG_CONFIG_HOME", "APPDATA"].into_iter().filter_map(|name| environment.absolute_path(name));
    folders
        .extend(of_variables.chain(homes).chain(["/etc".into(), "/etc/xdg".into()]).map(|base| base.join(installer)));
    folders.extend(environment.home().map(|home| home.join(".pip")));
    let here = std::env::current_dir().unwrap_or_default();
    folders.extend(here.ancestors().filter(|_| installer == "uv").map(Path::to_owned));
    let named = environment.get(&format!("{}_CONFIG_FILE", installer.to_uppercase())).map(PathBuf::from);
    folders.iter().flat_map(|folder| names.map(|name| folder.join(name))).chain(named).collect()
}

fn default_cache(installer: &str, environment: &Environment) -> Option<PathBuf> {
    let folder = folders::cache(environment)?.with_file_name(installer);
    Some(if cfg!(windows) { folder.join("cache") } else { folder })
}

/// The links are made all at once, so that an index and the files that it names are either both shared or both not.
/// Where linking fails, the installer only downloads again.
fn share_downloads(usual: &Path, own: &Path) {
    let downloads_in = |cache: &Path| {
        let names = cache.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.filter(|name| DOWNLOADS.iter().any(|start| text::of(name).starts_with(start)))
    };
    if downloads_in(own).next().is_none() {
        for name in downloads_in(usual) {
            let linked =
                fs::create_dir_all(own).and_then(|()| platform::link_folder(&usual.join(&name), &own.join(&name)));
            tracing::debug!(?name, ?linked, "shared a folder of downloads");
        }
    }
}
