//! The last lines of a run: what the compiles have reported, each thing once, and then the result.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use super::stale::{Results, in_short};
use super::{Session, loading};
use crate::advice::{Remedy, Severity};
use crate::build::{Attempt, Fault, Purpose};
use crate::cuda::Gpu;
use crate::diagnose::Match;
use crate::report::summary::tally;
use crate::report::{self, Remark};
use crate::resolve::Lesson;
use crate::shim::events::{Call, SourceLines};
use crate::shim::switched_off::places;
use crate::sys::text;
use crate::toolkit::activate::Activation;
use crate::{settings, variables};

const MOST_KINDS: usize = 12;
const MOST_FILES: usize = 8;
const MOST_STRETCHES: usize = 6;
/// A shorter build is not worth a word on `--prune`.
const LONG_BUILD: Duration = Duration::from_secs(60);

/// An attempt, with what it has shown.
pub struct Reviewed {
    pub attempt: Attempt,
    /// `None` for an attempt without the shim.
    pub activation: Option<Activation>,
    pub results: Results,
    /// The files that were set aside, and that the attempt did not make again.
    pub returned: Vec<PathBuf>,
}

/// A note is printed once in a run, and not at all if the last run had it too.
pub struct Notes {
    of_last_run: BTreeSet<u64>,
    pub of_this_run: BTreeSet<u64>,
}

impl Notes {
    pub fn after(of_last_run: BTreeSet<u64>) -> Self {
        Self { of_last_run, of_this_run: BTreeSet::new() }
    }

    pub fn is_new(&mut self, note: &str) -> bool {
        let digest = text::digest(note);
        self.of_this_run.insert(digest) && !self.of_last_run.contains(&digest)
    }
}

/// What the attempts of a run have shown together.
#[derive(Default)]
pub struct Outlook {
    /// The user's own command has passed, whatever became of our rebuild of what it installed.
    pub has_passed: bool,
    /// The first attempt's error, if there were more.
    pub first_error: Option<String>,
    /// The error of an attempt that was shown the named GPUs, where the next one was not.
    pub error_with_named_gpus: Option<String>,
    /// What the last attempt's failure asks for, whether or not it can be had.
    pub asked_for: Vec<Lesson>,
    /// What the next run will do, where this one may not repeat the command.
    pub next_run: Option<String>,
    pub needs_cleaning: bool,
    /// It is set where no toolkit could be had.
    pub way_to_a_toolkit: Option<Remedy>,
    /// The objects of an earlier build that a setting for all files can't reach, and whether each has CUDA in it.
    pub out_of_reach: Vec<(PathBuf, bool)>,
}

pub fn tell(last: &Reviewed, outlook: &Outlook, notes: &mut Notes, session: &Session<'_>) {
    let Reviewed { attempt, activation: Some(activation), .. } = last else {
        return report::conclude(&without_the_shim(&last.attempt, outlook, session));
    };
    let mut lines = remarks(attempt, notes);
    lines.extend(switched_off(attempt));
    let ways_around = session.build.ways_around(attempt, activation);
    let is_in_doubt = !ways_around.is_empty() || attempt.remarks.iter().any(|remark| remark.severity != Severity::Note);
    lines.extend(ways_around);
    if session.build.purpose == Purpose::Asks {
        // Its exit code is its answer, and no result of a build.
    } else if attempt.ended.has_passed() || outlook.has_passed {
        let saving = what_pruning_would_save(
            &attempt.calls,
            attempt.start.elapsed().unwrap_or_default(),
            session.gpus.at_hand(),
        );
        lines.extend(saving.filter(|_| notes.is_new("--prune")));
        // A script without `set -e` goes on after an nvcc that isn't there.
        let unreached = attempt.calls.is_empty().then(|| session.build.how_to_replace_a_scripts_nvcc()).flatten();
        lines.extend(unreached.map(|advice| format!("warning: the script never called the shim: {advice}")));
        let may_have_built = !attempt.calls.is_empty() || session.build.tool.name() == "cargo";
        let loading = may_have_built.then(|| loading::advice(activation, session)).flatten();
        lines.extend(loading.filter(|line| notes.is_new(line)));
        lines.extend(success(last, activation, outlook, is_in_doubt, session).filter(|_| session.is_auto()));
    } else if attempt.has_failed() {
        let may_have_run = attempt.output.is_empty() && attempt.failures.is_empty();
        lines.extend(may_have_run.then(|| loading::advice(activation, session)).flatten());
        lines.extend(failure(attempt, outlook, session));
    }
    report::conclude(&lines);
}

