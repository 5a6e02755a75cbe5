//! The steps for a command that links: what it can gain from its inputs, and what is true of its result.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::Draft;
use super::{Facts, Reason, TargetChange, Warning, pruning};
use crate::cuda::{Fit, Gpu, Kind, Target};
use crate::rewrite::nvcc::Request;
use crate::rewrite::{Addition, BlockingInputs, Link, Obstacle};

/// Describes the command's link. `None` for a command that only compiles, or that leaves its target to nvcc.
pub fn read(request: &Request, draft: &Draft<'_>, is_changed: bool, facts: Facts<'_>) -> Option<Link> {
    if request.ignores_its_targets() {
        tracing::debug!("the command builds no GPU code, so nothing is known of its result");
        return Some(Link::default());
    }
    if !request.links() || draft.is_empty() {
        return None;
    }
    let mut link = Link::new(draft.linked_cubins(), facts.toolkit.release, request.is_link_time_optimised());
    if request.compiles_device_code() {
        link.add_own_sources(draft.images().into_iter().collect(), request.relocatable || request.is_lto_compile());
    }
    let may_change = is_changed || !without_cubin(&link, facts.gpus.named()).is_empty();
    tracing::debug!(may_change, cubins = ?link.cubins, "the command links");
    if !request.is_partial && (may_change || facts.link_reader.always) {
        (facts.link_reader.read)(&request.link).into_iter().for_each(|input| link.add_input(input));
    }
    Some(link)
}

pub fn without_cubin(link: &Link, gpus: &[Gpu]) -> Vec<Gpu> {
    gpus.iter().copied().filter(|gpu| link.cubin_for(*gpu).is_none()).collect()
}

/// Asks for a cubin for each GPU that PTX can't be counted on for, if every input has the makings of it.
pub fn serve(link: &mut Link, gpus: &[Gpu], draft: &mut Draft<'_>, request: &Request, facts: Facts<'_>) {
    let knows_the_whole_link = !request.link.has_nvlink_options && !request.skips_device_link;
    let has_room = request.only_links() || (request.can_gain_images() && !request.has_ptx_input);
    if !has_room || !knows_the_whole_link {
        return;
    }
    // PTX for a lower arch is unproven until ptxas has taken it.
    let doubts_ptx = link.decides_cubins()
        && (facts.driver_too_old_for_ptx().is_some() || draft.addition == Some(Addition::LowerArch));
    for &gpu in gpus {
        let lacks_ptx = request.only_links() && link.obstacles(gpu).any(|(_, _, obstacle)| obstacle == Obstacle::NoPtx);
        let needs_cubin = lacks_ptx || (doubts_ptx && link.cubin_for(gpu).is_none());
        let pair = draft.linkable_pair_for(gpu, facts).filter(|pair| needs_cubin && link.can_make(pair.target));
        if let Some(pair) = pair.filter(|pair| draft.add_for(gpu, *pair, Addition::Cubin, facts)) {
            tracing::debug!(%gpu, cubin = %pair.target, "the link can make a cubin from its inputs");
            link.add_cubin(pair.target);
        }
    }
}

/// The GPUs that a rewritten link is meant for: the known ones, and those that its targets name.
pub fn intended_gpus(
    link: &Link,
    known: &[Gpu],
    asked: &[Target],
    draft: &Draft<'_>,
    request: &Request,
    facts: Facts<'_>,
) -> Vec<Gpu> {
    // Pruned inputs are meant for the known GPUs alone, whatever cubin the link is left with.
    if pruning::applies(request, facts) {
        return facts.gpus.at_hand().to_vec();
    }
    let mut gpus: BTreeSet<Gpu> = draft.linked_cubins().iter().map(|cubin| Gpu(cubin.arch.number)).collect();
    let replaced = draft.changes.iter().filter(|change| matches!(change.reason, Reason::TooNew | Reason::Portable));
    let replaced = replaced.filter_map(|change| change.from.target()).filter(|target| asked.contains(target));
    gpus.extend(replaced.map(|target| Gpu(target.arch.number)));
    // People build for other machines, so GPUs that were only detected count when none is served.
    let serves_none = known.iter().all(|gpu| !matches!(link.fit(*gpu), Some(Fit::Native | Fit::Ptx)));
    if serves_none || !facts.gpus.named().is_empty() {
        gpus.extend(known);
    }
    gpus.into_iter().collect()
}

/// Names the inputs that keep the result from running on these GPUs. Inputs with the same fault share a warning.
pub fn warnings(link: &Link, gpus: &[Gpu]) -> Vec<Warning> {
    let mut by_fault = BTreeMap::<_, (BTreeSet<Gpu>, BTreeSet<&str>)>::new();
    for &gpu in gpus {
        for (input, holds, obstacle) in link.obstacles(gpu) {
            tracing::debug!(%gpu, input, ?obstacle, "an input keeps the result from running");
            let (gpus, inputs) = by_fault.entry((obstacle, holds)).or_default();
            gpus.insert(gpu);
            inputs.insert(input);
        }
    }
    let mut warnings = Vec::new();
    for ((obstacle, holds), (gpus, inputs)) in by_fault {
        let (gpus, inputs) = (gpus.into_iter().collect(), inputs.into_iter().map(str::to_owned).collect());
        warnings.push(Warning::BlockedByInputs(BlockingInputs { gpus, inputs, holds: holds.to_vec(), obstacle }));
    }
    let in_doubt: Vec<Gpu> = gpus.iter().copied().filter(|gpu| link.fit(*gpu).is_none()).collect();
    if let Some((input, cause)) = link.unread.first().filter(|_| !in_doubt.is_empty()) {
        warnings.push(Warning::UnreadInput { gpus: in_doubt, input: input.clone(), cause: cause.clone() });
    }
    warnings
}

/// The images of the final file: the link's cubins, and whatever its sources or all of its inputs bring.
pub fn built(link: &Link, draft: &Draft<'_>, request: &Request) -> BTreeSet<Target> {
    let mut images = if request.compiles_device_code() { draft.images() } else { link.usable_ptx() };
    images.extend(draft.linked_cubins());
    images
}

/// Puts the PTX that the inputs really have in place of the PTX that the link's flags name.
pub fn retell(changes: &mut [TargetChange], link: &Link) {
    let usable_ptx = link.usable_ptx();
    for change in changes {
        let Some(from) = change.from.target() else { continue };
        let gpu = Gpu(from.arch.number);
        let named_ptx = change.to.iter().any(|image| image.kind == Kind::Ptx);
        let needs_ptx = !change.to.is_empty() && link.fit(gpu) == Some(Fit::Ptx);
        change.to.retain(|image| image.kind != Kind::Ptx);
        if named_ptx || needs_ptx {
            // A GPU below the floor can run no PTX, so the lowest is named as what took its target's place.
            let best = usable_ptx.iter().rfind(|ptx| gpu.can_run(**ptx));
            change.to.extend(best.or(usable_ptx.first().filter(|_| change.reason == Reason::TooOld)));
        }
    }
}
