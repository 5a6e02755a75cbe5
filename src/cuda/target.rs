//! The names that nvcc builds for: `sm_86`, `compute_90a`, `lto_120f`.

use std::fmt;

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Cubin,
    Lto,
    Ptx,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Cubin, Self::Lto, Self::Ptx];

    pub fn prefix(self) -> &'static str {
        match self {
            Self::Cubin => "sm",
            Self::Lto => "lto",
            Self::Ptx => "compute",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suffix {
    Plain,
    /// `f`: uses instructions of one family of chips.
    Family,
    /// `a`: uses instructions of one chip.
    Chip,
}

impl Suffix {
    pub fn parse(text: &str) -> Option<Self> {
        match text {
            "" => Some(Self::Plain),
            "f" => Some(Self::Family),
            "a" => Some(Self::Chip),
            _ => None,
        }
    }
}

/// The part of a target after the underscore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch {
    pub number: u16,
    pub suffix: Suffix,
}

impl Arch {
    pub fn plain(number: u16) -> Self {
        let suffix = Suffix::Plain;
        Self { number, suffix }
    }

    pub fn is_plain(self) -> bool {
        self.suffix == Suffix::Plain
    }

    pub fn major(self) -> u16 {
        self.number / 10
    }

    pub fn with_number(self, number: u16) -> Self {
        Self { number, ..self }
    }

    pub fn target(self, kind: Kind) -> Target {
        Target { kind, arch: self }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::Plain => "",
            Suffix::Family => "f",
            Suffix::Chip => "a",
        };
        write!(f, "{}{suffix}", self.number)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub kind: Kind,
    pub arch: Arch,
}

impl Target {
    /// Reads a name spelled exactly as nvcc spells it.
    pub fn parse(text: &str) -> Option<Self> {
        let (prefix, rest) = text.split_once('_')?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.prefix() == prefix)?;
        let (digits, suffix) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        if digits.starts_with('0') {
            return None;
        }
        let arch = Arch { number: digits.parse().ok()?, suffix: Suffix::parse(suffix)? };
        Some(arch.target(kind))
    }

    pub fn is_plain(self, kind: Kind) -> bool {
        self.kind == kind && self.arch.is_plain()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.kind.prefix(), self.arch)
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One image to build: the source is compiled for `virtual_arch`, and that is turned into `target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub virtual_arch: Arch,
    pub target: Target,
}

impl Pair {
    pub fn new(virtual_arch: Arch, target: Target) -> Self {
        Self { virtual_arch, target }
    }

    pub fn of(arch: Arch, kind: Kind) -> Self {
        Self::new(arch, arch.target(kind))
    }

    pub fn is_plain(self) -> bool {
        self.virtual_arch.is_plain() && self.target.arch.is_plain()
    }

    /// The PTX that this pair is compiled through.
    pub fn ptx(self) -> Self {
        Self::of(self.virtual_arch, Kind::Ptx)
    }

    /// What lands in the output: `arch=compute_100f,code=sm_103` builds `sm_103f`.
    pub fn image(self) -> Target {
        let mut image = self.target;
        if image.is_plain(Kind::Cubin) {
            image.arch.suffix = self.virtual_arch.suffix;
        }
        image
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for name in ["sm_52", "compute_90a", "lto_120f", "sm_200"] {
            assert_eq!(Target::parse(name).unwrap().to_string(), name);
        }
    }

    #[test]
    fn only_nvccs_spelling_is_a_target() {
        for name in ["", "sm_", "sm_080", "SM_80", "sm80", "sm_8.0", "sm_90b", "sm_+80", "sm_99999"] {
            assert_eq!(Target::parse(name), None, "{name}");
        }
    }
}
