//! From 2.41, glibc declares `sinpi`, `rsqrt` and their kin in a way that clashes with older CUDA headers.
//!
//! One header of ours, found first, turns those declarations off. CUDA's own then serve host code too.

use std::io;
use std::path::{Path, PathBuf};

use crate::rewrite::nvcc::GLIBC_MEND_FOLDER;
use crate::sys::{Environment, folders, platform, write_if_changed};

/// Each of glibc's headers includes this header anew, to decide which functions it declares.
const HEADER: &str = "bits/libc-header-start.h";
pub const CONTENT: &str = "\
#pragma GCC system_header
#include_next <bits/libc-header-start.h>
#undef __GLIBC_USE_IEC_60559_FUNCS_EXT_C23
#define __GLIBC_USE_IEC_60559_FUNCS_EXT_C23 0
";

pub fn is_the_fault(output: &str) -> bool {
    output.lines().any(|line| line.contains("mathcalls") && line.contains("exception specification"))
}

/// The folder for `-I`. It may not exist yet.
pub fn folder(environment: &Environment) -> Option<PathBuf> {
    let has_it = |base: &PathBuf| base.join(GLIBC_MEND_FOLDER).join(HEADER).is_file();
    let base = folders::first_that_suits(environment, |base| has_it(base) || platform::can_write_in(base))?;
    Some(base.join(GLIBC_MEND_FOLDER))
}

pub fn ensure(folder: &Path) -> io::Result<()> {
    write_if_changed(&folder.join(HEADER), CONTENT)
}
