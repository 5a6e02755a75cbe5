//! For `--prune`: which of a command's images the known GPUs would load.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Facts;
use super::draft::Draft;
use crate::cuda::{Arch, Fit, Gpu, Kind, Pair, Release, Target};
use crate::rewrite::nvcc::{Edit, Request};
use crate::rewrite::{Change, Link, Warning};
use crate::sys::text;

const FIRST_WITH_ARCH_LIST: Release = Release::new(11, 5);

/// Whether the command's flags can name fewer images, and all of those flags are known.
pub fn applies(request: &Request, facts: Facts<'_>) -> bool {
    facts.prunes
        && request.can_gain_images()
        && !(request.is_query || request.is_partial || request.is_probe || request.has_ptx_input)
}

/// Prunes the draft and its link. `None` where nothing that the command asked for is left out.
pub fn prune(draft: &mut Draft<'_>, link: Option<&mut Link>, request: &Request, facts: Facts<'_>) -> Option<Change> {
    let before = draft.images();
    let pruner = Pruner { pairs: draft.pairs().collect(), draft, request, facts };
    let mut kept = pruner.kept(link.as_deref());
    let for_stubs = pruner.for_stubs(&kept);
    kept.extend(for_stubs);
    let left_out = draft.prune_to(kept);
    let after = draft.images();
    if let Some(link) = link.filter(|_| request.links()) {
        before.difference(&after).for_each(|image| link.remove_image(*image));
        after.difference(&before).filter(|image| image.kind == Kind::Cubin).for_each(|cubin| link.add_cubin(*cubin));
    }
    let gpus = facts.gpus.at_hand().to_vec();
    draft.warnings.retain(|warning| match warning {
        Warning::InstructionsOff(target) | Warning::LeftOut(target) => gpus.iter().any(|gpu| gpu.can_run(*target)),
        _ => true,
    });
    let (kept, for_stubs) = (after.into_iter().collect(), for_stubs.map(Pair::image));
    (!left_out.is_empty()).then_some(Change::Pruned { gpus, left_out, kept, for_stubs })
}

/// Gives `__CUDA_ARCH_LIST__` the value that it would have had unpruned.
///
/// CUB and Thrust put it into every name, so an object with another value wouldn't link with unpruned ones.
pub fn keep_arch_list(draft: &Draft<'_>, request: &Request, release: Release) -> Option<Edit> {
    let whole = draft.unpruned.as_ref().filter(|_| {
        release >= FIRST_WITH_ARCH_LIST && (request.compiles_cuda_source() || !request.sources.is_empty())
    })?;
    let value = |pairs: &BTreeSet<Pair>| {
        let numbers: BTreeSet<u16> = pairs.iter().map(|pair| pair.virtual_arch.number).collect();
        text::list(numbers.iter().map(|number| format!("{number}0")), ",")
    };
    // nvcc splits the option at each bare comma, and `nvcc.exe` takes no backslash for an escape.
    let definition = format!("-D__CUDA_ARCH_LIST__={}", value(whole));
    let in_one_piece = if cfg!(windows) { format!("\"{definition}\"") } else { definition.replace(',', "\\,") };
    let option = format!("-Xcompiler=-U__CUDA_ARCH_LIST__,{in_one_piece}");
    (value(whole) != value(&draft.added)).then(|| Edit::Append(vec![option.into()]))
}

struct Pruner<'a> {
    pairs: BTreeSet<Pair>,
    draft: &'a Draft<'a>,
    request: &'a Request,
    facts: Facts<'a>,
}

