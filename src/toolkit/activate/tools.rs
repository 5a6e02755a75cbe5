//! Puts a build tool that is missing at the end of PATH.

use std::path::PathBuf;

use crate::cuda::Catalogue;
use crate::sys::Environment;
use crate::toolkit::fetch::{self, Fetcher};
use crate::{report, settings, variables};

pub fn can_supply(tool: &str, active: &Environment) -> bool {
    active.find_program(tool).is_none() && (at_hand(tool, active).is_some() || may_fetch(tool, active))
}

pub fn supply(tool: &str, active: &mut Environment) {
    let fetcher = Fetcher::in_a_build(active);
    let fetch = || may_fetch(tool, active).then(|| fetcher.tool(tool))?.inspect_err(report::warn).ok();
    if let Some(folder) = active.find_program(tool).is_none().then(|| at_hand(tool, active).or_else(fetch)).flatten() {
        active.append("PATH", &folder);
    }
}

/// The folder of a copy of the tool that needs no download. An environment that is not activated is off PATH.
pub fn at_hand(tool: &str, active: &Environment) -> Option<PathBuf> {
    let beside_python = active.absolute_path(variables::PYTHON).and_then(|python| Some(python.parent()?.to_owned()));
    let has_it = |folder: &PathBuf| folder.join(format!("{tool}{}", std::env::consts::EXE_SUFFIX)).is_file();
    beside_python.filter(has_it).or_else(|| fetch::fetched_tool(tool, active))
}

fn may_fetch(tool: &str, active: &Environment) -> bool {
    fetch::can_fetch_tool(tool) && Catalogue::for_this_platform(settings::is_offline(active)).closed.is_none()
}
