//! Resolves, and fetches what the resolution calls for, until the toolkit and its parts are on the machine.

use super::parts;
use crate::advice::{Error, Result};
use crate::cuda::{Catalogue, Part, Releases};
use crate::report;
use crate::resolve::{Choice, Conflict, Installed, Requirement, resolve};
use crate::toolkit::Compiler;
use crate::toolkit::facts::{Survey, downloads};
use crate::toolkit::fetch::{FetchFailure, Fetcher};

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
        let fetcher = Fetcher { python: packages.python(), environment };
        let conflict = |failure: Option<Error>| {
            let mut error =
                Conflict::new(machine, requirements, &offered).error(|build| packages.install_pytorch(build));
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
            Choice::Download(releases, _) => match fetcher.toolkit(releases, &to_fetch) {
                Ok(nvcc) => {
                    failure = None;
                    let installed = Installed::inspect(Compiler::at(&nvcc)?, None, survey.memo, environment)?;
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
                parts::warn_of_missing(&resolution, requirements, &offered);
                return Ok(Obtained {
                    installed: parts::take_in(installed, &resolution.parts),
                    reason: resolution.reason(installed, machine, requirements),
                    compromise,
                    parts: resolution.parts.iter().map(|(part, _)| *part).collect(),
                });
            }
        }
    }
}
