//! Really compiles a tiny kernel, with each host compiler that a build may use and with nvcc's variables.

use super::arch_lists::compile_with_variables;
use super::{Examination, Finding, Id, Severity, log};
use crate::advice::Remedy;
use crate::cuda::KnownGpus;
use crate::diagnose::diagnose;
use crate::report::wording;
use crate::resolve::{Installed, install_visual_studio};
use crate::rewrite::nvcc::FLAG_VARIABLES;
use crate::rewrite::{self, Action, Facts, HostCompiler, Mode};
use crate::sys::{Environment, text};
use crate::toolkit::host::{self, HostChoice, HostCompilers, Trial};
use crate::toolkit::prefix::Prefix;

pub fn check(exam: &Examination, chosen: &Installed, environment: &Environment) -> Vec<Finding> {
    // The resolver has already found that no toolset will do.
    if !exam.machine.toolsets.is_empty() && !exam.machine.has_toolset_for(chosen.release()) {
        return Vec::new();
    }
    let compilers = HostCompilers { nvcc: chosen.compiler(), release: chosen.toolkit.release, environment };
    let choices = host::in_use(&chosen.toolkit, environment);
    let mut findings: Vec<Finding> = choices.iter().filter_map(|choice| fault_of(choice, &compilers, exam)).collect();
    findings.dedup();
    let message =
        format!("{} asks every compile for a target that this nvcc lacks", set_variables(environment).join(" or "));
    let bad_target = Finding::error(Id::FlagsUnsupported, message);
    let gpus = KnownGpus::as_detected(&exam.machine.gpus);
    let facts = Facts::new(&chosen.toolkit, Mode::Rewrite, &gpus);
    match compile_with_variables(&chosen.toolkit, environment).map(|request| rewrite::plan(&request, facts).action) {
        Some(Action::Rewrite(_)) if exam.is_shielded() => {}
        Some(Action::Rewrite(_)) => findings.push(bad_target.fix(Remedy::RunAuto).fix(Remedy::Run)),
        Some(Action::Refuse(_)) => findings.extend(unset_variables(environment).map(|unset| bad_target.fix(unset))),
        _ if findings.is_empty() => findings.extend(compile_as_a_build_would(&compilers, exam)),
        _ => {}
    }
    findings
}

fn fault_of(choice: &HostChoice, compilers: &HostCompilers<'_>, exam: &Examination) -> Option<Finding> {
    if let Some(finding) = not_installed(choice, compilers.environment) {
        return Some(finding);
    }
    let cuda = compilers.release;
    let from = choice.variable.map(|variable| format!(", from {variable}")).unwrap_or_default();
    let compiler = wording::host_compiler(choice.name.as_deref()) + &from;
    // A fault that says nothing of the host compiler shows again in the compile that follows.
    let (id, fault) = match compilers.trial(choice.name.as_deref(), choice.is_forced).ok()? {
        Trial::Works => return None,
        Trial::NeedsGlibcMend => {
            (Id::GlibcTooNew, format!("this glibc's maths declarations clash with the headers of CUDA {cuda}"))
        }
        Trial::Rejected(_) if choice.is_forced => {
            let message = format!("CUDA {cuda} fails with {compiler}, even with -allow-unsupported-compiler");
            let advice =
                format!("take -allow-unsupported-compiler out of nvcc's variables, and then: {}", Remedy::RunAuto);
            return Some(Finding::error(Id::HostCompiler, message).fix(advice));
        }
        Trial::Rejected(why) => match compilers.facts(choice.name.as_deref(), false).compiler {
            HostCompiler::ReplaceWith(working) => {
                let (why, working) = (gist(&why), text::of(working));
                (Id::HostCompiler, format!("CUDA {cuda} fails with {compiler} ({why}); {working} works"))
            }
            _ => {
                let why = gist(&why);
                let message =
                    format!("CUDA {cuda} fails with {compiler} ({why}), and with every other that is installed");
                let mut finding = Finding::error(Id::HostCompiler, message);
                finding.fixes.extend((!exam.catalogue.is_offline).then_some(Remedy::RunAuto));
                return Some(finding.fix(format!("{}, and then: {}", Remedy::install_gcc(cuda), Remedy::RunAuto)));
            }
        },
    };

    // The shim looks at host compilers only once an activation has seen one fail.
    let prefix = Prefix::at_cuda_home(compilers.environment);
    if exam.is_shielded() && prefix.is_some_and(|prefix| prefix.has_host_faults()) {
        return Some(
            Finding::new(Severity::Note, id.into(), format!("{fault}. The shim mends this")).fix(Remedy::RunAuto),
        );
    }
    let finding = Finding::error(id, fault).fix(Remedy::RunAuto);
    // PyTorch checks the compiler's version by itself, and only `--auto` gets past that.
    Some(if id == Id::HostCompiler && exam.machine.pytorch.is_some() { finding } else { finding.fix(Remedy::Run) })
}

/// The shim could give nvcc another compiler, but a build also runs the one in `CC` or `CXX` by itself.
fn not_installed(choice: &HostChoice, environment: &Environment) -> Option<Finding> {
    let variable = choice.variable.filter(|variable| host::VARIABLES.contains(variable))?;
    let name = choice.name.as_ref()?;
    (!environment.has_program(name)).then(|| {
        let message = format!("{variable} names {}, which is not installed", text::of(name));
        Finding::error(Id::HostCompiler, message).fix(Remedy::UnsetVariable(variable))
    })
}

/// nvcc's complaint without its place, and without its own advice, which ends in other errors.
fn gist(complaint: &str) -> &str {
    let words = complaint.split_once("#error -- ").map_or(complaint, |(_, words)| words);
    words.split_once(" The nvcc flag").map_or(words, |(words, _)| words)
}

fn compile_as_a_build_would(compilers: &HostCompilers<'_>, exam: &Examination) -> Option<Finding> {
    let output = match compilers.compile_with_users_flags() {
        Ok(output) if output.succeeded => return None,
        Ok(output) => output,
        Err(cause) => {
            let message = format!("a test compile did not finish: {cause}");
            return Some(
                Finding::warning(Id::CompileNotTried, message).fix("point TMPDIR at a folder with free space"),
            );
        }
    };
    let causes = diagnose(output.text().as_bytes())
        .map(|found| log::findings(&found, Default::default, Default::default))
        .unwrap_or_default();
    if let Some(cause) =
        causes.into_iter().find(|cause| ["no-msvc", "host-compiler"].contains(&cause.id) && cfg!(windows))
    {
        let fix =
            if exam.machine.toolsets.is_empty() { install_visual_studio(compilers.release) } else { Remedy::RunAuto };
        return Some(Finding { shim_mends: None, fixes: vec![fix], ..cause });
    }
    let finding = Finding::error(Id::CompileFails, format!("a tiny kernel fails to compile: {}", output.complaint()));
    Some(match unset_variables(compilers.environment).filter(|_| compilers.trial(None, false) == Ok(Trial::Works)) {
        Some(unset) => finding.fix(unset),
        None => finding.fix("install this toolkit again, or build with another: `nvcc-shim toolkit list` shows them"),
    })
}

fn set_variables(environment: &Environment) -> Vec<&'static str> {
    FLAG_VARIABLES.into_iter().filter(|name| environment.get(name).is_some()).collect()
}

fn unset_variables(environment: &Environment) -> Option<Remedy> {
    let steps = set_variables(environment).into_iter().map(Remedy::UnsetVariable);
    steps.reduce(|first, second| Remedy::Both(Box::new([first, second])))
}
