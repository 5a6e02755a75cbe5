//! Finds what to build for each pair that nvcc lacks.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::asked::Asked;
use super::draft::Draft;
use super::{Facts, Mode, Passed, Reason, Refusal, Stop, Subject, TargetChange, Warning};
use crate::cuda::history::twin;
use crate::cuda::{Arch, Gpu, Kind, Pair, Suffix, Supported, Target};
use crate::rewrite::nvcc::{Output, Request};

/// When a mapped pair is built. A pair with an earlier variant gets its place first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Always,
    UnlessCovered,
    IfNoOtherCubin,
    Never,
}

#[derive(Clone, Copy)]
struct Mapped {
    pair: Pair,
    claim: Claim,
    with_ptx: bool,
    reason: Option<Reason>,
}

pub fn map<'a>(asked: &Asked, request: &'a Request, facts: Facts<'_>) -> Result<Draft<'a>, Stop> {
    let supported = &facts.toolkit.supported;
    let mapper = Mapper {
        request,
        supported,
        has_portable_path: asked.pairs().any(Pair::is_plain),
        has_buildable_specific: asked.pairs().any(|pair| keep_suffix(pair, supported).is_some()),
        cubins_stand_alone: match request.output {
            Output::Cubin => true,
            Output::Unknown if request.links_only_device_code => true,
            Output::Unknown => !asked.pairs().any(|pair| pair.target.is_plain(Kind::Ptx)),
            Output::Fatbin | Output::OptixIr | Output::LtoIr | Output::Ptx => false,
        },
        force: facts.mode == Mode::Force,
    };
    let mut mapped = Vec::new();
    for (group, asked_group) in asked.groups.iter().enumerate() {
        for &from in &asked_group.pairs {
            mapped.push((group, from, mapper.pair(from, asked_group.misspelled)?));
        }
    }

    let mut draft = Draft::empty(asked, request);
    let mut by_claim: Vec<_> = mapped.iter().collect();
    // Of two stand-ins for one cubin, the one with the higher virtual arch has more of the source's features.
    by_claim.sort_by_key(|(_, _, to)| (to.claim, Reverse(to.pair.virtual_arch)));
    for &(group, _, to) in by_claim {
        let is_built = match to.claim {
            Claim::Always => true,
            Claim::UnlessCovered => !draft.covers(to.pair.image()),
            Claim::IfNoOtherCubin => !draft.covers(to.pair.image()) && !draft.has_plain(Kind::Cubin),
            Claim::Never => false,
        };
        if is_built {
            draft.place(group, to.pair);
        }
        if to.with_ptx && draft.can_gain_ptx {
            draft.place(group, to.pair.ptx());
        }
    }
    let virtual_archs: BTreeSet<Arch> = asked.pairs().map(|pair| pair.virtual_arch).collect();
    match (request.output, virtual_archs.len()) {
        (Output::OptixIr | Output::LtoIr | Output::Ptx, 1) => draft.keep_one_virtual_arch(),
        (Output::Ptx, 2..) => return Err(Stop::Pass(Passed::OtherFault)),
        _ => {}
    }

    for (_, from, to) in mapped {
        report(from, to, &mut draft);
    }
    Ok(draft)
}

fn report(from: Pair, to: Mapped, draft: &mut Draft<'_>) {
    let Some(reason) = to.reason else { return };
    let image = draft.image(to.pair);
    let only_virtual_arch = to.pair.image() == from.image() && to.claim == Claim::Always;
    let change = if only_virtual_arch {
        TargetChange { from: Subject::Target(from.ptx().target), to: vec![image], reason }
    } else {
        let images = [(to.claim != Claim::Never).then_some(image), to.with_ptx.then(|| to.pair.ptx().target)];
        let mut built: Vec<Target> = images.into_iter().flatten().filter(|image| draft.has(*image)).collect();
        built.dedup();
        TargetChange { from: Subject::Target(from.image()), to: built, reason }
    };
    draft.changes.push(change);

    let specific = specific_half(from);
    let warning = match reason {
        Reason::Portable => Warning::InstructionsOff(specific.arch.target(Kind::Cubin)),
        Reason::LeftOut => Warning::LeftOut(specific.arch.target(Kind::Cubin)),
        _ => return,
    };
    if !draft.warnings.contains(&warning) {
        draft.warnings.push(warning);
    }
}

fn specific_half(pair: Pair) -> Target {
    if pair.image().arch.is_plain() { pair.ptx().target } else { pair.image() }
}

struct Mapper<'a> {
    request: &'a Request,
    supported: &'a Supported,
    has_portable_path: bool,
    has_buildable_specific: bool,
    /// The output has no PTX, and can't gain any.
    cubins_stand_alone: bool,
    force: bool,
}

