//! The pairs that will be built, and what they must gain for the result to run.

use std::collections::BTreeSet;

use super::asked::{Asked, Form};
use super::{Facts, Reason, Subject, TargetChange, Warning};
use crate::cuda::history::{is_tegra, twin};
use crate::cuda::{Arch, Fit, Gpu, Kind, Pair, Suffix, Target};
use crate::rewrite::nvcc::{Output, Request};
use crate::rewrite::{Addition, fit_once_linked};

pub struct Draft<'a> {
    request: &'a Request,
    /// What became of each group that was asked for.
    pub groups: Vec<BTreeSet<Pair>>,
    /// Pairs that belong to no group.
    pub added: BTreeSet<Pair>,
    /// The least safe kind of code that was added for a known GPU.
    pub addition: Option<Addition>,
    pub changes: Vec<TargetChange>,
    pub warnings: Vec<Warning>,
    pub can_gain_ptx: bool,
    /// The pairs from before pruning. The groups are then empty, and all that is left counts as added.
    pub unpruned: Option<BTreeSet<Pair>>,
    all: BTreeSet<Pair>,
    shorthand: Option<(usize, Kind)>,
    has_unknown_target: bool,
    asked_stub_arch: Option<Arch>,
}

impl<'a> Draft<'a> {
    pub fn empty(asked: &Asked, request: &'a Request) -> Self {
        let shorthand = asked.groups.iter().enumerate().find_map(|(index, group)| match group.form {
            Form::Shorthand(_, kind) => Some((index, kind)),
            _ => None,
        });
        Self {
            request,
            groups: vec![BTreeSet::new(); asked.groups.len()],
            added: BTreeSet::new(),
            addition: None,
            changes: asked.changes.clone(),
            warnings: Vec::new(),
            can_gain_ptx: (request.can_gain_images() && !request.only_links()) || asked.can_do_without_dlto(request),
            unpruned: None,
            all: BTreeSet::new(),
            shorthand,
            has_unknown_target: asked.has_unknown_target(),
            asked_stub_arch: asked.stub_arch().filter(|_| request.makes_host_stubs()),
        }
    }

    pub fn as_asked(asked: &Asked, request: &'a Request) -> Self {
        let mut draft = Self::empty(asked, request);
        for (index, group) in asked.groups.iter().enumerate() {
            group.pairs.iter().for_each(|pair| draft.place(index, *pair));
        }
        draft
    }

    pub fn place(&mut self, group: usize, pair: Pair) {
        self.groups[group].insert(pair);
        self.all.insert(pair);
    }

