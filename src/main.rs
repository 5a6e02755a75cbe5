//! Called as `nvcc`, this is the shim. Called by a name from a prefix's folder of wrappers, it wraps that program.
//! Called by any other name, it is the manager.

// `platform::start` says why Rust's own start-up is left out.
#![cfg_attr(all(unix, not(test)), no_main)]

use std::ffi::OsString;
use std::path::Path;

use nvcc_shim::shim;
use nvcc_shim::toolkit::prefix::layout::GCCS_CPP_COMPILER;
use nvcc_shim::{cli, entry};

nvcc_shim::main!(run);

fn run(arguments: Vec<OsString>) -> i32 {
    entry::by_name(arguments, shim::run::<true>, |arguments, environment| match arguments.split_first() {
        Some((name, rest)) if Path::new(name).ends_with(GCCS_CPP_COMPILER) => {
            shim::gcc_attempts::run(rest, environment)
        }
        _ => cli::run(arguments, environment),
    })
}
