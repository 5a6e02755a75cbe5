//! The targets that one nvcc accepts.

use super::history::{is_tegra, twin};
use super::{Arch, Fit, Gpu, Kind, Pair, Target};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Supported {
    /// Sorted.
    targets: Vec<Target>,
    /// `native`, `all`, and whatever a later release invents.
    keywords: Vec<String>,
}

impl Supported {
    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut supported = Self::default();
        for name in names {
            match Target::parse(name) {
                Some(target) => supported.targets.push(target),
                None => supported.keywords.push(name.to_owned()),
            }
        }
        supported.targets.sort_unstable();
        supported.targets.dedup();
        supported.keywords.sort_unstable();
        supported.keywords.dedup();
        supported
    }

    pub fn from_targets(targets: impl IntoIterator<Item = Target>) -> Self {
        let mut targets: Vec<Target> = targets.into_iter().collect();
        targets.sort_unstable();
        Self { targets, keywords: Vec::new() }
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.targets.iter().map(Target::to_string).chain(self.keywords.iter().cloned())
    }

    pub fn has(&self, target: Target) -> bool {
        self.targets.binary_search(&target).is_ok()
    }

    pub fn has_pair(&self, pair: Pair) -> bool {
        self.has(pair.ptx().target) && self.has(pair.target)
    }

    pub fn has_name(&self, name: &str) -> bool {
        match Target::parse(name) {
            Some(target) => self.has(target),
            None => self.keywords.iter().any(|keyword| keyword == name),
        }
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
        let renamed = twin(target.arch.number).map(|number| target.arch.with_number(number).target(target.kind));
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

    /// The best that this nvcc can do for a GPU.
    pub fn best_fit(&self, gpu: Gpu) -> Fit {
        gpu.fit(self.targets.iter().copied().filter(|target| target.arch.is_plain()))
    }
}
