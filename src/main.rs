//! Called as `nvcc`, this is the shim. Called by any other name, it is the manager.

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

use std::path::Path;

use environment::Environment;

fn main() {
    if gpu::is_driver_child() {
        return gpu::answer_as_driver_child();
    }
    let environment = Environment::default();
    settings::start_tracing(&environment);

    let mut arguments = std::env::args_os();
    let called_as = arguments.next().unwrap_or_default();
    let is_shim = Path::new(&called_as).file_stem().is_some_and(|name| name.eq_ignore_ascii_case("nvcc"));
    let result = if is_shim { shim::run(arguments.collect(), &environment) } else { cli::run(&environment) };
    std::process::exit(result.unwrap_or_else(|error| {
        report::complain(&error);
        if is_shim { error.kind.exit_code() } else { 1 }
    }));
}
