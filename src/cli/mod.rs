//! The manager's commands, one a file. Nothing outside this folder knows clap.

mod check;
mod completions;
mod doctor;
mod env;
mod explain;
mod log;
mod options;
mod output;
mod remove;
mod run;
mod setup;
mod toolkit;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

use crate::advice::Result;
use crate::auto::{Options, Session};
use crate::build::Build;
use crate::settings::Settings;
use crate::sys::Environment;

/// Makes CUDA builds pass and run: finds or fetches the toolkit, and mends the nvcc commands that would fail
#[derive(Parser)]
#[command(
    name = "nvcc-shim",
    version,
    max_term_width = 100,
    after_help = "Example:\n  nvcc-shim run --auto -- python train.py\n\n\
        Variables:\n  \
        NVCC_SHIM_MODE     rewrite (the default), strict, force or off\n  \
        NVCC_SHIM_GPUS     the GPUs that the result is for, such as 8.6,12.0; or native, or none\n  \
        NVCC_SHIM_NVCC     the real nvcc\n  \
        NVCC_SHIM_PRUNE    1 compiles only the code that those GPUs would load\n  \
        NVCC_SHIM_OFFLINE  1 downloads nothing\n  \
        NVCC_SHIM_CHANNEL  a mirror of conda-forge, or a local channel\n  \
        NVCC_SHIM_REDIST   a mirror of NVIDIA's archives, as a URL or a folder\n  \
        NVCC_SHIM_LOG      the log's path, or off\n  \
        NVCC_SHIM_QUIET    1 keeps rewrites off stderr\n  \
        NVCC_SHIM_TRACE    debug shows how the shim decides"
)]
struct Cli {
    #[command(subcommand)]
    command: ManagerCommand,
}

#[derive(Subcommand)]
enum ManagerCommand {
    Run(run::Run),
    Env(env::Env),
    #[command(subcommand)]
    Toolkit(toolkit::ToolkitCommand),
    Setup(setup::Setup),
    Remove(remove::Remove),
    Explain(explain::Explain),
    Log(log::Log),
    Doctor(doctor::Doctor),
    Check(check::Check),
    Completions(completions::Completions),
}

/// The description of every command, from which a test generates the reference.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Acts on a session that has no command. It gathers the facts that `run --auto` would go by in the working folder.
fn in_a_session<T>(
    options: &Options,
    environment: &Environment,
    act: impl FnOnce(&Session<'_>) -> Result<T>,
) -> Result<T> {
    let settings = Settings::read(environment)?;
    let gpus = options::gpus_from_settings(&settings, environment)?;
    act(&Session { options, build: &Build::parse(&[]), settings: &settings, gpus: &gpus, environment })
}

/// Gives the exit code.
pub fn run(arguments: Vec<OsString>, environment: &Environment) -> Result<i32> {
    match Cli::parse_from(&arguments).command {
        ManagerCommand::Run(command) => command.run(&arguments, environment),
        ManagerCommand::Env(command) => command.run(environment),
        ManagerCommand::Toolkit(command) => command.run(environment),
        ManagerCommand::Setup(command) => command.run(environment),
        ManagerCommand::Remove(command) => command.run(environment),
        ManagerCommand::Explain(command) => command.run(environment),
        ManagerCommand::Log(command) => command.run(environment),
        ManagerCommand::Doctor(command) => command.run(environment),
        ManagerCommand::Check(command) => command.run(environment),
        ManagerCommand::Completions(command) => command.run(),
    }
}
