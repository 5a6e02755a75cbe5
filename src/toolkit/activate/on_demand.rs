//! Gets a part, a gcc or a build tool once a build has failed for lack of it.

use std::path::PathBuf;

use super::{Activation, VARIABLES, activate_visual_studio, obtain, to_borrow};
use crate::advice::{Error, Result};
use crate::cuda::{Catalogue, Part};
use crate::resolve::{FoundBy, Installed, Lesson, Machine, Need, Requirement};
use crate::sys::Environment;
use crate::toolkit::facts::{Survey, downloads};
use crate::toolkit::fetch::{self, Fetcher};
use crate::toolkit::host::HostCompilers;
use crate::toolkit::prefix::layout::Extras;
use crate::toolkit::prefix::{Prefix, PrefixSource};
use crate::toolkit::pytorch::Packages;
use crate::toolkit::undo::deactivated;
use crate::{report, settings, variables};

/// A prefix never changes what it borrows, so this points `environment` at another prefix of the same toolkit, which
/// also has these parts. False where the parts can't be had, or were there already.
pub fn add_parts(parts: &[Part], why: &str, prefix: &Prefix, environment: &mut Environment) -> bool {
    match with_parts(parts, why, prefix, environment) {
        Ok(changed) => changed.map(|changed| *environment = changed).is_some(),
        Err(error) => {
            report::warn(&error);
            false
        }
    }
}

fn with_parts(parts: &[Part], why: &str, prefix: &Prefix, active: &Environment) -> Result<Option<Environment>> {
    let base = deactivated(active);
    // An earlier lesson of this compile may have moved `CUDA_HOME` on already.
    let record = Prefix::at_cuda_home(active)
        .and_then(|now| now.record())
        .filter(|now| Some(now.compiler().path) == prefix.real_nvcc());
    let record = record.or_else(|| prefix.record()).ok_or_else(|| Error::new("the prefix's record can't be read"))?;
    let installed = Installed::inspect(record.compiler(), Some(FoundBy::Flag), &base)?;
    let packages = Packages::find(active.absolute_path(variables::PYTHON).as_deref(), &base)?;
    let spare_parts = [packages.wheels(), downloads::spare_parts(&base)].concat();
    let machine = Machine { toolkits: vec![installed], spare_parts, ..Machine::default() };

    let catalogue = Catalogue::new(settings::is_offline(active));
    // Naming the parts keeps the default ones from being fetched too. An empty list forbids any download.
    let may_fetch = !catalogue.is_offline && active.get(variables::NO_LIBRARIES).is_none();
    let named = Requirement::libraries_flag(if may_fetch { parts.to_vec() } else { Vec::new() });
    let requirements = machine.requirements([named, Lesson::new(Need::Parts(parts.to_vec()), why).requirement()]);
    let mut survey = Survey { machine, packages, environment: &base };
    let obtained = obtain(&mut survey, &requirements, catalogue)?;

    let mut wanted: Vec<Part> = record.extras.borrowed.iter().map(|files| files.part).collect();
    wanted.extend(parts);
    let extras = Extras { borrowed: to_borrow(&obtained.installed, &wanted, &survey), has_search_folders: true };
    let is_supplied = |part: &Part| {
        obtained.installed.parts.contains(part) || extras.borrowed.iter().any(|files| files.part == *part)
    };
    if !parts.iter().all(is_supplied) {
        return Ok(None);
    }
    let ready = PrefixSource::new(&record.compiler(), extras, &base).prepare(false)?;
    let mut activation = Activation::new(ready, None, &base)?;
    for (name, value) in
        VARIABLES.into_iter().chain([variables::DETECTED]).filter_map(|name| Some((name, active.get(name)?)))
    {
        activation.replace(name, value);
    }
    activate_visual_studio(&mut activation)?;
    Ok(Some(activation.finished()))
}

/// Finds a g++ of at least this major that nvcc takes, and fetches one where none is installed.
pub fn gcc_from(major: u32, hosts: &HostCompilers<'_>) -> Option<PathBuf> {
    if cfg!(windows) {
        return None;
    }
    hosts.gcc_from(major).or_else(|| {
        (hosts.release.newest_gcc() >= major).then(|| fetch_gcc(hosts))??;
        hosts.gcc_from(major)
    })
}

/// `None` where no download is allowed, or it fails.
pub fn fetch_gcc(hosts: &HostCompilers<'_>) -> Option<PathBuf> {
    let environment = hosts.environment;
    let fetcher = Fetcher::in_a_build(environment);
    (!settings::is_offline(environment)).then(|| fetcher.gcc(hosts.release))?.inspect_err(report::warn).ok()
}

pub fn can_supply_tool(tool: &str, active: &Environment) -> bool {
    active.find_program(tool).is_none() && (tool_at_hand(tool, active).is_some() || may_fetch_tool(tool, active))
}

/// Puts a build tool that is missing at the end of PATH.
pub fn supply_tool(tool: &str, active: &mut Environment) {
    let fetcher = Fetcher::in_a_build(active);
    let fetch = || may_fetch_tool(tool, active).then(|| fetcher.tool(tool))?.inspect_err(report::warn).ok();
    if let Some(folder) =
        active.find_program(tool).is_none().then(|| tool_at_hand(tool, active).or_else(fetch)).flatten()
    {
        active.append("PATH", &folder);
    }
}

/// The folder of a copy of the tool that needs no download. An environment that is not activated is off PATH.
pub fn tool_at_hand(tool: &str, active: &Environment) -> Option<PathBuf> {
    let beside_python = active.absolute_path(variables::PYTHON).and_then(|python| Some(python.parent()?.to_owned()));
    let has_it = |folder: &PathBuf| folder.join(format!("{tool}{}", std::env::consts::EXE_SUFFIX)).is_file();
    beside_python.filter(has_it).or_else(|| fetch::fetched_tool(tool, active))
}

fn may_fetch_tool(tool: &str, active: &Environment) -> bool {
    fetch::can_fetch_tool(tool) && !settings::is_offline(active)
}
