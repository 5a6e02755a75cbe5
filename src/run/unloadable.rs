//! Programs of a build that can't find a library which only our search folder has.
//!
//! A link with an `-rpath` of its own ignores `LD_RUN_PATH`, and one that gcc runs never passes through the shim.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::outputs::Outputs;
use crate::prefix::layout::SEARCH_LIBRARIES;
use crate::sys::{Environment, child, quoted, text};

/// Each costs a run of `ldd`.
const MOST_PROGRAMS: usize = 16;

/// A warning for the first such program, since the others will have the same remedy.
pub fn warning(outputs: &Outputs, active: &Environment) -> Option<String> {
    let ours = PathBuf::from(active.get("CUDA_HOME")?).join(SEARCH_LIBRARIES);
    if !ours.is_dir() {
        return None;
    }
    outputs.programs().take(MOST_PROGRAMS).find_map(|program| {
        let library = missing_libraries(program, active).into_iter().find(|library| ours.join(library).exists())?;
        Some(format!(
            "warning: {} won't start, since its -rpath doesn't lead to {library}; first run: \
             export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{}",
            text::of(program),
            quoted(&ours)
        ))
    })
}

fn missing_libraries(program: &Path, environment: &Environment) -> Vec<String> {
    let listed = child::output(environment.command("ldd").arg(program).env("LC_ALL", "C"), Duration::from_secs(10));
    let listed = listed.map(|output| output.text()).unwrap_or_default();
    listed.lines().filter_map(|line| line.trim().strip_suffix(" => not found")).map(str::to_owned).collect()
}
