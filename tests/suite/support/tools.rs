//! The real compilers and tools that `tests/fetch.sh` puts in the cache. A test fails without its tools.

use std::path::{Path, PathBuf};

pub const ALL_TOOLKITS: [&str; 9] = ["11.2", "11.8", "12.0", "12.4", "12.8", "12.9", "13.0", "13.2", "newest"];

/// `tests/run.sh` names what the suite fetches, so that a full cache can't hide a test that needs more.
#[track_caller]
pub fn cached(item: &str) -> PathBuf {
    if let Ok(items) = std::env::var("NVCC_SHIM_TEST_ITEMS") {
        let is_listed = items.split(' ').any(|listed| listed == item);
        assert!(is_listed, "this suite doesn't fetch {item}: move the test, or add the item in tests/run.sh");
    }
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let caches = || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    let folder = variable("NVCC_SHIM_TEST_CACHE").unwrap_or_else(|| caches().join("nvcc-shim-tests")).join(item);
    assert!(folder.join(".complete").exists(), "this test needs {item}: run it through tests/run.sh");
    folder.canonicalize().unwrap()
}

#[track_caller]
pub fn program(item: &str, name: &str) -> PathBuf {
    cached(item).join("bin").join(name)
}

pub fn site_packages(environment: &Path) -> PathBuf {
    environment.join("lib").read_dir().unwrap().next().unwrap().unwrap().path().join("site-packages")
}

/// A toolkit's top folder.
#[track_caller]
pub fn cuda(version: &str) -> PathBuf {
    let folder = cached(&format!("cuda-{version}"));
    if !folder.join("pyvenv.cfg").exists() {
        return folder;
    }
    let packages = site_packages(&folder).join("nvidia").read_dir().unwrap();
    packages.map(|entry| entry.unwrap().path()).find(|package| package.join("bin/nvcc").exists()).unwrap()
}

#[track_caller]
pub fn nvcc(version: &str) -> PathBuf {
    cuda(version).join("bin/nvcc")
}

#[track_caller]
fn assert_outside_core(need: &str) {
    let is_core = std::env::var("NVCC_SHIM_TEST_SUITE").is_ok_and(|suite| suite == "core");
    assert!(!is_core, "the default suite can't count on {need}: move the test to `matrix`");
}

/// A program that the system's package manager installs.
#[track_caller]
pub fn system(name: &str) -> PathBuf {
    assert_outside_core(name);
    let mut places = ["/usr/bin", "/bin", "/usr/local/bin"].into_iter().map(|folder| Path::new(folder).join(name));
    places.find(|path| path.exists()).unwrap_or_else(|| panic!("this test needs {name}: .ci/run lists the packages"))
}

/// The shim's last resorts are outside any sandbox.
#[track_caller]
pub fn machine_without_cuda() {
    assert_outside_core("a machine with no CUDA");
    for place in ["/usr/local/cuda", "/usr/bin/nvcc"] {
        assert!(!Path::new(place).exists(), "this test needs a machine with no CUDA of its own, but {place} exists");
    }
}
