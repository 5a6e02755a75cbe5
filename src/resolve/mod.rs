//! The one place that decides which toolkit a build gets, and where its parts come from. It is pure: the facts are
//! gathered first. `--auto` applies the answer, and `doctor` and `toolkit list` print it.

mod candidates;
mod choice;
mod lesson;
mod machine;
mod parts;
mod requirement;
mod telling;
#[cfg(test)]
mod tests;
mod toolset;

pub use candidates::{CandidateToolkit, candidates};
pub use choice::Choice;
pub use lesson::{Lesson, viable};
pub use machine::{FoundBy, Installed, Machine, PartFiles, SparePart};
pub use parts::Availability;
pub use requirement::{Firmness, Need, Origin, Requirement, Start};
pub use telling::shortfall;
pub use toolset::{Toolset, install_visual_studio};

use crate::cuda::{Catalogue, Part};

#[derive(Clone, Debug)]
pub struct Resolution<'a> {
    pub toolkit: Choice<'a>,
    /// The requirements that this toolkit doesn't meet, the firmest first.
    pub given_up: Vec<&'a Requirement>,
    /// The parts that the build should have and the toolkit lacks.
    pub parts: Vec<(Part, Availability<'a>)>,
}

/// No toolkit can be had that meets the requirements which may not be given up.
#[derive(Clone, Debug)]
pub struct Conflict<'a> {
    machine: &'a Machine,
    requirements: &'a [Requirement],
    catalogue: &'a Catalogue,
}

pub fn resolve<'a>(
    machine: &'a Machine,
    requirements: &'a [Requirement],
    catalogue: &'a Catalogue,
) -> Result<Resolution<'a>, Conflict<'a>> {
    let conflict = Conflict { machine, requirements, catalogue };
    let Some((toolkit, given_up)) = choice::best(machine, requirements, catalogue) else { return Err(conflict) };
    // Plain `run` would start with the build's own toolkit, and an order from the user has the last word.
    let goes_ahead = machine.builds_own().is_some() || requirements.iter().any(Requirement::is_an_order);
    let may_give_up = if goes_ahead { Firmness::Needed } else { Firmness::Preferred };
    if given_up.iter().any(|requirement| requirement.firmness > may_give_up) {
        return Err(conflict);
    }
    let parts = parts::supply(toolkit, machine, requirements, catalogue);
    Ok(Resolution { toolkit, given_up, parts })
}

impl Resolution<'_> {
    /// Whether a build that needs what was given up will fail, or give a result that can't run.
    pub fn is_a_compromise(&self) -> bool {
        self.given_up.iter().any(|requirement| requirement.firmness > Firmness::Preferred)
    }

    pub fn parts_to_fetch(&self) -> Vec<Part> {
        self.parts.iter().filter(|(_, supply)| *supply == Availability::Download).map(|(part, _)| *part).collect()
    }
}
