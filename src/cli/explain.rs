use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use serde::Serialize;

use super::options::ToolkitChoice;
use super::output::Printer;
use crate::advice::{Error, Result};
use crate::cuda::history::known_gpus;
use crate::cuda::{Fit, Gpu};
use crate::report::{LogRecord, Outcome, wording};
use crate::rewrite::nvcc::{Copier, Edited};
use crate::rewrite::{Action, AllowedAdditions, Plan};
use crate::settings::Settings;
use crate::shim::events::SourceLines;
use crate::shim::switched_off::places;
use crate::shim::{self, Care, Decision, NvccCall, switched_off};
use crate::sys::platform::Copies;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::facts::installed;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::probe;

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
struct Explanation {
    #[serde(flatten)]
    record: LogRecord,
    /// What the real nvcc gets. Empty for a refusal.
    arguments: Vec<String>,
    variables: BTreeMap<&'static str, String>,
    runs_on: RunsOn,
    switched_off: SourceLines,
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
        let environment = &environment.read_only();
        let settings = &Settings::read(environment)?;
        let compiler = &self.toolkit.find(environment)?.compiler;
        let toolkit = probe(compiler, environment)?;
        let gpus = &super::options::gpus_of_a_compile(settings, environment)?;
        let invocation = &shim::invocation(self.arguments.clone(), environment);
        let prefix = Prefix::at_cuda_home(environment).filter(|it| it.real_nvcc().as_ref() == Some(&compiler.path));
        let call = NvccCall { compiler, prefix: prefix.as_ref(), invocation, settings, gpus, environment };
        call.decide(&toolkit, Care::ReadsEverything, |decision| self.explain(&call, decision))
    }

    fn explain(&self, call: &NvccCall<'_>, mut decision: Decision<'_>) -> Result<i32> {
        let NvccCall { gpus, environment, .. } = *call;
        if shim::repeatable(&decision, environment).is_some() {
            decision.allow(AllowedAdditions::Any);
        }
        let refusal = decision.refusal(|| installed::toolkits(environment));

        let name_copy: &mut Copier<'_> = &mut |name, _| Ok(format!("<copy-of:{}>", text::of(name)).into());
        let edited = match refusal {
            Some(_) => Edited { arguments: Vec::new(), variables: Vec::new() },
            None => decision.edited(name_copy).map_err(|cause| Error::new(cause.to_string()))?,
        };
        let mut record = decision.record(refusal.as_ref());
        if let (Action::Pass(why), Outcome::Unchanged) = (&decision.plan.action, record.outcome) {
            record.message = wording::passed(why);
        }
        // The preprocessor needs real copies of the options files.
        let mut copies = Copies::default();
        let runnable = decision.edited(&mut |_, content| copies.add(content)).ok().filter(|_| refusal.is_none());
        let switched_off = runnable.map(|edited| switched_off::find(&decision, &edited, call));
        let explanation = Explanation {
            runs_on: if refusal.is_some() {
                RunsOn::default()
            } else {
                RunsOn::of(&decision.plan, gpus.after_a_brief_wait())
            },
            record,
            switched_off: switched_off.unwrap_or_default(),
            arguments: edited.words(&self.arguments).iter().map(text::of).collect(),
            variables: edited.variables.iter().map(|(name, value)| (*name, text::of(value))).collect(),
        };

        let mut output = Printer::new();
        if self.json {
            output.line(text::json(&explanation));
        } else {
            explanation.print(&decision, &mut output);
        }
        output.finish(i32::from(refusal.is_some()))
    }
}

impl RunsOn {
    fn of(plan: &Plan, known: &[Gpu]) -> Self {
        let Plan { built, asked, .. } = plan;
        if built.is_empty() {
            return Self::default();
        }
        let wanted: BTreeSet<Gpu> =
            asked.iter().map(|target| Gpu(target.arch.number)).chain(known.iter().copied()).collect();
        let all: BTreeSet<Gpu> =
            known_gpus().chain(built.iter().map(|image| Gpu(image.arch.number))).chain(wanted.clone()).collect();
        let with_fit =
            |gpus: &BTreeSet<Gpu>, fit| gpus.iter().copied().filter(|gpu| plan.fit(*gpu) == Some(fit)).collect();
        Self {
            native: with_fit(&all, Fit::Native),
            ptx: with_fit(&all, Fit::Ptx),
            none: with_fit(&wanted, Fit::Missing),
            later: plan.fit(Gpu(u16::MAX)) == Some(Fit::Ptx),
        }
    }
}

impl Explanation {
    fn print(&self, decision: &Decision<'_>, output: &mut Printer) {
        let toolkit = decision.facts.toolkit;
        let mut rows = vec![
            ("nvcc:", format!("{} (CUDA {})", text::of(&toolkit.nvcc), toolkit.release.in_full())),
            ("outcome:", self.record.outcome.to_string()),
        ];
        let labels = ["why:"].into_iter().chain(std::iter::repeat(""));
        rows.extend(labels.zip(self.record.message.lines().map(str::to_owned)));
        rows.push(("asked for:", text::list(&decision.plan.asked, " ")));
        rows.push(("builds:", self.record.built.join(" ")));
        if self.record.outcome == Outcome::Rewritten {
            rows.push(("command:", self.command_line()));
        }
        let RunsOn { native, ptx, none, later } = &self.runs_on;
        let through_ptx = ptx.iter().map(Gpu::to_string).chain(later.then(|| "and later".to_owned()));
        rows.push(("natively on:", text::list(native, " ")));
        rows.push(("through PTX:", text::list(through_ptx, " ")));
        rows.push(("not on:", text::list(none, " ")));
        let labels = ["leaves out:"].into_iter().chain(std::iter::repeat(""));
        rows.extend(labels.zip(self.switched_off.iter().map(|(file, lines)| places(file, lines, usize::MAX))));
        output.fields(&rows);
    }

    fn command_line(&self) -> String {
        let variables = self.variables.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
        text::list(variables.chain(["nvcc".to_owned()]).chain(self.arguments.iter().map(quoted)), " ")
    }
}
