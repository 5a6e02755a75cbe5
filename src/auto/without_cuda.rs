//! A project that shows no sign of CUDA is built as it would be without us. It needs no toolkit to be fetched, and the
//! toolkit's headers on the search path could change what its sources decide.

use std::io;

use super::Session;
use super::project::ProjectFile;
use crate::advice::Remedy;
use crate::build::Attempt;
use crate::diagnose::{Diagnosis, Fix};
use crate::report;
use crate::sys::platform::Inputs;
use crate::toolkit::undo::deactivated;

/// These tools build only what the project's own files describe. A package manager also builds other projects.
const TOOLS_OF_ONE_PROJECT: [&str; 4] = ["make", "cmake", "meson", "ninja"];

impl Session<'_> {
    /// Whether neither the project nor our own options give a reason for a toolkit.
    pub(super) fn needs_no_toolkit(&self) -> bool {
        let options = self.options;
        let names_one = options.cuda.is_some() || options.nvcc.is_some() || options.libraries.is_some();
        self.is_auto() && !names_one && !options.rebuilds && self.build.shows_no_cuda()
    }

    /// Gives the exit code. `None` where the command is to run with the shim after all.
    pub(super) fn run_without_the_shim(&self, project: &ProjectFile, may_repeat: bool) -> Option<io::Result<i32>> {
        if !TOOLS_OF_ONE_PROJECT.contains(&self.build.tool.name()) || !self.needs_no_toolkit() {
            return None;
        }
        let (folder, inputs) = (tempfile::tempdir().ok()?, Inputs::inherited());
        let command = self.build.launched(&self.build.command());
        let attempt = match Attempt::run(&command, &deactivated(self.environment), folder.path(), true) {
            Ok(attempt) => attempt,
            Err(cause) => return Some(Err(cause)),
        };
        let diagnosis = if attempt.has_failed() { attempt.diagnosis() } else { Diagnosis::default() };
        let causes = &diagnosis.causes;
        // An option of nvcc's can't mend a build that has no nvcc.
        let mendable = causes.iter().find(|found| {
            found.cause.fixes.contains(&Fix::RunAuto) && !found.lessons().any(|lesson| lesson.is_an_option_of_nvcc())
        });
        let line = match (mendable, causes.first()) {
            (Some(found), _) => {
                project.update(|record| record.needs_the_shim = true);
                if may_repeat && self.rewind_input(&inputs) {
                    report::conclude(&[format!("running the command again: {}; using the shim", found.meaning())]);
                    return None;
                }
                format!(
                    "the build failed because {}; run the same command again, which will use the shim",
                    found.meaning()
                )
            }
            (None, Some(found)) if !found.cause.is_a_last_resort() => {
                let mut fixes = self.findings(&diagnosis).into_iter().take(1).flat_map(|finding| finding.fixes);
                let advice = fixes.find(|fix| matches!(fix, Remedy::Advice(_)));
                format!(
                    "the build failed because {}{}",
                    found.meaning(),
                    advice.map(|fix| format!("; {fix}")).unwrap_or_default()
                )
            }
            (None, Some(found)) => format!("the build failed: {}", found.value("line")),
            (None, None) if attempt.has_failed() => "the build failed, and the project shows no CUDA".to_owned(),
            (None, None) => "the build passed; the project shows no CUDA, so it ran without the shim".to_owned(),
        };
        if attempt.has_failed() || (attempt.ended.has_passed() && !self.settings.quiet) {
            report::conclude(&[line]);
        }
        drop(folder);
        Some(Ok(attempt.ended.pass_on()))
    }
}
