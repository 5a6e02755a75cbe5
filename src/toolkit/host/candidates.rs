//! The C++ compilers that are installed.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::env::consts::ARCH;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{HostCompilers, Trial};
use crate::sys::{Environment, child, folders, glob, text};
use crate::toolkit::Compiler;

/// Below a gcc that we fetched, the folder with its `gcc` and `g++`.
pub const FETCHED_GCC_PROGRAMS: &str = "host";
/// Each candidate costs a test compile, once.
const MOST_CANDIDATES: usize = 16;

/// gcc before clang, and the newest name first. conda's gcc is the last gcc, since it sees no system header.
pub fn installed(nvcc: &Compiler, environment: &Environment) -> Vec<PathBuf> {
    let condas = format!("{ARCH}-conda-linux-gnu-g++");
    let mut compilers = Vec::new();
    for folder in environment.search_path() {
        compilers.extend(["g++*", "clang++*", &condas].into_iter().flat_map(|name| glob(&folder, name)));
    }
    compilers.push(nvcc.identity().with_file_name(&condas));
    compilers.extend(glob(Path::new("/opt/rh"), "*/root/usr/bin/g++"));
    for downloads in folders::downloads(environment) {
        compilers.extend(glob(&downloads, &format!("gcc-*/{FETCHED_GCC_PROGRAMS}/g++")));
    }

    compilers.sort_by_key(|compiler| {
        let name = text::file_name(compiler);
        (name.contains("clang"), name == condas, Reverse(version_in_name(compiler)))
    });
    // A masquerade folder's compilers all lead to ccache, and the real ones are on PATH too.
    let mut seen = BTreeSet::new();
    compilers.retain(|compiler| {
        dunce::canonicalize(compiler).is_ok_and(|real| !real.ends_with("ccache") && seen.insert(real))
    });
    compilers.truncate(MOST_CANDIDATES);
    compilers
}

/// `gcc-12` for `g++-12`, and `clang` for `clang++`.
pub fn c_compiler_beside(compiler: &Path) -> PathBuf {
    compiler.with_file_name(text::file_name(compiler).replace("clang++", "clang").replace("g++", "gcc"))
}

/// 11 for `g++-11`.
fn version_in_name(compiler: &Path) -> Option<u32> {
    text::file_name(compiler).rsplit('-').next()?.split('.').next()?.parse().ok()
}

pub fn is_for_another_machine(compiler: &OsStr, environment: &Environment) -> bool {
    let answer = child::output(environment.command(compiler).arg("-dumpmachine"), Duration::from_secs(10));
    // A compiler that isn't installed still shows its machine in a name like `aarch64-linux-gnu-g++`.
    let triple = match answer {
        Ok(output) if output.succeeded => output.text(),
        _ => text::file_name(compiler),
    };
    triple.matches('-').count() >= 2 && !(triple.starts_with(ARCH) && triple.contains("linux"))
}

impl HostCompilers<'_> {
    /// The oldest installed g++ from this major on that nvcc takes, since that is the most like the build's own.
    pub fn gcc_from(&self, major: u32) -> Option<PathBuf> {
        let all = installed(&self.nvcc, self.environment).into_iter();
        let mut newer: Vec<(u32, PathBuf)> =
            all.filter_map(|gcc| Some((self.gcc_major(&gcc).filter(|own| *own >= major)?, gcc))).collect();
        newer.sort_by_key(|(major, _)| *major);
        let works = |gcc: &PathBuf| {
            matches!(self.trial(Some(gcc.as_os_str()), false), Ok(Trial::Works | Trial::NeedsGlibcMend))
        };
        newer.into_iter().map(|(_, gcc)| gcc).find(works)
    }

    /// The installed compilers of other majors that are gcc if this one is, the nearest major first.
    pub fn of_the_family_of(&self, compiler: &OsStr) -> Vec<PathBuf> {
        let own = self.gcc_major(compiler.as_ref());
        let all = installed(&self.nvcc, self.environment).into_iter().map(|other| (self.gcc_major(&other), other));
        let is_another = |(major, other): &(Option<u32>, PathBuf)| match own {
            Some(own) => major.is_some_and(|major| major != own && major <= self.release.newest_gcc()),
            None => major.is_none() && other.file_name() != Path::new(compiler).file_name(),
        };
        let mut others: Vec<_> = all.filter(is_another).collect();
        others.sort_by_key(|(major, _)| major.zip(own).map(|(major, own)| (major.abs_diff(own), major)));
        others.dedup_by_key(|(major, _)| *major);
        others
            .into_iter()
            .map(|(_, other)| other)
            .filter(|_| !is_for_another_machine(compiler, self.environment))
            .collect()
    }

    /// Only such a compiler may be replaced by a newer gcc: clang and a cross compiler are the user's choice.
    pub fn is_a_native_gcc_before(&self, major: u32, compiler: &OsStr) -> bool {
        self.gcc_major(compiler.as_ref()).is_some_and(|own| own < major)
            && !is_for_another_machine(compiler, self.environment)
    }

    /// The major of a gcc. `None` for clang, whose numbers are its own.
    fn gcc_major(&self, compiler: &Path) -> Option<u32> {
        let mut command = self.environment.command(compiler);
        let macros = child::output(command.args(["-dM", "-E", "-x", "c++", "-"]), Duration::from_secs(30)).ok()?.text();
        let major = macros.lines().find_map(|line| line.strip_prefix("#define __GNUC__ "))?;
        major.parse().ok().filter(|_| !macros.contains("__clang__"))
    }
}
