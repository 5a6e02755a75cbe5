//! The program picks its job by the name that it was called by. As `nvcc` it is the shim. By a name from a prefix's
//! folders of wrappers, it wraps that program. By any other name, it is the manager.

// `platform::start` says why Rust's own start-up is left out.
#![cfg_attr(all(unix, not(test)), no_main)]

use std::ffi::OsString;
use std::path::PathBuf;

use nvcc_shim::sys::Environment;
use nvcc_shim::toolkit::driver;
use nvcc_shim::toolkit::prefix::layout::{GCCS_CPP_COMPILER, LINKER_NAMES};
use nvcc_shim::{cli, report, shim};

// SAFETY: the crate is `no_main`, so nothing else has this name, and this is C's signature for it.
#[cfg(all(unix, not(test)))]
#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: std::ffi::c_int, strings: *const *const std::ffi::c_char) -> std::ffi::c_int {
    // SAFETY: these are the C runtime's own `argc` and `argv`.
    run(unsafe { nvcc_shim::sys::platform::start(count, strings) })
}

#[cfg(any(windows, test))]
fn main() {
    std::process::exit(run(std::env::args_os().collect()));
}

/// `arguments` start with the name that we were called by. Gives the exit code.
fn run(mut arguments: Vec<OsString>) -> i32 {
    let environment = Environment::of_this_process();
    if arguments.len() == 1 && driver::is_driver_child(&environment) {
        driver::answer_as_driver_child();
        return 0;
    }
    report::start_tracing(&environment);

    let called_as = arguments.first().map(PathBuf::from).unwrap_or_default();
    let is_shim = called_as.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("nvcc"));
    let result = match called_as.file_name().and_then(|name| name.to_str()) {
        _ if is_shim => shim::run(arguments.split_off(1), &environment),
        Some(name) if LINKER_NAMES.contains(&name) => shim::linker::run(name, &arguments[1..], &environment),
        Some(GCCS_CPP_COMPILER) => shim::gcc_attempts::run(&arguments[1..], &environment),
        _ => cli::run(arguments, &environment),
    };
    result.unwrap_or_else(|error| {
        report::complain(&error);
        if is_shim { error.kind.exit_code() } else { 1 }
    })
}
