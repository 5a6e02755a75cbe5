//! Fetches an older setuptools, for a `setup.py` that uses what today's has dropped.

use std::path::PathBuf;

use super::{Fetcher, wheels};
use crate::advice::{Error, Result};
use crate::sys::Environment;
use crate::toolkit::facts::downloads::{Contents, list};

fn contents(limit: u32) -> Contents {
    Contents::Tool { name: format!("setuptools-before-{limit}") }
}

pub fn has_setuptools_before(limit: u32, environment: &Environment) -> bool {
    list(environment).iter().any(|item| item.contents == contents(limit))
}

impl Fetcher<'_> {
    /// Gives the folder to import from.
    pub fn setuptools_before(&self, limit: u32) -> Result<PathBuf> {
        let requirement = format!("setuptools<{limit}");
        let cannot = |why: &str| Error::new(format!("cannot fetch {requirement}")).detail(why);
        let fetched = self.once(
            |other| *other == contents(limit),
            |folder| {
                let python = self.python.as_ref().ok_or_else(|| cannot("there is no Python"))?;
                folder.announce(&requirement, "Python's index", "the MIT licence");
                let staged = folder.stage()?;
                wheels::install(&requirement, &staged.root(), python, self.environment)
                    .map_err(|output| cannot(output.first_line()))?;
                Ok(folder.publish(&staged, contents(limit))?)
            },
        );
        Ok(fetched?)
    }
}
