//! The program when it is called as `nvcc`: find the real one, read, mend, report, exec.

mod decision;
#[cfg_attr(unix, path = "exec_unix.rs")]
#[cfg_attr(windows, path = "exec_windows.rs")]
mod exec;
mod link_inputs;
mod options_files;
mod real_nvcc;
mod tell;

use std::ffi::OsString;

pub use decision::{Decision, invocation};
pub use link_inputs::read_link_inputs;
use real_nvcc::{probe_or_warn, real_nvcc};

use crate::advice::{Error, Result};
use crate::choose::installed;
use crate::driver;
use crate::mend::{Facts, LinkReader, Mode};
use crate::nvcc::{Edited, Invocation, LinkArguments};
use crate::prefix::Prefix;
use crate::report::{self, Outcome};
use crate::settings::Settings;
use crate::sys::Environment;
use crate::sys::platform::Copies;
use crate::toolkit::Chain;

/// CMake runs nvcc on this name to read where the toolkit is.
const CMAKE_PROBE: &str = "__cmake_determine_cuda";

pub fn run(arguments: Vec<OsString>, environment: &Environment) -> Result<i32> {
    let settings = Settings::read(environment)?;
    let prefix = std::env::current_exe().ok().and_then(|shim| Prefix::of_shim(&shim));
    tracing::debug!(?settings, ?prefix, "called as nvcc");
    let (compiler, recorded) = real_nvcc(prefix.as_ref(), environment)?;
    let invocation = invocation(arguments, environment);
    if let Some(prefix) = prefix.filter(|_| invocation.arguments.iter().any(|argument| argument == CMAKE_PROBE)) {
        // CMake takes the first such line, and would go around us with nvcc's own.
        report::write_stderr(&[b"#$ TOP=", prefix.root.as_os_str().as_encoded_bytes(), b"\n"].concat());
    }

    let gpus = driver::known_gpus(settings.gpus.as_ref(), environment)?;
    let is_worth_a_probe = || invocation.may_name_targets() || !gpus.at_hand().is_empty();
    let toolkit = match recorded {
        None if settings.mode != Mode::Off && is_worth_a_probe() => probe_or_warn(&compiler, environment)?,
        recorded => recorded,
    };
    let mut copies = Copies::default();
    let edited = match &toolkit {
        Some(toolkit) => {
            let read = |link: &LinkArguments| read_link_inputs(link, toolkit, environment);
            let link_reader = LinkReader { read: &read, always: false };
            let facts = Facts { toolkit, mode: settings.mode, gpus: &gpus, link_reader };
            mend(&invocation, facts, &settings, &mut copies, environment)?
        }
        None => {
            tracing::debug!("passing the command on unread");
            Edited::untouched(&invocation)
        }
    };

    let mut environment = environment.clone();
    compiler.guard_against_loops(&mut environment);
    edited.variables.into_iter().for_each(|(name, value)| environment.set(name, value));
    tracing::debug!(nvcc = ?compiler.path, "starting the real nvcc");
    exec::become_compiler(&compiler.path, &edited.arguments, &invocation.arguments, &environment)
        .map_err(|cause| compiler.cannot_run(&cause))
}

fn mend(
    invocation: &Invocation,
    facts: Facts<'_>,
    settings: &Settings,
    copies: &mut Copies,
    environment: &Environment,
) -> Result<Edited> {
    let decision = Decision::make(invocation, facts);
    let refusal = decision.refusal(|| installed::toolkits(environment));
    let is_news = match Outcome::of(&decision.plan) {
        Outcome::Unchanged => false,
        // The shim in front of a wrapper has warned already.
        Outcome::Warned => Chain::read(environment).is_empty(),
        Outcome::Rewritten | Outcome::Refused => true,
    };
    if is_news {
        tell::tell(&decision, refusal.as_ref(), settings, environment);
    }
    if let Some(refusal) = refusal {
        return Err(refusal);
    }
    decision.edited(&mut |_, content| copies.add(content)).map_err(|cause| {
        Error::new(format!("cannot write the rewritten copy of an options file: {cause}"))
            .hint("point TMPDIR at a folder with free space")
    })
}
