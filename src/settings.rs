//! The `NVCC_SHIM_*` variables, read once.

use std::ffi::OsStr;
use std::path::PathBuf;

use crate::advice::{Error, Result};
use crate::cuda::GpuList;
use crate::rewrite::Mode;
use crate::sys::{Environment, folders, text};
use crate::variables;

#[derive(Debug, Default)]
pub struct Settings {
    pub mode: Mode,
    /// `None` when unset, and empty for `none`.
    pub gpus: Option<GpuList>,
    /// `NVCC_SHIM_PRUNE` is on, and the mode allows a rewrite.
    pub prunes: bool,
    pub quiet: bool,
}

impl Settings {
    pub fn read(environment: &Environment) -> Result<Self> {
        let value = |name| environment.get(name).map(text::of);
        let mode = value(variables::MODE).map_or(Ok(Mode::default()), |name| parse_mode(&name))?;
        // `off` is the way out of any trouble, so nothing else may fail under it.
        let gpus = value(variables::GPUS).filter(|_| mode != Mode::Off);
        Ok(Self {
            mode,
            gpus: gpus.map(|list| parse_gpus(&list)).transpose()?,
            prunes: mode.may_rewrite() && is_on(variables::PRUNE, environment),
            quiet: is_on(variables::QUIET, environment),
        })
    }
}

fn parse_mode(name: &str) -> Result<Mode> {
    name.trim().parse().map_err(|_| {
        Error::new(format!("unknown NVCC_SHIM_MODE '{name}'"))
            .hint("set it to rewrite (the default), strict, force or off")
    })
}

fn parse_gpus(list: &str) -> Result<GpuList> {
    GpuList::parse(list).map_err(|part| {
        Error::new(format!("'{part}' in NVCC_SHIM_GPUS is not a GPU's compute capability"))
            .hint("write it like 8.6 or 8.6,12.0, or native, or none; `nvcc-shim doctor` lists this machine's GPUs")
    })
}

/// `None` when the log is off, or there is nowhere to keep it.
pub fn log_path(environment: &Environment) -> Option<PathBuf> {
    let value = environment.get(variables::LOG);
    match value.as_deref().map_or(Some(true), as_switch) {
        Some(true) => Some(folders::state(environment)?.join("log.jsonl")),
        Some(false) => None,
        None => value.map(PathBuf::from),
    }
}

/// Whether this process is part of a build that `--auto` prepared.
pub fn is_under_auto(environment: &Environment) -> bool {
    environment.get(variables::AUTO).is_some()
}

pub fn is_offline(environment: &Environment) -> bool {
    is_on(variables::OFFLINE, environment)
}

fn is_on(name: &str, environment: &Environment) -> bool {
    environment.get(name).is_some_and(|value| as_switch(&value) != Some(false))
}

/// `None` for a value that is no way to write on or off.
fn as_switch(value: &OsStr) -> Option<bool> {
    match value.to_str()?.trim().to_ascii_lowercase().as_str() {
        "1" | "on" | "true" | "yes" => Some(true),
        "" | "0" | "off" | "false" | "no" | "none" => Some(false),
        _ => None,
    }
}
