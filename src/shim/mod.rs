//! The program when it is called as `nvcc`: find the real one, read, mend, report, exec.

mod attempts;
mod build_folder;
mod compile;
mod decision;
pub mod events;
#[cfg_attr(unix, path = "exec_unix.rs")]
#[cfg_attr(windows, path = "exec_windows.rs")]
mod exec;
mod forced_headers;
pub mod gcc_attempts;
mod kernels;
mod link_inputs;
pub mod linker;
mod nvcc_attempts;
mod nvcc_call;
mod preprocessor;
mod probes;
pub mod pruning;
mod sccache;
pub mod shares;
pub mod sources;
pub mod switched_off;
mod trials;
mod within_memory;

use std::ffi::OsString;

pub use decision::{Decision, invocation};
use events::{Call, Event};
pub use nvcc_attempts::repeatable;
pub use nvcc_call::{Care, NvccCall};

use crate::advice::{Error, ErrorKind, Result};
use crate::report;
use crate::rewrite::Mode;
use crate::rewrite::nvcc::{Edited, Toolkit};
use crate::settings::{Settings, is_under_auto};
use crate::sys::Environment;
use crate::sys::platform::Copies;
use crate::toolkit::facts::find;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::{Chain, Compiler, driver, probe};

pub fn run(arguments: Vec<OsString>, environment: &Environment) -> Result<i32> {
    let environment = &build_folder::with_its_settings(&arguments, environment);
    let settings = Settings::read(environment)?;
    let prefix = std::env::current_exe().ok().and_then(|shim| Prefix::of_shim(&shim));
    tracing::debug!(?settings, ?prefix, "called as nvcc");
    let (compiler, recorded) = real_nvcc(prefix.as_ref(), environment)?;
    let mut invocation = invocation(arguments, environment);
    let gpus = driver::known_gpus(settings.gpus.as_ref(), environment)?;
    // A Makefile's own `-ccbin` is one that no test compile has seen.
    let doubts_host = prefix.as_ref().is_some_and(|prefix| is_under_auto(environment) || prefix.has_host_faults());
    let is_worth_a_probe =
        || doubts_host || settings.prunes || invocation.may_name_targets() || !gpus.at_hand().is_empty();
    let toolkit = match recorded {
        None if settings.mode != Mode::Off && is_worth_a_probe() => probe_or_warn(&compiler, environment)?,
        recorded => recorded,
    };
    if let Some(toolkit) = &toolkit {
        trials::add_default_arch(&mut invocation, toolkit, environment);
    }
    let (compiler, prefix, invocation, settings) = (&compiler, prefix.as_ref(), &invocation, &settings);
    let call = NvccCall { compiler, prefix, invocation, settings, gpus: &gpus, environment };
    let Some(toolkit) = &toolkit else {
        tracing::debug!("passing the command on unread");
        events::tell_the_run([Event::Called(Call::default())], environment);
        return hand_over(&call, &Edited::untouched(invocation));
    };
    let care = if doubts_host { Care::TriesTheHostCompiler } else { Care::Usual };
    // The copies of the options files must last until nvcc has read them.
    let mut copies = Copies::default();
    call.decide(toolkit, care, |decision| match repeatable(&decision, environment).zip(prefix) {
        Some((request, prefix)) => nvcc_attempts::run(&call, decision, &request, prefix),
        None => hand_over(&call, &call.carry_out(&decision, &mut copies)?),
    })
}

fn hand_over(call: &NvccCall<'_>, edited: &Edited) -> Result<i32> {
    let (nvcc, given, environment) = (&call.compiler.path, &call.invocation.arguments, call.environment_for(edited));
    let ended = if sccache::needs_help(given, edited) {
        sccache::list_steps(nvcc, &edited.words(given), &environment)
    } else {
        exec::become_compiler(nvcc, &edited.arguments, given, &environment)
    };
    ended.map_err(|cause| call.compiler.cannot_run(&cause))
}

/// The compiler to run, and what it supports where the prefix's record still holds.
fn real_nvcc(prefix: Option<&Prefix>, environment: &Environment) -> Result<(Compiler, Option<Toolkit>)> {
    let Some(prefix) = prefix else { return Ok((find::for_shim(environment)?.compiler, None)) };
    let record = prefix.record();
    if let Some(record) = record.as_ref().filter(|record| record.has_same_compiler()) {
        let compiler = record.compiler();
        if compiler.program.is_some() {
            tracing::debug!(nvcc = ?compiler.path, "the prefix's record holds");
            return Ok((compiler, record.toolkit()));
        }
    }

    let compiler = prefix.compiler()?;
    let chain = Chain::read(environment);
    if !chain.contains(&compiler.path) {
        return Ok((compiler, None));
    }
    // A wrapper that runs `$CUDA_HOME/bin/nvcc` comes back to this shim.
    tracing::debug!(wrapper = ?compiler.path, "the wrapper has called us back");
    let behind_wrapper = record.and_then(|record| Compiler::inspect(&record.program()).ok());
    match behind_wrapper.filter(|behind| behind.path.exists() && !chain.contains(&behind.path)) {
        Some(behind) => Ok((behind, None)),
        None => Ok((find::for_shim(environment)?.compiler, None)),
    }
}

/// An nvcc that can't describe itself may still compile, so that alone fails no build.
fn probe_or_warn(compiler: &Compiler, environment: &Environment) -> Result<Option<Toolkit>> {
    match probe(compiler, environment) {
        Ok(toolkit) => Ok(Some(toolkit)),
        Err(error) if error.kind == ErrorKind::CannotRun => Err(error),
        Err(error) => {
            report::warn(&Error { message: format!("{}; passing the command on unchecked", error.message), ..error });
            Ok(None)
        }
    }
}
