//! The fixes for a toolkit that doesn't suit, and agreement between all the fixes on one screen.

use super::{Activation, Finding, Machine, Severity, from_error};
use crate::advice::{Error, Remedy};
use crate::choose::choice::{Choice, Download};
use crate::choose::find::Origin;
use crate::choose::ways_out;
use crate::mend::Mode;
use crate::settings::{MODE_VARIABLE, NVCC_VARIABLE};
use crate::sys::{quoted, text};

/// Adds the way to the toolkit that `--auto` would take. Every finding gets the same one.
pub fn with_other_toolkit(mut finding: Finding, machine: &Machine) -> Finding {
    let Machine { demands, toolkits, python, .. } = machine;
    finding.message = finding.message.trim_end_matches('.').to_owned();
    let (what, range) = match demands.choose(toolkits, machine.may_download) {
        Some(Choice::Download(download)) => (format!("fetch {download}"), download.range()),
        Some(Choice::Installed(other) | Choice::Rewriting(other)) if other.origin.is_none() => {
            let release = other.toolkit.release;
            (format!("take CUDA {release} at {}", text::of(&other.toolkit.nvcc)), release.to_string())
        }
        // The shim's rewrite is the best that can be had.
        Some(_) => return finding.fix(Remedy::RunAuto),
        None => {
            match demands.download(toolkits) {
                Some(download) => finding.fixes.push(get_by_hand(download)),
                None => finding.fixes.extend(ways_out(demands, toolkits, python.as_deref())),
            }
            return finding;
        }
    };
    finding.message = format!("{}. --auto would {what}", finding.message);
    // That variable settles the toolkit, and only `--cuda` overrules it.
    let is_settled = machine.chosen().is_some_and(|chosen| chosen.origin == Some(Origin::Variable(NVCC_VARIABLE)));
    finding.fix(if is_settled { Remedy::RunWithCuda(range) } else { Remedy::RunAuto })
}

/// For a toolkit that `--auto` would fetch if it could.
fn get_by_hand(download: Download) -> Remedy {
    let first_step = if cfg!(windows) {
        format!("install {download} with NVIDIA's installer")
    } else {
        format!("where there is a network, run `nvcc-shim toolkit install {}`", quoted(download.range()))
    };
    Remedy::Advice(format!("{first_step}, and then: {}", Remedy::RunAuto))
}

pub fn no_toolkit(error: Error, machine: &Machine) -> Finding {
    let auto_would_help = error.hints.contains(&Remedy::RunAuto);
    let finding = from_error("no-toolkit", error);
    if auto_would_help { with_other_toolkit(Finding { fixes: Vec::new(), ..finding }, machine) } else { finding }
}

fn is_a_run(fix: &Remedy) -> bool {
    matches!(fix, Remedy::RunAuto | Remedy::RunWithCuda(_) | Remedy::Run | Remedy::RunWithNvcc { .. })
}

/// With the toolkit that was examined, which under `doctor --nvcc` isn't the one that `run` would find.
fn plain_run(machine: &Machine) -> Remedy {
    let named = machine.chosen().filter(|chosen| chosen.origin == Some(Origin::Flag));
    named.map_or(Remedy::Run, |named| named.toolkit.run_remedy())
}

pub fn make_agree(findings: &mut [Finding], machine: &Machine) {
    let errors = || findings.iter().filter(|finding| finding.severity == Severity::Error);
    let is_plain = |fix: &Remedy| matches!(fix, Remedy::Run | Remedy::RunWithNvcc { .. });
    // Plain `run` is offered only where it mends all that any `run` would.
    let plain_run_will_do = errors().all(|error| error.fixes.iter().any(is_plain) || !error.fixes.iter().any(is_a_run));
    let with_cuda =
        findings.iter().flat_map(|finding| &finding.fixes).find(|fix| matches!(fix, Remedy::RunWithCuda(_))).cloned();
    let auto_would_fail = machine.demands.choose(&machine.toolkits, machine.may_download).is_none();
    let is_held_back = matches!(machine.settings.mode, Mode::Strict | Mode::Off);
    let unset_mode = Remedy::UnsetVariable(MODE_VARIABLE);

    for finding in findings {
        let mut fixes = Vec::new();
        for fix in std::mem::take(&mut finding.fixes) {
            let fix = match fix {
                Remedy::Run | Remedy::RunWithNvcc { .. } if !plain_run_will_do => continue,
                Remedy::Run if is_held_back && machine.activation == Activation::Active => unset_mode.clone(),
                Remedy::Run => plain_run(machine),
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
        finding.fixes = fixes;
    }
}
