//! What is done for the builds of Python packages in any command, whether that is pip itself, a Makefile or a script.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::command::PythonCommand;
use super::frontend::Frontend;
use super::loan::{Loan, Terms, WheelCache};
use super::requirements::imports;
use super::{heeds, hook, installed_packages, products};
use crate::build::{Attempt, AttemptPlan, Build, Fault, Purpose};
use crate::resolve::{Lesson, Need, Start};
use crate::sys::{glob, read_text, text};
use crate::toolkit::activate::Activation;
use crate::toolkit::fetch::{self, Fetcher};
use crate::{report, settings, variables};

/// These files run whenever their package is imported.
const FIRST_MODULES: &str = "*/__init__.py";
static STARTS_A_BUILD: LazyLock<Regex> =
    LazyLock::new(|| text::regex(r"\bpip[\d.]*\b|\bPIP\b|\buv (sync|build|add)|setup\w*\.py|-m build\b"));
static CHOOSES_AN_ENVIRONMENT: LazyLock<Regex> =
    LazyLock::new(|| text::regex(r"venv|virtualenv|\bactivate\b|--python\b|UV_PYTHON|\buv (sync|add|run)"));

/// Whether this shell code or Makefile may build a Python package.
pub fn starts_a_build(code: &str) -> bool {
    !code.is_empty() && STARTS_A_BUILD.is_match(code)
}

/// The caches of the pip and the uv that a command may start, from its first loan to its end.
#[derive(Default)]
pub struct InnerCaches(RefCell<Option<Vec<WheelCache>>>);

impl Build {
    pub(in crate::build) fn prepare_python_builds(&self, activation: &mut Activation, plan: &AttemptPlan<'_>) {
        let lending = Lesson::new(Need::Started(Start::WithoutIsolation), "");
        if lending.is_among(plan.lessons) && !self.tool.can_heed(&lending, activation) {
            self.lend_to_inner_builds(activation);
        }
        let older_setuptools = plan.lessons.iter().filter_map(setuptools_limit).min().and_then(|limit| {
            let fetcher = Fetcher::in_a_build(&activation.environment);
            let folder = can_supply_setuptools(limit, activation).then(|| fetcher.setuptools_before(limit))?;
            Some(OsString::from_iter([
                format!("{limit},").into(),
                folder.inspect_err(report::warn).ok()?.into_os_string(),
            ]))
        });
        let may_show_gpus =
            !plan.absent_gpus.is_empty() && !heeds(plan, Start::WithoutNamedGpus) && self.tool.builds_python_packages();
        let gpus = may_show_gpus.then(|| text::list(plan.absent_gpus.iter().map(|gpu| gpu.0), ",").into());
        // We don't see a script's output, so its builds must report their own errors.
        let must_report = self.purpose == Purpose::Unknown && self.tool.builds_python_packages();

        let orders = [(variables::OLDER_SETUPTOOLS, older_setuptools), (variables::SHOWN_GPUS, gpus)];
        if must_report || orders.iter().any(|(_, value)| value.is_some()) {
            if let Err(cause) = hook::install(&mut activation.environment) {
                return report::say(&format!("warning: cannot prepare the command's Python builds: {cause}"));
            }
            for (name, value) in orders {
                value.into_iter().for_each(|value| activation.environment.set(name, value));
            }
        }
    }

    pub(in crate::build) fn python_builds_can_heed(&self, lesson: &Lesson, activation: &Activation) -> bool {
        match lesson.need {
            Need::Started(Start::WithoutIsolation) => self.loan_to_inner_builds(activation).is_some(),
            _ => setuptools_limit(lesson).is_some_and(|limit| can_supply_setuptools(limit, activation)),
        }
    }

    /// A script may go on after a build in it has failed, and end as if all were well.
    pub(in crate::build) fn review_python_builds(&self, attempt: &Attempt, activation: &Activation) -> Vec<Lesson> {
        let hides_a_failure = self.purpose == Purpose::Unknown
            && attempt.ended.has_passed()
            && attempt.made.is_empty()
            && attempt.python.has_raised;
        let lessons = hides_a_failure.then(|| attempt.diagnosis().lessons()).into_iter().flatten();
        lessons.filter(|lesson| self.python_builds_can_heed(lesson, activation)).collect()
    }

