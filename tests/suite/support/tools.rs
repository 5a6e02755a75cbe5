//! The real compilers and tools that `tests/fetch.sh` puts in the cache.

use std::io::Write;
use std::path::{Path, PathBuf};

pub const ALL_TOOLKITS: [&str; 9] = ["11.2", "11.8", "12.0", "12.4", "12.8", "12.9", "13.0", "13.2", "newest"];

/// Says that the test is left out, on a stream that the test runner doesn't hide.
pub fn missing<T>(what: &str) -> Option<T> {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{what} is missing; tests/run.sh fetches what it can");
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let _ = writeln!(std::io::stderr(), "NOT RUN, in whole or part: {test} needs {what}");
    None
}

pub fn cached(item: &str) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let caches = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let folder = variable("NVCC_SHIM_TEST_CACHE").or_else(|| Some(caches?.join("nvcc-shim-tests")))?.join(item);
    if folder.join(".complete").exists() { folder.canonicalize().ok() } else { missing(item) }
}

pub fn program(item: &str, name: &str) -> Option<PathBuf> {
    Some(cached(item)?.join("bin").join(name))
}

pub fn site_packages(environment: &Path) -> PathBuf {
    environment.join("lib").read_dir().unwrap().next().unwrap().unwrap().path().join("site-packages")
}

/// A toolkit's top folder.
pub fn cuda(version: &str) -> Option<PathBuf> {
    let folder = cached(&format!("cuda-{version}"))?;
    if !folder.join("pyvenv.cfg").exists() {
        return Some(folder);
    }
    let packages = site_packages(&folder).join("nvidia").read_dir().unwrap();
    packages.map(|entry| entry.unwrap().path()).find(|package| package.join("bin/nvcc").exists())
}

pub fn nvcc(version: &str) -> Option<PathBuf> {
    Some(cuda(version)?.join("bin/nvcc"))
}

/// A program that the system's package manager installs.
pub fn system(name: &str) -> Option<PathBuf> {
    let folders = ["/usr/bin", "/bin", "/usr/local/bin"].map(Path::new);
    folders.iter().map(|folder| folder.join(name)).find(|path| path.exists()).or_else(|| missing(name))
}
