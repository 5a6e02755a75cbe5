//! The fixes for a toolkit that doesn't suit, and agreement between all the fixes on one screen.

use super::{Activation, Examination, Finding, Id, Severity, from_error};
use crate::advice::{Error, Remedy};
use crate::resolve::{Conflict, FoundBy, Need, Requirement, resolve};
use crate::rewrite::Mode;
use crate::variables;

/// Adds the way to the toolkit that `--auto` would take. Every finding gets the same way.
pub fn with_other_toolkit(mut finding: Finding, exam: &Examination) -> Finding {
    let Examination { machine, catalogue, .. } = exam;
    finding.message = finding.message.trim_end_matches('.').to_owned();
    // The fix may well be to leave the toolkit that the user named.
    let requirements: Vec<Requirement> =
        exam.requirements.iter().filter(|required| required.need != Need::BuildsOwn).cloned().collect();
    let Some(resolution) = resolve(machine, &requirements, catalogue).ok().filter(|found| !found.is_a_compromise())
    else {
        let conflict = Conflict::new(machine, &requirements, catalogue);
        finding.fixes.extend(conflict.ways_out(|build| exam.packages.install_pytorch(build)));
        return finding;
    };
    // The shim's rewrite is the best that can be had.
    if resolution.toolkit.installed().is_some_and(|toolkit| toolkit.found_by.is_some()) {
        return finding.fix(Remedy::RunAuto);
    }
    finding.message = format!("{}. --auto would {}", finding.message, resolution.toolkit.action());
    // That variable settles the toolkit, and only `--cuda` overrules it.
    let is_settled = machine.builds_own().is_some_and(|own| own.found_by == Some(FoundBy::Setting));
    finding.fix(if is_settled { Remedy::RunWithCuda(resolution.toolkit.releases()) } else { Remedy::RunAuto })
}

pub fn no_toolkit(error: Error, exam: &Examination) -> Finding {
    let auto_would_help = error.hints.contains(&Remedy::RunAuto);
    let finding = from_error(Id::NoToolkit, error);
    if auto_would_help { with_other_toolkit(Finding { fixes: Vec::new(), ..finding }, exam) } else { finding }
}

fn is_a_run(fix: &Remedy) -> bool {
    matches!(fix, Remedy::RunAuto | Remedy::RunWithCuda(_) | Remedy::Run | Remedy::RunWithNvcc { .. })
}

/// Plain `run` with the examined toolkit. Under `doctor --nvcc`, that isn't the toolkit that `run` would find.
fn plain_run(exam: &Examination) -> Remedy {
    let named = exam.machine.builds_own().filter(|chosen| chosen.found_by == Some(FoundBy::Flag));
    named.map_or(Remedy::Run, |named| named.toolkit.run_remedy())
}

pub fn make_agree(findings: &mut [Finding], exam: &Examination) {
    let errors = || findings.iter().filter(|finding| finding.severity == Severity::Error);
    let is_plain = |fix: &Remedy| matches!(fix, Remedy::Run | Remedy::RunWithNvcc { .. });
    // Plain `run` is offered only where it mends all that any `run` would.
    let plain_run_will_do = errors().all(|error| error.fixes.iter().any(is_plain) || !error.fixes.iter().any(is_a_run));
    let with_cuda =
        findings.iter().flat_map(|finding| &finding.fixes).find(|fix| matches!(fix, Remedy::RunWithCuda(_))).cloned();
    let auto_would_fail = exam.resolution().is_none_or(|resolution| resolution.is_a_compromise() && !exam.is_settled());
    let is_held_back = matches!(exam.settings.mode, Mode::Strict | Mode::Off);
    let unset_mode = Remedy::UnsetVariable(variables::MODE);

    for finding in findings {
        let mut fixes = Vec::new();
        for fix in std::mem::take(&mut finding.fixes) {
            let fix = match fix {
                Remedy::Run | Remedy::RunWithNvcc { .. } if !plain_run_will_do => continue,
                Remedy::Run if is_held_back && exam.activation == Activation::Active => unset_mode.clone(),
                Remedy::Run => plain_run(exam),
                Remedy::RunAuto if auto_would_fail && with_cuda.is_none() => continue,
                Remedy::RunAuto => with_cuda.clone().unwrap_or(Remedy::RunAuto),
                fix => fix,
            };
            fixes.push(if is_held_back && is_a_run(&fix) {
                Remedy::Both(Box::new([unset_mode.clone(), fix]))
            } else {
                fix
            });
        }
        if fixes.is_empty() {
            fixes.push("first mend the other errors, then run `nvcc-shim doctor` again".into());
        }
        fixes.sort_by_key(Remedy::replaces_pytorch);
        finding.fixes = fixes;
    }
}
