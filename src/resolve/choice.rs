//! Ranks the toolkits that are installed and those that can be fetched, by the same rules.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{Firmness, Installed, Machine, Need, Origin, Requirement};
use crate::cuda::{Catalogue, Fit, Kind, Release, Releases, Supported, history};

/// CUDA 13 fails much existing code, so a machine with no toolkit of its own gets CUDA 12 where that will do.
const USUAL_MAJOR: u64 = 12;

#[derive(Clone, Copy, Debug)]
pub enum Choice<'a> {
    Installed(&'a Installed),
    /// Any of these releases would do, and they share a major. The newest that the source has is fetched.
    Download(Releases),
}

impl<'a> Choice<'a> {
    /// Whether we have fetched the toolkit, or are to.
    pub fn is_ours(self) -> bool {
        self.installed().is_none_or(|installed| installed.is_fetched)
    }

    pub fn installed(self) -> Option<&'a Installed> {
        if let Self::Installed(toolkit) = self { Some(toolkit) } else { None }
    }
}

struct Contender<'a> {
    choice: Choice<'a>,
    release: Release,
    supported: Cow<'a, Supported>,
}

impl<'a> Contender<'a> {
    fn installed(installed: &'a Installed) -> Self {
        let supported = Cow::Borrowed(&installed.toolkit.supported);
        Self { choice: Choice::Installed(installed), release: installed.release(), supported }
    }

    /// A toolkit that isn't here yet can't be asked, so the history of releases answers for it.
    fn download(release: Release) -> Self {
        let supported = Cow::Owned(history::supported_by(release));
        Self { choice: Choice::Download(Releases::exactly(release)), release, supported }
    }

    fn is_builds_own(&self) -> bool {
        self.choice.installed().is_some_and(|installed| installed.found_by.is_some())
    }

    fn meets(&self, need: &Need, machine: &Machine) -> bool {
        let Self { release, supported, .. } = self;
        match need {
            Need::BuildsOwn => self.is_builds_own(),
            Need::Releases(releases) => releases.contains(*release),
            Need::Headers => self.choice.installed().is_none_or(|installed| {
                // Before 13, nvcc takes the headers of another minor.
                let suits =
                    |headers: Release| headers == *release || (headers.major == release.major && release.major < 13);
                installed.headers.is_some_and(suits)
            }),
            Need::CodeFor(gpu) => supported.best_fit(*gpu) != Fit::Missing,
            // A chip that was renamed is served under its old name, but no download is made for that.
            Need::NativeCodeFor(gpu) if self.choice.installed().is_none() => supported.has(gpu.cubin()),
            Need::NativeCodeFor(gpu) => supported.same_chip(gpu.cubin()).is_some(),
            Need::RunsOnDriver(driver) => {
                // A driver runs the cubins of its whole major, but compiles PTX only up to its own release.
                let needs_ptx = machine.gpus.iter().any(|gpu| supported.best_fit(*gpu) == Fit::Ptx);
                if needs_ptx { driver >= release } else { driver.major >= release.major }
            }
            Need::WorksWithMsvc(versions) => versions.iter().any(|version| version.works_with(*release)),
            // Any toolkit can meet the other needs.
            _ => true,
        }
    }

