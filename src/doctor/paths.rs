//! The ways by which builds find nvcc: whether they lead to the shim, and whether they work without it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Examination, Finding, Id, Severity};
use crate::advice::Remedy;
use crate::cuda::Gpu;
use crate::resolve::{FoundBy, Installed};
use crate::sys::platform::NVCC;
use crate::sys::{Environment, text};
use crate::toolkit::contents::{RUNTIME_HEADER, root_of};
use crate::toolkit::facts::candidate::{Candidate, named_by, on_path};
use crate::toolkit::facts::search_path;
use crate::toolkit::{build_variables, undo};

/// Whether builds would reach the shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    Active,
    /// The shim is set up, but some builds would go around it.
    Bypassed,
    Inactive,
}

pub fn activation(environment: &Environment) -> (Activation, Option<Finding>) {
    let identify = |path: PathBuf| (Candidate::at(&path, environment), path);
    let is_ours = |candidate: &Candidate| matches!(candidate, Candidate::Prefix(_) | Candidate::Shim);
    let on_path: Vec<_> =
        on_path(environment).map(identify).filter(|(candidate, _)| !matches!(candidate, Candidate::Cache)).collect();
    let named: Vec<_> =
        build_variables::all().filter_map(|name| Some((name, identify(named_by(name, environment)?)))).collect();
    let is_set_up =
        on_path.iter().chain(named.iter().map(|(_, identified)| identified)).any(|(candidate, _)| is_ours(candidate));
    if !is_set_up && !undo::is_active(environment) {
        return (Activation::Inactive, None);
    }

    let mut ways_around = Vec::new();
    match on_path.first() {
        Some((candidate, _)) if is_ours(candidate) => {}
        Some((_, nvcc)) => ways_around.push(format!("{} comes before it on PATH", text::of(nvcc))),
        None => ways_around.push("it is not on PATH".to_owned()),
    }
    let around = named.iter().filter(|(_, (candidate, _))| matches!(candidate, Candidate::Compiler(_)));
    ways_around.extend(around.map(|(name, (_, path))| format!("{name} leads to {}", text::of(path))));
    if ways_around.is_empty() {
        return (Activation::Active, None);
    }
    let finding =
        Finding::warning(Id::ShimBypassed, format!("builds can bypass the shim: {}", ways_around.join(", and ")));
    (Activation::Bypassed, Some(finding.fix(Remedy::Activate).fix(Remedy::Run)))
}

/// The ways to the toolkit that the shim can follow, and that a build without it can't.
pub fn check(exam: &Examination, environment: &Environment) -> Vec<Finding> {
    if exam.activation != Activation::Inactive {
        return Vec::new();
    }
    let mut findings = Vec::new();
    findings.extend(home_without_nvcc(exam, environment));
    findings.extend(build_variables::COMMANDS.into_iter().filter_map(|name| missing_command(name, environment)));
    findings.extend(link_on_path(environment));
    // A toolkit that the user named for the shim is not expected to be any build's own.
    if let Some(chosen) =
        exam.machine.builds_own().filter(|chosen| !chosen.found_by.is_some_and(FoundBy::is_users_choice))
    {
        findings.extend(cmakes_toolkit_is_worse(chosen, exam, environment));
        findings.extend(not_on_path(chosen, environment));
    }
    findings.into_iter().map(|finding| finding.fix(Remedy::RunAuto).fix(Remedy::Run)).collect()
}

/// PyTorch takes the first of these variables that is set, and never falls back to PATH.
fn home_without_nvcc(exam: &Examination, environment: &Environment) -> Option<Finding> {
    let (name, home) =
        build_variables::HOMES.into_iter().find_map(|name| Some((name, named_by(name, environment)?)))?;
    let nvcc = Path::new("bin").join(NVCC);
    if home.join(&nvcc).is_file() {
        return None;
    }
    let (severity, builds) = match exam.machine.pytorch {
        Some(_) => (Severity::Error, "PyTorch's builds"),
        None => (Severity::Warning, "builds that read it"),
    };
    let message = format!("{name} is {}, which holds no {}, so {builds} fail", text::of(home), text::of(nvcc));
    Some(Finding::new(severity, Id::HomeHasNoNvcc.into(), message))
}

