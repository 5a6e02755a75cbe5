//! Resolves, and fetches what the resolution calls for, until the toolkit and its parts are on the machine. A toolkit
//! of ours takes in the parts that it lacks, and any other borrows them.

use crate::advice::{Error, Result};
use crate::cuda::{Catalogue, Group, Part, Releases};
use crate::report;
use crate::resolve::{
    Availability, Choice, Conflict, Installed, Need, Origin, PartFiles, Requirement, Resolution, resolve,
};
use crate::sys::text;
use crate::toolkit::facts::{Survey, downloads, search_path};
use crate::toolkit::fetch::{FetchFailure, Fetcher};
use crate::toolkit::{Compiler, fetch};

pub struct Obtained {
    pub installed: Installed,
    /// One line that says which toolkit it is, and why.
    pub reason: String,
    /// The conflict, where a requirement that some builds can't do without had to be given up.
    pub compromise: Option<Error>,
    /// The parts that the build should have, and that the toolkit lacked.
    pub parts: Vec<Part>,
}

/// What was fetched joins the survey, and is judged by its own nvcc like any other toolkit.
pub fn obtain(survey: &mut Survey<'_>, requirements: &[Requirement], mut catalogue: Catalogue) -> Result<Obtained> {
    let offered = catalogue.clone();
    let mut failure: Option<Error> = None;
    loop {
        let Survey { machine, packages, environment, .. } = &*survey;
        let fetcher = Fetcher::after(survey);
        let conflict = |failure: Option<Error>| {
            let mut error = Conflict::new(machine, requirements, &offered).error(&packages.installer);
            if let Some(failure) = failure {
                error.details.pop();
                error.details.extend([failure.message].into_iter().chain(failure.details));
                error.hints = failure.hints;
            }
            error
        };
        let Ok(resolution) = resolve(machine, requirements, &catalogue) else { return Err(conflict(failure)) };
        tracing::debug!(toolkit = resolution.toolkit.action(), given_up = ?resolution.given_up, "resolved");
        let to_fetch = resolution.parts_to_fetch();

        match resolution.toolkit {
            Choice::Download(releases) => match fetcher.toolkit(releases, &to_fetch) {
                Ok(nvcc) => {
                    failure = None;
                    let installed = Installed::inspect(Compiler::at(&nvcc)?, None, environment)?;
                    survey.machine.toolkits.push(installed);
                    catalogue.withdraw_toolkits(Releases::ALL);
                }
                Err(FetchFailure { error, lacks_package }) => {
                    if lacks_package {
                        report::say(&format!("found no {} to download", releases.in_words()));
                    }
                    // A source that lacks one release may have another, but one that can't be reached has none.
                    catalogue.withdraw_toolkits(if lacks_package { releases } else { Releases::ALL });
                    failure = failure.filter(|_| lacks_package).or(Some(error));
                }
            },
            Choice::Installed(installed) if !to_fetch.is_empty() => {
                if let Err(failure) = fetcher.parts(installed.release(), &to_fetch) {
                    report::warn(&failure.error);
                }
                catalogue.withdraw_parts();
                survey.machine.spare_parts.extend(downloads::spare_parts(environment));
            }
            Choice::Installed(installed) => {
                let compromise = resolution.is_a_compromise().then(|| conflict(failure.take()));
                failure.iter().for_each(report::warn);
                warn_of_missing(&resolution, requirements, &offered);
                return Ok(Obtained {
                    installed: take_in(installed, &resolution.parts),
                    reason: resolution.reason(installed, machine, requirements),
                    compromise,
                    parts: resolution.parts.iter().map(|(part, _)| *part).collect(),
                });
            }
        }
    }
}

/// Links downloaded parts into a toolkit that we fetched, so that its own nvcc finds them. Gives the toolkit as it
/// then is.
fn take_in(installed: &Installed, parts: &[(Part, Availability<'_>)]) -> Installed {
    let mut installed = installed.clone();
    for (part, supply) in parts {
        if let (true, Availability::Spare(spare)) = (installed.is_fetched, supply)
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
fn warn_of_missing(resolution: &Resolution<'_>, requirements: &[Requirement], catalogue: &Catalogue) {
    let is_named = |part: &Part| {
        let mut flags = requirements.iter().filter(|requirement| matches!(requirement.origin, Origin::Setting(_)));
        flags.any(|flag| matches!(&flag.need, Need::Parts(parts) if parts.contains(part)))
    };
    let nowhere = resolution.parts.iter().filter(|(_, supply)| *supply == Availability::Nowhere);
    let missing: Vec<Part> = nowhere.map(|(part, _)| *part).filter(is_named).collect();
    let release = resolution.toolkit.releases().oldest;
    if missing.is_empty() || catalogue.has(release) {
        return;
    }
    let cannot = |why: String| Error::new(format!("cannot fetch {}: {why}", text::list(&missing, ", ")));
    report::warn(&if catalogue.is_offline {
        cannot("downloads are off".into())
            .hint("run this where there is a network, without --offline or NVCC_SHIM_OFFLINE")
    } else {
        cannot(format!("only CUDA {} and newer can be fetched", Catalogue::oldest_to_fetch()))
            .hint(format!("install NVIDIA's wheels for CUDA {} with pip; builds then get those", release.major))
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
