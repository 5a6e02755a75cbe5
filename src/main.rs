//! Called as `nvcc`, this is the shim. Called by any other name, it is the manager.

// On Unix the entry is in `platform`.
#![cfg_attr(all(unix, not(test)), no_main)]

mod arch;
mod child;
mod cli;
mod command;
mod decision;
mod doctor;
mod environment;
mod error;
mod folders;
mod gpu;
mod images;
mod plan;
mod platform;
mod prefix;
mod report;
mod settings;
mod shim;
mod text;
mod toolkit;

use std::ffi::OsString;
use std::path::Path;

use environment::Environment;

#[cfg(windows)]
fn main() {
    std::process::exit(run(std::env::args_os().collect()));
}

/// `arguments` start with the name that we were called by. Gives the exit code.
fn run(mut arguments: Vec<OsString>) -> i32 {
    let environment = Environment::default();
    if arguments.len() == 1 && gpu::is_driver_child(&environment) {
        gpu::answer_as_driver_child();
        return 0;
    }
    settings::start_tracing(&environment);

    let called_as = arguments.first().and_then(|name| Path::new(name).file_stem());
    let is_shim = called_as.is_some_and(|name| name.eq_ignore_ascii_case("nvcc"));
    let result =
        if is_shim { shim::run(arguments.split_off(1), &environment) } else { cli::run(arguments, &environment) };
    result.unwrap_or_else(|error| {
        report::complain(&error);
        if is_shim { error.kind.exit_code() } else { 1 }
    })
}
