//! Variables that name the targets of every build: PyTorch's, CMake's and nvcc's own.

use super::{Examination, Finding, Id};
use crate::advice::Remedy;
use crate::cuda::{Fit, Gpu, KnownGpus};
use crate::rewrite::nvcc::{Command, FLAG_VARIABLES, Invocation, Loaded, Request, Toolkit};
use crate::rewrite::{self, Action, Facts, Mode, Plan};
use crate::settings::is_under_auto;
use crate::sys::{Environment, text};
use crate::toolkit::facts::CMAKES_ARCH_LIST;

pub struct ArchList<'a> {
    pub variable: &'static str,
    pub value: &'a str,
    /// The flags that the build tool makes of the value.
    pub flags: &'a [String],
    /// A value that would serve the GPUs.
    pub better: Option<String>,
}

/// Checks `CUDAARCHS` and nvcc's variables. `pytorch.rs` checks PyTorch's list.
pub fn check(exam: &Examination, toolkit: &Toolkit, environment: &Environment) -> Vec<Finding> {
    let of_cmake = environment.get(CMAKES_ARCH_LIST).map(text::of).and_then(|value| {
        let mut served = exam.machine.gpus.iter().filter(|gpu| toolkit.supported.has(gpu.cubin())).peekable();
        let better = served.peek().is_some().then(|| text::list(served.map(|gpu| gpu.0), ";"));
        let flags: Vec<String> = value.split(';').filter_map(flag_from_cmake).collect();
        ArchList { variable: CMAKES_ARCH_LIST, value: &value, flags: &flags, better }.fault(toolkit, exam, environment)
    });
    let of_nvcc = FLAG_VARIABLES.into_iter().filter_map(|name| flags_miss_a_gpu(name, toolkit, exam, environment));
    of_cmake.into_iter().chain(of_nvcc).collect()
}

/// `None` for a keyword such as `native` or `OFF`.
fn flag_from_cmake(entry: &str) -> Option<String> {
    let (arch, kind) = entry.trim().split_once('-').unwrap_or((entry.trim(), ""));
    let code = match kind {
        "real" => format!("sm_{arch}"),
        "virtual" => format!("compute_{arch}"),
        _ => format!("[compute_{arch},sm_{arch}]"),
    };
    arch.starts_with(|c: char| c.is_ascii_digit()).then(|| format!("--generate-code=arch=compute_{arch},code={code}"))
}

/// This is only a warning, since a build may name more targets of its own.
fn flags_miss_a_gpu(
    variable: &'static str,
    toolkit: &Toolkit,
    exam: &Examination,
    environment: &Environment,
) -> Option<Finding> {
    let variables = [environment.get(variable)?, Default::default()];
    let request = compile_with(Invocation { variables, ..Invocation::default() }, toolkit)?;
    let unserved = unserved(&plan_as_here(&request, toolkit, exam, environment), exam);
    (!request.flags.is_empty() && !unserved.is_empty()).then(|| {
        let message = format!("{variable} gives every compile targets that don't serve {}", Gpu::in_words(&unserved));
        Finding::warning(Id::ListMissesGpu, message).fix(Remedy::UnsetVariable(variable))
    })
}

impl ArchList<'_> {
    pub fn fault(self, toolkit: &Toolkit, exam: &Examination, environment: &Environment) -> Option<Finding> {
        let Self { variable, value, flags, better } = self;
        let arguments = flags.iter().map(Into::into).collect();
        let request = compile_with(Invocation { arguments, ..Invocation::default() }, toolkit);
        let request = request.filter(|_| !flags.is_empty())?;
        let plan = plan_as_here(&request, toolkit, exam, environment);

        let lacking = format!("{variable}='{value}' has a target that CUDA {} lacks", toolkit.release);
        let unserved = unserved(&plan, exam);
        let mut finding = match plan.action {
            Action::Refuse(_) => {
                Finding::error(Id::ListUnsupported, format!("{lacking}, and the shim would refuse it"))
            }
            _ if !unserved.is_empty() => {
                let gpus = Gpu::in_words(&unserved);
                Finding::error(
                    Id::ListMissesGpu,
                    format!("{variable}='{value}' builds nothing for {gpus}: expect `no kernel image is available`"),
                )
            }
            // With no GPU known, the list's entries are requirements, and the resolver has told of those.
            Action::Rewrite(_) if !exam.is_shielded() && !exam.machine.gpus.is_empty() => {
                return Some(Finding::error(Id::ListUnsupported, lacking).fix(Remedy::RunAuto).fix(Remedy::Run));
            }
            _ => return None,
        };
        // The shim can add code for a GPU only from a target at or below it.
        let with_auto =
            rewrite::plan(&request, Facts::new(toolkit, Mode::Rewrite, &KnownGpus::as_named(&exam.machine.gpus)));
        if matches!(with_auto.action, Action::Rewrite(_)) && with_auto.warnings.is_empty() {
            finding.fixes.push(Remedy::RunAuto);
        }
        Some(finding.fix(better.map_or(Remedy::UnsetVariable(variable), |list| Remedy::set(variable, list))))
    }
}

/// What a compile of one source asks for, given only these flags and variables.
fn compile_with(mut invocation: Invocation, toolkit: &Toolkit) -> Option<Request> {
    invocation.arguments.extend(["-c".into(), "kernel.cu".into()]);
    Some(Command::read(&invocation, &toolkit.grammar, &mut |_, _| Loaded::Unread).ok()?.request)
}

/// What a compile asks for, given only nvcc's own variables.
pub fn compile_with_variables(toolkit: &Toolkit, environment: &Environment) -> Option<Request> {
    let variables = FLAG_VARIABLES.map(|name| environment.get(name).unwrap_or_default());
    compile_with(Invocation { variables, ..Invocation::default() }, toolkit)
}

/// What the active shim would do, or else a plain `run`.
fn plan_as_here(request: &Request, toolkit: &Toolkit, exam: &Examination, environment: &Environment) -> Plan {
    let is_shielded = exam.is_shielded();
    let gains_code = is_shielded && (exam.settings.gpus.is_some() || is_under_auto(environment));
    let gpus =
        if gains_code { KnownGpus::as_named(&exam.machine.gpus) } else { KnownGpus::as_detected(&exam.machine.gpus) };
    let mode = if is_shielded { exam.settings.mode } else { Mode::Rewrite };
    rewrite::plan(request, Facts::new(toolkit, mode, &gpus))
}

fn unserved(plan: &Plan, exam: &Examination) -> Vec<Gpu> {
    exam.machine.gpus.iter().copied().filter(|gpu| plan.fit(*gpu) == Some(Fit::Missing)).collect()
}
