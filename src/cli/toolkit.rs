use semver::VersionReq;
use serde_json::json;

use super::output::{Output, print_path};
use super::toolkit_choice::{Choices, parse_range};
use crate::activate::{Options, Session, deactivated};
use crate::advice::{Error, Result};
use crate::choose::choice::Choice;
use crate::choose::installed::{self, Installed};
use crate::choose::{Needs, fetch};
use crate::settings::Settings;
use crate::sys::{Environment, Memo, text};
use crate::{prefix, report};

/// List CUDA toolkits, fetch one, or remove one that was fetched
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  \
    nvcc-shim toolkit list\n  \
    nvcc-shim toolkit install 12.8\n  \
    nvcc-shim toolkit remove 12.8")]
pub enum Toolkit {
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
        version: VersionReq,
        #[command(flatten)]
        choices: Choices,
    },
    /// Remove fetched toolkits, with their libraries and prefixes. No other toolkit is touched
    Remove {
        /// 12, 12.8, or a range; '*' is all that was fetched
        #[arg(value_parser = parse_range)]
        version: VersionReq,
    },
}

impl Toolkit {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        match self {
            Self::List { json } => with_needs(&Options::default(), Memo::read_only, environment, |session, needs| {
                list(session, needs, json)
            }),
            Self::Install { version, choices } => {
                let options = Options { cuda: Some(version), stands_alone: true, ..choices.options() };
                with_needs(&options, Memo::new, environment, |_, needs| print_path(&needs.install()?.compiler.path))
            }
            Self::Remove { version } => remove(&version, environment),
        }
    }
}

fn with_needs(
    options: &Options,
    memo: fn(&Environment) -> Memo,
    environment: &Environment,
    act: impl FnOnce(&Session<'_>, &Needs<'_>) -> Result<i32>,
) -> Result<i32> {
    let settings = Settings::read(environment)?;
    let gpus = super::gpus::from_settings(&settings, environment)?;
    let session = Session { options, settings: &settings, gpus: &gpus, environment };
    session.with_needs(&deactivated(environment), &memo(environment), |needs| act(&session, needs))
}

fn list(session: &Session<'_>, needs: &Needs<'_>, as_json: bool) -> Result<i32> {
    let installed = installed::all(session.own_toolkit()?, needs.memo, needs.environment);
    let choice = needs.choice(&installed, true);
    let is_chosen = |toolkit: &Installed| {
        choice.and_then(Choice::installed).is_some_and(|chosen| chosen.compiler == toolkit.compiler)
    };
    let download = if let Some(Choice::Download(download)) = choice { Some(download) } else { None };
    let shortfall = |toolkit: &Installed| needs.demands.shortfall(toolkit).map(|shortfall| shortfall.to_string());

    let mut output = Output::new();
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
        output
            .line(text::json(&json!({ "toolkits": toolkits, "download": download.map(|download| download.range()) })));
        return output.finish(0);
    }

    let mut rows = vec![["  CUDA", "from", "nvcc", ""].map(String::from).to_vec()];
    for toolkit in &installed {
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
        (_, Some(download)) => format!("--auto would fetch {download}."),
        (Some(_), None) => "--auto would take the one marked *.".to_owned(),
        (None, None) => "--auto would find none that suits; `nvcc-shim doctor` says why.".to_owned(),
    });
    output.finish(0)
}

fn remove(range: &VersionReq, environment: &Environment) -> Result<i32> {
    let mut fetched = fetch::list(environment);
    // A gcc belongs to no one release.
    fetched.retain(|item| item.contents.cuda().map_or(*range == VersionReq::STAR, |cuda| cuda.is_in(range)));
    if fetched.is_empty() {
        return Err(Error::new(format!("nvcc-shim has fetched no CUDA that matches {range}, and removes no other"))
            .hint("`nvcc-shim toolkit list` shows which were fetched"));
    }
    for item in fetched {
        let folder = dunce::canonicalize(&item.folder).unwrap_or_else(|_| item.folder.clone());
        let mut prefixes = prefix::stored(environment);
        prefixes.retain(|prefix| prefix.real_nvcc().is_some_and(|nvcc| nvcc.starts_with(&folder)));
        prefixes.iter().filter_map(|prefix| prefix.remove().err()).for_each(|error| report::warn(&error));
        item.remove()?;
        report::say(&format!("removed {}", text::of(&item.folder)));
    }
    report::say(
        "warning: programs that were built with it may load its libraries; `nvcc-shim toolkit install` brings it back",
    );
    Ok(0)
}