impl Mapper<'_> {
    fn pair(&self, from: Pair, misspelled: bool) -> Result<Mapped, Stop> {
        let as_it_is = Mapped { pair: from, claim: Claim::Always, with_ptx: false, reason: None };
        if self.supported.has_pair(from) && !(misspelled && from.is_plain()) {
            return Ok(as_it_is);
        }
        let to = if from.is_plain() {
            self.plain(from)?
        } else if let Some(to) = keep_suffix(from, self.supported) {
            to
        } else if self.has_buildable_specific && !self.has_portable_path {
            return Ok(Mapped { claim: Claim::Never, reason: Some(Reason::LeftOut), ..as_it_is });
        } else if self.has_portable_path || self.force {
            let plain = |arch: Arch| Arch::plain(arch.number);
            let to =
                self.plain(Pair::new(plain(from.virtual_arch), plain(from.target.arch).target(from.target.kind)))?;
            Mapped { claim: to.claim.max(Claim::UnlessCovered), reason: Some(Reason::Portable), ..to }
        } else {
            return Err(Stop::Refuse(Refusal::Specific(specific_half(from))));
        };

        if self.cubins_stand_alone
            && from.target.kind == Kind::Cubin
            && !can_replace_alone(from.target, to.pair.image())
        {
            let limited_by = self.request.limited_by.clone().unwrap_or_default();
            return Err(Stop::Refuse(Refusal::NoCubin { target: from.target, limited_by }));
        }
        Ok(to)
    }

    fn plain(&self, from: Pair) -> Result<Mapped, Stop> {
        let (kind, number) = (from.target.kind, from.target.arch.number);
        let target = self.supported.stand_in(kind, number).ok_or(Stop::Pass(Passed::OtherFault))?;
        let virtual_arch =
            plain_virtual_arch(from.virtual_arch, target, self.supported).ok_or(Stop::Pass(Passed::OtherFault))?;
        let pair = Pair::new(virtual_arch, target);
        let is_too_old = number < self.supported.floor();
        let (claim, with_ptx) = match kind {
            _ if target == from.target => (Claim::Always, false),
            Kind::Ptx => (Claim::Always, false),
            // The driver can't compile LTO IR.
            Kind::Lto => (Claim::UnlessCovered, true),
            Kind::Cubin if !is_too_old => (Claim::UnlessCovered, true),
            // The asked cubin also served the later GPUs of its major.
            Kind::Cubin if from.target.arch.major() == target.arch.major() => (Claim::UnlessCovered, false),
            // A later link may ask for the floor, and can make it from PTX.
            Kind::Cubin => (Claim::IfNoOtherCubin, self.request.relocatable),
        };
        Ok(Mapped { pair, claim, with_ptx, reason: reason(from, pair) })
    }
}

/// The pair with its `a` or `f` intact, where this nvcc can build that.
fn keep_suffix(from: Pair, supported: &Supported) -> Option<Mapped> {
    if from.is_plain() {
        return None;
    }
    let target = supported.same_chip(from.target).or_else(|| {
        // Family code for a member that nvcc lacks: an earlier member's runs there too.
        let stand_in = supported.stand_in(from.target.kind, from.target.arch.number)?;
        let image = Pair::new(from.virtual_arch, stand_in).image();
        let fits = image.arch.suffix == Suffix::Family && Gpu(from.target.arch.number).can_run(image);
        (from.target.is_plain(Kind::Cubin) && fits).then_some(stand_in)
    })?;
    let virtual_arch = if from.virtual_arch.is_plain() {
        plain_virtual_arch(from.virtual_arch, target, supported)?
    } else {
        supported.same_chip(from.ptx().target)?.arch
    };
    let pair = Pair::new(virtual_arch, target);
    let moved = target != from.target;
    let claim = if moved { Claim::UnlessCovered } else { Claim::Always };
    Some(Mapped { pair, claim, with_ptx: moved, reason: reason(from, pair) })
}

/// The stand-in of a virtual arch, lowered where it would exceed its target.
fn plain_virtual_arch(asked: Arch, target: Target, supported: &Supported) -> Option<Arch> {
    let stand_in = supported.stand_in(Kind::Ptx, asked.number)?.arch;
    if stand_in.number <= target.arch.number {
        Some(stand_in)
    } else if target.kind == Kind::Ptx {
        Some(target.arch)
    } else {
        supported.highest_up_to(Kind::Ptx, target.arch.number).map(Arch::plain)
    }
}

fn reason(from: Pair, to: Pair) -> Option<Reason> {
    let halves = [(from.target.arch, to.target.arch), (from.virtual_arch, to.virtual_arch)];
    let (from, to) = halves.into_iter().find(|(from, to)| from != to)?;
    Some(match twin(from.number) {
        Some(twin) if twin == to.number => Reason::Renamed,
        _ if from.number < to.number => Reason::TooOld,
        _ => Reason::TooNew,
    })
}

/// Whether, with no PTX beside it, the stand-in still serves a GPU that the asked cubin was for.
fn can_replace_alone(asked: Target, stand_in: Target) -> bool {
    Gpu(asked.arch.number).can_run(stand_in) || Gpu(stand_in.arch.number).can_run(asked)
}
