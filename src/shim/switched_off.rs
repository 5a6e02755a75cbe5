//! Finds the source lines that a rewrite to a lower arch switches off.
//!
//! `nvcc --dryrun` gives the preprocessor's command for the arch that is built. That runs once as it is, and once
//! with the `__CUDA_ARCH__` that was asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::events::SourceLines;
use super::preprocessor::{Marker, Pass, macros_for, users_file};
use super::{Decision, NvccCall};
use crate::cuda::Arch;
use crate::rewrite::nvcc::{Edited, Flag, Meaning, Request};
use crate::rewrite::{Addition, Reason};
use crate::sys::text;
use crate::toolkit::Compiler;

/// Each arch costs a pass of the preprocessor.
const MOST_ARCHS: usize = 2;

/// A failure of the dry run or the preprocessor gives no lines, and never fails the compile.
pub fn find(decision: &Decision<'_>, edited: &Edited, call: &NvccCall<'_>) -> SourceLines {
    let mut found = SourceLines::new();
    let Some(request) = decision.request() else { return found };
    let (lowered, added_below) = (lowered_archs(decision, request), added_below(decision));
    // A source that is a pipe can be read only once.
    let has_plain_sources = request.sources.iter().all(|source| Path::new(&text::os_string(source)).is_file());
    if cfg!(windows)
        || (lowered.is_empty() && added_below.is_none())
        || !request.compiles_cuda_source()
        || request.only_preprocesses
        || !has_plain_sources
    {
        return found;
    }

    let mut environment = call.environment.clone();
    edited.variables.iter().for_each(|(name, value)| environment.set(name, value));
    let passes = Pass::all_of(call.compiler, &edited.words(decision.arguments()), &environment);
    for (built, pass) in passes.iter().filter_map(|pass| Some((pass.arch()?, pass))) {
        let is_stand_in_for = |asked: &&Arch| {
            passes.iter().filter_map(Pass::arch).filter(|number| *number <= asked.number).max() == Some(built)
        };
        let mut asked: Vec<Arch> = lowered.iter().filter(is_stand_in_for).copied().collect();
        asked.extend(added_below.filter(|lowest| built < lowest.number));
        let lost = if asked.is_empty() { None } else { compare(pass, &asked, call.compiler) };
        tracing::debug!(built, ?asked, ?lost, "compared what the preprocessor keeps");
        for (file, numbers) in lost.into_iter().flatten() {
            found.entry(file).or_default().extend(numbers);
        }
    }
    found
}

/// The virtual archs that were asked for and are not built, those of the known GPUs first.
fn lowered_archs(decision: &Decision<'_>, request: &Request) -> Vec<Arch> {
    // With `arch=compute_80,code=sm_120`, the source would have seen 800 anyway.
    let source_would_see = |arch: &Arch| {
        request.flags.iter().any(|flag| match flag {
            Flag::Gencode { arch: name, .. } | Flag::Arch(name) => match name.meaning {
                Meaning::Target { target, .. } => target.arch.number == arch.number,
                meaning => matches!(meaning, Meaning::Native(_)),
            },
            Flag::Code(_) | Flag::Malformed => false,
        })
    };
    let lowering =
        decision.plan.target_changes().filter(|change| matches!(change.reason, Reason::TooNew | Reason::Portable));
    let archs: BTreeSet<Arch> =
        lowering.filter_map(|change| Some(change.from.target()?.arch)).filter(source_would_see).collect();
    let mut archs: Vec<Arch> = archs.into_iter().rev().collect();
    archs.sort_by_key(|arch| !decision.facts.gpus.at_hand().iter().any(|gpu| gpu.0 == arch.number));
    archs.truncate(MOST_ARCHS);
    archs
}

/// The lowest arch that the source was written for, where a lower one was added for a known GPU.
fn added_below(decision: &Decision<'_>) -> Option<Arch> {
    let lowest = decision.plan.asked.iter().map(|target| target.arch).filter(|arch| arch.is_plain()).min();
    lowest.filter(|_| decision.plan.addition == Some(Addition::LowerArch))
}

fn compare(pass: &Pass, asked: &[Arch], nvcc: &Compiler) -> Option<SourceLines> {
    // With `-dD`, a `#define` counts as a line too.
    let start = |macros: Vec<String>| pass.start(macros.into_iter().chain(["-dD".to_owned()]));
    let running: Vec<_> = [Vec::new()].into_iter().chain(asked.iter().map(macros_for)).map(start).collect();

    let mut verdicts = BTreeMap::new();
    let mut is_the_users =
        |name: &Path| *verdicts.entry(name.to_owned()).or_insert_with(|| users_file(name, nvcc).is_some());
    let mut outputs = running
        .into_iter()
        .map(|running| Some(with_code(&running?.finish().filter(|output| output.succeeded)?.text, &mut is_the_users)));
    let built = outputs.next()??;

    let mut found = SourceLines::new();
    for (name, numbers) in outputs.flatten().flat_map(|wanted| lost(&built, wanted)) {
        found.entry(users_file(&name, nvcc)?).or_default().extend(numbers);
    }
    Some(found)
}

/// Formats a file's lines like `op.cu:3-5, 9`.
pub fn places(file: &str, numbers: &BTreeSet<u32>, most_stretches: usize) -> String {
    let numbers: Vec<u32> = numbers.iter().copied().collect();
    let stretch = |stretch: &[u32]| match stretch {
        [first, .., last] => format!("{first}-{last}"),
        _ => text::list(stretch, ""),
    };
    let mut stretches: Vec<String> = numbers.chunk_by(|line, next| line + 1 == *next).map(stretch).collect();
    if stretches.len() > most_stretches {
        stretches.splice(most_stretches.., ["...".to_owned()]);
    }
    format!("{file}:{}", stretches.join(", "))
}

/// Line numbers, by the file's name as the preprocessor gives it.
type Lines = BTreeMap<PathBuf, BTreeSet<u32>>;

/// The lines that have code in `wanted` and none in `built`. A line that merely differs only prints the macro.
fn lost(built: &Lines, wanted: Lines) -> Lines {
    let only_in_wanted = |(file, mut numbers): (PathBuf, BTreeSet<u32>)| {
        numbers.retain(|number| !built.get(&file).is_some_and(|kept| kept.contains(number)));
        (!numbers.is_empty()).then_some((file, numbers))
    };
    wanted.into_iter().filter_map(only_in_wanted).collect()
}

fn with_code(preprocessed: &[u8], mut is_of_interest: impl FnMut(&Path) -> bool) -> Lines {
    let mut lines = Lines::new();
    let (mut file, mut number) = (None, 0);
    for line in preprocessed.split(|byte| *byte == b'\n') {
        if let Some(Marker { number: next, file: name, .. }) = Marker::read(line) {
            file = is_of_interest(&name).then_some(name);
            number = next;
            continue;
        }
        if let Some(file) = file.as_ref().filter(|_| !line.trim_ascii().is_empty()) {
            lines.entry(file.clone()).or_default().insert(number);
        }
        number = number.saturating_add(1);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_is_gone_is_lost() {
        let read = |text: &str| with_code(text.as_bytes(), |name| name != "system.h");
        let built = read("# 1 \"a \\\"b.cu\"\nint arch = 900;\n\n\n\nold();\n");
        let wanted =
            read("# 1 \"a \\\"b.cu\"\nint arch = 1200;\n# 1 \"system.h\" 1 3\nx;\n# 3 \"a \\\"b.cu\" 2\nnew();\n");
        assert_eq!(lost(&built, wanted), Lines::from([("a \"b.cu".into(), BTreeSet::from([3]))]));
    }
}
