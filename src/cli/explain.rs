use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use serde::Serialize;

use super::output::Output;
use super::toolkit_choice::ToolkitChoice;
use crate::arch::releases::known_gpus;
use crate::arch::{Fit, Gpu, Target};
use crate::command::{Copier, Edited};
use crate::decision::{self, Decision};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::gpu::KnownGpus;
use crate::plan::Action;
use crate::report::{LogRecord, Outcome, wording};
use crate::settings::Settings;
use crate::text;
use crate::toolkit::{Toolkit, probe};

/// Show what the shim would do to an nvcc command, without compiling
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nvcc-shim explain -- -c op.cu -gencode arch=compute_120,code=sm_120")]
pub struct Explain {
    #[command(flatten)]
    toolkit: ToolkitChoice,
    /// Print a log record, with the new command and the GPUs that it runs on
    #[arg(long)]
    json: bool,
    /// nvcc's arguments
    #[arg(required = true, last = true, value_name = "NVCC-ARGUMENTS")]
    arguments: Vec<OsString>,
}

#[derive(Serialize)]
struct Explanation<'a> {
    #[serde(flatten)]
    record: LogRecord<'a>,
    /// What the real nvcc gets. Empty for a refusal.
    arguments: Vec<String>,
    variables: BTreeMap<&'static str, String>,
    runs_on: RunsOn,
}

#[derive(Default, Serialize)]
struct RunsOn {
    native: Vec<Gpu>,
    ptx: Vec<Gpu>,
    /// Of the GPUs that the command names, or that the result is for.
    none: Vec<Gpu>,
    /// Whether GPUs newer than all of these can compile its PTX.
    later: bool,
}

impl Explain {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        let settings = Settings::read(environment)?;
        let toolkit = probe(&self.toolkit.find(environment)?.compiler, environment)?;
        let gpus = KnownGpus::new(&settings, environment);
        let words = decision::words(self.arguments, environment);
        let decision = Decision::make(&words, &toolkit, settings.mode, &gpus, environment);

        let name_copy: &mut Copier<'_> = &mut |name, _| Ok(format!("<copy-of:{}>", text::of(name)).into());
        let edited = match decision.refusal {
            Some(_) => Edited { arguments: Vec::new(), variables: Vec::new() },
            None => decision.edited(name_copy).map_err(|cause| Error::new(cause.to_string()))?,
        };
        let mut record = decision.record();
        if let (Action::Pass(why), Outcome::Unchanged) = (&decision.plan.action, record.outcome) {
            record.message = wording::passed(why);
        }
        let explanation = Explanation {
            runs_on: RunsOn::of(record.built, &decision.plan.asked, gpus.get()),
            record,
            arguments: edited.arguments.iter().map(|word| text::of(word.text(&words.arguments))).collect(),
            variables: edited.variables.iter().map(|(name, value)| (*name, text::of(value))).collect(),
        };

        let mut output = Output::new();
        if self.json {
            output.line(text::json(&explanation));
        } else {
            explanation.print(&decision, &toolkit, &mut output);
        }
        output.finish(i32::from(decision.refusal.is_some()))
    }
}

impl RunsOn {
    fn of(built: &[Target], asked: &[Target], known: &[Gpu]) -> Self {
        if built.is_empty() {
            return Self::default();
        }
        let wanted: BTreeSet<Gpu> =
            asked.iter().map(|target| Gpu(target.arch.number)).chain(known.iter().copied()).collect();
        let all: BTreeSet<Gpu> =
            known_gpus().chain(built.iter().map(|image| Gpu(image.arch.number))).chain(wanted.clone()).collect();
        let with_fit = |gpus: &BTreeSet<Gpu>, fit| {
            gpus.iter().copied().filter(|gpu| gpu.fit(built.iter().copied()) == fit).collect()
        };
        Self {
            native: with_fit(&all, Fit::Native),
            ptx: with_fit(&all, Fit::Ptx),
            none: with_fit(&wanted, Fit::Missing),
            later: Gpu(u16::MAX).fit(built.iter().copied()) == Fit::Ptx,
        }
    }
}

impl Explanation<'_> {
    fn print(&self, decision: &Decision<'_>, toolkit: &Toolkit, output: &mut Output) {
        let mut row = |label: &str, value: String| {
            if !value.is_empty() {
                output.labelled(anstyle::Style::new().bold(), &format!("{label:<13}"), &value);
            }
        };
        row("nvcc:", format!("{} (CUDA {})", text::of(&toolkit.nvcc), toolkit.version));
        row("outcome:", text::json(&self.record.outcome).replace('"', ""));
        for (index, line) in self.record.message.lines().enumerate() {
            row(if index == 0 { "why:" } else { "" }, line.to_owned());
        }
        row("asked for:", text::list(&decision.plan.asked, " "));
        row("builds:", text::list(self.record.built, " "));
        if self.record.outcome == Outcome::Rewritten {
            let variables = self.variables.iter().map(|(name, value)| format!("{name}={}", text::quoted(value)));
            row(
                "command:",
                text::list(variables.chain(["nvcc".to_owned()]).chain(self.arguments.iter().map(text::quoted)), " "),
            );
        }
        let RunsOn { native, ptx, none, later } = &self.runs_on;
        row("natively on:", text::list(native, " "));
        row(
            "through PTX:",
            text::list(ptx.iter().map(Gpu::to_string).chain(later.then(|| "and later".to_owned())), " "),
        );
        row("not on:", text::list(none, " "));
    }
}