impl Pruner<'_> {
    /// The pairs to build in place of the draft's. There is always one, so that the file's symbols exist.
    fn kept(&self, link: Option<&Link>) -> BTreeSet<Pair> {
        let Self { request, facts, .. } = self;
        let link = link.filter(|_| request.links() && !request.skips_device_link);
        let mut kept = BTreeSet::new();
        for &gpu in facts.gpus.at_hand() {
            match link.and_then(|link| self.linked_for(gpu, link)) {
                Some(cubin) => kept.extend([cubin]),
                None if link.is_some() && request.only_links() => {}
                // The link decides between the LTO IR and the rest, so the best of each stays.
                None => kept.extend([self.loaded_by(gpu), self.best(gpu, Kind::Lto).next()].into_iter().flatten()),
            }
        }
        // Only a link that makes a cubin finds a symbol that no device code defines.
        if kept.is_empty() || (request.relocatable && !kept.iter().any(|pair| pair.target.kind == Kind::Cubin)) {
            kept.extend(link.and_then(|link| self.any_that_links(link)));
        }
        if kept.is_empty() {
            let order = |image: Target| (image.kind, image.arch.number, Reverse(image.arch.suffix));
            kept.extend(self.pairs.iter().min_by_key(|pair| order(pair.image())));
        }
        // A link makes no PTX, so leaving out the flags for it would change nothing.
        let is_made = |pair: &&Pair| !request.only_links() || pair.target.kind == Kind::Cubin;
        if self.pairs.iter().filter(is_made).eq(kept.iter().filter(is_made)) { self.pairs.clone() } else { kept }
    }

    /// The pair that must stay beside the kept ones, so that the file has the same host stubs as without pruning.
    fn for_stubs(&self, kept: &BTreeSet<Pair>) -> Option<Pair> {
        let stub_arch = self.draft.stub_arch()?;
        let archs: BTreeSet<Arch> = kept.iter().map(|pair| pair.virtual_arch).collect();
        // Among several archs, one may have a kernel template's instance that the others lack.
        let can_stand_in =
            |arch: &Arch| archs.len() == 1 && (self.facts.has_same_kernels)(self.request, stub_arch, *arch);
        if archs.contains(&stub_arch) || archs.iter().any(can_stand_in) {
            return None;
        }
        // PTX is the quickest to build, but new PTX must not take the place of the image that a GPU would load.
        let ptx = Pair::of(stub_arch, Kind::Ptx);
        let would_load_it = |gpu: &Gpu| gpu.can_run(ptx.target) && self.best(*gpu, Kind::Cubin).next().is_none();
        // A cubin would also be linked, and the pruned inputs may lack the makings of it.
        if self.request.links() || !self.facts.gpus.at_hand().iter().any(would_load_it) {
            return Some(ptx);
        }
        self.pairs.iter().copied().rfind(|pair| pair.virtual_arch == stub_arch)
    }

    /// The pairs of one kind that suit a GPU, in the driver's order: the highest number first, and of one number the
    /// most specific.
    fn best(&self, gpu: Gpu, kind: Kind) -> impl Iterator<Item = Pair> + use<> {
        let suits =
            |image: Target| image.kind == kind && gpu.fit_from(self.facts.toolkit.release, [image]) != Fit::Missing;
        let mut pairs: Vec<Pair> = self.pairs.iter().copied().filter(|pair| suits(pair.image())).collect();
        pairs.sort_by_key(|pair| pair.image());
        pairs.into_iter().rev()
    }

    fn loaded_by(&self, gpu: Gpu) -> Option<Pair> {
        self.best(gpu, Kind::Cubin).chain(self.best(gpu, Kind::Ptx)).next()
    }

    /// The cubin that a link makes for a GPU. `None` where PTX serves the GPU, or nothing can.
    ///
    /// A pruned input holds only the best of its own images, which may be too new for any that the link names.
    fn linked_for(&self, gpu: Gpu, link: &Link) -> Option<Pair> {
        let named: Vec<Pair> = self.best(gpu, Kind::Cubin).collect();
        let needs_cubin = !named.is_empty() || link.fit(gpu) == Some(Fit::Missing);
        let own = self.draft.linkable_pair_for(gpu, self.facts).filter(|_| needs_cubin);
        named.iter().copied().chain(own).find(|pair| link.can_make(pair.image())).or(named.first().copied())
    }

    /// A cubin for a link whose cubins no known GPU will load. The pruned inputs must still be able to make it.
    /// They hold their highest PTX, and we may not have seen them all, so the highest cubin is tried first.
    fn any_that_links(&self, link: &Link) -> Option<Pair> {
        let named = self.pairs.iter().rev().copied().filter(|pair| pair.target.kind == Kind::Cubin);
        let numbers = self.facts.toolkit.supported.numbers(Kind::Cubin);
        let others = numbers.filter_map(|number| self.draft.linkable_pair_for(Gpu(number), self.facts));
        named.clone().next().and(named.chain(others).find(|pair| link.can_make(pair.image())))
    }
}
