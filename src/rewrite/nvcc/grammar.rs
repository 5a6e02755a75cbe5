//! A real nvcc, and how it reads its options, as far as that differs between releases.

use std::collections::BTreeSet;
use std::path::PathBuf;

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

    /// The command that builds with this toolkit.
    pub fn run_remedy(&self) -> Remedy {
        Remedy::RunWithNvcc { release: self.release, nvcc: self.nvcc.clone() }
    }
}

/// These options take a value from 11.2 to 13.5, but `--help` leaves them out, or shows no value.
const UNLISTED_VALUE_OPTIONS: &str = "-MF --dependency-output -qpp-config --qpp-config -Xcicc --cicc-options \
    -Xcudafe --cudafe-options -Xfatbin --fatbin-options -Xnvasm --nvasm-options -Xnvdisasm --nvdisasm-options";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grammar {
    value_options: BTreeSet<Vec<u8>>,
    /// The options that `--help` lists as choosing the kind of output, whether we know them or not.
    pub output_modes: Vec<String>,
    release: Release,
    /// `nvcc.exe` takes a backslash in an options file as it stands.
    pub windows: bool,
}

impl Grammar {
    /// `value_options` are names with a space between them.
    pub fn new(value_options: &str, release: Release) -> Self {
        let names = value_options.split(' ').chain(UNLISTED_VALUE_OPTIONS.split(' '));
        Self {
            value_options: names.map(Vec::from).collect(),
            output_modes: Vec::new(),
            release,
            windows: cfg!(windows),
        }
    }

    pub fn takes_value(&self, option: &[u8]) -> bool {
        steering(option).is_some() || self.value_options.contains(option)
    }

    pub fn is_output_mode(&self, option: &[u8]) -> bool {
        self.output_modes.iter().any(|mode| mode.as_bytes() == option)
    }

    /// `-I= dir` means `-I dir`.
    pub fn empty_value_takes_next_argument(&self) -> bool {
        self.release < Release::new(11, 8)
    }

    /// `[` and `]` group like quotes everywhere, not only in `-gencode`.
    pub fn brackets_group(&self) -> bool {
        self.release < Release::new(12, 1)
    }

    /// `\"` stays inside a quoted stretch of a variable.
    pub fn quotes_can_be_escaped(&self) -> bool {
        self.release >= Release::new(12, 3)
    }

    /// Every `-arch` is checked as it is read, so even one that has no effect can be fatal.
    pub fn checks_every_arch(&self) -> bool {
        self.release < Release::new(12, 8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steering {
    Gencode,
    Arch,
    Code,
    OptionsFile,
}

pub fn steering(option: &[u8]) -> Option<Steering> {
    match option {
        b"-gencode" | b"--generate-code" => Some(Steering::Gencode),
        b"-arch" | b"--gpu-architecture" => Some(Steering::Arch),
        b"-code" | b"--gpu-code" => Some(Steering::Code),
        b"-optf" | b"--options-file" => Some(Steering::OptionsFile),
        _ => None,
    }
}

/// Splits `name=value` at the first `=`.
pub fn split_option(argument: &[u8]) -> (&[u8], Option<&[u8]>) {
    match argument.iter().position(|byte| *byte == b'=') {
        Some(at) => (&argument[..at], Some(&argument[at + 1..])),
        None => (argument, None),
    }
}