    fn unmet<'b>(&self, machine: &Machine, requirements: &'b [Requirement]) -> Vec<&'b Requirement> {
        let mut unmet: Vec<_> = requirements.iter().filter(|required| !self.meets(&required.need, machine)).collect();
        unmet.sort_by_key(|requirement| Reverse(requirement.firmness));
        unmet
    }

    /// A sort key: the lowest is the best toolkit. Each line counts only where all the lines above it are equal.
    fn rank(&self, machine: &Machine, requirements: &[Requirement]) -> impl Ord + use<> {
        let (release, unmet) = (self.release, self.unmet(machine, requirements));
        let count = |firmness| unmet.iter().filter(|requirement| requirement.firmness == firmness).count();
        let given_up = [Firmness::Ordered, Firmness::Needed, Firmness::Likely].map(count);
        let stand_ins = unmet.iter().filter_map(|requirement| match requirement.need {
            Need::NativeCodeFor(gpu) => Some(self.supported.highest_up_to(Kind::Cubin, gpu.0)),
            _ => None,
        });
        (
            given_up,
            // Where the requirements conflict, the build keeps what plain `run` would give it.
            given_up != [0; 3] && !self.is_builds_own(),
            // A toolset can be added, and PyTorch's major can't be got around.
            !machine.toolsets.is_empty() && unmet.iter().any(|unmet| matches!(unmet.origin, Origin::Pytorch(_))),
            count(Firmness::Preferred),
            (release.major.abs_diff(users_major(machine)), release.major),
            self.choice.installed().is_none(),
            // A higher stand-in keeps more of the source's features.
            Reverse(stand_ins.collect::<Vec<_>>()),
            !self.is_builds_own(),
            // PyTorch loads its own runtime, which has all that an older minor calls for.
            machine
                .pytorch
                .filter(|cuda| cuda.major == release.major)
                .map(|cuda| (cuda.minor.abs_diff(release.minor), release)),
            machine.driver.is_some_and(|driver| driver < release),
        )
    }
}

/// The major that the user's builds are used to. A toolkit that we fetched for another build says nothing of that.
fn users_major(machine: &Machine) -> u64 {
    let of_user = machine.toolkits.iter().filter(|toolkit| !toolkit.is_fetched).map(|toolkit| toolkit.release().major);
    let nearest = || of_user.filter(|major| *major >= USUAL_MAJOR).min();
    machine.builds_own().map(|own| own.release().major).or_else(nearest).unwrap_or(USUAL_MAJOR)
}

impl Installed {
    /// The requirements that this toolkit doesn't meet, the firmest first.
    pub fn unmet<'a>(&self, machine: &Machine, requirements: &'a [Requirement]) -> Vec<&'a Requirement> {
        Contender::installed(self).unmet(machine, requirements)
    }
}

pub(super) fn unmet_by_a_download<'a>(
    release: Release,
    machine: &Machine,
    requirements: &'a [Requirement],
) -> Vec<&'a Requirement> {
    Contender::download(release).unmet(machine, requirements)
}

/// The best toolkit, with the requirements that it doesn't meet. `None` where none is installed or on offer.
pub(super) fn best<'a>(
    machine: &'a Machine,
    requirements: &'a [Requirement],
    catalogue: &Catalogue,
) -> Option<(Choice<'a>, Vec<&'a Requirement>)> {
    let named = requirements.iter().filter_map(|requirement| match requirement.need {
        Need::Releases(releases) => Some(releases.oldest),
        _ => None,
    });
    let releases: BTreeSet<Release> = Catalogue::published().chain(named).chain(machine.pytorch).collect();
    let downloads = releases.into_iter().filter(|release| catalogue.offers_toolkit(*release)).map(Contender::download);
    let contenders = machine.toolkits.iter().map(Contender::installed).chain(downloads);
    let ranked: Vec<_> = contenders.map(|contender| (contender.rank(machine, requirements), contender)).collect();

    let (best_rank, best) =
        ranked.iter().min_by_key(|(rank, contender)| (rank, Reverse(contender.release.in_full())))?;
    if best.choice.installed().is_some() {
        return Some((best.choice, best.unmet(machine, requirements)));
    }
    let oldest_as_good = ranked.iter().find(|(rank, _)| rank == best_rank).map(|(_, contender)| contender.release);
    let mut releases = Releases::between(oldest_as_good, Some(best.release));
    // The source may have a later minor than we know of.
    let next = Contender::download(releases.end);
    if best.release >= Catalogue::newest_known() && next.rank(machine, requirements) == *best_rank {
        releases.end = Releases::major(best.release.major).end;
    }
    Some((Choice::Download(releases), best.unmet(machine, requirements)))
}
