//! The names that nvcc builds for, such as `sm_86`, `compute_90a` and `lto_120f`, and which of them one nvcc has.

use std::collections::BTreeSet;
use std::fmt;

use super::history::{is_tegra, twin};
use super::{Fit, Gpu};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
pub enum Suffix {
    #[strum(serialize = "")]
    Plain,
    /// `f`: uses instructions of one family of chips.
    #[strum(serialize = "f")]
    Family,
    /// `a`: uses instructions of one chip.
    #[strum(serialize = "a")]
    Chip,
}

/// The part of a target after the underscore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch {
    pub number: u16,
    pub suffix: Suffix,
}

impl Arch {
    pub fn plain(number: u16) -> Self {
        Self { number, suffix: Suffix::Plain }
    }

    pub fn is_plain(self) -> bool {
        self.suffix == Suffix::Plain
    }

    pub fn major(self) -> u16 {
        self.number / 10
    }

    pub fn target(self, kind: Kind) -> Target {
        Target { kind, arch: self }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number, self.suffix)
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
        let arch = Arch { number: digits.parse().ok()?, suffix: suffix.parse().ok()? };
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

/// The targets that one nvcc accepts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Supported {
    targets: BTreeSet<Target>,
    /// `native`, `all`, and whatever a later release invents.
    keywords: BTreeSet<String>,
}

impl Supported {
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut supported = Self::default();
        for name in names {
            match Target::parse(name) {
                Some(target) => supported.targets.insert(target),
                None => supported.keywords.insert(name.to_owned()),
            };
        }
        supported
    }

    pub fn from_targets(targets: impl IntoIterator<Item = Target>) -> Self {
        Self { targets: targets.into_iter().collect(), ..Self::default() }
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.targets.iter().map(Target::to_string).chain(self.keywords.iter().cloned())
    }

    pub fn has(&self, target: Target) -> bool {
        self.targets.contains(&target)
    }

    pub fn has_pair(&self, pair: Pair) -> bool {
        self.has(pair.ptx().target) && self.has(pair.target)
    }

    pub fn has_name(&self, name: &str) -> bool {
        Target::parse(name).map_or(self.keywords.contains(name), |target| self.has(target))
    }

    /// The plain numbers of one kind, lowest first.
    pub fn numbers(&self, kind: Kind) -> impl DoubleEndedIterator<Item = u16> {
        let plain = self.targets.iter().filter(move |target| target.is_plain(kind));
        plain.map(|target| target.arch.number)
    }

    pub fn floor(&self) -> u16 {
        self.numbers(Kind::Cubin).next().unwrap_or_default()
    }

    /// The lowest and the highest cubin.
    pub fn span(&self) -> Option<(Target, Target)> {
        let mut cubins = self.targets.iter().copied().filter(|target| target.kind == Kind::Cubin);
        let lowest = cubins.next()?;
        Some((lowest, cubins.next_back().unwrap_or(lowest)))
    }

    /// The target itself, or the same chip under its other name.
    pub fn same_chip(&self, target: Target) -> Option<Target> {
        let renamed = twin(target.arch.number).map(|number| Arch { number, ..target.arch }.target(target.kind));
        [Some(target), renamed].into_iter().flatten().find(|target| self.has(*target))
    }

    /// The highest number up to `limit` that is not a Tegra part.
    pub fn highest_up_to(&self, kind: Kind, limit: u16) -> Option<u16> {
        self.numbers(kind).rfind(|number| *number <= limit && !is_tegra(*number))
    }

    /// The plain target to build in place of `number`. `None` when nvcc has nothing of that kind.
    pub fn stand_in(&self, kind: Kind, number: u16) -> Option<Target> {
        self.same_chip(Arch::plain(number).target(kind)).or_else(|| {
            let number = self.highest_up_to(kind, number).or_else(|| self.numbers(kind).next())?;
            Some(Arch::plain(number).target(kind))
        })
    }

    /// The best plain cubin that this nvcc has for a GPU.
    pub fn cubin_for(&self, gpu: Gpu) -> Option<Target> {
        self.stand_in(Kind::Cubin, gpu.0).filter(|cubin| gpu.can_run(*cubin))
    }

    /// The best that this nvcc can do for a GPU.
    pub fn best_fit(&self, gpu: Gpu) -> Fit {
        gpu.fit(self.targets.iter().copied().filter(|target| target.arch.is_plain()))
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
