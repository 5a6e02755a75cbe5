use std::path::{Path, PathBuf};

use super::options::ToolkitChoice;
use crate::advice::{Error, Result};
use crate::report;
use crate::sys::{Environment, text};
use crate::toolkit::prefix::{Prefix, stored};
use crate::toolkit::undo;

/// Remove a prefix. Its toolkit is not touched
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvcc-shim remove --all")]
pub struct Remove {
    /// The prefix [default: the one in CUDA_HOME, or that of the toolkit that a build would use]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Remove every prefix in your data folder
    #[arg(long, conflicts_with = "prefix")]
    all: bool,
}

impl Remove {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let prefixes = match &self.prefix {
            Some(folder) => vec![named(folder)?],
            None if self.all => stored(environment),
            None => current(environment)?,
        };
        if prefixes.is_empty() {
            report::say("there is no prefix to remove");
            return Ok(0);
        }

        let mut exit_code = 0;
        for prefix in &prefixes {
            match prefix.remove() {
                Ok(()) => report::say(&format!("removed {}", text::of(&prefix.root))),
                Err(error) => {
                    report::complain(&error);
                    exit_code = 1;
                }
            }
        }
        report::say(
            "warning: programs built with a prefix may load libraries from it; \
             rebuild them, or bring it back with `nvcc-shim setup`",
        );
        if undo::is_active(environment) {
            report::say("this shell still has the shim active; `nvcc-shim env --undo` prints the code that ends that");
        }
        Ok(exit_code)
    }
}

fn named(folder: &Path) -> Result<Prefix> {
    let real = dunce::canonicalize(folder).map_err(|cause| {
        Error::io("find", folder, &cause).hint("`nvcc-shim remove --all` removes the prefixes in your data folder")
    })?;
    Prefix::at(&real).ok_or_else(|| {
        Error::new(format!("{} is not a prefix of nvcc-shim, so nothing was removed", text::of(folder)))
            .hint("give the path that `nvcc-shim setup` printed")
    })
}

fn current(environment: &Environment) -> Result<Vec<Prefix>> {
    if let Some(active) = environment.get("CUDA_HOME").and_then(|home| named(home.as_ref()).ok()) {
        return Ok(vec![active]);
    }
    let found = ToolkitChoice { nvcc: None }.find(environment).map_err(|error| {
        Error { hints: Vec::new(), ..error }.hint("name the prefix with --prefix, or remove every one with --all")
    })?;
    Ok(stored(environment)
        .into_iter()
        .filter(|prefix| prefix.real_nvcc().as_ref() == Some(&found.compiler.path))
        .collect())
}
