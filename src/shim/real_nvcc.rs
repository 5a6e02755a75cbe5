//! Finds the real nvcc behind the shim.

use crate::advice::{ErrorKind, Result};
use crate::report;
use crate::rewrite::nvcc::Toolkit;
use crate::sys::Environment;
use crate::toolkit::facts::find;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::{Chain, Compiler, probe};

/// The compiler to run, and what it supports where the prefix's record still holds.
pub fn real_nvcc(prefix: Option<&Prefix>, environment: &Environment) -> Result<(Compiler, Option<Toolkit>)> {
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
pub fn probe_or_warn(compiler: &Compiler, environment: &Environment) -> Result<Option<Toolkit>> {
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
