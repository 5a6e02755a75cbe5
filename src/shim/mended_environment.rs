//! The variables under which a mended compile runs: they lead to the parts and old headers that it asked for.

use crate::resolve::{Lesson, Need};
use crate::rewrite::Amendment;
use crate::sys::Environment;
use crate::toolkit::activate::{self, CompatibilityFiles};
use crate::toolkit::prefix::Prefix;

pub struct MendedEnvironment<'a> {
    prefix: &'a Prefix,
    pub variables: Environment,
}

impl<'a> MendedEnvironment<'a> {
    pub fn new(prefix: &'a Prefix, environment: &Environment) -> Self {
        Self { prefix, variables: environment.clone() }
    }

    /// Gets what the lesson calls for. False for a need that no change of options or search paths can meet.
    pub fn provide(&mut self, lesson: &Lesson) -> bool {
        let provided = match &lesson.need {
            Need::Parts(parts) => activate::add_parts(parts, &lesson.why, self.prefix, &mut self.variables),
            Need::Amended(old @ (Amendment::OldHeader(_) | Amendment::OldLibrary(_))) => {
                let place =
                    CompatibilityFiles::write(&self.variables).ok().and_then(|files| files.search_path_for(old));
                place.is_some_and(|(name, folder)| self.variables.append(name, &folder))
            }
            Need::Amended(Amendment::Gcc(_)) => false,
            Need::Amended(_) => true,
            _ => false,
        };
        tracing::debug!(need = ?lesson.need, provided, "looked for what a lesson calls for");
        provided
    }
}
