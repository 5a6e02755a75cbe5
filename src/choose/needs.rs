//! Carries a choice out: takes the toolkit, and fetches it where that is the choice.

use std::path::Path;

use super::choice::{Choice, Demands};
use super::fetch::Fetcher;
use super::find::{Found, Origin};
use super::installed::{self, Installed};
use super::telling::{self, Downloads};
use crate::advice::{Error, Result};
use crate::cuda::Library;
use crate::pytorch::Packages;
use crate::report;
use crate::sys::{Environment, Memo};
use crate::toolkit::Compiler;

/// What one build needs of a toolkit, and what we may do to get it.
pub struct Needs<'a> {
    pub demands: Demands,
    pub packages: &'a Packages,
    /// From `--libraries`.
    pub libraries: Option<&'a [Library]>,
    /// The toolkit will be used with no `run` to borrow for it, so a wheel doesn't stand in for a named library.
    pub stands_alone: bool,
    pub is_offline: bool,
    pub memo: &'a Memo,
    pub environment: &'a Environment,
}

pub struct Chosen {
    pub installed: Installed,
    /// One line that says which it is, and why.
    pub reason: String,
    /// The nvcc that the build would have used.
    pub builds_own: Option<Compiler>,
}

impl Chosen {
    pub fn found(&self) -> Found {
        Found { compiler: self.installed.compiler.clone(), origin: self.installed.origin.unwrap_or(Origin::Choice) }
    }
}

impl Needs<'_> {
    /// The error says why nothing can be downloaded.
    pub(super) fn downloads(&self) -> std::result::Result<Fetcher<'_>, Downloads> {
        if cfg!(windows) {
            Err(Downloads::NotOnWindows)
        } else if self.is_offline {
            Err(Downloads::Offline)
        } else {
            Ok(Fetcher { python: self.packages.python(), environment: self.environment })
        }
    }

    pub fn fetcher(&self) -> Option<Fetcher<'_>> {
        self.downloads().ok()
    }

    /// What `toolkit` would do, with nothing done.
    pub fn choice<'a>(&self, installed: &'a [Installed], may_download: bool) -> Option<Choice<'a>> {
        let may_download = may_download && self.fetcher().is_some();
        self.demands.relaxed_for_range().iter().find_map(|demands| demands.choose(installed, may_download))
    }

    /// `own` is the toolkit that the build would have used.
    pub fn toolkit(&self, own: Option<Found>) -> Result<Chosen> {
        if let Some(own) = own.as_ref().filter(|own| own.origin.is_users_choice() && self.demands.range.is_none()) {
            let installed = Installed::inspect(own.compiler.clone(), Some(own.origin), self.memo, self.environment)?;
            return Ok(self.chosen(&installed, std::slice::from_ref(&installed)));
        }

        self.choose_among(installed::all(own, self.memo, self.environment))
    }

    /// For `toolkit install`: one that we fetched, now or before, with its libraries.
    pub fn install(&self) -> Result<Installed> {
        let mut fetched = installed::all(None, self.memo, self.environment);
        fetched.retain(|installed| installed.is_fetched);
        let Chosen { installed, .. } = self.choose_among(fetched)?;
        if let Some(shortfall) = self.demands.shortfall(&installed) {
            report::say(&format!("warning: CUDA {} {shortfall}", installed.toolkit.release));
        }
        self.fetch_libraries(&installed)?;
        self.tell_of_libraries_left_out(&installed);
        Ok(installed)
    }

    fn choose_among(&self, mut installed: Vec<Installed>) -> Result<Chosen> {
        let mut downloads = self.downloads().err().unwrap_or(Downloads::NoneWouldDo);
        let choice = self.choice(&installed, true);
        tracing::debug!(demands = ?self.demands, ?choice, "chose a toolkit");
        if let (Some(Choice::Download(download)), Some(fetcher)) = (choice, self.fetcher()) {
            let libraries = self.libraries_to_fetch(true, download.lowest.major);
            match fetcher.toolkit(download, &libraries).and_then(|nvcc| self.inspect(&nvcc)) {
                Ok(fetched) => installed.push(fetched),
                Err(failure) => downloads = Downloads::Failed(failure),
            }
        }

        // What came is judged by its own nvcc, like any other.
        match (self.choice(&installed, false), downloads) {
            (Some(Choice::Installed(toolkit) | Choice::Rewriting(toolkit)), downloads) => {
                if let Downloads::Failed(failure) = downloads {
                    report::warn(&failure);
                }
                Ok(self.chosen(toolkit, &installed))
            }
            (_, downloads) => Err(telling::conflict(&self.demands, &installed, downloads, self.packages.python())),
        }
    }

    fn inspect(&self, nvcc: &Path) -> Result<Installed> {
        let compiler = Compiler::inspect(nvcc).map_err(|cause| Error::io("read", nvcc, &cause))?;
        Installed::inspect(compiler, None, self.memo, self.environment)
    }

    fn chosen(&self, toolkit: &Installed, installed: &[Installed]) -> Chosen {
        let own = installed.iter().find(|installed| installed.origin.is_some()).map(|own| own.compiler.clone());
        Chosen {
            reason: telling::reason(toolkit, installed, &self.demands),
            builds_own: own,
            installed: toolkit.clone(),
        }
    }
}
