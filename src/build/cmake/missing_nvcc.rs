//! A configure that names an nvcc which doesn't exist is certain to fail, so under `--auto` it gets ours.

use std::ffi::OsString;
use std::path::Path;

use super::cache::NVCCS;
use crate::build::AttemptPlan;
use crate::build::files::{Kind, code_lines};
use crate::build::hard_coded::missing_nvcc_in;
use crate::report::Preparation;
use crate::resolve::Lesson;
use crate::sys::text;
use crate::toolkit::activate::Activation;

/// Has `shims/cmake/initial_cache.cmake` install the hook that overrules a project's own `set()`.
pub const WANTS_THE_HOOK: &str = "-D_nvcc_shim_replaces_nvcc:INTERNAL=1";

pub fn replace(plan: &AttemptPlan<'_>, activation: &mut Activation) {
    let (ours, mut changes) = (activation.prefix.shim(), Vec::new());
    for word in &mut activation.command {
        let Some((name, nvcc)) = word.to_str().and_then(|setting| setting.split_once('=')) else { continue };
        let names_nvcc = name.trim_start_matches("-D").split(':').next().is_some_and(|name| NVCCS.contains(&name));
        if names_nvcc && is_missing(nvcc) {
            changes.push((nvcc.to_owned(), format!("there is no {nvcc}; giving CMake our nvcc in its place")));
            *word = OsString::from_iter([name.as_ref(), "=".as_ref(), ours.as_os_str()]);
        }
    }
    let setting = plan.build.files().of_kind(Kind::Cmake).find_map(|file| doubtful_setting_in(&file.text()));
    if setting.is_some() || plan.lessons.iter().any(can_heed) {
        activation.command.push(WANTS_THE_HOOK.into());
    }
    let told = |line: &str| format!("the project has `{line}`; where that nvcc doesn't exist, CMake gets ours");
    for (from, message) in changes.into_iter().chain(setting.map(|line| (line.clone(), told(&line)))) {
        activation.changes.push(Preparation { reason: "toolkit", from, to: text::of(&ours), message });
    }
}

pub fn can_heed(lesson: &Lesson) -> bool {
    lesson.hard_coded_nvcc().is_some_and(is_missing)
}

fn is_missing(nvcc: &str) -> bool {
    nvcc.starts_with('/') && nvcc.ends_with("/nvcc") && !Path::new(nvcc).exists()
}

/// The first line that sets the compiler to an nvcc which is missing, or which only CMake can tell to be there.
fn doubtful_setting_in(code: &str) -> Option<String> {
    let lines = code_lines(code).map(|(_, line)| line.trim()).filter(|line| line.contains("/nvcc"));
    let mut settings =
        lines.filter(|line| line.to_ascii_lowercase().replace(' ', "").contains("set(cmake_cuda_compiler"));
    settings.find(|line| line.contains('$') || missing_nvcc_in(line).is_some()).map(|line| text::printable(line).into())
}
