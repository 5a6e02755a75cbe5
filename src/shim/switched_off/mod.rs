//! Finds the source lines that a rewrite to a lower arch switches off.
//!
//! `nvcc --dryrun` gives the preprocessor's command for the arch that is built. That runs once as it is, and once
//! with the `__CUDA_ARCH__` that was asked for.

pub mod kernels;
mod lines;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use super::Decision;
use super::events::SourceLines;
use crate::cuda::{Arch, Suffix};
use crate::rewrite::nvcc::{Edited, Flag, Meaning, Request};
use crate::rewrite::{Addition, Reason};
use crate::sys::child::{self, Running};
use crate::sys::{Environment, quoted, text};
use crate::toolkit::Compiler;
use crate::toolkit::contents::root_of;

const DEADLINE: Duration = Duration::from_secs(60);
/// Each arch costs a pass of the preprocessor.
const MOST_ARCHS: usize = 2;
/// Parts of the paths of headers that the user can't change, and that choose their own code for each GPU.
const OTHER_PEOPLES: [&str; 7] = [
    "/torch/include/",
    "-packages/nvidia/",
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/sysroot/",
    "/nvcc-shim/toolkits/",
];
const ARCH_MACRO: &str = "-D__CUDA_ARCH__=";

/// A failure of the dry run or the preprocessor gives no lines, and never fails the compile.
pub fn find(decision: &Decision<'_>, edited: &Edited, nvcc: &Compiler, environment: &Environment) -> SourceLines {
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

    let mut environment = environment.clone();
    edited.variables.iter().for_each(|(name, value)| environment.set(name, value));
    let mut dry_run = nvcc.command(&environment);
    dry_run.arg("--dryrun").args(edited.arguments.iter().map(|argument| argument.text(decision.arguments())));
    let Ok(output) = child::output(&dry_run, DEADLINE) else { return found };
    let steps = Steps::read(&output.stderr);
    steps.variables.iter().for_each(|(name, value)| environment.set(name, text::os_string(value)));

    for (built, command) in &steps.preprocessing {
        let is_stand_in_for = |asked: &&Arch| {
            steps.preprocessing.iter().map(|(number, _)| *number).filter(|number| *number <= asked.number).max()
                == Some(*built)
        };
        let mut asked: Vec<Arch> = lowered.iter().filter(is_stand_in_for).copied().collect();
        asked.extend(added_below.filter(|lowest| *built < lowest.number));
        let lost =
            if asked.is_empty() { None } else { compare(command, &asked, root_of(nvcc.identity()), &environment) };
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

/// What a dry run says that nvcc would do.
#[derive(Default)]
struct Steps<'a> {
    variables: Vec<(&'a str, &'a [u8])>,
    /// For each source and arch: the arch's number, and the shell command up to its `-o`.
    preprocessing: Vec<(u16, &'a [u8])>,
}

impl<'a> Steps<'a> {
    fn read(dry_run: &'a [u8]) -> Self {
        let mut steps = Self::default();
        for step in dry_run.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"#$ ")) {
            for name in ["PATH", "LD_LIBRARY_PATH"] {
                let value = step.strip_prefix(name.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
                steps.variables.extend(value.map(|value| (name, value)));
            }
            steps.preprocessing.extend(Self::device_preprocessing(step));
        }
        steps
    }

    fn device_preprocessing(step: &[u8]) -> Option<(u16, &[u8])> {
        let text = text::of_bytes(step);
        let value = text.split_once(ARCH_MACRO).filter(|_| text.contains(" -E ") && text.contains(".cpp1.ii"))?.1;
        let number = value.split(' ').next()?.parse::<u16>().ok()? / 10;
        let output_option = step.windows(4).rposition(|part| part == b" -o ")?;
        Some((number, &step[..output_option]))
    }
}

fn compare(command: &[u8], asked: &[Arch], toolkit: &Path, environment: &Environment) -> Option<SourceLines> {
    let scratch = tempfile::tempdir().ok()?;
    let start = |(index, macros): (usize, String)| {
        let output = scratch.path().join(format!("{index}.ii"));
        // With `-dD`, a `#define` counts as a line too.
        let code = [command, format!(" -w -dD {macros} -o {}", quoted(&output)).as_bytes()].concat();
        Some((Running::start(environment.command("/bin/sh").arg("-c").arg(text::os_string(&code))).ok()?, output))
    };
    let passes: Vec<_> =
        [String::new()].into_iter().chain(asked.iter().map(macros_for)).enumerate().map(start).collect();

    let mut verdicts = BTreeMap::new();
    let mut is_the_users =
        |name: &[u8]| *verdicts.entry(name.to_vec()).or_insert_with(|| users_file(name, toolkit).is_some());
    let mut outputs = passes.into_iter().map(|pass| {
        let (running, output) = pass?;
        running.finish(DEADLINE).ok().filter(|finished| finished.succeeded)?;
        Some(lines::with_code(&fs::read(output).ok()?, &mut is_the_users))
    });
    let built = outputs.next()??;

    let mut lost = SourceLines::new();
    for (name, numbers) in outputs.flatten().flat_map(|wanted| lines::lost(&built, wanted)) {
        lost.entry(users_file(&name, toolkit)?).or_default().extend(numbers);
    }
    Some(lost)
}

/// The macros that a toolkit which has this arch would define.
fn macros_for(arch: &Arch) -> String {
    let number = arch.number;
    let family = format!("-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0");
    let specific = match arch.suffix {
        Suffix::Plain => String::new(),
        Suffix::Family => family,
        Suffix::Chip => format!("{family} -D__CUDA_ARCH_SPECIFIC__={number}0 -D__CUDA_ARCH_FEAT_SM{number}_ALL"),
    };
    format!("-U__CUDA_ARCH__ {ARCH_MACRO}{number}0 {specific}")
}

/// The file's full path. `None` for a header of the toolkit, the system or PyTorch.
fn users_file(name: &[u8], toolkit: &Path) -> Option<String> {
    let path = dunce::canonicalize(text::os_string(name)).ok()?;
    // A conda environment holds the user's packages as well as the toolkit.
    let theirs = [toolkit.join("include"), toolkit.join("targets"), "/usr/include".into()];
    let shown = text::of(&path);
    let is_theirs =
        theirs.iter().any(|folder| path.starts_with(folder)) || OTHER_PEOPLES.iter().any(|part| shown.contains(part));
    (!is_theirs).then_some(shown)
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
