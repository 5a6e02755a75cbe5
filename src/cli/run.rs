use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::toolkit_choice::ToolkitChoice;
use crate::advice::{Error, ErrorKind, Result};
use crate::driver;
use crate::mend::Mode;
use crate::report;
use crate::settings::Settings;
use crate::sys::Environment;
use crate::sys::platform;

/// Run a command with the shim in front of nvcc
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  nvcc-shim run -- python train.py\n  \
        nvcc-shim run --nvcc /usr/local/cuda-12.8 -- pip install --no-build-isolation .")]
pub struct Run {
    #[command(flatten)]
    toolkit: ToolkitChoice,
    /// The build, or any program that starts one
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let settings = Settings::read(environment)?;
        let gpus = super::gpus::from_settings(&settings, environment)?;
        let is_on = settings.mode != Mode::Off;
        let mut active = self.toolkit.activate(&settings, if is_on { gpus.at_any_cost() } else { &[] }, environment)?;
        if let Some(detected) = gpus.detected() {
            driver::hand_down(detected, &mut active);
        }

        let (program, arguments) = self.command.split_first().ok_or_else(|| Error::new("no command to run"))?;
        platform::become_command(program, arguments, &active).or_else(|cause| {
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
