//! The program when it is called as `nvcc`: find the real one, plan, report, edit, exec.

use std::ffi::OsString;

use crate::command::{Edited, Words};
use crate::decision::{self, Decision};
use crate::environment::Environment;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::KnownGpus;
use crate::plan::{Mode, Warning};
use crate::platform::{self, Copies};
use crate::prefix::Prefix;
use crate::report::{self, Outcome, log, wording};
use crate::settings::{self, Settings};
use crate::text;
use crate::toolkit::{Chain, Compiler, Toolkit, find, probe};

/// CMake runs nvcc on this name to read where the toolkit is.
const CMAKE_PROBE: &str = "__cmake_determine_cuda";

pub fn run(arguments: Vec<OsString>, environment: &Environment) -> Result<i32> {
    let settings = Settings::read(environment)?;
    let prefix = std::env::current_exe().ok().and_then(|shim| Prefix::of_shim(&shim));
    let (compiler, recorded) = real_nvcc(prefix.as_ref(), environment)?;
    let words = decision::words(arguments, environment);
    if let Some(prefix) = prefix.filter(|_| words.arguments.iter().any(|word| word == CMAKE_PROBE)) {
        // CMake takes the first such line, and would go around us with nvcc's own.
        report::write_stderr(&[b"#$ TOP=", prefix.root.as_os_str().as_encoded_bytes(), b"\n"].concat());
    }

    let mut copies = Copies::default();
    let gpus = KnownGpus::new(&settings, environment);
    let needs_a_look = settings.mode != Mode::Off && (words.may_name_targets() || gpus.any_at_hand());
    let toolkit = if needs_a_look {
        recorded.map_or_else(|| probe_or_warn(&compiler, environment), |toolkit| Ok(Some(toolkit)))?
    } else {
        None
    };
    let edited = match toolkit {
        Some(toolkit) => mend(&words, &toolkit, &settings, &gpus, &mut copies, environment)?,
        None => Edited::untouched(&words),
    };

    let mut environment = environment.clone();
    compiler.guard_against_loops(&mut environment);
    edited.variables.into_iter().for_each(|(name, value)| environment.set(name, value));
    platform::become_compiler(&compiler.path, &edited.arguments, &words.arguments, &environment)
        .map_err(|cause| compiler.cannot_run(&cause))
}

/// The compiler to run, and what it supports where the prefix's record still holds.
fn real_nvcc(prefix: Option<&Prefix>, environment: &Environment) -> Result<(Compiler, Option<Toolkit>)> {
    let Some(prefix) = prefix else { return Ok((find::for_shim(environment)?.compiler, None)) };
    let record = prefix.record();
    if let Some(record) = record.as_ref().filter(|record| record.has_same_compiler()) {
        let compiler = record.compiler();
        if compiler.program.is_some() {
            return Ok((compiler, record.toolkit()));
        }
    }

    let compiler = prefix.compiler()?;
    let chain = Chain::read(environment);
    if !chain.contains(&compiler.path) {
        return Ok((compiler, None));
    }
    // The wrapper has called us back, as one that runs `$CUDA_HOME/bin/nvcc` does.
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
            report::say_all(
                [format!("warning: {}; passing the command on unchecked", error.message)]
                    .into_iter()
                    .chain(error.explanation()),
            );
            Ok(None)
        }
    }
}

fn mend(
    words: &Words,
    toolkit: &Toolkit,
    settings: &Settings,
    gpus: &KnownGpus<'_>,
    copies: &mut Copies,
    environment: &Environment,
) -> Result<Edited> {
    let decision = Decision::make(words, toolkit, settings.mode, gpus, environment);
    let is_news = match Outcome::of(&decision.plan) {
        Outcome::Unchanged => false,
        // The shim in front of a wrapper has warned already.
        Outcome::Warned => Chain::read(environment).is_empty(),
        Outcome::Rewritten | Outcome::Refused => true,
    };
    if is_news {
        tell(&decision, toolkit, settings.quiet, environment);
    }
    if let Some(refusal) = decision.refusal {
        return Err(refusal);
    }
    decision.edited(&mut |_, content| copies.add(content)).map_err(|cause| {
        Error::new(format!("cannot write the rewritten copy of an options file: {cause}"))
            .hint("point TMPDIR at a folder with free space")
    })
}

fn tell(decision: &Decision<'_>, toolkit: &Toolkit, quiet: bool, environment: &Environment) {
    let plan = &decision.plan;
    let mut lines = Vec::new();
    if decision.refusal.is_none() {
        if !quiet {
            lines = wording::changes(&plan.changes, toolkit);
        }
        let shown = plan.warnings.iter().filter(|warning| match warning {
            Warning::FitsNoDetectedGpu(_) => false,
            Warning::StaleMacro(_) => !quiet,
            _ => true,
        });
        lines.extend(shown.map(|warning| wording::warning(warning, plan, toolkit)));
    }
    if let Some(path) = settings::log_path(environment)
        && let Err(cause) = log::append(&path, &text::json(&decision.record()))
        && !lines.is_empty()
    {
        lines.push(format!("this is not in the log, {}: {cause}", text::of(path)));
    }
    report::say_all(lines);
}