    /// We can't read what an inner pip is asked for, so only a build that has no PyTorch of its own gets the loan. A
    /// command that chooses an environment may install into one with another PyTorch, and gets none.
    fn loan_to_inner_builds(&self, activation: &Activation) -> Option<Loan> {
        let loan = Loan::of(&installed_packages(&self.words, activation), Terms::LastResort)?;
        (!CHOOSES_AN_ENVIRONMENT.is_match(&self.tool.rules())).then(|| loan.only_for_its_own_python())
    }

    fn lend_to_inner_builds(&self, activation: &mut Activation) {
        let Some(loan) = self.loan_to_inner_builds(activation) else { return };
        let environment = &mut activation.environment;
        self.inner_caches.0.borrow_mut().get_or_insert_with(|| {
            let python = environment.get(variables::PYTHON).unwrap_or_else(|| "python".into());
            let pip = PythonCommand::of(Frontend::Pip, &[python, "-m".into(), "pip".into()], &["install".into()]);
            let uv = PythonCommand::of(Frontend::Uv, &["uv".into()], &["pip".into(), "install".into()]);
            [pip, uv].iter().flatten().filter_map(|command| WheelCache::of(command, environment)).collect()
        });
        loan.grant(environment);
    }

    /// One of the `.cu` files of a Python project that the attempt has built, where it has compiled none.
    pub fn uncompiled_cuda(&self, attempt: &Attempt) -> Option<PathBuf> {
        let is_its_own = |folder: &PathBuf| self.purpose != Purpose::Unknown || folder.starts_with(&self.project);
        let projects = attempt.made.is_empty().then(|| self.tool.python_projects(attempt))?;
        projects.into_iter().filter(is_its_own).find_map(|project| {
            let source = products::files_in(&project).filter(|file| file.extension() == Some("cu".as_ref())).min()?;
            source.strip_prefix(&project).ok().map(Path::to_owned)
        })
    }

    /// A package that was built may import a module which today's tools no longer bring. The user's environment is not
    /// ours to change, so this is only told.
    pub fn lost_import(&self, attempt: &Attempt, activation: &Activation) -> Option<Fault> {
        let has_built_a_package = !attempt.made.is_empty() && self.tool.builds_python_packages();
        let packages = has_built_a_package.then(|| installed_packages(&self.words, activation))?;
        let installed = packages.searched().flat_map(|folder| glob(folder, FIRST_MODULES));
        let in_place = self.folders.iter().flat_map(|folder| glob(folder, FIRST_MODULES));
        let files: Vec<_> = installed.filter(|file| attempt.has_written(file)).chain(in_place).collect();

        let fault = |module: &str, place: &str, outlook: String| {
            // An import that is indented may well be optional.
            let needs_it = |file: &Path| {
                read_text(file).lines().any(|line| !line.starts_with([' ', '\t']) && imports(line, module))
            };
            let is_lost = packages.python().is_some() && !packages.searched().any(|folder| folder.join(place).exists());
            let package = text::of(files.iter().find(|file| is_lost && needs_it(file))?.parent()?.file_name()?);
            Some(Fault { what: format!("{package} imports {module}, {outlook}"), is_mended_by_rebuild: false })
        };
        let install = packages.installer.install("\"setuptools<82\"");
        fault("pkg_resources", "pkg_resources", format!("which this Python lacks. To get it: {install}"))
            .or_else(|| fault("torch._six", "torch/_six.py", "which no PyTorch after 1.13 has".to_owned()))
    }
}

fn setuptools_limit(lesson: &Lesson) -> Option<u32> {
    if let Need::Started(Start::WithSetuptoolsBefore(limit)) = lesson.need { Some(limit) } else { None }
}

fn can_supply_setuptools(limit: u32, Activation { environment, .. }: &Activation) -> bool {
    let may_fetch = !settings::is_offline(environment) && environment.get(variables::PYTHON).is_some();
    may_fetch || fetch::has_setuptools_before(limit, environment)
}
