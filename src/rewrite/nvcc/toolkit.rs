//! A real nvcc, and what it said of itself.

use std::path::PathBuf;

use super::Grammar;
use crate::advice::Remedy;
use crate::cuda::{Release, Supported};

#[derive(Clone, Debug)]
pub struct Toolkit {
    pub nvcc: PathBuf,
    pub release: Release,
    pub supported: Supported,
    pub grammar: Grammar,
}

impl Toolkit {
    pub fn new(nvcc: PathBuf, release: Release, supported: Supported, value_options: &str) -> Self {
        Self { nvcc, release, supported, grammar: Grammar::new(value_options, release) }
    }

    pub fn with_output_modes(mut self, output_modes: Vec<String>) -> Self {
        self.grammar.output_modes = output_modes;
        self
    }

    /// The command that builds with this toolkit.
    pub fn run_remedy(&self) -> Remedy {
        Remedy::RunWithNvcc { release: self.release, nvcc: self.nvcc.clone() }
    }
}
