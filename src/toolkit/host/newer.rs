//! Finds a gcc for a source that is too new for the build's own.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{HostCompilers, Trial, candidates};
use crate::sys::child;

impl HostCompilers<'_> {
    /// The oldest installed g++ from this major on that nvcc takes, since that is the most like the build's own.
    pub fn gcc_from(&self, major: u32) -> Option<PathBuf> {
        let installed = candidates::installed(self.nvcc, self.environment).into_iter();
        let mut newer: Vec<(u32, PathBuf)> =
            installed.filter_map(|gcc| Some((self.gcc_major(&gcc).filter(|own| *own >= major)?, gcc))).collect();
        newer.sort_by_key(|(major, _)| *major);
        let works = |gcc: &PathBuf| {
            matches!(self.trial(Some(gcc.as_os_str()), false), Ok(Trial::Works | Trial::NeedsGlibcMend))
        };
        newer.into_iter().map(|(_, gcc)| gcc).find(works)
    }

    /// Only such a compiler may be replaced by a newer gcc: clang and a cross compiler are the user's choice.
    pub fn is_a_native_gcc_before(&self, major: u32, compiler: &OsStr) -> bool {
        self.gcc_major(compiler.as_ref()).is_some_and(|own| own < major)
            && !candidates::is_for_another_machine(compiler, self.environment)
    }

    /// The major of a gcc. `None` for clang, whose numbers are its own.
    fn gcc_major(&self, compiler: &Path) -> Option<u32> {
        let mut command = self.environment.command(compiler);
        let macros = child::output(command.args(["-dM", "-E", "-x", "c++", "-"]), Duration::from_secs(30)).ok()?.text();
        let major = macros.lines().find_map(|line| line.strip_prefix("#define __GNUC__ "))?;
        major.parse().ok().filter(|_| !macros.contains("__clang__"))
    }
}
