//! Reads a command and plans it. The shim and `explain` share this.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::io::Read;

use crate::advice::Error;
use crate::report::{LogRecord, refusal_error};
use crate::rewrite::nvcc::{Command, Copier, Edited, FLAG_VARIABLES, Invocation, Loaded, Request, Toolkit, Unreadable};
use crate::rewrite::{self, Action, AllowedAdditions, Facts, HostFacts, LinkReader, Mode, Passed, Plan, Refusal};
use crate::sys::Environment;
use crate::toolkit::host::HostCompilers;

pub fn invocation(arguments: Vec<OsString>, environment: &Environment) -> Invocation {
    Invocation { arguments, variables: FLAG_VARIABLES.map(|name| environment.get(name).unwrap_or_default()) }
}

/// Leaves an options file that is a pipe unread.
pub fn read<'a>(invocation: &'a Invocation, toolkit: &Toolkit) -> Option<Command<'a>> {
    Command::read(invocation, &toolkit.grammar, &mut |name, limit| load(name, limit, false)).ok()
}

pub struct Decision<'a> {
    pub plan: Plan,
    pub facts: Facts<'a>,
    pub host: HostFacts,
    invocation: &'a Invocation,
    command: Option<Command<'a>>,
}

impl<'a> Decision<'a> {
    /// Without `hosts`, the host compiler is taken to work.
    pub fn make(invocation: &'a Invocation, facts: Facts<'a>, hosts: Option<&HostCompilers<'_>>) -> Self {
        if facts.mode == Mode::Off {
            let (plan, host) = (Plan::passing(Passed::Off), HostFacts::default());
            return Self { plan, facts, host, invocation, command: None };
        }
        let mut decision = Self::read_and_plan(invocation, facts, hosts, false);
        // A pipe is left alone unless the arguments around it call for a change, which may depend on it.
        let has_unread_pipe = decision.command.as_ref().is_some_and(|command| command.request.is_partial);
        if has_unread_pipe && !matches!(decision.plan.action, Action::Pass(_)) {
            decision = Self::read_and_plan(invocation, facts, hosts, true);
        }
        tracing::debug!(plan = ?decision.plan, "planned");
        decision
    }

    fn read_and_plan(
        invocation: &'a Invocation,
        facts: Facts<'a>,
        hosts: Option<&HostCompilers<'_>>,
        drain_pipes: bool,
    ) -> Self {
        let read = Command::read(invocation, &facts.toolkit.grammar, &mut |name, limit| load(name, limit, drain_pipes));
        let host =
            hosts.zip(read.as_ref().ok()).map(|(hosts, command)| hosts.facts_for(&command.request)).unwrap_or_default();
        let (plan, command) = match read {
            Ok(command) => (rewrite::plan(&command.request, Facts { host: &host, ..facts }), Some(command)),
            Err(cause) if drain_pipes || matches!(cause, Unreadable::TooLarge(_)) => {
                (Plan::refusing(Refusal::Unreadable(cause)), None)
            }
            Err(cause) => (Plan::passing(Passed::Unreadable(cause)), None),
        };
        Self { plan, facts, host, invocation, command }
    }

    /// Plans again, with no file read anew, since a pipe can be read only once.
    pub fn allow(&mut self, additions: AllowedAdditions) {
        self.facts.additions = additions;
        if let Some(command) = self.command.as_ref().filter(|_| !self.facts.gpus.at_hand().is_empty()) {
            self.plan = rewrite::plan(&command.request, Facts { host: &self.host, ..self.facts });
        }
    }

    /// It is only an estimate, so no source is read to compare its kernels.
    pub fn if_pruned(&self) -> Option<Plan> {
        let facts =
            Facts { prunes: true, has_same_kernels: &|_, _, _| true, link_reader: LinkReader::NO_FILES, ..self.facts };
        Some(rewrite::plan(self.request()?, facts))
    }

    pub fn request(&self) -> Option<&Request> {
        self.command.as_ref().map(|command| &command.request)
    }

    pub fn arguments(&self) -> &[OsString] {
        &self.invocation.arguments
    }

    /// `installed` is slow, so it is called only where another toolkit could be the remedy.
    pub fn refusal(&self, installed: impl FnOnce() -> Vec<Toolkit>) -> Option<Error> {
        let Action::Refuse(refusal) = &self.plan.action else { return None };
        let toolkit = self.facts.toolkit;
        let others = match refusal {
            Refusal::Garbled(_) | Refusal::NativeWithoutGpu(_) | Refusal::PruneWithoutGpu | Refusal::Unreadable(_) => {
                Vec::new()
            }
            Refusal::Strict if self.plan.target_changes().next().is_none() => Vec::new(),
            _ => installed(),
        };
        // PyTorch and the driver are likeliest to accept a toolkit of the same major.
        let distance = |other: &&Toolkit| other.release.major.abs_diff(toolkit.release.major);
        let alternative = others.iter().filter(|other| self.would_build_with(other)).min_by_key(distance);
        Some(refusal_error(refusal, &self.plan, toolkit, alternative))
    }

    fn would_build_with(&self, toolkit: &Toolkit) -> bool {
        let Some(command) = &self.command else { return false };
        let plan = rewrite::plan(&command.request, Facts { toolkit, ..self.facts });
        plan.warnings.is_empty() && matches!(plan.action, Action::Pass(Passed::Supported) | Action::Rewrite(_))
    }

    pub fn record(&self, refusal: Option<&Error>) -> LogRecord {
        let sources = self.command.as_ref().map_or(&[][..], |command| &command.request.sources);
        LogRecord::new(&self.plan, refusal, sources, self.facts.toolkit)
    }

    pub fn edited(&self, copy: &mut Copier<'_>) -> io::Result<Edited> {
        let Some(command) = &self.command else { return Ok(Edited::untouched(self.invocation)) };
        // With no edits, this only hands on the content of a pipe that was drained.
        let edits = if let Action::Rewrite(edits) = &self.plan.action { &edits[..] } else { &[] };
        command.edit(edits, &self.facts.toolkit.grammar, copy)
    }
}

fn load(name: &OsStr, limit: usize, drain_pipes: bool) -> Loaded {
    tracing::debug!(?name, drain_pipes, "reading an options file");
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
