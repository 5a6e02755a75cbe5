use std::io::IsTerminal;

use super::options::ActivationOptions;
use super::output::print_raw;
use crate::advice::{Error, Remedy, Result};
use crate::report;
use crate::sys::Environment;
use crate::sys::shell::Shell;
use crate::toolkit::undo;

/// Print the code that puts the shim in front of nvcc in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    eval \"$(nvcc-shim env)\"\n  \
    eval \"$(nvcc-shim env --auto)\"\n  \
    eval \"$(nvcc-shim env --undo)\"\n  \
    nvcc-shim env --shell fish | source\n  \
    eval \"`nvcc-shim env --shell csh`\"\n  \
    nvcc-shim env --shell powershell | Invoke-Expression\n  \
    nvcc-shim env --shell cmd >activate.cmd && call activate.cmd >nul\n  \
    exec(subprocess.check_output([\"nvcc-shim\", \"env\", \"--shell\", \"python\"]))")]
pub struct Env {
    #[command(flatten)]
    activation: ActivationOptions,
    /// The shell to write for
    #[arg(long, value_enum, default_value_t)]
    shell: ShellName,
    /// Print the code that restores what was there before
    #[arg(long)]
    undo: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum ShellName {
    #[cfg_attr(not(windows), default)]
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    Fish,
    #[value(alias = "tcsh")]
    Csh,
    #[cfg_attr(windows, default)]
    #[value(alias = "pwsh")]
    Powershell,
    Cmd,
    Python,
}

impl Env {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let shell = match self.shell {
            ShellName::Sh => Shell::Sh,
            ShellName::Fish => Shell::Fish,
            ShellName::Csh => Shell::Csh,
            ShellName::Powershell => Shell::Powershell,
            ShellName::Cmd => Shell::Cmd,
            ShellName::Python => Shell::Python,
        };
        let changed = if self.undo {
            undo::expect_our_format(environment)?;
            undo::deactivated(environment)
        } else {
            super::in_a_session(&self.activation.options(), environment, |session| {
                session.activate_a_shell(shell == Shell::Python)
            })?
        };
        let script = shell.script(&changed).map_err(|name| {
            Error::new(format!("{name} holds a character that can't be passed to this shell")).hint(Remedy::Run)
        })?;
        let exit_code = print_raw(&script)?;
        if std::io::stdout().is_terminal() {
            report::say("nothing has changed yet: your shell must run this output. `nvcc-shim env --help` shows how");
        }
        Ok(exit_code)
    }
}
