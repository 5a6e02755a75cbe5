//! Notes how long each test takes, in the file that `NVCC_SHIM_TEST_TIMES` names. Stable Rust's runner can't.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

struct Stopwatch {
    test: Option<String>,
    started: Instant,
}

thread_local! {
    /// The runner gives each test a thread with the test's name, so this is dropped when the test ends.
    static STOPWATCH: Stopwatch =
        Stopwatch { test: std::thread::current().name().map(str::to_owned), started: Instant::now() };
}

/// Only a test's first call counts.
pub fn start() {
    STOPWATCH.with(|_| ());
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let (Some(test), Some(path)) = (&self.test, std::env::var_os("NVCC_SHIM_TEST_TIMES")) else { return };
        // The line is written in one piece, since several suites share the file.
        let line = format!("{} {test}\n", self.started.elapsed().as_secs());
        File::options().create(true).append(true).open(path).unwrap().write_all(line.as_bytes()).unwrap();
    }
}
