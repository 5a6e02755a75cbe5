//! The builds that pip, uv, `python -m build` and `setup.py` start.

mod any_command;
mod command;
mod frontend;
mod hook;
mod interpreter;
mod loan;
mod products;
mod rebuild;
mod requirements;
mod setup_script;
mod unfit;

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use any_command::{InnerCaches, starts_a_build};
use command::PythonCommand;
use frontend::{Frontend, Goal};
pub use interpreter::packages;
use loan::{Loan, Terms, WheelCache};
use products::Product;
use rebuild::Rebuild;
use requirements::{Limit, Package, builds_with_pytorch};
use setup_script::Backend;
use unfit::{Judge, Unfit};

use super::others::project_around_here;
use super::words::Words;
use super::{Attempt, AttemptPlan, Build, Fault, Tool};
use crate::report::Preparation;
use crate::resolve::{Lesson, Need, Start};
use crate::sys::text::program_name;
use crate::sys::{Stamp, text};
use crate::toolkit::activate::Activation;
use crate::toolkit::pytorch::Packages;
use crate::toolkit::undo::deactivated;
use crate::variables;

/// How pip and uv say that a build's requirements rule each other out.
const CONFLICTS: [&str; 2] = ["The conflict is caused by", "Failed to resolve requirements from `build-system"];

pub fn read(_name: &str, command: &[OsString]) -> Option<Build> {
    let Some(command) = frontend_command(command) else { return setup_script::read(command) };
    let folders: Vec<PathBuf> = command.requirements.projects().map(Path::to_owned).collect();
    let from_elsewhere = command.requirements.packages.iter().filter_map(|package| match package {
        Package::Name(name) | Package::Address(name) => Some(name.clone()),
        Package::Project(_) => None,
    });
    let (packages, project) = (from_elsewhere.collect(), folders.first().cloned().unwrap_or_else(project_around_here));
    let backend = Backend { projects: folders.clone(), compiles: true };
    let tool = PackageTool { command, backend, is_typed: true, state: RefCell::default() };
    Some(Build { packages, folders, ..Build::in_folder(tool, &project, &project, Vec::new()) })
}

/// The module or the script that a Python runs, or else the program itself, and where its arguments start.
fn what_runs(command: &[OsString]) -> Option<(OsString, usize)> {
    if !["python", "py"].contains(&&*program_name(command.first()?)) {
        return Some((command.first()?.clone(), 1));
    }
    let read_until = |end: usize| (Words::with_values(&command[1..end], "-m -c -W -X"), end);
    let is_whole = |words: &Words| !words.operands.is_empty() || words.values(&["-m", "-c"]).next().is_some();
    let (words, end) = (1..=command.len()).map(read_until).find(|(words, _)| is_whole(words))?;
    Some((words.values(&["-m"]).next().map(OsString::from).or(words.operands.first().cloned())?, end))
}

fn frontend_command(command: &[OsString]) -> Option<PythonCommand> {
    let (program, end) = what_runs(command)?;
    let frontend = match &*program_name(&program) {
        "pip" => Frontend::Pip,
        "uv" => Frontend::Uv,
        _ if program == "build" && end > 1 => Frontend::Build,
        _ => return None,
    };
    PythonCommand::of(frontend, &command[..end], &command[end..])
}

/// pip, uv or `python -m build`, which has a backend build each package.
struct PackageTool {
    command: PythonCommand,
    backend: Backend,
    /// False for the pip that `setup.py develop` starts.
    is_typed: bool,
    state: RefCell<State>,
}

/// What lasts from one attempt to the next.
#[derive(Default)]
struct State {
    /// The products that were there before the first attempt.
    before: Option<Vec<Stamp>>,
    /// The last attempt's.
    loan: Option<Loan>,
    cache: Option<WheelCache>,
    rebuild: Option<Rebuild>,
    unfit: Vec<Unfit>,
    /// The last attempt has compiled no GPU code, and its results have none.
    lacks_gpu_code: bool,
}

