//! Which parts a toolkit gains, and from where.

use super::{Choice, Machine, Need, Origin, Requirement, SparePart};
use crate::cuda::{Catalogue, Group, Part};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Availability<'a> {
    Spare(&'a SparePart),
    Download,
    Nowhere,
}

pub(super) fn supply<'a>(
    toolkit: Choice<'_>,
    machine: &'a Machine,
    requirements: &[Requirement],
    catalogue: &Catalogue,
) -> Vec<(Part, Availability<'a>)> {
    let parts_from = |is_origin: fn(&Origin) -> bool| {
        requirements.iter().filter_map(move |requirement| match &requirement.need {
            Need::Parts(parts) if is_origin(&requirement.origin) => Some(parts.clone()),
            _ => None,
        })
    };
    let named = parts_from(|origin| matches!(origin, Origin::Setting(_))).next();
    let may_fetch = named.as_ref().is_none_or(|named| !named.is_empty());
    let of_pytorch = || parts_from(|origin| matches!(origin, Origin::Pytorch(_))).flatten();
    let mut wanted = named.unwrap_or_else(|| match parts_from(|origin| *origin == Origin::Project).next() {
        // The user's own toolkit gains only what would stop nearly every extension.
        _ if !toolkit.is_ours() => of_pytorch().collect(),
        Some(of_project) => of_project.into_iter().chain(of_pytorch()).collect(),
        None => Part::up_to(if machine.pytorch.is_some() { Group::Math } else { Group::Usual }).collect(),
    });
    wanted.extend(parts_from(|origin| matches!(origin, Origin::Build(_))).flatten());
    wanted.sort();
    wanted.dedup();

    let (release, present) = match toolkit {
        Choice::Installed(installed) => (installed.release(), &installed.parts[..]),
        Choice::Download(releases) => (releases.oldest, &[][..]),
    };
    let can_fetch = may_fetch && catalogue.offers_parts(release);
    // Most builds need only a wheel's headers, so its part is fetched only once a build has missed it.
    let was_missed =
        |part| parts_from(|origin| matches!(origin, Origin::Build(_))).flatten().any(|other| other == part);
    let supply = |part| match machine.spare(part, release) {
        Some(spare) if spare.is_a_wheel && spare.files.lacks_import_library() && can_fetch && was_missed(part) => {
            Availability::Download
        }
        // An earlier download serves one release, and which one a new download brings is not known yet.
        Some(spare) if spare.is_a_wheel || toolkit.installed().is_some() => Availability::Spare(spare),
        _ if can_fetch => Availability::Download,
        _ => Availability::Nowhere,
    };
    wanted.into_iter().filter(|part| !present.contains(part)).map(|part| (part, supply(part))).collect()
}
