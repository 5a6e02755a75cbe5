//! Changes how a command is started, for the lessons that neither the resolver nor a compile can heed.

use std::ffi::OsString;
use std::path::PathBuf;

use super::build_tool::BuildTool;
use super::python_builds::{self, tools};
use super::{Session, make_variables};
use crate::resolve::{Lesson, Machine, Need, Start};
use crate::rewrite::Amendment;
use crate::sys::{Environment, Memo};
use crate::toolkit::activate::{self, CompatibilityFiles};
use crate::toolkit::host::{self, HostCompilers};
use crate::toolkit::prefix::Prefix;

/// Whether `heed`, or a compile that is given the lesson, would do anything about it.
pub fn can_heed(lesson: &Lesson, _machine: &Machine, active: &Environment, session: &Session<'_>) -> bool {
    match &lesson.need {
        Need::Amended(Amendment::Gcc(major)) => newer_gcc(*major, active).is_some(),
        Need::Amended(_) | Need::MendingOf(_) | Need::MendingWithoutCuda => true,
        Need::Started(Start::WithOurNvccFor(_)) => {
            !make_variables::overrides(&session.options.command, active).is_empty()
        }
        Need::Started(Start::WithoutIsolation) => python_builds::can_lend(session, active),
        Need::Started(Start::WithTool(tool)) => tools::can_supply(tool, active),
        _ => false,
    }
}

/// Gives the command to run, and adds to the variables that it gets. `PythonBuild` heeds `WithoutIsolation`.
pub fn heed(lessons: &[Lesson], session: &Session<'_>, active: &mut Environment) -> Vec<OsString> {
    let mut command = session.options.command.clone();
    command.extend(activate::cmakes_toolset_argument(&command, active));
    // A script that calls PyTorch's `load()` runs only once, so it can't wait for a lesson.
    let wants_ninja = || BuildTool::of(&command).is_none() || tools::at_hand("ninja", active).is_some();
    if session.is_auto()
        && tools::can_supply("ninja", active)
        && wants_ninja()
        && python_builds::has_pytorch(session, active)
    {
        tools::supply("ninja", active);
    }
    for lesson in lessons {
        match &lesson.need {
            Need::Amended(Amendment::Gcc(major)) => use_gcc(*major, active),
            // A link that gcc runs never passes through a compile of ours, and neither does a build's own cl.exe.
            Need::Amended(old @ (Amendment::OldLibrary(_) | Amendment::OldHeader(_)))
                if cfg!(windows) || matches!(old, Amendment::OldLibrary(_)) =>
            {
                if let Some((name, folder)) =
                    CompatibilityFiles::write(active).ok().and_then(|files| files.search_path_for(old))
                {
                    active.append(name, &folder);
                }
            }
            Need::Started(Start::WithOurNvccFor(_)) => command.extend(make_variables::overrides(&command, active)),
            Need::Started(Start::WithTool(tool)) => tools::supply(tool, active),
            _ => {}
        }
    }
    command
}

/// A g++ of at least this major. `None` where the build's own compiler is no older gcc, or none can be had.
fn newer_gcc(major: u32, active: &Environment) -> Option<PathBuf> {
    let record = Prefix::at_cuda_home(active)?.record()?;
    let (nvcc, memo) = (record.compiler(), Memo::new(active));
    let hosts = HostCompilers { nvcc: &nvcc, release: record.toolkit()?.release, memo: &memo, environment: active };
    let own = active.get("CXX").unwrap_or_else(|| "g++".into());
    hosts.is_a_native_gcc_before(major, &own).then(|| activate::gcc_from(major, &hosts))?
}

/// One compiler must build and link everything, since a newer gcc's objects need that gcc's library.
fn use_gcc(major: u32, active: &mut Environment) {
    let Some(gxx) = newer_gcc(major, active) else { return };
    let gcc = host::c_compiler_beside(&gxx);
    for name in host::VARIABLES {
        active.set(name, if name == "CC" { &gcc } else { &gxx });
    }
}
