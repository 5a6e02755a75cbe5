//! Which lessons an attempt has taught, and what heeding them takes.

use std::path::{Path, PathBuf};

use super::{Session, cmake_folders};
use crate::build::{Attempt, cmake, has_a_sign_of_cuda};
use crate::cuda::{Catalogue, Part};
use crate::diagnose::{Fix, Match};
use crate::resolve::{Availability, Lesson, Need, Start, resolve, viable};
use crate::rewrite::Amendment;
use crate::toolkit::activate::{self, Activation, CompatibilityFiles};
use crate::toolkit::host;

/// What a failed attempt asks for, less the lessons that it was started with.
pub fn asked_for(attempt: &Attempt, heeded: &[Lesson]) -> Vec<Lesson> {
    // A compile that we saw fail has itself told what it needs. Its error alone doesn't show that it was no probe.
    let is_left_to_the_compile = |lesson: &Lesson| {
        lesson.amendment().is_some_and(|amendment| !matches!(amendment, Amendment::OldLibrary(_)))
            && !lesson.is_for_all_compiles()
            && cfg!(unix)
    };
    let named = attempt.diagnosis().lessons().into_iter().filter(|lesson| !is_left_to_the_compile(lesson));
    let mut lessons: Vec<Lesson> = Vec::new();
    for lesson in attempt.failures.iter().flat_map(|failure| failure.unmet.clone()).chain(named) {
        if !lesson.is_among(heeded) && !lesson.is_among(&lessons) {
            lessons.push(lesson);
        }
    }
    // The newest standard that is asked for meets the older ones too.
    let year =
        |lesson: &Lesson| if let Some(Amendment::Standard(year)) = lesson.amendment() { Some(*year) } else { None };
    let newest = lessons.iter().filter_map(year).max();
    lessons.retain(|lesson| year(lesson).is_none() || year(lesson) == newest);
    lessons
}

/// The lesson of an attempt without the shim, if that has shown that the project uses CUDA after all.
pub fn that_cuda_is_needed(attempt: &Attempt, session: &Session<'_>) -> Option<Lesson> {
    let is_about_cuda = |found: &&Match| {
        has_a_sign_of_cuda(found.value("line")) || found.lessons().any(|lesson| matches!(lesson.need, Need::Parts(_)))
    };
    let why = match mended_by_auto(attempt).find(is_about_cuda) {
        Some(found) => found.meaning(),
        None => attempt.has_called_nvcc().then(|| "the build calls nvcc".to_owned())?,
    };
    toolkit_can_be_had(session, session.catalogue()).then(|| Lesson::new(Need::Started(Start::WithTheShim), why))
}

/// A fault that has nothing to do with CUDA is worth no download, and gets the project the shim for this run only.
pub fn that_a_mend_is_needed(attempt: &Attempt, session: &Session<'_>) -> Vec<Lesson> {
    let mut causes = mended_by_auto(attempt).filter(|found| !found.lessons().any(|it| it.is_an_option_of_nvcc()));
    let why = causes.next().filter(|_| toolkit_can_be_had(session, Catalogue::new(true))).map(Match::meaning);
    let needs = [Need::Started(Start::WithTheShim), Need::MendingWithoutCuda];
    why.map(|why| needs.map(|need| Lesson::new(need, &why)).to_vec()).unwrap_or_default()
}

fn mended_by_auto(attempt: &Attempt) -> impl Iterator<Item = &Match> {
    let causes = attempt.has_failed().then(|| &attempt.diagnosis().causes).into_iter().flatten();
    causes.filter(|found| found.cause.fixes.contains(&Fix::RunAuto))
}

fn toolkit_can_be_had(session: &Session<'_>, catalogue: Catalogue) -> bool {
    session.machine(&[]).is_ok_and(|machine| resolve(&machine, &machine.requirements([]), &catalogue).is_ok())
}

