use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::options::ActivationOptions;
use crate::advice::{Error, ErrorKind, Result};
use crate::auto::{Options, Session};
use crate::build::Build;
use crate::report;
use crate::settings::Settings;
use crate::sys::Environment;

/// Run a command with the shim in front of nvcc
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    nvcc-shim run --auto -- pip install .\n  \
    nvcc-shim run --cuda 12.8 -- make\n  \
    nvcc-shim run -- python train.py")]
pub struct Run {
    #[command(flatten)]
    activation: ActivationOptions,
    /// When the command ends, tell what the shim did and what went around it [implied by --auto]
    #[arg(long)]
    report: bool,
    /// How often --auto may run the command again with what its failure taught. Giving this says that the command is
    /// safe to repeat [default: 3 for pip, uv, setup.py, make, cmake, ninja, meson and cargo build; else 0]
    #[arg(long, value_name = "N", requires = "auto")]
    retries: Option<u32>,
    /// Have the build make again each file with CUDA in it that won't run here, is pruned, or is of another toolkit
    #[arg(long, requires = "auto")]
    rebuild: bool,
    /// The memory that the compiles may share under --auto, such as 8G or 512M [default: what is free]
    #[arg(long, value_name = "SIZE", requires = "auto", value_parser = parse_size)]
    memory: Option<u64>,
    /// The build, or any program that starts one
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn parse_size(size: &str) -> std::result::Result<u64, &'static str> {
    // A bare `8` is likelier 8G than 8 bytes.
    let bytes = parse_size::Config::new().with_binary().parse_size(size.trim());
    bytes.ok().filter(|bytes| *bytes >= 1 << 20).ok_or("write it with a unit, like 8G or 512M")
}

impl Run {
    /// `arguments` are all of our own, from the program's name on.
    pub fn run(self, arguments: &[OsString], environment: &Environment) -> Result<i32> {
        let program = self.command.first().ok_or_else(|| Error::new("no command to run"))?;
        let build = Build::parse(&self.command);
        let environment = &build.with_its_variables(environment);
        let settings = Settings::read(environment)?;
        let gpus = super::options::gpus_from_settings(&settings, environment)?;
        let options = Options {
            memory: self.memory,
            retries: self.retries,
            rebuilds: self.rebuild,
            reports: self.report,
            as_typed: arguments[1..arguments.len() - self.command.len()].to_vec(),
            ..self.activation.options()
        };
        let ended =
            Session { options: &options, build: &build, settings: &settings, gpus: &gpus, environment }.run()?;
        ended.or_else(|cause| {
            let (kind, hint) = match cause.kind() {
                io::ErrorKind::NotFound => (
                    ErrorKind::NotFound,
                    "check its spelling; variables go before nvcc-shim, and shell syntax inside sh -c",
                ),
                _ => (ErrorKind::CannotRun, "check that it is a program, and that you may execute it"),
            };
            report::complain(&Error::io("run", Path::new(program), &cause).hint(hint));
            Ok(kind.exit_code())
        })
    }
}
