//! How one nvcc reads its options, as far as that differs between releases.

use std::ops::Range;

use crate::cuda::Release;

/// These options take a value from 11.2 to 13.5, but `--help` leaves them out, or shows no value.
const UNLISTED_VALUE_OPTIONS: [&str; 14] = [
    "-MF",
    "--dependency-output",
    "-qpp-config",
    "--qpp-config",
    "-Xcicc",
    "--cicc-options",
    "-Xcudafe",
    "--cudafe-options",
    "-Xfatbin",
    "--fatbin-options",
    "-Xnvasm",
    "--nvasm-options",
    "-Xnvdisasm",
    "--nvdisasm-options",
];

/// A set that is kept in one string, because every compile builds it, and it has some 170 names.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Names {
    text: String,
    /// Where each name stands in `text`, sorted by name.
    places: Vec<Range<usize>>,
}

impl Names {
    fn new(text: &str) -> Self {
        let mut places = Vec::new();
        let mut start = 0;
        for name in text.as_bytes().split(|byte| *byte == b' ') {
            places.push(start..start + name.len());
            start += name.len() + 1;
        }
        places.sort_unstable_by_key(|place| &text.as_bytes()[place.clone()]);
        Self { text: text.to_owned(), places }
    }

    fn contains(&self, name: &[u8]) -> bool {
        self.places.binary_search_by_key(&name, |place| &self.text.as_bytes()[place.clone()]).is_ok()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grammar {
    value_options: Names,
    /// The options that `--help` lists as choosing the kind of output, whether we know them or not.
    pub output_modes: Vec<String>,
    release: Release,
    /// `nvcc.exe` takes a backslash in an options file as it stands.
    pub windows: bool,
}

impl Grammar {
    /// `value_options` are names with a space between them.
    pub fn new(value_options: &str, release: Release) -> Self {
        Self { value_options: Names::new(value_options), output_modes: Vec::new(), release, windows: cfg!(windows) }
    }

    pub fn value_options(&self) -> &str {
        &self.value_options.text
    }

    pub fn takes_value(&self, option: &[u8]) -> bool {
        steers_targets(option)
            || self.value_options.contains(option)
            || UNLISTED_VALUE_OPTIONS.iter().any(|known| known.as_bytes() == option)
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

pub fn steers_targets(option: &[u8]) -> bool {
    steering(option).is_some()
}

/// Splits `name=value` at the first `=`.
pub fn split_option(argument: &[u8]) -> (&[u8], Option<&[u8]>) {
    match argument.iter().position(|byte| *byte == b'=') {
        Some(at) => (&argument[..at], Some(&argument[at + 1..])),
        None => (argument, None),
    }
}
