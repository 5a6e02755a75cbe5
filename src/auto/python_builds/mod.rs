//! The builds that pip, uv and `python -m build` start. `docs/pip.md` describes what is done for them.

mod cache;
mod command;
mod limits;
mod loan;
mod products;
mod rebuild;
pub mod tools;
mod unfit;
mod wanted;

use std::ffi::OsString;
use std::path::PathBuf;

use super::Session;
use super::attempt::CommandAttempt;
use super::rerun::Rerun;
use crate::resolve::{Lesson, Need, Start};
use crate::sys::{Environment, Memo, Stamp, quoted, text};
use crate::toolkit::pytorch::{self, Packages};
use crate::toolkit::undo::deactivated;
use crate::{report, variables};
use cache::WheelCache;
use command::{Goal, PythonCommand};
use limits::Limit;
use loan::Loan;
use products::Product;
use rebuild::Rebuild;
use unfit::{Judge, Unfit};

const LOAN: Need = Need::Started(Start::WithoutIsolation);
/// How pip and uv say that a build's requirements rule each other out.
const CONFLICTS: [&str; 2] = ["The conflict is caused by", "Failed to resolve requirements from `build-system"];

/// One command, through all its attempts.
pub struct PythonBuild<'a> {
    session: &'a Session<'a>,
    command: PythonCommand,
    /// The products that were there before the first attempt.
    before: Option<Vec<Stamp>>,
    /// A placeholder can fail a build, so it is offered only where another attempt can follow.
    may_run_again: bool,
    offers_placeholder: bool,
    /// The version of PyTorch that the last attempt was lent.
    lent: Option<String>,
    /// The version that an attempt has shown a build to rule out.
    refused: Option<String>,
    cache: Option<WheelCache>,
    /// A package was built against a lent PyTorch, and then installed beside another.
    owes_a_rebuild: bool,
    rebuild: Option<Rebuild>,
    unfit: Vec<Unfit>,
}

/// Whether `WithoutIsolation` would change anything for this command.
pub fn can_lend(session: &Session<'_>, active: &Environment) -> bool {
    PythonCommand::of(&session.options.command).is_some_and(|command| command.is_isolated())
        && has_pytorch(session, active)
}

/// The folders of the local projects that a command of pip or uv asks for.
pub fn local_projects(command: &[OsString]) -> Vec<PathBuf> {
    PythonCommand::of(command).map(|command| command.wanted.projects().map(Into::into).collect()).unwrap_or_default()
}

pub fn has_pytorch(session: &Session<'_>, active: &Environment) -> bool {
    packages(session, active).torch_folder().is_some()
}

/// The packages of the build's Python, as they are now.
fn packages(session: &Session<'_>, active: &Environment) -> Packages {
    let (python, base) = (active.absolute_path(variables::PYTHON), deactivated(session.environment));
    Packages::find(python.as_deref(), &session.options.command, &Memo::new(&base), &base).unwrap_or_default()
}

impl<'a> PythonBuild<'a> {
    pub fn of(session: &'a Session<'a>, may_run_again: bool) -> Option<Self> {
        Some(Self {
            session,
            command: PythonCommand::of(&session.options.command).filter(|_| session.is_auto())?,
            before: None,
            may_run_again,
            offers_placeholder: false,
            lent: None,
            refused: None,
            cache: None,
            owes_a_rebuild: false,
            rebuild: None,
            unfit: Vec::new(),
        })
    }

    pub fn prepare(&mut self, lessons: &[Lesson], command: &mut Vec<OsString>, active: &mut Environment) {
        let packages = packages(self.session, active);
        let is_first = self.before.is_none();
        self.before.get_or_insert_with(|| products::stamps(&self.command, &packages));
        if let Some(rebuild) = &self.rebuild {
            *command = rebuild.command(active);
        }

        let is_learned = lessons.iter().any(|lesson| lesson.need == LOAN);
        let loan = self.loan(&packages, is_learned);
        self.offers_placeholder = loan.as_ref().is_some_and(Loan::has_placeholder);
        self.lent = loan.as_ref().map(|loan| loan.version.clone());
        if loan.is_some() && self.cache.is_none() {
            self.cache = WheelCache::of(&self.command, active);
        }
        match loan.map(|loan| loan.grant(active)) {
            Some(Err(cause)) => report::say(&format!("warning: cannot lend your PyTorch to the build: {cause}")),
            Some(Ok(())) if is_first && !is_learned && !self.session.settings.quiet => {
                report::say("the project needs PyTorch to build; building against the installed PyTorch");
            }
            _ => {}
        }
    }

    /// The PyTorch that the requirements will leave installed is the build's own. So where that may be another, the
    /// installed one goes only to a build that has failed for lack of any, and only if we can build it again.
    fn loan(&self, packages: &Packages, is_learned: bool) -> Option<Loan> {
        let version = pytorch::version_in(packages.torch_folder().filter(|_| self.command.is_isolated())?)?;
        let may_be_replaced = self.rebuild.is_none() && self.command.may_replace_pytorch(&version);
        if may_be_replaced || self.is_refused(&version) {
            let can_be_redone = self.may_run_again && rebuild::is_possible(&self.command);
            let may_lend = is_learned && self.command.goal != Goal::Wheels && (can_be_redone || !may_be_replaced);
            return Loan::of(packages, false, false).filter(|_| may_lend);
        }
        let is_needed = is_learned || self.projects().any(|project| limits::builds_with_pytorch(&project));
        Loan::of(packages, true, self.may_run_again).filter(|_| is_needed)
    }

