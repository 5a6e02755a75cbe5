//! What a compile's own error can ask of its command, and the options that give it. No source is ever changed.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::rewrite::nvcc::{Edit, Request, list_option};
use crate::sys::text;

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
    /// The headers of libraries that the amendment brings in.
    fn headers(&self) -> Vec<&str> {
        match self {
            // These two declare `abs(int)` outside of `std`, and only C's headers add the other overloads there.
            Self::Include(header) if header == "cmath" => vec![header, "math.h"],
            Self::Include(header) if header == "cstdlib" => vec![header, "stdlib.h"],
            Self::Include(header) | Self::Rename { include: Some(header), .. } => vec![header],
            _ => Vec::new(),
        }
    }

    /// What the amendment adds to the compile's forced header, which lies beside the folder `names`.
    pub fn include_lines(&self) -> Vec<String> {
        match self {
            Self::OldNames(file) => vec![format!("#include \"names/{file}\"\n")],
            _ => self.headers().iter().map(|header| format!("#include <{header}>\n")).collect(),
        }
    }

    fn definition(&self) -> Option<String> {
        if let Self::Rename { old, new, .. } = self { Some(format!("-D{old}={new}")) } else { None }
    }

    /// The options that a user could add to the build, and that nvcc and gcc both take. Empty where the amendment
    /// takes files of ours, or another compiler.
    pub fn options(&self) -> Vec<String> {
        let includes = self.headers().into_iter().flat_map(|header| ["-include", header].map(str::to_owned));
        match self {
            Self::Standard(year) => vec![format!("-std=c++{year}")],
            Self::NvccOption(option) => vec![option.clone()],
            _ => self.definition().into_iter().chain(includes).collect(),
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

/// The year of a value of `-std`, such as 14 for `gnu++14`.
pub fn year_of(standard: &[u8]) -> u8 {
    match &standard[standard.len().saturating_sub(2)..] {
        b"98" | b"03" => 3,
        b"0x" | b"11" => 11,
        b"1y" | b"14" => 14,
        b"1z" | b"17" => 17,
        b"2a" | b"20" => 20,
        _ => u8::MAX,
    }
}

pub fn newest_standard(amendments: &[&Amendment]) -> Option<u8> {
    amendments
        .iter()
        .filter_map(|amendment| if let Amendment::Standard(year) = amendment { Some(*year) } else { None })
        .max()
}

/// The value of gcc's `-std` that is at least as new as the year, in the dialect of its `own`. Its default is GNU's.
fn raised(own: Option<&[u8]>, year: u8) -> String {
    match own {
        Some(own) if year_of(own) >= year => text::of_bytes(own),
        Some(own) if !own.starts_with(b"gnu") => format!("c++{year}"),
        _ => format!("gnu++{year}"),
    }
}

/// What the edits of an nvcc command need beyond the amendments.
#[derive(Clone, Copy, Default)]
pub struct NvccMeans<'a> {
    /// The file with the amendments' `include_lines`.
    pub forced_header: Option<&'a Path>,
    /// The compiler for an `Amendment::Gcc`.
    pub gcc: Option<&'a Path>,
    /// The last `-std` that the unedited command hands to gcc.
    pub host_standard: Option<&'a [u8]>,
}

pub fn nvcc_edits(amendments: &[&Amendment], request: &Request, means: NvccMeans<'_>) -> Vec<Edit> {
    let option = |amendment: &&Amendment| match amendment {
        Amendment::NvccOption(option) => Some(option.clone()),
        other => other.definition(),
    };
    let mut added: Vec<OsString> = amendments.iter().filter_map(option).map(OsString::from).collect();
    added.extend(means.forced_header.map(|header| list_option("--pre-include=", header)));
    // nvcc warns of an option that is given twice, so the build's own makes way.
    let mut replaced = Vec::new();
    if let Some(year) = newest_standard(amendments) {
        let is_too_old = request.standards.last().is_none_or(|(standard, _)| year_of(standard) < year);
        if is_too_old {
            replaced.extend(request.standards.iter().map(|(_, site)| site));
            added.push(format!("-std=c++{year}").into());
        }
        // nvcc's own option can't name GNU's dialect. gcc heeds the last `-std`, which is that of `-Xcompiler`.
        let for_gcc = raised(means.host_standard, year);
        if cfg!(windows) {
            let is_needed = is_too_old && request.gives_host_a_standard;
            added.extend(is_needed.then(|| format!("-Xcompiler=/std:c++{year}").into()));
        } else if request.gives_host_a_standard || for_gcc.starts_with("gnu") {
            added.push(format!("-Xcompiler=-std={for_gcc}").into());
        }
    }
    if let Some(gcc) = means.gcc {
        replaced.extend(request.host_compilers.iter().map(|(_, site)| site));
        added.push(OsString::from_iter([OsStr::new("-ccbin="), gcc.as_os_str()]));
    }
    let removals = replaced.into_iter().map(|site| Edit::Replace(site.clone(), Vec::new()));
    removals.chain([Edit::Append(added)]).collect()
}

/// The options to put after the `arguments` of gcc's C++ compiler, short of the forced header.
pub fn gcc_options(amendments: &[&Amendment], arguments: &[OsString]) -> Vec<OsString> {
    let own = arguments.iter().rev().find_map(|argument| argument.as_encoded_bytes().strip_prefix(b"-std="));
    // gcc takes `-ansi` for `-std=c++98`.
    let own = own.or(arguments.iter().any(|argument| argument == "-ansi").then_some(b"c++98"));
    let standard = newest_standard(amendments).map(|year| format!("-std={}", raised(own, year)));
    amendments.iter().filter_map(|amendment| amendment.definition()).chain(standard).map(OsString::from).collect()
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
            ("-ansi", "-std=c++17"),
            ("-std=c++2a", "-std=c++2a"),
            ("-std=gnu++26", "-std=gnu++26"),
        ] {
            let added = gcc_options(&[&Amendment::Standard(17)], &[own.into()]);
            assert_eq!(added.join(OsStr::new(" ")), expected, "{own}");
        }
    }
}
