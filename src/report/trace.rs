//! `NVCC_SHIM_TRACE`: the shim's own decisions, on stderr.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::sys::{Environment, text};
use crate::variables;

pub fn start_tracing(environment: &Environment) {
    let Some(filter) = environment.get(variables::TRACE).map(text::of) else { return };
    match filter.parse::<Targets>() {
        Ok(targets) => {
            let printer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
            let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(printer).with(targets));
        }
        Err(cause) => super::say(&format!("warning: ignoring NVCC_SHIM_TRACE '{filter}': {cause}; try 'debug'")),
    }
}
