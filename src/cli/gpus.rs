//! The GPUs that a command works for.

use crate::advice::Result;
use crate::cuda::{GpuList, KnownGpus};
use crate::report;
use crate::settings::Settings;
use crate::sys::Environment;
use crate::toolkit::driver;
use crate::variables;

pub fn from_settings<'a>(settings: &Settings, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    from_list(settings.gpus.as_ref(), variables::GPUS, environment)
}

/// The GPUs that a compile would go by, which may be what the driver said when the shell was activated.
pub fn of_a_compile<'a>(settings: &Settings, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    warn_of_doubts(settings.gpus.as_ref(), variables::GPUS);
    driver::known_gpus(settings.gpus.as_ref(), environment)
}

/// `source` is where the list was typed.
pub fn from_list<'a>(list: Option<&GpuList>, source: &str, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    warn_of_doubts(list, source);
    driver::current_gpus(list, environment)
}

fn warn_of_doubts(list: Option<&GpuList>, source: &str) {
    let doubts = list.map(|list| list.doubts(source)).unwrap_or_default();
    report::say_all(doubts.iter().map(|doubt| format!("warning: {doubt}")));
}
