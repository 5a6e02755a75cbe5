//! The GPUs that a command works for.

use crate::advice::Result;
use crate::cuda::{GpuList, KnownGpus};
use crate::settings::Settings;
use crate::sys::Environment;
use crate::variables;
use crate::{driver, report};

pub fn from_settings<'a>(settings: &Settings, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    from_list(settings.gpus.as_ref(), variables::GPUS, environment)
}

/// Also warns of a doubtful list. `source` is where it was typed.
pub fn from_list<'a>(list: Option<&GpuList>, source: &str, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    let doubts = list.map(|list| list.doubts(source)).unwrap_or_default();
    report::say_all(doubts.iter().map(|doubt| format!("warning: {doubt}")));
    driver::known_gpus(list, environment)
}
