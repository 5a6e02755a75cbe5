//! The shim and the linker's wrapper, without the manager and without `--auto`. A prefix for plain builds holds this
//! program, since most of what the shim costs is the loading of its own code.

// `platform::start` says why Rust's own start-up is left out.
#![cfg_attr(all(unix, not(test)), no_main)]

use std::ffi::OsString;

use nvcc_shim::advice::Error;
use nvcc_shim::entry;
use nvcc_shim::shim;

nvcc_shim::main!(run);

fn run(arguments: Vec<OsString>) -> i32 {
    entry::by_name(arguments, shim::run::<false>, |_, _| {
        Err(Error::new("this program is a part of nvcc-shim, which copies it into prefixes")
            .hint("run nvcc-shim --help"))
    })
}
