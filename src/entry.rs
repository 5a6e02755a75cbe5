//! How both programs start, and pick their job by the name that they were called by.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::advice::Result;
use crate::report;
use crate::shim::linker;
use crate::sys::Environment;
use crate::toolkit::driver;
use crate::toolkit::prefix::layout::LINKER_NAMES;

/// Defines a `main` that hands its arguments to `$run`, which gives the exit code. On Unix the crate must be `no_main`.
#[macro_export]
macro_rules! main {
    ($run:ident) => {
        // SAFETY: the crate is `no_main`, so nothing else has this name, and this is C's signature for it.
        #[cfg(all(unix, not(test)))]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn main(count: std::ffi::c_int, strings: *const *const std::ffi::c_char) -> std::ffi::c_int {
            // SAFETY: these are the C runtime's own `argc` and `argv`.
            $run(unsafe { $crate::sys::platform::start(count, strings) })
        }

        #[cfg(any(windows, test))]
        fn main() {
            std::process::exit($run(std::env::args_os().collect()));
        }
    };
}

type Job = fn(Vec<OsString>, &Environment) -> Result<i32>;

/// `arguments` start with the name that we were called by, which `as_anything_else` gets too. Gives the exit code.
pub fn by_name(mut arguments: Vec<OsString>, as_nvcc: Job, as_anything_else: Job) -> i32 {
    let environment = Environment::of_this_process();
    if arguments.len() == 1 && driver::is_driver_child(&environment) {
        driver::answer_as_driver_child();
        return 0;
    }
    report::start_tracing(&environment);

    let called_as = arguments.first().map(PathBuf::from).unwrap_or_default();
    let is_shim = called_as.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("nvcc"));
    let result = match called_as.file_name().and_then(|name| name.to_str()) {
        _ if is_shim => as_nvcc(arguments.split_off(1), &environment),
        Some(name) if LINKER_NAMES.contains(&name) => linker::run(name, &arguments[1..], &environment),
        _ => as_anything_else(arguments, &environment),
    };
    result.unwrap_or_else(|error| {
        report::complain(&error);
        if is_shim { error.kind.exit_code() } else { 1 }
    })
}
