use clap::CommandFactory;

use super::output::print_raw;
use crate::advice::Result;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvcc-shim completions bash > ~/.local/share/bash-completion/completions/nvcc-shim")]
pub struct Completions {
    /// The shell to write for
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<i32> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Cli::command(), "nvcc-shim", &mut script);
        print_raw(&script)
    }
}
