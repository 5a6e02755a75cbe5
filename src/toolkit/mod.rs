//! Real compilers: finding them, asking one what it supports, and where its toolkit keeps things.

mod chain;
mod compiler;
pub mod find;
mod help;
pub mod installed;
pub mod layout;
mod probe;
pub mod variables;

pub use chain::Chain;
pub use compiler::{Compiler, is_compiler_cache};
pub use probe::{locate_behind_wrapper, probe};

use std::path::PathBuf;

use semver::Version;

use crate::arch::Supported;
use crate::arch::releases::Release;
use crate::command::Grammar;

/// A real nvcc, and what it said of itself.
#[derive(Clone, Debug)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    pub version: Version,
    pub supported: Supported,
    pub grammar: Grammar,
}

impl Toolkit {
    pub fn new(nvcc: PathBuf, version: Version, supported: Supported, value_options: Vec<String>) -> Self {
        let grammar = Grammar::new(value_options, Release(version.major, version.minor));
        Self { nvcc, version, supported, grammar }
    }

    pub fn release(&self) -> Release {
        Release(self.version.major, self.version.minor)
    }

    /// The command that builds with this toolkit.
    pub fn run_command(&self) -> String {
        format!("nvcc-shim run --nvcc {} -- <your build>", crate::text::quoted(&self.nvcc))
    }
}
