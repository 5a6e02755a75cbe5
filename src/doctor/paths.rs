//! Ways to the toolkit that the shim can follow, and that a build without it can't.

use std::path::Path;

use super::finding::{Finding, Severity};
use super::{Activation, Machine};
use crate::advice::Remedy;
use crate::choose::find::{Candidate, Origin, named_by, on_path};
use crate::choose::installed::Installed;
use crate::cuda::Gpu;
use crate::sys::platform::NVCC;
use crate::sys::{Environment, text};
use crate::toolkit::variables;

pub fn check(machine: &Machine, environment: &Environment) -> Vec<Finding> {
    if machine.activation != Activation::Inactive {
        return Vec::new();
    }
    let mut findings = Vec::new();
    findings.extend(home_without_nvcc(machine, environment));
    findings.extend(variables::COMMANDS.into_iter().filter_map(|name| missing_command(name, environment)));
    findings.extend(link_on_path(environment));
    // A toolkit that the user named for the shim is not expected to be any build's own.
    if let Some(chosen) = machine.chosen().filter(|chosen| !chosen.origin.is_some_and(Origin::is_users_choice)) {
        findings.extend(cmakes_toolkit_is_worse(chosen, machine, environment));
        findings.extend(not_on_path(chosen, environment));
    }
    findings.into_iter().map(|finding| finding.fix(Remedy::RunAuto).fix(Remedy::Run)).collect()
}

/// PyTorch takes the first of these variables that is set, and never falls back to PATH.
fn home_without_nvcc(machine: &Machine, environment: &Environment) -> Option<Finding> {
    let (name, home) = variables::HOMES.into_iter().find_map(|name| Some((name, named_by(name, environment)?)))?;
    let nvcc = Path::new("bin").join(NVCC);
    if home.join(&nvcc).is_file() {
        return None;
    }
    let (severity, builds) = match machine.demands.pytorch {
        Some(_) => (Severity::Error, "PyTorch's builds"),
        None => (Severity::Warning, "builds that read it"),
    };
    let message = format!("{name} is {}, which holds no {}, so {builds} fail", text::of(home), text::of(nvcc));
    Some(Finding::new(severity, "home-has-no-nvcc", message))
}

fn missing_command(name: &str, environment: &Environment) -> Option<Finding> {
    let nvcc =
        named_by(name, environment).filter(|nvcc| matches!(Candidate::at(nvcc, environment), Candidate::Nothing))?;
    let message = format!("{name} names {}, which isn't there, so builds that read it fail", text::of(nvcc));
    Some(Finding::warning("home-has-no-nvcc", message))
}

/// PyTorch reads `CUDA_HOME`. CMake reads `CUDACXX` and then PATH, and most Makefiles only PATH.
fn cmakes_toolkit_is_worse(chosen: &Installed, machine: &Machine, environment: &Environment) -> Option<Finding> {
    let ways = [("CUDACXX", named_by("CUDACXX", environment)), ("PATH", on_path(environment).next())];
    ways.into_iter().find_map(|(way, nvcc)| {
        let Candidate::Compiler(compiler) = Candidate::at(&nvcc?, environment) else { return None };
        let other = &machine.toolkits.iter().find(|other| other.compiler.identity() == compiler.identity())?.toolkit;
        let (ours, origin) = (&chosen.toolkit, chosen.origin?);
        let is_lost = |gpu: &&Gpu| ours.supported.has(gpu.cubin()) && !other.supported.has(gpu.cubin());
        let facts = format!(
            "{origin} leads to CUDA {}, but CMake and others take CUDA {} from {way}",
            ours.release, other.release
        );
        match machine.gpus.iter().find(is_lost) {
            Some(gpu) => Some(Finding::error("toolkits-differ", format!("{facts}, which lacks GPU {gpu}"))),
            // A newer one is told of as shadowed.
            None => (other.release < ours.release).then(|| Finding::warning("toolkits-differ", facts)),
        }
    })
}

fn not_on_path(chosen: &Installed, environment: &Environment) -> Option<Finding> {
    on_path(environment).next().is_none().then(|| {
        let nvcc = text::of(&chosen.toolkit.nvcc);
        Finding::warning("not-on-path", format!("{nvcc} is not on PATH, so a build that calls plain `nvcc` fails"))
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
        Finding::error("nvcc-is-a-link", message)
    })
}
