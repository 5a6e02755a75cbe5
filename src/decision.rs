//! Reads a command from the machine and plans it. The shim and `explain` share this.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};

use crate::command::{Command, Copier, Edited, Edits, FLAG_VARIABLES, Loaded, Request, Unreadable, Words};
use crate::environment::Environment;
use crate::error::Error;
use crate::gpu::KnownGpus;
use crate::plan::{self, Action, Context, Mode, Passed, Plan, Refusal};
use crate::report::{LogRecord, wording};
use crate::toolkit::{Toolkit, installed};

pub fn words(arguments: Vec<OsString>, environment: &Environment) -> Words {
    Words { arguments, variables: FLAG_VARIABLES.map(|name| environment.get(name).unwrap_or_default()) }
}

pub struct Decision<'a> {
    pub plan: Plan,
    pub refusal: Option<Error>,
    words: &'a Words,
    command: Option<Command<'a>>,
    toolkit: &'a Toolkit,
}

impl<'a> Decision<'a> {
    pub fn make(
        words: &'a Words,
        toolkit: &'a Toolkit,
        mode: Mode,
        gpus: &KnownGpus<'_>,
        environment: &Environment,
    ) -> Self {
        let plan_for = |request: &Request, toolkit: &Toolkit| {
            gpus.lend(|gpus| {
                plan::plan(request, Context { supported: &toolkit.supported, grammar: &toolkit.grammar, mode, gpus })
            })
        };
        let read_and_plan = |drain_pipes| match Command::read(words, &toolkit.grammar, &mut |name, limit| {
            load(name, limit, drain_pipes)
        }) {
            Ok(command) => (plan_for(&command.request, toolkit), Some(command)),
            Err(cause) if drain_pipes || matches!(cause, Unreadable::TooLarge(_)) => {
                (Plan::refusing(Refusal::Unreadable(cause)), None)
            }
            Err(cause) => (Plan::passing(Passed::Unreadable(cause)), None),
        };

        let (mut plan, mut command) =
            if mode == Mode::Off { (Plan::passing(Passed::Off), None) } else { read_and_plan(false) };
        // A pipe is left alone unless the words around it call for a change, which may depend on it.
        if command.as_ref().is_some_and(|command| command.request.is_partial) && !matches!(plan.action, Action::Pass(_))
        {
            (plan, command) = read_and_plan(true);
        }
        tracing::debug!(?plan, "planned");

        let refusal = if let Action::Refuse(refusal) = &plan.action {
            let other_toolkits_may_do = !matches!(refusal, Refusal::Garbled(_) | Refusal::NativeWithoutGpu(_));
            let alternative = command.as_ref().filter(|_| other_toolkits_may_do).and_then(|command| {
                let would_do = |other: &Toolkit| {
                    let plan = plan_for(&command.request, other);
                    plan.warnings.is_empty()
                        && matches!(plan.action, Action::Pass(Passed::Supported) | Action::Rewrite(_))
                };
                let candidates = installed::toolkits(environment).into_iter().filter(would_do);
                // PyTorch and the driver are likeliest to accept one of the same major.
                candidates.min_by_key(|other| other.version.major.abs_diff(toolkit.version.major))
            });
            Some(wording::refusal(refusal, &plan, toolkit, alternative.as_ref()))
        } else {
            None
        };
        Self { plan, refusal, words, command, toolkit }
    }

    pub fn record(&self) -> LogRecord<'_> {
        let sources = self.command.as_ref().map_or(&[][..], |command| &command.request.sources);
        LogRecord::new(&self.plan, self.refusal.as_ref(), sources, self.toolkit)
    }

    pub fn edited(&self, copy: &mut Copier<'_>) -> io::Result<Edited> {
        match (&self.command, &self.plan.action) {
            (Some(command), Action::Rewrite(edits)) => command.edit(edits, copy),
            // With no edits, this only hands on the content of a pipe that was drained.
            (Some(command), _) => command.edit(&Edits::new(), copy),
            (None, _) => Ok(Edited::untouched(self.words)),
        }
    }
}

fn load(name: &OsStr, limit: usize, drain_pipes: bool) -> Loaded {
    let read = |metadata: fs::Metadata| {
        // nvcc takes a folder for an empty file.
        if metadata.is_dir() {
            return Ok(Loaded::File(Vec::new()));
        } else if !metadata.is_file() && !drain_pipes {
            return Ok(Loaded::Unread);
        } else if metadata.len() > limit as u64 {
            return Ok(Loaded::TooLarge);
        }
        let mut content = Vec::with_capacity(metadata.len() as usize + 1);
        File::open(name)?.take(limit as u64 + 1).read_to_end(&mut content)?;
        Ok(if metadata.is_file() { Loaded::File(content) } else { Loaded::Drained(content) })
    };
    fs::metadata(name).and_then(read).unwrap_or_else(|cause| Loaded::Failed(cause.to_string()))
}
