//! The builds that pip, uv and `python -m build` start. `docs/pip.md` describes what is done for them.

mod command;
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
use crate::sys::{Environment, Memo, Stamp, text};
use crate::toolkit::pytorch::{self, Packages};
use crate::toolkit::undo::deactivated;
use crate::{report, variables};
use command::{Goal, PythonCommand};
use loan::Loan;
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
    /// A build's requirements rule the installed PyTorch out.
    wants_another_pytorch: bool,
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
            wants_another_pytorch: false,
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
        let mut projects: Vec<_> = self.unfit.iter().filter_map(|unfit| unfit.product.local_source()).collect();
        projects.extend(self.command.wanted.projects().map(Into::into));
        let is_foreseen = || !self.wants_another_pytorch && projects.iter().any(|it| wanted::builds_with_pytorch(it));
        let has_placeholder = self.may_run_again && !self.wants_another_pytorch;
        let loan = Loan::of(&packages, has_placeholder)
            .filter(|_| self.command.is_isolated() && (is_learned || is_foreseen()));
        self.offers_placeholder = loan.is_some() && has_placeholder;
        match loan.map(|loan| loan.grant(active)) {
            Some(Err(cause)) => report::say(&format!("warning: cannot lend your PyTorch to the build: {cause}")),
            Some(Ok(())) if is_first && !is_learned && !self.session.settings.quiet => {
                report::say("the project needs PyTorch to build; building against the installed PyTorch");
            }
            _ => {}
        }
    }

    /// What the next attempt would do better, which `prepare` then sees to.
    pub fn review(&mut self, attempt: &CommandAttempt, active: &Environment) -> Option<Rerun> {
        if attempt.ended.has_failed() {
            let is_ruled_out = self.offers_placeholder && !attempt.ended.was_interrupted && is_a_conflict(attempt);
            self.wants_another_pytorch |= is_ruled_out;
            let why = "a build's requirements rule out the installed PyTorch; letting it fetch the one it asks for";
            return is_ruled_out.then(|| Rerun::new(why));
        }
        if !attempt.ended.has_passed() || attempt.ended.was_interrupted {
            return None;
        }
        self.unfit = self.judge(attempt, active);
        let can_be_rebuilt =
            |unfit: &&Unfit| self.rebuild.is_none() && rebuild::is_possible(&self.command, &unfit.product);
        let stale: Vec<&Unfit> = self.unfit.iter().filter(can_be_rebuilt).collect();
        let why = text::list(stale.iter().map(|unfit| format!("{} {}", unfit.product.name, unfit.why)), ", and ");
        let lesson = stale.iter().find(|unfit| unfit.is_for_another_pytorch).map(|_| Lesson::new(LOAN, &why));
        let products: Vec<_> = stale.iter().map(|unfit| &unfit.product).collect();
        if products.is_empty() {
            return None;
        }
        self.rebuild = Some(Rebuild::of(&products, &self.command, &self.session.options.command));
        Some(Rerun { lessons: lesson.into_iter().collect(), ..Rerun::new(format!("{why}; building that anew")) })
    }

    fn judge(&self, attempt: &CommandAttempt, active: &Environment) -> Vec<Unfit> {
        let (packages, gpus) = (packages(self.session, active), self.session.gpus);
        let destinations = crate::check::destinations(gpus, true);
        // A wheel that is made for a PyTorch which its project names is not meant for this environment.
        let torch =
            packages.torch_folder().filter(|_| !(self.command.goal == Goal::Wheels && self.wants_another_pytorch));
        let mut used = attempt.calls.iter().filter_map(|call| call.pytorch.as_deref());
        let other_pytorch = torch.and_then(pytorch::version_in).and_then(|installed| used.find(|it| *it != installed));
        let judge = Judge { destinations, torch, other_pytorch };
        let products = products::of(&self.command, &packages, self.before.as_deref().unwrap_or_default());
        products.into_iter().filter_map(|product| judge.fault_of(product)).collect()
    }

    /// The user's own command has passed, so a rebuild that fails must not fail the run.
    pub fn is_rebuilding(&self) -> bool {
        self.rebuild.is_some()
    }

    /// A warning for each product that is still unfit when the run ends.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.unfit.iter().map(|Unfit { product, why, .. }| {
            let outcome = if product.may_be_built_here { "was not built anew" } else { "came prebuilt" };
            format!("warning: {} {} {why}, and {outcome}; look for another build of it", product.name, product.version)
        })
    }
}

fn is_a_conflict(attempt: &CommandAttempt) -> bool {
    let limits_pytorch =
        |line: &str| line.split("torch").skip(1).any(|rest| rest.starts_with(['=', '<', '>', '~', '!']));
    attempt.has_printed(|line| CONFLICTS.iter().any(|sign| line.contains(sign))) && attempt.has_printed(limits_pytorch)
}