    fn projects(&self) -> impl Iterator<Item = PathBuf> {
        let unfit = self.unfit.iter().filter_map(|unfit| unfit.product.local_source());
        unfit.chain(self.command.wanted.projects().map(Into::into))
    }

    /// Whether a build's own requirements rule this version out.
    fn is_refused(&self, version: &str) -> bool {
        self.refused.as_deref() == Some(version) || self.projects().any(|it| Limit::of_build(&it).rules_out(version))
    }

    /// What the next attempt would do better, which `prepare` then sees to.
    pub fn review(&mut self, attempt: &CommandAttempt, active: &Environment) -> Option<Rerun> {
        if attempt.ended.has_failed() {
            if !self.offers_placeholder || attempt.ended.was_interrupted || !is_a_conflict(attempt) {
                return None;
            }
            self.refused = self.lent.clone();
            let why = "a build's requirements rule out the installed PyTorch; letting it fetch the one it asks for";
            return Some(Rerun::new(why));
        }
        if !attempt.ended.has_passed() || attempt.ended.was_interrupted {
            return None;
        }
        let packages = packages(self.session, active);
        let installed = packages.torch_folder().and_then(pytorch::version_in);
        self.unfit = self.judge(attempt, &packages);
        let makes_wheels = self.command.goal == Goal::Wheels;
        let was_lent_wrongly = |unfit: &Unfit| match &self.lent {
            Some(lent) if makes_wheels => unfit.is_for_another_pytorch && unfit.product.limit().rules_out(lent),
            lent => unfit.is_for_another_pytorch && unfit.product.is_new && lent.is_some() && *lent != installed,
        };
        self.owes_a_rebuild = self.unfit.iter().any(was_lent_wrongly);

        let can_lend = installed.is_some_and(|version| !self.is_refused(&version));
        let is_stale = |unfit: &&Unfit| {
            self.can_rebuild(&unfit.product) && unfit.product.is_new && (can_lend || !unfit.is_for_another_pytorch)
        };
        let stale: Vec<&Unfit> = self.unfit.iter().filter(is_stale).collect();
        let why = text::list(stale.iter().map(|unfit| format!("{} {}", unfit.product.name, unfit.why)), ", and ");
        let needs_loan = stale.iter().any(|unfit| unfit.is_for_another_pytorch);
        let lesson = needs_loan.then(|| Lesson::new(LOAN, &why));
        let products: Vec<_> = stale.iter().map(|unfit| &unfit.product).collect();
        if products.is_empty() {
            return None;
        }
        let all = products::stamps(&self.command, &packages);
        let all: Vec<Product> = all.iter().filter_map(|stamp| Product::read(stamp.path())).collect();
        self.rebuild = Some(Rebuild::of(&products, &all, &self.command, &self.session.options.command));
        if makes_wheels && self.owes_a_rebuild {
            self.refused = self.lent.clone();
        }
        Some(Rerun { lessons: lesson.into_iter().collect(), ..Rerun::new(format!("{why}; building that anew")) })
    }

    fn can_rebuild(&self, product: &Product) -> bool {
        self.rebuild.is_none() && product.may_be_built_here && rebuild::is_possible(&self.command)
    }

    fn judge(&self, attempt: &CommandAttempt, packages: &Packages) -> Vec<Unfit> {
        let destinations = crate::check::destinations(self.session.gpus, true);
        let makes_wheels = self.command.goal == Goal::Wheels;
        let installed = packages.torch_folder().and_then(pytorch::version_in);
        // A wheel that is made for a PyTorch which its project names is not meant for this environment.
        let is_foreign = |it: &&str| makes_wheels && (self.is_refused(it) || self.command.may_replace_pytorch(it));
        let installed = installed.as_deref().filter(|version| !is_foreign(version));
        let mut used = attempt.calls.iter().filter_map(|call| call.pytorch.as_deref());
        let other_pytorch = installed.and_then(|installed| used.find(|it| *it != installed));
        let lent = self.lent.as_deref().filter(|lent| makes_wheels || installed.is_some_and(|it| it != *lent));
        let judge =
            Judge { destinations, torch: installed.and(packages.torch_folder()), other_pytorch, lent, makes_wheels };
        let products = products::of(&self.command, packages, self.before.as_deref().unwrap_or_default());
        products.into_iter().filter_map(|product| judge.fault_of(product)).collect()
    }

    /// The user's own command has passed, so a rebuild that fails must not fail the run, unless the pass was our doing.
    pub fn is_rebuilding(&self) -> bool {
        self.rebuild.is_some() && !self.owes_a_rebuild
    }

    /// Ends the run, with a warning for each product that is still unfit.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.cache.iter().for_each(WheelCache::drop_new_wheels_for_pytorch);
        self.unfit.iter().map(|Unfit { product, why, .. }| {
            let outcome = if !product.is_new && self.can_rebuild(product) {
                let command = text::list(self.session.options.command.iter().map(quoted), " ");
                format!("was installed before; to replace it, run: nvcc-shim run --auto --rebuild -- {command}")
            } else {
                let how = if product.may_be_built_here { "was not built anew" } else { "came prebuilt" };
                format!("{how}; look for another build of it")
            };
            format!("warning: {} {} {why}, and {outcome}", product.name, product.version)
        })
    }
}

fn is_a_conflict(attempt: &CommandAttempt) -> bool {
    let limits_pytorch =
        |line: &str| line.split("torch").skip(1).any(|rest| rest.starts_with(['=', '<', '>', '~', '!']));
    attempt.has_printed(|line| CONFLICTS.iter().any(|sign| line.contains(sign))) && attempt.has_printed(limits_pytorch)
}
