//! Copies of real toolkits whose nvcc compiles each source only once. `tests/data/quick_nvcc.sh` does the work.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::support::{Run, Sandbox, checkout, tools};

pub const RELEASES: [&str; 3] = ["12.4", "12.8", "13.0"];

/// The folder outlives the run, so that a search with other seeds starts with what is compiled already.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("quick-toolkits");
    let (sandbox, data) = (Sandbox::new(), checkout().join("tests/data"));
    let store = folder.join("store");
    fs::create_dir_all(&store).unwrap();
    for release in RELEASES {
        let root = folder.join(release);
        let _ = fs::remove_dir_all(&root);
        sandbox.copy_of_toolkit(&root, &tools::cuda(release));
        let (nvcc, second_name) = (root.join("bin/nvcc"), root.join("targets/x86_64-linux/bin/nvcc"));
        fs::remove_file(&nvcc).unwrap();
        fs::remove_file(&second_name).unwrap();
        sandbox.link(second_name, &nvcc);

        let paths = [("SCRIPT", &data.join("quick_nvcc.sh")), ("REAL_NVCC", &tools::nvcc(release)), ("STORE", &store)];
        let defines = paths.map(|(name, path)| format!("-D{name}=\"{}\"", path.display()));
        sandbox.command("gcc").args(defines).arg(data.join("quick_nvcc.c")).arg("-o").arg(nvcc).ok();
    }
    folder
});

/// The `bin` of each toolkit, in the order for a PATH on which this release comes first.
pub fn search_path(first: &str) -> Vec<PathBuf> {
    let others = RELEASES.into_iter().filter(|release| *release != first);
    [first].into_iter().chain(others).map(|release| FOLDER.join(release).join("bin")).collect()
}