impl Tool for PackageTool {
    fn name(&self) -> &'static str {
        match self.command.frontend {
            Frontend::Pip if self.is_typed => "pip",
            Frontend::Uv => "uv",
            _ => self.backend.name(),
        }
    }

    fn cmake_folders(&self) -> Vec<PathBuf> {
        self.backend.cmake_folders()
    }

    fn keeps_options(&self) -> bool {
        true
    }

    fn keeps_options_of(&self, file: &Path) -> bool {
        self.backend.keeps_options_of(file)
    }

    fn builds_python_packages(&self) -> bool {
        true
    }

    fn python_projects(&self, attempt: &Attempt) -> Vec<PathBuf> {
        if self.state.borrow().lacks_gpu_code { self.backend.python_projects(attempt) } else { Vec::new() }
    }

    fn prepare(&self, activation: &mut Activation, plan: &AttemptPlan<'_>) {
        if !activation.is_auto() {
            return;
        }
        let (packages, state) = (self.installed(activation), &mut *self.state.borrow_mut());
        state.before.get_or_insert_with(|| products::stamps(&self.command, &packages));
        if let Some(rebuild) = &state.rebuild {
            activation.command = rebuild.command(&mut activation.environment);
        }
        state.loan = self.loan(&packages, state, plan);
        let Some(loan) = &state.loan else { return };
        if state.cache.is_none() {
            state.cache = WheelCache::of(&self.command, &activation.environment);
        }
        if !loan.grant(&mut activation.environment) {
            state.loan = None;
        } else if !heeds(plan, Start::WithoutIsolation) {
            let message = "the project needs PyTorch to build; building against the installed PyTorch".to_owned();
            let (from, to) = ("an isolated build".to_owned(), format!("PyTorch {}", loan.version));
            activation.changes.push(Preparation { reason: "pytorch", from, to, message });
        }
    }

    fn can_heed(&self, lesson: &Lesson, activation: &Activation) -> bool {
        lesson.need == Need::Started(Start::WithoutIsolation)
            && self.command.is_isolated()
            && self.installed(activation).torch_folder().is_some()
    }

    fn review(&self, attempt: &Attempt, activation: &Activation, plan: &AttemptPlan<'_>) -> Vec<Lesson> {
        let state = &mut *self.state.borrow_mut();
        if !attempt.ended.has_passed() {
            let is_refused = state.loan.as_ref().is_some_and(Loan::has_placeholder) && is_a_conflict(attempt);
            let why = "a build's requirements rule out the installed PyTorch";
            return is_refused.then(|| Lesson::new(Need::Started(Start::WithItsOwnPytorch), why)).into_iter().collect();
        }
        let packages = self.installed(activation);
        let products = || products::of(&self.command, &packages, state.before.as_deref().unwrap_or_default());
        let judge = self.judge(attempt, &packages, state, plan);
        let results: Vec<_> = products().into_iter().filter(|product| product.is_result_of(&self.command)).collect();
        let lacks_gpu_code = attempt.made.is_empty()
            && !self.backend.projects.is_empty()
            && (!results.is_empty() || !self.is_typed)
            && !results.iter().filter(|product| product.may_be_built_here).any(unfit::has_gpu_code);
        let unfit: Vec<Unfit> = results.into_iter().filter_map(|product| judge.fault_of(product)).collect();

        // A package that the command has found in place may serve other machines, and so is replaced only on request.
        let can_lend = packages.pytorch_version().is_some_and(|version| !self.is_refused(&version, plan));
        let is_stale = |unfit: &&Unfit| {
            (unfit.product.is_new || plan.rebuilds)
                && (can_lend || !unfit.is_for_another_pytorch)
                && plan.may_run_again
                && self.can_rebuild(&unfit.product, state)
        };
        let stale: Vec<&Unfit> = unfit.iter().filter(is_stale).collect();
        let why = text::list(stale.iter().map(|unfit| format!("{} {}", unfit.product.name, unfit.why)), ", and ");
        let mut starts = Vec::new();
        if let Some(Unfit { product, .. }) = stale.iter().find(|unfit| unfit.is_for_another_pytorch) {
            let wants_another = judge.makes_wheels && judge.lent.is_some_and(|lent| product.limit().rules_out(lent));
            starts.push(if wants_another { Start::WithItsOwnPytorch } else { Start::WithoutIsolation });
        }
        if !stale.is_empty() {
            let stale: Vec<&Product> = stale.iter().map(|unfit| &unfit.product).collect();
            state.rebuild = Some(Rebuild::of(&stale, &products(), &self.command));
            starts.push(Start::WithFreshWheels);
        }
        (state.unfit, state.lacks_gpu_code) = (unfit, lacks_gpu_code);
        starts.into_iter().map(|start| Lesson::new(Need::Started(start), &why)).collect()
    }

    fn faults(&self) -> Vec<Fault> {
        let state = self.state.borrow();
        let fault = |Unfit { product, why, .. }: &Unfit| {
            let is_mended_by_rebuild = self.can_rebuild(product, &state);
            let outlook = match (is_mended_by_rebuild, product.may_be_built_here) {
                (true, _) => "",
                (false, true) => ", and was not built anew; look for another build of it",
                (false, false) => ", and came prebuilt; look for another build of it",
            };
            Fault { what: format!("{} {} {why}{outlook}", product.name, product.version), is_mended_by_rebuild }
        };
        state.unfit.iter().map(fault).collect()
    }
}