/// nvcc finds the runtime's headers by itself, but PyTorch gives the host compiler only the toolkit's `include`.
pub fn headers_hidden_from_pytorch(exam: &Examination, own: &Installed, environment: &Environment) -> Option<Finding> {
    let is_in_home = root_of(own.compiler().identity()).join("include").join(RUNTIME_HEADER).is_file();
    let is_hidden =
        own.headers.is_some() && !is_in_home && search_path::folder_with(RUNTIME_HEADER, environment).is_none();
    let message = format!("this toolkit keeps {RUNTIME_HEADER} where PyTorch doesn't look for it");
    (exam.machine.pytorch.is_some() && is_hidden)
        .then(|| Finding::error(Id::MissingHeader, message).fix(Remedy::RunAuto).fix(Remedy::Run))
}

fn missing_command(name: &str, environment: &Environment) -> Option<Finding> {
    let nvcc =
        named_by(name, environment).filter(|nvcc| matches!(Candidate::at(nvcc, environment), Candidate::Nothing))?;
    let message = format!("{name} names {}, which isn't there, so builds that read it fail", text::of(nvcc));
    Some(Finding::warning(Id::HomeHasNoNvcc, message))
}

/// PyTorch reads `CUDA_HOME`. CMake reads `CUDACXX` and then PATH, and most Makefiles only PATH.
fn cmakes_toolkit_is_worse(chosen: &Installed, exam: &Examination, environment: &Environment) -> Option<Finding> {
    let ways = [("CUDACXX", named_by("CUDACXX", environment)), ("PATH", on_path(environment).next())];
    ways.into_iter().find_map(|(way, nvcc)| {
        let Candidate::Compiler(compiler) = Candidate::at(&nvcc?, environment) else { return None };
        let other =
            &exam.machine.toolkits.iter().find(|other| other.compiler().identity() == compiler.identity())?.toolkit;
        let (ours, found_by) = (&chosen.toolkit, chosen.found_by?);
        let is_lost = |gpu: &&Gpu| ours.supported.has(gpu.cubin()) && !other.supported.has(gpu.cubin());
        let facts = format!(
            "{found_by} leads to CUDA {}, but CMake and others take CUDA {} from {way}",
            ours.release, other.release
        );
        match exam.machine.gpus.iter().find(is_lost) {
            Some(gpu) => Some(Finding::error(Id::ToolkitsDiffer, format!("{facts}, which lacks GPU {gpu}"))),
            // `toolkit::shadowed` tells of a newer toolkit.
            None => (other.release < ours.release).then(|| Finding::warning(Id::ToolkitsDiffer, facts)),
        }
    })
}

fn not_on_path(chosen: &Installed, environment: &Environment) -> Option<Finding> {
    on_path(environment).next().is_none().then(|| {
        let nvcc = text::of(&chosen.toolkit.nvcc);
        Finding::warning(Id::NotOnPath, format!("{nvcc} is not on PATH, so a build that calls plain `nvcc` fails"))
    })
}

/// nvcc looks for the rest of its toolkit beside the path that it was called by.
fn link_on_path(environment: &Environment) -> Option<Finding> {
    let link = on_path(environment).next().filter(|nvcc| nvcc.is_symlink())?;
    let Candidate::Compiler(compiler) = Candidate::at(&link, environment) else { return None };
    let is_nvcc_itself = compiler.program.as_ref() == Some(&compiler.path);
    (is_nvcc_itself && !link.with_file_name("nvcc.profile").is_file()).then(|| {
        let (link, real) = (text::of(&link), text::of(&compiler.path));
        let message = format!("{link} is a link to {real}, and through a link nvcc can't find its headers and tools");
        Finding::error(Id::NvccIsALink, message)
    })
}