fn without_the_shim(attempt: &Attempt, outlook: &Outlook, session: &Session<'_>) -> Vec<String> {
    let subject = subject(attempt, session);
    if !session.is_auto() || session.build.purpose == Purpose::Asks {
        Vec::new()
    } else if attempt.has_failed() {
        failure(attempt, outlook, session)
    } else if attempt.ended.has_passed() && attempt.has_called_nvcc() {
        let rebuild = session.command_to_rebuild();
        vec![format!("{subject} passed, but it called nvcc without the shim. To be sure that it runs here: {rebuild}")]
    } else if attempt.ended.has_passed() && session.build.purpose != Purpose::Unknown && !session.settings.quiet {
        vec![format!("{subject} passed; {}", why_without_the_shim(session))]
    } else {
        Vec::new()
    }
}

fn why_without_the_shim(session: &Session<'_>) -> &'static str {
    match session.needs_no_toolkit() {
        true => "the project shows no CUDA, so it ran without the shim",
        false => "no CUDA toolkit could be had, so it ran without the shim",
    }
}

/// A command that cleans or tests is called a build only where we have seen it compile.
fn subject(attempt: &Attempt, session: &Session<'_>) -> &'static str {
    let has_compiled = if attempt.has_failed() { !attempt.failures.is_empty() } else { !attempt.made.is_empty() };
    match session.build.purpose {
        _ if !session.is_auto() => "the command",
        Purpose::Configures => "the configure step",
        Purpose::Builds => "the build",
        Purpose::Unknown if !attempt.calls.is_empty() || !attempt.python.folders.is_empty() => "the build",
        _ if has_compiled => "the build",
        _ => "the command",
    }
}

/// The worst kinds come first, so that what is cut for room is harmless.
fn remarks(attempt: &Attempt, notes: &mut Notes) -> Vec<String> {
    let mends = attempt.mends.iter().map(|mend| Remark { severity: Severity::Note, text: mend.in_words() });
    let mut texts = BTreeMap::<Severity, Vec<String>>::new();
    for Remark { severity, text } in attempt.remarks.iter().cloned().chain(mends) {
        texts.entry(severity).or_default().push(text);
    }
    let mut kinds = Vec::new();
    for (severity, tally) in
        texts.into_iter().flat_map(|(severity, all)| tally(all).into_iter().map(move |it| (severity, it)))
    {
        let (first, rest) = tally.what.split_once('\n').unwrap_or((&tally.what, ""));
        let label = match severity {
            // The compile has printed its own refusal, unless the build hid that.
            Severity::Error if attempt.has_printed(|line| line.contains(first)) => continue,
            Severity::Error => "refused: ",
            Severity::Note if !notes.is_new(first) => continue,
            _ => "",
        };
        let times = if tally.count > 1 { format!(" ({} times)", tally.count) } else { String::new() };
        let details = rest.lines().map(|line| format!("  {line}"));
        kinds.push([format!("{label}{first}{times}")].into_iter().chain(details).collect::<Vec<_>>());
    }
    if kinds.len() > MOST_KINDS {
        let more = kinds.split_off(MOST_KINDS).len();
        kinds.push(vec![format!("and {more} more kinds, which `nvcc-shim log --summary` shows")]);
    }
    kinds.concat()
}

fn switched_off(attempt: &Attempt) -> Vec<String> {
    let mut files = SourceLines::new();
    for (file, numbers) in attempt.calls.iter().flat_map(|call| &call.switched_off) {
        files.entry(file.clone()).or_default().extend(numbers);
    }
    let heading = "warning: a rewrite switched off these lines; host code that counts on them may give wrong answers:";
    let mut lines: Vec<String> = (!files.is_empty()).then(|| heading.to_owned()).into_iter().collect();
    lines.extend(
        files.iter().take(MOST_FILES).map(|(file, numbers)| format!("  {}", places(file, numbers, MOST_STRETCHES))),
    );
    if files.len() > MOST_FILES {
        lines.push(format!("  and lines in {} more files, which `nvcc-shim explain` shows", files.len() - MOST_FILES));
    }
    lines
}

fn what_pruning_would_save(calls: &[Call], time: Duration, gpus: &[Gpu]) -> Option<String> {
    let compiles = calls.iter().filter_map(|call| call.prunable);
    let (built, left_out) = compiles.fold((0, 0), |sums, compile| (sums.0 + compile.built, sums.1 + compile.left_out));
    (time >= LONG_BUILD && left_out > 0).then(|| {
        let gpus = Gpu::in_words(gpus);
        format!(
            "{left_out} of the {built} targets that were compiled are of no use to {gpus}; --prune leaves those out"
        )
    })
}

/// `None` for a command that built nothing, as far as we know.
fn success(
    last: &Reviewed,
    activation: &Activation,
    outlook: &Outlook,
    is_in_doubt: bool,
    session: &Session<'_>,
) -> Option<String> {
    let Reviewed { attempt, results, .. } = last;
    let mut of_tool = session.build.tool.faults();
    of_tool
        .extend(left_its_cuda_out(last, outlook, session).or_else(|| session.build.lost_import(attempt, activation)));
    let faults: Vec<&Fault> = results.faults.iter().chain(&of_tool).collect();
    let mut line = format!("{} passed", subject(attempt, session));
    if !faults.is_empty() {
        line += &format!(", but {}", text::list(faults.iter().map(|fault| &fault.what), "; and "));
        if faults.iter().any(|fault| fault.is_mended_by_rebuild) && outlook.next_run.is_none() {
            line += &format!(". To build that again: {}", session.command_to_rebuild());
        }
    } else if !attempt.made.is_empty() || results.has_gpu_code {
        line.extend((!attempt.made.is_empty()).then(|| format!(" using CUDA {}", activation.toolkit.release)));
        let gpus = Gpu::in_words(session.gpus.at_hand());
        line += &match session.build.purpose {
            Purpose::Configures => String::new(),
            _ if is_in_doubt => ", with the warnings above".to_owned(),
            _ if session.gpus.at_hand().is_empty() => "; no GPU is known, so name yours in NVCC_SHIM_GPUS".to_owned(),
            _ if session.prunes() => format!(", and is pruned to run only on {gpus}"),
            _ => format!(", and will run on {gpus}"),
        };
    } else if session.build.purpose == Purpose::Unknown && outlook.next_run.is_none() {
        return None;
    }
    line.extend(next_run(outlook, session).map(|next| format!("; {next}")));
    (!session.settings.quiet || !faults.is_empty() || outlook.next_run.is_some()).then_some(line)
}

/// Many a `setup.py` builds for the CPU alone where it sees no GPU, and doesn't say so.
fn left_its_cuda_out(last: &Reviewed, outlook: &Outlook, session: &Session<'_>) -> Option<Fault> {
    let was_built_before = last.results.has_gpu_code && outlook.error_with_named_gpus.is_none();
    let source = (!was_built_before).then(|| session.build.uncompiled_cuda(&last.attempt))??;
    let mut what = format!("it compiled none of the project's .cu files, such as {}", text::of(source));
    if let Some(error) = &outlook.error_with_named_gpus {
        what += &format!("; with the named GPUs in sight it had failed with: {error}");
    } else if session.gpus.at_hand().is_empty() {
        what += "; no GPU is known, so name yours in NVCC_SHIM_GPUS";
    }
    Some(Fault { what, is_mended_by_rebuild: false })
}

fn next_run(outlook: &Outlook, session: &Session<'_>) -> Option<String> {
    outlook.next_run.as_ref().map(|change| match outlook.needs_cleaning {
        true => format!("a new build will {change}: {}", session.command_to_rebuild()),
        false => format!("run the same command again, which will {change}"),
    })
}

/// The cause or else the first error, and one fix.
fn failure(attempt: &Attempt, outlook: &Outlook, session: &Session<'_>) -> Vec<String> {
    let (diagnosis, error) = (attempt.diagnosis(), attempt.first_error());
    let mut findings = session.findings(diagnosis).into_iter().zip(&diagnosis.causes);
    // An option of nvcc's can't mend a build that has no nvcc.
    let is_of_use = |found: &Match| attempt.has_the_shim || !found.lessons().any(|it| it.is_an_option_of_nvcc());
    let finding = findings.find(|(_, found)| !found.cause.names_no_cause() && is_of_use(found)).map(|(it, _)| it);
    let subject = subject(attempt, session);

    let mut lines = match (&finding, &error) {
        (Some(finding), _) => vec![format!("{subject} failed because {}", finding.message)],
        (None, Some(error)) => vec![format!("{subject} failed: {error}")],
        (None, None) if !attempt.has_the_shim => vec![format!("{subject} failed; {}", why_without_the_shim(session))],
        (None, None) if attempt.calls.is_empty() => {
            vec![format!(
                "{subject} failed, and never called the shim: it stopped before any compile, or used another nvcc"
            )]
        }
        (None, None) if session.is_auto() => vec![format!("{subject} failed, though none of its compiles did")],
        (None, None) => Vec::new(),
    };
    lines.extend(error.as_ref().filter(|_| finding.is_some()).map(|error| format!("  first error: {error}")));
    if let Some(mend) = attempt.failures.iter().find_map(|failure| failure.tried.first()) {
        lines.push(format!("  that is what is left after {}", mend.action()));
    }
    if let Some(first) = outlook.first_error.as_ref().filter(|first| Some(*first) != error.as_ref()) {
        lines.push(format!("  the first attempt had failed with: {first}"));
    }
    let mut trials = attempt.failures.iter().map(|failure| &failure.trials);
    let in_vain = trials.clone().filter(|it| !it.tried.is_empty());
    lines.extend(in_vain.map(|it| format!("  it fails too with {}", it.tried.join(", "))));
    let (ruled_out, way_out) = trials.find_map(|it| it.ruled_out.clone()).unzip();
    lines.extend(ruled_out.map(|toolkit| format!("  {toolkit}")));
    let known_fix = finding.into_iter().flat_map(|finding| finding.fixes).find_map(|fix| fitted(fix, session));
    let fix = next_run(outlook, session)
        .or(way_out)
        .or_else(|| make_way_for_a_setting(outlook, session))
        .or_else(|| change_a_hard_coded_nvcc(attempt, outlook, session))
        .or(known_fix
            .or_else(|| outlook.way_to_a_toolkit.clone().filter(|_| !session.needs_no_toolkit()))
            .map(|fix| fix.for_command(&session.build.as_typed())));
    lines.extend(fix.map(|fix| format!("  fix: {fix}")));
    lines
}

/// `None` for a fix that is of no use after this very command.
fn fitted(fix: Remedy, session: &Session<'_>) -> Option<Remedy> {
    let is_offline = session.is_auto() && session.catalogue().is_offline;
    match fix {
        Remedy::Run => None,
        Remedy::RunAuto if session.is_auto() => None,
        Remedy::RunWithCuda(releases) if is_offline && session.has_installed(releases) => Some(fix),
        Remedy::RunWithCuda(_) | Remedy::RunWithLibraries { .. } if is_offline => {
            let allowed = [Remedy::UnsetVariable(variables::OFFLINE), fix.clone()];
            let fix = if settings::is_offline(session.environment) { Remedy::Both(Box::new(allowed)) } else { fix };
            Some(format!("where there is a network: {fix}").into())
        }
        // `--auto` has already asked every source for the library, unless an option kept it from that.
        Remedy::RunWithLibraries { cuda: None, .. }
            if session.is_auto() && session.options.libraries.as_deref() != Some(&[]) =>
        {
            None
        }
        Remedy::SetVariable { name, .. } if name == "MAX_JOBS" && session.build.tool.builds_only_its_project() => None,
        // Only variables reach a pip or a uv that the command starts. pip reads its own the wrong way round.
        Remedy::WithoutBuildIsolation if !["pip", "uv"].contains(&session.build.tool.name()) => {
            let variables = [Remedy::set("PIP_NO_BUILD_ISOLATION", "0"), Remedy::set("UV_NO_BUILD_ISOLATION", "1")];
            Some(Remedy::Both(Box::new(variables)))
        }
        fix => Some(fix),
    }
}

fn make_way_for_a_setting(outlook: &Outlook, session: &Session<'_>) -> Option<String> {
    let setting = outlook.asked_for.iter().find(|lesson| lesson.is_a_shared_setting())?.action();
    let objects: Vec<_> = outlook.out_of_reach.iter().map(|(path, _)| path.as_path()).collect();
    let how = if outlook.out_of_reach.iter().all(|(_, has_cuda)| *has_cuda) {
        format!("build that again: {}", session.command_to_rebuild())
    } else {
        "clean the build, as with `make clean`, and run the same command again".to_owned()
    };
    (!objects.is_empty())
        .then(|| format!("{setting} must hold for every file, and an earlier build made {}; {how}", in_short(&objects)))
}

fn change_a_hard_coded_nvcc(attempt: &Attempt, outlook: &Outlook, session: &Session<'_>) -> Option<String> {
    match outlook.asked_for.iter().find_map(Lesson::hard_coded_nvcc) {
        Some(nvcc) => session.build.how_to_replace(nvcc),
        // A script keeps its own streams, so its error is not known.
        None if attempt.output.is_empty() && attempt.made.is_empty() => session.build.how_to_replace_a_scripts_nvcc(),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shim::events::Prunable;

    #[test]
    fn only_a_long_build_is_told_what_pruning_would_save() {
        let calls = [Call { prunable: Some(Prunable { built: 3, left_out: 2 }), ..Call::default() }];
        let told = |seconds| what_pruning_would_save(&calls, Duration::from_secs(seconds), &[Gpu(86)]);
        assert!(
            told(60).unwrap().starts_with("2 of the 3 targets that were compiled are of no use to GPU 8.6; --prune")
        );
        assert_eq!(told(59), None);
    }
}
