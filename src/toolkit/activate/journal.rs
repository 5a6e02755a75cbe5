//! Changes an environment, and notes each change so that it can be taken back.

use std::ffi::OsString;
use std::path::Path;

use crate::advice::{Error, Result};
use crate::sys::Environment;
use crate::sys::text::{self, Packed};
use crate::toolkit::undo::{self, Step};

/// An environment that is being activated.
pub struct Journal {
    pub environment: Environment,
    steps: Vec<(String, Step)>,
}

impl Journal {
    pub fn new(environment: Environment) -> Self {
        Self { environment, steps: Vec::new() }
    }

    pub fn replace(&mut self, name: &str, value: impl Into<OsString>) {
        let value = value.into();
        let before = self.environment.get_even_if_empty(name).map(Packed);
        self.steps.push((name.to_owned(), Step::Replaced { ours: text::digest(&value), before }));
        self.environment.set(name, value);
    }

    /// Unsets a variable that was unset before the activation.
    pub fn take_back_if_new(&mut self, name: &str) {
        let is_its_start =
            |(other, step): &(String, Step)| other == name && matches!(step, Step::Replaced { before: None, .. });
        if self.steps.iter().any(is_its_start) {
            self.steps.retain(|(other, _)| other != name);
            self.environment.unset(name);
        }
    }

    pub fn insert(&mut self, name: &str, position: usize, entry: &Path) -> Result<()> {
        let mut entries = self.environment.entries(name);
        entries.insert(position.min(entries.len()), entry.to_owned());
        let list = std::env::join_paths(&entries).map_err(|cause| {
            Error::new(format!("{} can't go on {name}: {cause}", text::of(entry)))
                .hint("set XDG_DATA_HOME to a folder with a plainer name")
        })?;
        // Undo removes a list that we began as a whole, so its digest must follow each new entry.
        let began = self.steps.iter_mut().find(|(other, step)| other == name && matches!(step, Step::Replaced { .. }));
        if let Some((_, Step::Replaced { ours, .. })) = began {
            *ours = text::digest(&list);
        }
        if entries.len() == 1 {
            self.replace(name, list);
        } else {
            self.environment.set(name, list);
        }
        self.steps.push((name.to_owned(), Step::Inserted(Packed::new(entry))));
        Ok(())
    }

    pub fn finish(mut self) -> Environment {
        undo::remember(&self.steps, &mut self.environment);
        self.environment
    }
}