impl PackageTool {
    fn behind_a_setup_script(command: PythonCommand, backend: Backend) -> Self {
        Self { command, backend, is_typed: false, state: RefCell::default() }
    }

    /// The PyTorch that the requirements will leave installed is the build's own. So where that may be another, the
    /// installed one goes only to a build that has failed for lack of any, and only if we can build it again.
    fn loan(&self, packages: &Packages, state: &State, plan: &AttemptPlan<'_>) -> Option<Loan> {
        let version = packages.pytorch_version().filter(|_| self.command.is_isolated())?;
        let is_learned = heeds(plan, Start::WithoutIsolation);
        let may_be_replaced = state.rebuild.is_none() && self.command.may_replace_pytorch(&version);
        if may_be_replaced || self.is_refused(&version, plan) {
            let can_be_redone = plan.may_run_again && rebuild::is_possible(&self.command);
            let may_lend = is_learned && self.command.goal != Goal::Wheels && (can_be_redone || !may_be_replaced);
            return Loan::of(packages, Terms::LastResort).filter(|_| may_lend);
        }
        let rebuilt: Vec<PathBuf> = state.unfit.iter().filter_map(|unfit| unfit.product.local_source()).collect();
        let mut projects = rebuilt.iter().map(PathBuf::as_path).chain(self.command.requirements.projects());
        let is_foreseen =
            |project: &Path| builds_with_pytorch(project) && !Limit::of_build(project).rules_out(&version);
        let terms = if plan.may_run_again { Terms::WithPlaceholder } else { Terms::FirstChoice };
        Loan::of(packages, terms).filter(|_| is_learned || projects.any(is_foreseen))
    }

    fn installed(&self, activation: &Activation) -> Packages {
        let words = [&self.command.program[..], &self.command.subcommand, &self.command.arguments].concat();
        installed_packages(&words, activation)
    }

    /// Whether a build's own requirements rule this version out.
    fn is_refused(&self, version: &str, plan: &AttemptPlan<'_>) -> bool {
        heeds(plan, Start::WithItsOwnPytorch) || self.command.builds_with_another_pytorch(version)
    }

    fn can_rebuild(&self, product: &Product, state: &State) -> bool {
        state.rebuild.is_none() && product.may_be_built_here && rebuild::is_possible(&self.command)
    }

    fn judge<'a>(
        &self,
        attempt: &'a Attempt,
        packages: &'a Packages,
        state: &'a State,
        plan: &AttemptPlan<'a>,
    ) -> Judge<'a> {
        let makes_wheels = self.command.goal == Goal::Wheels;
        // A wheel that is made for a PyTorch which its project names is not meant for this environment.
        let is_foreign = |it: &str| makes_wheels && (self.is_refused(it, plan) || self.command.may_replace_pytorch(it));
        let installed = packages.pytorch_version().filter(|version| !is_foreign(version));
        let is_another = |version: &&str| installed.as_deref().is_some_and(|installed| installed != *version);
        let lent = state.loan.as_ref().map(|loan| loan.version.as_str());
        Judge {
            destinations: plan.destinations,
            torch: packages.torch_folder().filter(|_| installed.is_some()),
            other_pytorch: attempt.calls.iter().filter_map(|call| call.pytorch.as_deref()).find(is_another),
            lent: lent.filter(|lent| makes_wheels || is_another(lent)),
            makes_wheels,
        }
    }
}

/// The packages of the build's Python, as they are now. uv may have made that Python since the activation.
fn installed_packages(command: &[OsString], activation: &Activation) -> Packages {
    let (python, base) = (activation.environment.absolute_path(variables::PYTHON), deactivated(&activation.finished()));
    interpreter::all_packages(python.as_deref(), command, &base).unwrap_or_default()
}

fn heeds(plan: &AttemptPlan<'_>, start: Start) -> bool {
    Lesson::new(Need::Started(start), "").is_among(plan.lessons)
}

fn is_a_conflict(attempt: &Attempt) -> bool {
    let limits_pytorch =
        |line: &str| line.split("torch").skip(1).any(|rest| rest.starts_with(['=', '<', '>', '~', '!']));
    attempt.has_printed(|line| CONFLICTS.iter().any(|sign| line.contains(sign))) && attempt.has_printed(limits_pytorch)
}
