//! The three options that name targets, and their values.

use super::grammar::split_option;
use crate::cuda::{Arch, Gpu, Kind, Target, parse_number};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    Gencode {
        arch: Name,
        codes: Vec<Name>,
    },
    Arch(Name),
    Code(Vec<Name>),
    /// nvcc will reject the flag, whichever targets it supports.
    Malformed,
}

impl Flag {
    pub(super) fn gencode(value: &[u8]) -> Option<Self> {
        let (mut arch, mut codes) = (None, None);
        for item in split_list(value, true)? {
            match split_option(&item) {
                (b"arch", Some(name)) if arch.is_none() => arch = Some(Name::read(name, Kind::Ptx)),
                (b"code", Some(list)) if codes.is_none() => {
                    let names = list.split(|byte| *byte == b',');
                    codes = Some(names.map(|name| Name::read(name, Kind::Cubin)).collect());
                }
                _ => return None,
            }
        }
        Some(Self::Gencode { arch: arch?, codes: codes? })
    }

    pub(super) fn code(value: &[u8], brackets_group: bool) -> Option<Self> {
        let names = split_list(value, brackets_group)?;
        Some(Self::Code(names.iter().map(|name| Name::read(name, Kind::Cubin)).collect()))
    }
}

/// Splits at the commas outside any group, and drops the grouping marks, blanks at either end
/// and empty items. `None` for a group that is never closed.
pub(super) fn split_list(value: &[u8], brackets_group: bool) -> Option<Vec<Vec<u8>>> {
    let mut items = Vec::new();
    let mut item = Vec::new();
    let (mut quoted, mut depth) = (false, 0_usize);
    for &byte in value.iter().chain(b",") {
        match byte {
            b'"' => quoted = !quoted,
            b'[' if brackets_group && !quoted => depth += 1,
            b']' if depth > 0 && !quoted => depth -= 1,
            b',' if !quoted && depth == 0 => {
                while matches!(item.last(), Some(b' ' | b'\t')) {
                    item.pop();
                }
                if !item.is_empty() {
                    items.push(std::mem::take(&mut item));
                }
            }
            b' ' | b'\t' if item.is_empty() => {}
            _ => item.push(byte),
        }
    }
    (!quoted && depth == 0).then_some(items)
}

/// One value of `-arch`, `-code` or `-gencode`, typos included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub text: String,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Target {
        target: Target,
        plus_ptx: bool,
    },
    Native(Kind),
    All {
        major_only: bool,
    },
    /// The value starts like a target, but has no single reading.
    Garbled,
    Unknown,
}

impl Name {
    /// `bare_kind` is what a number with no prefix means where this name stands.
    pub fn read(bytes: &[u8], bare_kind: Kind) -> Self {
        let text = String::from_utf8_lossy(bytes).into_owned();
        let meaning = match Target::parse(&text) {
            Some(target) => Meaning::Target { target, plus_ptx: false },
            None => interpret(&text, bare_kind),
        };
        Self { text, meaning }
    }

    /// Whether the number could be a GPU's. `sm_13` was a GPU, but a bare `13` is likelier CUDA 13.
    pub fn is_plausible(&self) -> bool {
        let Meaning::Target { target, .. } = self.meaning else { return false };
        let gpu = Gpu(target.arch.number);
        Gpu::PLAUSIBLE.contains(&gpu.0) || (gpu.is_known() && !self.is_typo())
    }

    /// Whether the value names a target, but not as nvcc spells it.
    pub fn is_typo(&self) -> bool {
        matches!(self.meaning, Meaning::Target { .. }) && Target::parse(&self.text).is_none()
    }
}

fn interpret(text: &str, bare_kind: Kind) -> Meaning {
    let lowered = text.to_ascii_lowercase();
    let trimmed = lowered.trim_matches(|c: char| c.is_ascii_whitespace() || "[]\"'\\".contains(c));
    let prefixed = Kind::ALL.into_iter().find_map(|kind| Some((kind, trimmed.strip_prefix(kind.prefix())?)));
    let (kind, rest) = prefixed.unwrap_or((bare_kind, trimmed));
    let separated = prefixed.and_then(|_| rest.strip_prefix(['_', '-']));
    let rest = separated.unwrap_or(rest);
    match rest {
        "native" => return Meaning::Native(kind),
        "all" | "all-major" if prefixed.is_none() => return Meaning::All { major_only: rest != "all" },
        _ => {}
    }

    let (rest, plus_ptx) = rest.strip_suffix("+ptx").map_or((rest, false), |rest| (rest, true));
    let digits = rest.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    match (parse_number(digits), rest[digits.len()..].parse().ok()) {
        (Some(number), Some(suffix)) => Meaning::Target { target: Arch { number, suffix }.target(kind), plus_ptx },
        // A suffix that we don't know, or a list: nvcc knows best what is wrong with those.
        (Some(_), None) => Meaning::Unknown,
        (None, _) if separated.is_some() && !rest.contains(',') => Meaning::Garbled,
        (None, _) => Meaning::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(text: &str) -> Meaning {
        Name::read(text.as_bytes(), Kind::Cubin).meaning
    }

    #[test]
    fn typos_with_one_reading() {
        for (text, name, plus_ptx) in [
            ("compute_8.6", "compute_86", false),
            ("SM_86", "sm_86", false),
            ("sm86", "sm_86", false),
            ("86", "sm_86", false),
            ("9.0a", "sm_90a", false),
            ("[sm_61]", "sm_61", false),
            ("sm_86\r", "sm_86", false),
            ("compute_86+PTX", "compute_86", true),
        ] {
            let target = Target::parse(name).unwrap();
            assert_eq!(meaning(text), Meaning::Target { target, plus_ptx }, "{text}");
        }
    }

    #[test]
    fn values_with_no_reading() {
        for text in ["compute_", "compute_1.", "compute_N", "compute_No CUDA devices found.", "sm_99999"] {
            assert_eq!(meaning(text), Meaning::Garbled, "{text}");
        }
        for text in ["", "ampere", "small", "sm_90b", "sm_80,sm_86", "é"] {
            assert_eq!(meaning(text), Meaning::Unknown, "{text}");
        }
    }
}
