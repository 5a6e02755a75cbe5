use serde_json::json;

use super::options::{Choices, parse_range};
use super::output::{Printer, print_path};
use crate::advice::{Error, Result};
use crate::auto::{Options, Session, remembered};
use crate::cuda::Releases;
use crate::resolve::{Choice, Installed, resolve, shortfall};
use crate::sys::{Environment, text};
use crate::toolkit::activate::{self, Obtained, removal};
use crate::toolkit::facts::Survey;
use crate::toolkit::fetch::Fetcher;
use crate::toolkit::undo::deactivated;
use crate::{report, settings};

/// List CUDA toolkits, fetch one, or remove and restore one that was fetched
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  \
    nvcc-shim toolkit list\n  \
    nvcc-shim toolkit install 12.8\n  \
    nvcc-shim toolkit remove 12.8")]
pub enum ToolkitCommand {
    /// Show the installed and the fetched toolkits, and which --auto would take
    List {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Fetch a toolkit unless it was fetched before, and print the path of its nvcc
    Install {
        /// 12, 12.8, or a range such as '>=12.4,<13'
        #[arg(value_parser = parse_range)]
        version: Releases,
        #[command(flatten)]
        choices: Choices,
    },
    /// Remove fetched toolkits, with their libraries and prefixes. No other toolkit is touched
    Remove {
        /// 12, 12.8, or a range; '*' is all that was fetched
        #[arg(value_parser = parse_range)]
        version: Releases,
    },
    /// Fetch again what `remove` took, at the same paths, so that programs which were built with it start again
    Restore {
        /// As it was given to `remove`
        #[arg(value_parser = parse_range)]
        version: Releases,
    },
}

impl ToolkitCommand {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let usual = &Options::default();
        match self {
            Self::List { json } => with_survey(usual, &environment.read_only(), |session, it| list(session, &it, json)),
            Self::Install { version, choices } => {
                with_survey(&Options { cuda: Some(version), ..choices.options() }, environment, install)
            }
            Self::Remove { version } => removal::remove(version, environment).map(|()| 0),
            Self::Restore { .. } if settings::is_offline(environment) => {
                Err(Error::new("cannot restore: downloads are off").hint("run this where there is a network"))
            }
            Self::Restore { version } => with_survey(usual, environment, |_, survey| {
                removal::restore(version, &Fetcher::after(&survey)).map(|()| 0)
            }),
        }
    }
}

fn with_survey(
    options: &Options,
    environment: &Environment,
    act: impl FnOnce(&Session<'_>, Survey<'_>) -> Result<i32>,
) -> Result<i32> {
    super::in_a_session(options, environment, |session| act(session, session.survey(&[], &deactivated(environment))?))
}

fn install(session: &Session<'_>, mut survey: Survey<'_>) -> Result<i32> {
    survey.machine.toolkits.retain(|installed| installed.is_fetched);
    survey.machine.toolkits.iter_mut().for_each(|installed| installed.found_by = None);
    // The toolkit may be used with no `run` to borrow for it, so a wheel can't replace a library that is named.
    if session.options.libraries.is_some() {
        survey.machine.spare_parts.retain(|spare| !spare.is_a_wheel);
    }
    let requirements = survey.machine.requirements(session.options.requirements());
    let Obtained { installed, mut parts, .. } = activate::obtain(&mut survey, &requirements, session.catalogue())?;
    if let Some(unmet) = installed.unmet(&survey.machine, &requirements).first() {
        report::say(&format!("warning: CUDA {} {}", installed.release(), shortfall(&installed, unmet)));
    }
    let lacking = session.options.libraries.iter().flatten().filter(|part| !installed.parts.contains(part));
    let lacking = text::list(lacking, ", ");
    if !lacking.is_empty() {
        return Err(Error::new(format!("CUDA {} is installed, but without {lacking}", installed.release())));
    }
    parts.retain(|part| survey.machine.spare(*part, installed.release()).is_some_and(|spare| spare.is_a_wheel));
    if !parts.is_empty() {
        report::say(&format!(
            "--auto and --cuda borrow the libraries that Python's wheels have; \
             to use this toolkit without those options, add: --libraries {}",
            text::list(parts, ",")
        ));
    }
    print_path(&installed.toolkit.nvcc)
}

fn list(session: &Session<'_>, survey: &Survey<'_>, as_json: bool) -> Result<i32> {
    let (machine, catalogue) = (&survey.machine, session.catalogue());
    let (installed, requirements) =
        (&machine.toolkits, session.requirements(machine, &remembered(session.build, session.environment)));
    let choice = resolve(machine, &requirements, &catalogue).ok().map(|resolution| resolution.toolkit);
    let is_chosen =
        |toolkit: &Installed| choice.and_then(Choice::installed).is_some_and(|chosen| std::ptr::eq(chosen, toolkit));
    let download = choice.filter(|choice| choice.installed().is_none());
    // A toolkit that the user named leaves every other one unwanted, which is no shortfall of theirs.
    let unordered: Vec<_> =
        requirements.iter().filter(|required| required.need != crate::resolve::Need::BuildsOwn).cloned().collect();
    let shortfall =
        |toolkit: &Installed| toolkit.unmet(machine, &unordered).first().map(|unmet| shortfall(toolkit, unmet));

    let mut output = Printer::new();
    if as_json {
        let describe = |toolkit: &Installed| {
            json!({
                "cuda": toolkit.toolkit.release,
                "nvcc": text::of(&toolkit.toolkit.nvcc),
                "fetched": toolkit.is_fetched,
                "auto": is_chosen(toolkit),
                "shortfall": shortfall(toolkit),
            })
        };
        let toolkits: Vec<_> = installed.iter().map(describe).collect();
        output.line(text::json(
            &json!({ "toolkits": toolkits, "download": download.map(|download| download.releases().to_string()) }),
        ));
        return output.finish(0);
    }

    let mut rows = vec![["  CUDA", "from", "nvcc", ""].map(String::from).to_vec()];
    for toolkit in installed {
        rows.push(vec![
            format!("{} {}", if is_chosen(toolkit) { '*' } else { ' ' }, toolkit.toolkit.release),
            if toolkit.is_fetched { "fetched" } else { "installed" }.to_owned(),
            text::of(&toolkit.toolkit.nvcc),
            shortfall(toolkit).unwrap_or_default(),
        ]);
    }
    if installed.is_empty() {
        output.line("No toolkit is installed.")
    } else {
        output.table(&rows)
    }
    output.line(match (choice, download) {
        (_, Some(download)) => format!("--auto would {}.", download.action()),
        (Some(_), None) => "--auto would take the one marked *.".to_owned(),
        (None, None) => "--auto would find none that suits; `nvcc-shim doctor` says why.".to_owned(),
    });
    output.finish(0)
}
