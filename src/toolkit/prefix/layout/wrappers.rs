//! The folder in which gcc and clang find us under the names of their own helper programs.

use std::path::Path;

use super::Layout;

/// This folder goes on `COMPILER_PATH`.
pub const WRAPPERS: &str = "search/programs";
pub const SHIM_FROM_WRAPPERS: &str = "../../bin/nvcc";
/// gcc prefers this name to `ld`, whatever `-fuse-ld` says. Unlike `ld`, it never shows in `gcc -print-prog-name=ld`.
pub const GCCS_LINKER: &str = "collect-ld";
/// clang takes an entry of `COMPILER_PATH` that is no folder as the start of a program's path. gcc ignores it.
pub const CLANGS_PREFIX: &str = "clang-";

pub const LINKER_NAMES: [&str; 6] =
    [GCCS_LINKER, "clang-ld", "clang-ld.bfd", "clang-ld.gold", "clang-ld.lld", "clang-ld.mold"];
/// Only `--auto` puts this folder on `COMPILER_PATH`, and nvcc's own runs of gcc never see it.
pub const COMPILER_WRAPPERS: &str = "search/compilers";
pub const GCCS_CPP_COMPILER: &str = "cc1plus";

/// Links each name to the shim. `main` must know each name too.
pub(super) fn add(layout: &mut Layout) {
    for name in LINKER_NAMES {
        layout.link(Path::new(WRAPPERS).join(name), SHIM_FROM_WRAPPERS);
    }
    layout.link(Path::new(COMPILER_WRAPPERS).join(GCCS_CPP_COMPILER), SHIM_FROM_WRAPPERS);
}
