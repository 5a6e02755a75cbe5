//! What a compile's own error can ask of its command, and the options that give it. No source is ever changed.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::rewrite::nvcc::{Edit, Request, list_option};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Amendment {
    /// A header that no longer comes in by itself.
    Include(String),
    /// `include` is a header that the new name needs.
    Rename {
        old: String,
        new: String,
        include: Option<String>,
    },
    /// A file of `shims/names`, which declares names that were removed.
    OldNames(String),
    /// A header that was removed, and that `shims/headers` has.
    OldHeader(String),
    /// A library that was removed, and that `shims/libraries` has.
    OldLibrary(String),
    /// The oldest C++ standard that will do: 17 is C++17.
    Standard(u8),
    NvccOption(String),
    /// The oldest gcc that will do.
    Gcc(u32),
}

impl Amendment {
    /// The options that a user could add to the build, and that nvcc and gcc both take. Empty where the amendment
    /// takes files of ours, or another compiler.
    pub fn options(&self) -> Vec<String> {
        let include = |header: &String| ["-include".to_owned(), header.clone()];
        match self {
            Self::Include(header) => include(header).into(),
            Self::Rename { old, new, include: header } => {
                [format!("-D{old}={new}")].into_iter().chain(header.iter().flat_map(include)).collect()
            }
            Self::Standard(year) => vec![format!("-std=c++{year}")],
            Self::NvccOption(option) => vec![option.clone()],
            Self::OldNames(_) | Self::OldHeader(_) | Self::OldLibrary(_) | Self::Gcc(_) => Vec::new(),
        }
    }

    /// What the shim does, as it reads after a semicolon.
    pub fn action(&self) -> String {
        match self {
            Self::OldNames(file) => format!("adding our header {file}, which declares the old form"),
            Self::OldHeader(name) | Self::OldLibrary(name) => format!("supplying a {name} that leads to its successor"),
            Self::Gcc(major) => format!("using gcc {major} or newer"),
            Self::Standard(_) => format!("compiling with {}", self.options().join(" ")),
            _ => format!("adding {}", self.options().join(" ")),
        }
    }
}

/// Whether a value of `-std`, such as `gnu++14`, is older than the standard of this year.
fn is_older(standard: &[u8], year: u8) -> bool {
    let own = match &standard[standard.len().saturating_sub(2)..] {
        b"98" | b"03" => 3,
        b"0x" | b"11" => 11,
        b"1y" | b"14" => 14,
        b"1z" | b"17" => 17,
        b"2a" | b"20" => 20,
        _ => u8::MAX,
    };
    own < year
}

fn newest_standard(amendments: &[&Amendment]) -> Option<u8> {
    amendments
        .iter()
        .filter_map(|amendment| if let Amendment::Standard(year) = amendment { Some(*year) } else { None })
        .max()
}

/// `old_names` is the folder with the files of `shims/names`, and `gcc` is the compiler for an `Amendment::Gcc`.
pub fn nvcc_edits(amendments: &[&Amendment], request: &Request, old_names: &Path, gcc: Option<&Path>) -> Vec<Edit> {
    let mut added: Vec<OsString> = Vec::new();
    for amendment in amendments {
        match amendment {
            Amendment::OldNames(file) => added.push(list_option("--pre-include=", &old_names.join(file))),
            Amendment::Standard(_) => {}
            other => added.extend(other.options().into_iter().map(OsString::from)),
        }
    }
    // nvcc warns of an option that is given twice, so the build's own makes way.
    let mut replaced = Vec::new();
    let is_too_old = |year: &u8| request.standards.last().is_none_or(|(standard, _)| is_older(standard, *year));
    if let Some(year) = newest_standard(amendments).filter(is_too_old) {
        replaced.extend(request.standards.iter().map(|(_, site)| site));
        added.push(format!("-std=c++{year}").into());
        let for_host = if cfg!(windows) { "/std:" } else { "-std=" };
        added.extend(request.gives_host_a_standard.then(|| format!("-Xcompiler={for_host}c++{year}").into()));
    }
    if let Some(gcc) = gcc {
        replaced.extend(request.host_compilers.iter().map(|(_, site)| site));
        added.push(OsString::from_iter([OsStr::new("-ccbin="), gcc.as_os_str()]));
    }
    let removals = replaced.into_iter().map(|site| Edit::Replace(site.clone(), Vec::new()));
    removals.chain([Edit::Append(added)]).collect()
}

/// The options to put after the `arguments` of gcc's C++ compiler, which heeds the last `-std`.
pub fn gcc_options(amendments: &[&Amendment], arguments: &[OsString], old_names: &Path) -> Vec<OsString> {
    let mut added: Vec<OsString> = Vec::new();
    for amendment in amendments {
        match amendment {
            Amendment::OldNames(file) => added.extend(["-include".into(), old_names.join(file).into()]),
            Amendment::Standard(_) | Amendment::NvccOption(_) => {}
            other => added.extend(other.options().into_iter().map(OsString::from)),
        }
    }
    let own = arguments.iter().rev().find_map(|argument| argument.as_encoded_bytes().strip_prefix(b"-std="));
    if let Some(year) = newest_standard(amendments).filter(|year| own.is_none_or(|own| is_older(own, *year))) {
        let dialect = if own.is_none_or(|own| own.starts_with(b"gnu")) { "gnu" } else { "c" };
        added.push(format!("-std={dialect}++{year}").into());
    }
    added
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standard_is_only_ever_raised_and_keeps_its_dialect() {
        for (own, expected) in [
            ("-std=c++14", "-std=c++17"),
            ("-std=gnu++98", "-std=gnu++17"),
            ("-O2", "-std=gnu++17"),
            ("-std=c++2a", ""),
            ("-std=c++26", ""),
        ] {
            let added = gcc_options(&[&Amendment::Standard(17)], &[own.into()], "".as_ref());
            assert_eq!(added.join(OsStr::new(" ")), expected, "{own}");
        }
    }
}
