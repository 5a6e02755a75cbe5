//! Gets what a compile's mends call for.

use std::path::PathBuf;

use crate::resolve::{Lesson, Need};
use crate::rewrite::Amendment;
use crate::sys::Environment;
use crate::toolkit::activate::{self, CompatibilityFiles};
use crate::toolkit::prefix::Prefix;

/// The files and variables that lessons have called for so far.
pub struct Supplies<'a> {
    prefix: &'a Prefix,
    /// The environment for an attempt that heeds the lessons.
    pub environment: Environment,
    pub old_names: PathBuf,
}

impl<'a> Supplies<'a> {
    pub fn new(prefix: &'a Prefix, environment: &Environment) -> Self {
        Self { prefix, environment: environment.clone(), old_names: PathBuf::new() }
    }

    /// Gets what the lesson calls for. False for a need that no change of options or search paths can meet.
    pub fn provide(&mut self, lesson: &Lesson) -> bool {
        let provided = match &lesson.need {
            Need::Parts(parts) => activate::add_parts(parts, &lesson.why, self.prefix, &mut self.environment),
            Need::Amended(
                amendment @ (Amendment::OldNames(_) | Amendment::OldHeader(_) | Amendment::OldLibrary(_)),
            ) => CompatibilityFiles::write(&self.environment).is_ok_and(|files| {
                self.old_names = files.names();
                files.search_path_for(amendment).is_none_or(|(name, folder)| self.environment.append(name, &folder))
            }),
            Need::Amended(Amendment::Gcc(_)) => false,
            Need::Amended(_) => true,
            _ => false,
        };
        tracing::debug!(need = ?lesson.need, provided, "looked for what a lesson calls for");
        provided
    }
}