/// Those of the new lessons that would change the next attempt.
pub fn that_would_help(
    mut new: Vec<Lesson>,
    heeded: &[Lesson],
    attempt: &Attempt,
    activation: &Activation,
    session: &Session<'_>,
) -> Vec<Lesson> {
    // The facts are gathered anew, since the command may have installed a PyTorch.
    let Some(machine) = (!new.is_empty()).then(|| session.machine(heeded).ok()).flatten() else { return Vec::new() };
    let (flags, catalogue): (Vec<_>, _) = (session.options.requirements().collect(), session.catalogue());
    let together = viable(&[&new, heeded].concat(), &machine, &flags, &catalogue);
    let requirements = machine.requirements(flags.into_iter().chain(together.iter().map(Lesson::requirement)));
    let Ok(resolution) = resolve(&machine, &requirements, &catalogue) else { return Vec::new() };

    let record = &activation.record;
    let is_another_toolkit =
        resolution.toolkit.installed().is_none_or(|toolkit| toolkit.compiler() != record.compiler());
    let is_gained = |wanted: &Part| {
        let is_borrowed =
            record.extras.borrowed.iter().any(|files| files.part == *wanted && !files.lacks_import_library());
        let was_added = || attempt.mends.iter().any(|lesson| lesson.need == Need::Parts(vec![*wanted]));
        let can_be_had =
            resolution.parts.iter().any(|(part, supply)| part == wanted && *supply != Availability::Nowhere);
        !is_borrowed && (can_be_had || was_added())
    };
    new.retain(|lesson| match &lesson.need {
        Need::Releases(_) | Need::BuildsOwn => is_another_toolkit && lesson.is_among(&together),
        Need::Parts(parts) => parts.iter().all(is_gained),
        Need::Amended(Amendment::Gcc(major)) => newer_gcc(*major, activation).is_some(),
        // Only gcc lets us raise the standard of the files that nvcc doesn't compile.
        Need::Amended(Amendment::Standard(_)) => !attempt.failures.is_empty() && !host_is_clang(activation),
        Need::Amended(_)
        | Need::DefaultArch(_)
        | Need::HostCompiler(_)
        | Need::MendingOf(_)
        | Need::MendingWithoutCuda => true,
        Need::Started(Start::WithOldCmakePolicies) => activation.environment.get(cmake::OLDEST_POLICIES).is_none(),
        Need::Started(Start::WithTool(tool)) => activate::can_supply_tool(tool, &activation.environment),
        Need::Started(Start::WithOurNvccIn(folder)) => cmake_folders::can_take_over(folder.path(), activation, session),
        _ => session.build.can_heed(lesson, activation),
    });
    tracing::debug!(needs = ?new.iter().map(|lesson| &lesson.need).collect::<Vec<_>>(), "these would change the next attempt");
    new
}

fn host_is_clang(activation: &Activation) -> bool {
    activation.environment.get("CXX").is_some_and(|compiler| compiler.to_string_lossy().contains("clang"))
}

/// Heeds the lessons that are neither for the resolver, nor for a compile, nor for one build tool.
pub fn heed(lessons: &[Lesson], activation: &mut Activation) {
    for lesson in lessons {
        match &lesson.need {
            Need::Amended(Amendment::Gcc(major)) => {
                newer_gcc(*major, activation).iter().for_each(|gxx| use_compiler(gxx, activation))
            }
            Need::HostCompiler(compiler) => use_compiler(compiler.path(), activation),
            // A link that gcc runs never passes through a compile of ours, and neither does a build's own cl.exe.
            Need::Amended(old @ (Amendment::OldLibrary(_) | Amendment::OldHeader(_))) => {
                let files = CompatibilityFiles::write(&activation.environment).ok();
                if let Some((name, folder)) = files.and_then(|files| files.search_path_for(old)) {
                    activation.environment.append(name, &folder);
                }
            }
            Need::Started(Start::WithOldCmakePolicies) => cmake::accept_old_projects(&mut activation.environment),
            Need::Started(Start::WithTool(tool)) => activate::supply_tool(tool, &mut activation.environment),
            _ => {}
        }
    }
}

/// A g++ of at least this major. `None` where the build's own compiler is no older gcc, or none can be had.
fn newer_gcc(major: u32, activation: &Activation) -> Option<PathBuf> {
    let hosts = activation.host_compilers();
    let own = activation.environment.get("CXX").unwrap_or_else(|| "g++".into());
    hosts.is_a_native_gcc_before(major, &own).then(|| activate::gcc_from(major, &hosts))?
}

/// One compiler must build and link everything, since a newer gcc's objects need that gcc's library.
fn use_compiler(gxx: &Path, activation: &mut Activation) {
    let gcc = host::c_compiler_beside(gxx);
    for name in host::VARIABLES {
        activation.replace(name, if name == "CC" { &gcc } else { gxx });
    }
}
