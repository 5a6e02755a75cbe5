//! Fetches a gcc for a toolkit that works with none of those installed.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Fetcher;
use crate::advice::Result;
use crate::cuda::Release;
use crate::sys::platform;
use crate::toolkit::facts::downloads::Contents;
use crate::toolkit::host::FETCHED_GCC_PROGRAMS;

/// gcc 11 has C++20, and what it compiles runs on the libstdc++ of any system whose own gcc is too new.
const USUAL_MAJOR: u32 = 11;
/// The oldest C library, so that what is linked against it runs anywhere.
const SYSROOT: &str = "2.17";

impl Fetcher<'_> {
    /// Gives the folder with its `gcc` and `g++`.
    pub fn gcc(&self, cuda: Release) -> Result<PathBuf> {
        self.gcc_of_major(cuda.newest_gcc().min(USUAL_MAJOR))
    }

    pub fn gcc_of_major(&self, major: u32) -> Result<PathBuf> {
        let contents = Contents::Gcc { major };
        let fetched: Result<_> = self.once(
            |other| *other == contents,
            |store| {
                let what = format!("gcc {major}");
                let manager = self.announce(&format!("{what} (about 120 MiB)"), "the GNU GPL", store)?;
                let platform = if ARCH == "x86_64" { "linux-64".to_owned() } else { format!("linux-{ARCH}") };
                let packages = [format!("gxx_impl_{platform}={major}"), format!("sysroot_{platform}={SYSROOT}")];
                let created =
                    manager.create(&packages, store).map_err(|failure| manager.failure(&what, &failure).error)?;
                write_launchers(&created.root().join(FETCHED_GCC_PROGRAMS))
                    .map_err(|cause| store.cannot_write(&cause))?;
                store.publish(&created.root(), contents.clone())
            },
        );
        Ok(fetched?.folder.join(FETCHED_GCC_PROGRAMS))
    }
}

/// conda's gcc looks only in its own copy of the system's folders. But a build needs the real headers, Python's
/// among them, and must link with what the system's compiler made.
fn write_launchers(folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    for (name, program) in [("gcc", "gcc"), ("cc", "gcc"), ("g++", "g++"), ("c++", "g++")] {
        let script = format!(
            r#"#!/bin/sh
if [ -e /usr/include/stdio.h ]; then
  set -- --sysroot=/ -idirafter /usr/include/{ARCH}-linux-gnu -B/usr/lib/{ARCH}-linux-gnu "$@"
fi
exec "${{0%/*}}/../bin/{ARCH}-conda-linux-gnu-{program}" "$@"
"#
        );
        let mut file = File::create_new(folder.join(name))?;
        file.write_all(script.as_bytes())?;
        platform::make_executable(&file)?;
    }
    Ok(())
}
