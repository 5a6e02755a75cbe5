//! Gives a toolkit the parts that it lacks: a toolkit of ours takes them in, and any other borrows them.

use crate::advice::Error;
use crate::cuda::{Catalogue, Closed, Group, Part};
use crate::report;
use crate::resolve::{Installed, Need, Origin, PartFiles, Requirement, Resolution, Supply};
use crate::sys::text;
use crate::toolkit::facts::{Survey, search_path};
use crate::toolkit::fetch;

/// Links downloaded parts into a toolkit that we fetched, so that its own nvcc finds them. Gives the toolkit as it
/// then is.
pub(super) fn take_in(installed: &Installed, parts: &[(Part, Supply<'_>)]) -> Installed {
    let mut installed = installed.clone();
    for (part, supply) in parts {
        if let (true, Supply::Spare(spare)) = (installed.is_fetched, supply)
            && !spare.is_a_wheel
        {
            match fetch::link_into(installed.compiler().identity(), &spare.files) {
                Ok(()) => installed.parts.push(*part),
                Err(failure) => report::warn(&failure),
            }
        }
    }
    installed
}

/// Many builds need none of the parts that come unasked, so only the named ones get a warning.
pub(super) fn warn_of_missing(resolution: &Resolution<'_>, requirements: &[Requirement], catalogue: &Catalogue) {
    let is_named = |part: &Part| {
        let mut flags = requirements.iter().filter(|requirement| matches!(requirement.origin, Origin::Setting(_)));
        flags.any(|flag| matches!(&flag.need, Need::Parts(parts) if parts.contains(part)))
    };
    let nowhere = resolution.parts.iter().filter(|(_, supply)| *supply == Supply::Nowhere);
    let missing: Vec<Part> = nowhere.map(|(part, _)| *part).filter(is_named).collect();
    let release = resolution.toolkit.releases().oldest;
    if missing.is_empty() || catalogue.source_of(release).is_some() {
        return;
    }
    let cannot = |why: String| Error::new(format!("cannot fetch {}: {why}", text::list(&missing, ", ")));
    report::warn(&match catalogue.closed {
        Some(closed @ Closed::Offline) => cannot(closed.to_string()).hint("run this where there is a network"),
        None => cannot(format!("only CUDA {} and newer can be fetched", Catalogue::oldest_to_fetch()))
            .hint(format!("install NVIDIA's wheels for CUDA {} with pip; builds then get those", release.major)),
    });
}

/// The parts that the toolkit lacks and the machine has: the usual ones, and those that are `wanted`.
pub fn to_borrow(installed: &Installed, wanted: &[Part], survey: &Survey<'_>) -> Vec<PartFiles> {
    let is_of_use = |part: &Part| wanted.contains(part) || Part::up_to(Group::Borrowed).any(|usual| usual == *part);
    let is_lacking =
        |part: &Part| !installed.parts.contains(part) && !search_path::has_own_copy(*part, survey.environment);
    let spares = Part::all()
        .filter(is_of_use)
        .filter(is_lacking)
        .filter_map(|part| survey.machine.spare(part, installed.release()));
    spares.map(|spare| spare.files.clone()).collect()
}
