//! The other toolkits that a failed compile may be tried with, likeliest first.

use serde::{Deserialize, Serialize};

use super::{Firmness, Installed, Machine, Need, Origin, Requirement, choice};
use crate::cuda::{Catalogue, Release, Releases};
use crate::sys::text::Packed;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CandidateToolkit {
    pub release: Release,
    /// `None` for a release that would have to be fetched.
    pub nvcc: Option<Packed>,
    pub is_builds_own: bool,
    /// What rules the toolkit out, and what the user could do about that. `None` for one that `--auto` may take.
    pub objection: Option<(String, String)>,
}

/// A lesson is no objection, since a compile that fails under it is a reason to doubt it.
pub fn candidates(
    chosen: &Installed,
    machine: &Machine,
    requirements: &[Requirement],
    catalogue: &Catalogue,
) -> Vec<CandidateToolkit> {
    let (current, given_up) = (chosen.release(), chosen.unmet(machine, requirements));
    let objection = |unmet: Vec<&Requirement>| {
        let counts = |unmet: &&Requirement| {
            unmet.firmness > Firmness::Preferred
                && !matches!(unmet.origin, Origin::Build(_))
                && !given_up.contains(unmet)
        };
        unmet.into_iter().find(counts).map(in_words)
    };
    let mut installed: Vec<&Installed> =
        machine.toolkits.iter().filter(|other| other.release() != current && other.headers.is_some()).collect();
    installed.sort_by_key(|other| (other.found_by.is_none(), other.release().major.abs_diff(current.major)));
    let mut all: Vec<CandidateToolkit> = Vec::new();
    let installed = installed.into_iter().map(|other| CandidateToolkit {
        release: other.release(),
        nvcc: Some(Packed::new(&other.toolkit.nvcc)),
        is_builds_own: other.found_by.is_some(),
        objection: objection(other.unmet(machine, requirements)),
    });
    // A user who named the toolkit wants no other fetched.
    let may_fetch = !requirements.iter().any(|required| required.need == Need::BuildsOwn && required.is_an_order());
    let on_offer = nearby(current).into_iter().filter(|release| may_fetch && catalogue.offers_toolkit(*release));
    let downloads = on_offer.filter_map(|release| {
        let unmet = choice::unmet_by_a_download(release, machine, requirements);
        let is_allowed = !unmet.iter().any(|unmet| unmet.is_an_order());
        is_allowed.then(|| CandidateToolkit { release, nvcc: None, is_builds_own: false, objection: objection(unmet) })
    });
    for candidate in installed.chain(downloads) {
        if all.iter().all(|other| other.release != candidate.release) {
            all.push(candidate);
        }
    }
    all.sort_by_key(|candidate| candidate.objection.is_some());
    all
}

/// The newest minor, earlier minors, and the neighbouring majors. Only three are ever fetched, so they lie far apart.
fn nearby(current: Release) -> Vec<Release> {
    let newest_up_to =
        |major: u64, minor: u64| Catalogue::published().rfind(|it| it.major == major && it.minor <= minor);
    let newest = newest_up_to(current.major, u64::MAX).filter(|newest| *newest > current);
    let previous = current.minor.checked_sub(1).and_then(|minor| newest_up_to(current.major, minor));
    let halfway = newest_up_to(current.major, current.minor / 2).filter(|_| current.minor >= 4);
    let earlier = if newest.is_some() { [halfway.or(previous), None] } else { [previous, halfway] };
    let next_major = Catalogue::published().find(|it| Releases::major(current.major + 1).contains(*it));
    let majors = [newest_up_to(current.major.saturating_sub(1), u64::MAX), next_major];
    [newest].into_iter().chain(earlier).chain(majors).flatten().collect()
}

fn in_words(unmet: &Requirement) -> (String, String) {
    let (why, way_out) = match (&unmet.need, &unmet.origin) {
        (_, Origin::Pytorch(cuda)) => (
            format!("PyTorch is built with CUDA {cuda}"),
            "build in a new environment, with a PyTorch of that major".to_owned(),
        ),
        (_, Origin::Setting(name)) => (format!("{name} asks for another"), format!("leave {name} out")),
        (_, Origin::Driver) => (unmet.reason().unwrap_or_default(), "update the driver".to_owned()),
        _ => (
            unmet.reason().unwrap_or_else(|| "it doesn't suit this machine".to_owned()),
            "use a version of the project for this CUDA".to_owned(),
        ),
    };
    (why, way_out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::text;

    #[test]
    fn the_releases_to_fetch_lie_far_apart() {
        assert_eq!(text::list(nearby(Release::new(12, 9)), " "), "12.8 12.4 11.8 13.0");
        assert_eq!(text::list(nearby(Release::new(12, 4)), " "), "12.9 12.2 11.8 13.0");
    }
}