    /// Every pair, with those that nvcc adds by itself: `-arch=sm_90a` also builds plain `compute_90`.
    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        let shorthand = self.shorthand.filter(|_| self.request.output == Output::Fatbin);
        let implied = shorthand.into_iter().flat_map(|(group, named_kind)| {
            let specific = self.groups[group].iter().filter(|pair| !pair.virtual_arch.is_plain());
            specific.map(move |pair| {
                let stays_lto = named_kind == Kind::Lto || pair.target.kind == Kind::Lto;
                Pair::of(Arch::plain(pair.virtual_arch.number), if stays_lto { Kind::Lto } else { Kind::Ptx })
            })
        });
        self.all.iter().copied().chain(implied)
    }

    /// The virtual arch that must give the host stubs: the one that would have, or else the nearest, a lower one first.
    pub fn stub_arch(&self) -> Option<Arch> {
        let asked = self.asked_stub_arch?;
        self.pairs().map(|pair| pair.virtual_arch).min_by_key(|arch| {
            let number = if twin(asked.number) == Some(arch.number) { asked.number } else { arch.number };
            (number > asked.number, number.abs_diff(asked.number), arch.suffix != asked.suffix)
        })
    }

    /// What a pair leaves in this command's output.
    pub fn image(&self, pair: Pair) -> Target {
        match self.request.output {
            Output::Fatbin | Output::Unknown | Output::Cubin => pair.image(),
            Output::OptixIr | Output::Ptx => pair.ptx().target,
            Output::LtoIr => pair.virtual_arch.target(Kind::Lto),
        }
    }

    pub fn images(&self) -> BTreeSet<Target> {
        self.pairs().map(|pair| self.image(pair)).collect()
    }

    /// The cubins that the command's device link makes.
    pub fn linked_cubins(&self) -> BTreeSet<Target> {
        let kind = if self.request.is_lto_compile() { Kind::Lto } else { Kind::Cubin };
        let runs_nvlink = self.request.links() && !self.request.skips_device_link;
        let linked = self.all.iter().filter(|pair| runs_nvlink && pair.target.kind == kind);
        linked.map(|pair| pair.image().arch.target(Kind::Cubin)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Whether a flag must name a target of this kind.
    pub fn spells(&self, kind: Kind) -> bool {
        self.all.iter().any(|pair| pair.target.kind == kind)
    }

    pub fn has(&self, image: Target) -> bool {
        self.pairs().any(|pair| self.image(pair) == image)
    }

    pub fn has_plain(&self, kind: Kind) -> bool {
        self.pairs().any(|pair| pair.image().is_plain(kind))
    }

    /// Whether building `image` would repeat work, or put `sm_N` beside `sm_Nf`, which is fatal.
    pub fn covers(&self, image: Target) -> bool {
        let is_shared_cubin = |target: Target| target.kind == Kind::Cubin && target.arch.suffix != Suffix::Chip;
        self.pairs().map(Pair::image).any(|other| {
            let family_serves_it =
                image.arch.is_plain() && other.arch.suffix == Suffix::Family && Gpu(image.arch.number).can_run(other);
            other == image
                || (is_shared_cubin(image)
                    && is_shared_cubin(other)
                    && (other.arch.number == image.arch.number || family_serves_it))
        })
    }

    /// Keeps only these pairs, and drops the changes that led to the others. Gives the asked images that are left out.
    pub fn prune_to(&mut self, kept: BTreeSet<Pair>) -> Vec<Target> {
        let whole: BTreeSet<Pair> = self.pairs().collect();
        if kept == whole {
            return Vec::new();
        }
        let gone = whole.difference(&kept).filter(|pair| !self.added.contains(pair));
        let left_out: BTreeSet<Target> = gone.map(|pair| pair.image()).collect();
        let images: BTreeSet<Target> = kept.iter().map(|pair| pair.image()).collect();
        self.changes.retain_mut(|change| {
            let had_images = !change.to.is_empty();
            change.to.retain(|image| images.contains(image));
            !had_images || !change.to.is_empty()
        });
        self.addition = self.addition.filter(|_| !self.added.is_disjoint(&kept));
        self.groups.iter_mut().for_each(BTreeSet::clear);
        (self.unpruned, self.added, self.all) = (Some(whole), kept.clone(), kept);
        left_out.into_iter().collect()
    }

    /// Keeps only the highest virtual arch, for an output that has room for no more.
    pub fn keep_one_virtual_arch(&mut self) {
        let highest = self.all.last().map(|pair| pair.virtual_arch);
        for pairs in self.groups.iter_mut().chain([&mut self.all]) {
            pairs.retain(|pair| Some(pair.virtual_arch) == highest);
        }
    }

    /// The pair that makes a cubin from the best PTX that the command makes anyway.
    fn pair_for(&self, cubin: Target) -> Option<Pair> {
        let virtual_archs = self.pairs().map(|pair| pair.virtual_arch);
        let highest = virtual_archs.filter(|arch| arch.is_plain() && arch.number <= cubin.arch.number).max()?;
        Some(Pair::new(highest, cubin))
    }

    /// The pair by which a link would make the best cubin for a GPU.
    pub fn linkable_pair_for(&self, gpu: Gpu, facts: Facts<'_>) -> Option<Pair> {
        // nvcc adds its own device runtime to each link, and that has no code for Tegra parts.
        let cubin = facts.toolkit.supported.cubin_for(gpu).filter(|cubin| !is_tegra(cubin.arch.number))?;
        if self.request.only_links() { Some(Pair::of(cubin.arch, Kind::Cubin)) } else { self.pair_for(cubin) }
    }

    /// Adds a pair for a GPU if this kind of addition is allowed, and says whether it is.
    pub fn add_for(&mut self, gpu: Gpu, pair: Pair, addition: Addition, facts: Facts<'_>) -> bool {
        let is_allowed = facts.additions.include(addition, self.request);
        if is_allowed && self.add(pair, Subject::Gpu(gpu), Reason::KnownGpu) {
            self.addition = self.addition.max(Some(addition));
        }
        is_allowed
    }

    fn add(&mut self, pair: Pair, from: Subject, reason: Reason) -> bool {
        if self.has(pair.image()) {
            return false;
        }
        self.all.insert(pair);
        self.added.insert(pair);
        self.changes.push(TargetChange { from, to: vec![pair.target], reason });
        true
    }

    /// Gives a command with plain targets the PTX that later GPUs can compile.
    pub fn ensure_ptx(&mut self) {
        if !self.can_gain_ptx || self.has_plain(Kind::Ptx) || !self.all.iter().any(|pair| pair.is_plain()) {
            return;
        }
        if let Some(ptx) = self.ptx_for(Gpu(u16::MAX)) {
            self.add(ptx, Subject::Target(ptx.virtual_arch.target(Kind::Cubin)), Reason::PtxAdded);
        }
    }

    /// Adds code for each GPU that has no cubin.
    ///
    /// A cubin is the first choice, because a driver older than the toolkit can't compile its PTX.
    pub fn serve(&mut self, gpus: &[Gpu], facts: Facts<'_>) {
        let (request, toolkit) = (self.request, facts.toolkit);
        if !self.can_gain_ptx {
            return;
        }
        // A PTX input may be too new for any other number.
        let has_source = request.compiles_device_code() && !request.is_lto_compile() && !request.has_ptx_input;
        // Code that was written only for `a` and `f` targets often compiles without them, and then aborts.
        let may_lower = has_source && !request.only_preprocesses && self.all.iter().any(|pair| pair.is_plain());
        // A prebuilt library in the link may lack the cubin, so adding it is left to the step that reads the inputs.
        let is_linked = request.may_link_device_code();
        for &gpu in gpus {
            let fit = fit_once_linked(gpu, toolkit.release, self.pairs().map(Pair::image));
            let cubin = toolkit.supported.cubin_for(gpu);
            let pair = cubin.filter(|_| has_source && !is_linked).and_then(|cubin| self.pair_for(cubin));
            if fit == Fit::Native || pair.is_some_and(|pair| self.add_for(gpu, pair, Addition::Cubin, facts)) {
                continue;
            }
            if let Some(ptx) = self.ptx_for(gpu) {
                self.add_for(gpu, ptx, Addition::Ptx, facts);
            } else if let Some(cubin) = cubin.filter(|_| may_lower && fit == Fit::Missing) {
                // Only ptxas finds an instruction that the GPU lacks, so PTX alone would prove nothing.
                let kinds = [(Kind::Cubin, !is_linked || !request.links()), (Kind::Ptx, is_linked)];
                for (kind, _) in kinds.into_iter().filter(|(_, is_wanted)| *is_wanted) {
                    self.add_for(gpu, Pair::of(cubin.arch, kind), Addition::LowerArch, facts);
                }
            }
        }
    }

    /// The best PTX for a GPU that the source is already known to compile to.
    fn ptx_for(&self, gpu: Gpu) -> Option<Pair> {
        // nvcc packs a PTX input under any number, and only ptxas checks the number against the file.
        let proven = |pair: Pair| if self.request.has_ptx_input { pair.target.arch } else { pair.virtual_arch };
        let archs = self.pairs().map(proven).filter(|arch| arch.is_plain() && gpu.can_run(arch.target(Kind::Ptx)));
        archs.max().map(|arch| Pair::of(arch, Kind::Ptx))
    }

    /// Whether the command was for the known GPUs, or may have left one behind.
    pub fn depends_on_the_gpus(&self) -> bool {
        self.changes.iter().any(|change| matches!(change.reason, Reason::Native | Reason::TooOld | Reason::LeftOut))
    }

    /// False where every release of nvcc would reject these pairs together.
    pub fn is_buildable(&self) -> bool {
        let images = self.images();
        let has_family_clash = self.all.iter().map(|pair| pair.image()).any(|image| {
            let plain = Arch::plain(image.arch.number).target(Kind::Cubin);
            image.kind == Kind::Cubin
                && image.arch.suffix == Suffix::Family
                && self.all.iter().any(|pair| pair.image() == plain)
        });
        let room = if self.has_unknown_target { 0 } else { 1 };
        let fits_output = match self.request.output {
            Output::Cubin => self.all.len() <= room && images.iter().all(|image| image.kind == Kind::Cubin),
            Output::Ptx => images.len() <= room,
            Output::Fatbin | Output::Unknown | Output::OptixIr | Output::LtoIr => true,
        };
        fits_output && !has_family_clash && self.all.iter().copied().all(halves_agree)
    }

    /// A macro that names a replaced arch can switch on code that the stand-in can't compile or run.
    pub fn warn_of_stale_macros(&mut self) {
        let replaced = self.changes.iter().filter_map(|change| change.from.target()).map(|from| from.arch.number);
        let mut replaced: BTreeSet<u16> = replaced.collect();
        replaced.retain(|number| !self.pairs().any(|pair| pair.target.arch.number == *number));
        let holds_one = |number: u16| {
            replaced.contains(&number) || (number.is_multiple_of(10) && replaced.contains(&(number / 10)))
        };
        let stale = self.request.arch_macros.iter().find(|definition| holds_one(definition.number));
        self.warnings.extend(stale.cloned().map(Warning::StaleMacro));
    }

    /// The changes without repeats, and with `compute_N` told as part of `sm_N` where both changed.
    pub fn into_report(mut self) -> (Vec<TargetChange>, Vec<Warning>) {
        let is_ptx = |change: &TargetChange| change.from.target().is_some_and(|from| from.kind == Kind::Ptx);
        let mut seen = BTreeSet::new();
        self.changes.retain(|change| seen.insert(change.clone()));
        let (of_ptx, mut changes): (Vec<_>, Vec<_>) = self.changes.into_iter().partition(is_ptx);
        for ptx in of_ptx {
            let arch_of = |change: &TargetChange| change.from.target().map(|from| from.arch);
            match changes.iter_mut().find(|other| other.reason == ptx.reason && arch_of(other) == arch_of(&ptx)) {
                Some(sibling) => {
                    sibling.to.extend(ptx.to);
                    sibling.to.sort();
                    sibling.to.dedup();
                }
                None => changes.push(ptx),
            }
        }
        changes.sort_by_key(|change| matches!(change.reason, Reason::PtxAdded | Reason::KnownGpu));
        (changes, self.warnings)
    }
}

fn halves_agree(Pair { virtual_arch, target }: Pair) -> bool {
    let not_lower = virtual_arch.number <= target.arch.number;
    match (target.kind, virtual_arch.suffix) {
        (Kind::Ptx, _) | (_, Suffix::Chip) => virtual_arch == target.arch,
        (_, Suffix::Family) => not_lower && virtual_arch.major() == target.arch.major(),
        (_, Suffix::Plain) => not_lower,
    }
}
