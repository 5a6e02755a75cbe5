//! The sentences for a plan.
//!
//! Builds parse nvcc's output with ours mixed in. So a notice never holds the word "release",
//! which DeepSpeed looks for, nor anything like `V1.2.3`, which CMake takes for the version.
//! Nor does it quote an error in full, which `doctor --log` would take for the error itself.

use std::ffi::OsStr;

use crate::advice::Remedy;
use crate::cuda::history::{first_with, last_with};
use crate::cuda::{Fit, Gpu, Releases, Suffix, Target};
use crate::rewrite::nvcc::{OPTIONS_FILE_LIMIT, Toolkit, Unreadable};
use crate::rewrite::{BlockingInputs, Change, Obstacle, Passed, Plan, Reason, TargetChange, Warning, fit_once_linked};
use crate::sys::text;

pub const DRIVER_SILENT: &str = "the driver gave no answer in time, so no GPU is known; name yours in NVCC_SHIM_GPUS";

/// Formats images like `sm_90 + PTX`. The names are strings so that a log from a later release reads the same.
pub fn images(names: &[impl ToString]) -> String {
    let names: Vec<String> = names.iter().map(ToString::to_string).collect();
    let (ptx, others): (Vec<_>, Vec<_>) = names.iter().partition(|name| name.starts_with("compute_"));
    match (others.is_empty(), ptx.is_empty()) {
        (true, true) => "left out".to_owned(),
        (false, false) => format!("{} + PTX", text::list(others, ", ")),
        _ => names.join(", "),
    }
}

/// A line for each change. Targets that met the same fate share one.
pub fn changes(plan: &Plan, toolkit: &Toolkit) -> Vec<String> {
    let last = |change: &TargetChange| last_with(change.from.target()?.arch);
    let shares_a_line = |a: &&TargetChange, b: &&TargetChange| {
        a.reason == Reason::TooOld && (a.reason, &a.to, last(a)) == (b.reason, &b.to, last(b))
    };
    let of_targets: Vec<_> = plan.target_changes().collect();
    let lines = of_targets.chunk_by(shares_a_line).map(|alike| target_change(alike, plan, toolkit));
    lines.chain(plan.changes.iter().filter_map(|change| other_change(change, plan, toolkit))).collect()
}

pub fn host_compiler(name: Option<&OsStr>) -> String {
    name.map_or_else(|| "the default host compiler".to_owned(), |name| format!("the host compiler {}", text::of(name)))
}

fn other_change(change: &Change, plan: &Plan, toolkit: &Toolkit) -> Option<String> {
    let cuda = toolkit.release;
    match change {
        Change::Target(_) => None,
        Change::HostCompiler { from, to } => {
            Some(format!("CUDA {cuda} fails with {}; using {}", host_compiler(from.as_deref()), text::of(to)))
        }
        Change::OtherToolkit { folder, release, .. } => {
            Some(format!("{} is CUDA {release}'s; putting CUDA {cuda}'s folder ahead of it", text::of(folder)))
        }
        Change::Pruned { gpus, left_out, kept, for_stubs } => {
            // A link or a host compile may be left with a target that is of no use to these GPUs, and does no harm.
            let is_used = |image: &&Target| Some(**image) != *for_stubs && gpus.iter().any(|gpu| gpu.can_run(**image));
            let (used, left_out) = (text::list(kept.iter().filter(is_used), ", "), text::list(left_out, ", "));
            let what = if used.is_empty() || plan.built.is_empty() {
                format!("leaving out {left_out}")
            } else {
                format!("building {used}, and not {left_out}")
            };
            let stubs =
                for_stubs.map(|image| format!("; {image} is built too, since the host code may need its kernels"));
            Some(format!("pruned for {}: {what}{}", Gpu::in_words(gpus), stubs.unwrap_or_default()))
        }
        Change::Compression { mode, driver } => {
            Some(format!("a driver for CUDA {driver} can't load -compress-mode={mode}; using speed"))
        }
        Change::Glibc => {
            Some(format!("CUDA {cuda} clashes with this glibc's newest maths functions; hiding those from it"))
        }
    }
}

fn target_change(alike: &[&TargetChange], plan: &Plan, toolkit: &Toolkit) -> String {
    let TargetChange { from, to, reason } = alike[alike.len() - 1];
    let asked = from.target();
    let lacks =
        format!("CUDA {} has no {}", toolkit.release, text::list(alike.iter().map(|change| &change.from), ", "));
    let instead = match (to.is_empty(), alike.len()) {
        (false, _) if plan.built.is_empty() => format!("using {} instead", images(to)),
        (true, 1) => "leaving it out".to_owned(),
        (true, _) => "leaving them out".to_owned(),
        (false, _) => format!("building {}", images(to)),
    };
    let since = asked
        .and_then(|asked| first_with(asked.arch))
        .map(|first| format!(" (native from CUDA {first})"))
        .unwrap_or_default();
    match reason {
        Reason::TooNew => {
            let needs_driver = asked.map(|asked| Gpu(asked.arch.number)).is_some_and(|gpu| {
                fit_once_linked(gpu, toolkit.release, to.iter().copied()) == Fit::Ptx && plan.fit(gpu) == Some(Fit::Ptx)
            });
            format!(
                "{lacks}; {instead}{}{since}",
                if needs_driver { ", which the driver compiles on first run" } else { "" }
            )
        }
        Reason::TooOld => {
            let until = asked.and_then(|asked| last_with(asked.arch)).map(|last| format!(" (last in CUDA {last})"));
            format!("{lacks}; {instead}{}", until.unwrap_or_default())
        }
        Reason::Renamed => format!("{lacks}; {instead}, which is its name for the same chip"),
        Reason::Portable | Reason::LeftOut => format!("{lacks}; {instead}{since}"),
        Reason::Expanded => format!("CUDA {} has no -arch={from}; {instead}", toolkit.release),
        Reason::Repaired => format!("reading '{from}' as {}", images(to)),
        Reason::Native => format!("'{from}' means {} for the known GPUs", images(to)),
        Reason::Overridden => {
            format!("dropping -arch={from}, which a later -arch overrides but CUDA {} would reject", toolkit.release)
        }
        Reason::PtxAdded if plan.fit(Gpu(u16::MAX)) != Some(Fit::Ptx) => format!("adding {} PTX", images(to)),
        Reason::PtxAdded => format!("adding {} PTX, so that later GPUs can run the result", images(to)),
        Reason::KnownGpu => format!("adding {} for GPU {from}", images(to)),
    }
}

pub fn warning(warning: &Warning, plan: &Plan, toolkit: &Toolkit) -> String {
    let cuda = toolkit.release;
    match warning {
        Warning::InstructionsOff(target) => format!(
            "warning: CUDA {cuda} has no {target}, so its special instructions are off; \
             code that needs them will fail on GPU {}",
            Gpu(target.arch.number)
        ),
        Warning::LeftOut(target) => {
            let gpu = Gpu(target.arch.number);
            let is_served = plan.fit(gpu) != Some(Fit::Missing);
            let left_out = match (is_served, target.arch.suffix) {
                (false, Suffix::Family) => format!("GPU {gpu} and its family"),
                (true, Suffix::Family) => format!("the later GPUs of the {gpu} family"),
                _ => format!("GPU {gpu}"),
            };
            format!("warning: CUDA {cuda} has no {target}, so the result has none of its code for {left_out}")
        }
        Warning::LosesGpus(lost) => {
            format!("warning: the result will not run on {}. {}", Gpu::in_words(lost), needs(lost[0].cubin(), toolkit))
        }
        Warning::WontRun(unserved) => format!(
            "warning: the result will not run on {}: none of the command's targets serves it, and the shim can add \
             none with CUDA {cuda}; expect a `no kernel image` error",
            Gpu::in_words(unserved)
        ),
        Warning::DoesNotCompileFor(unserved) => format!(
            "warning: the result will not run on {}: the source did not compile for it, so only the command's own \
             targets were built; expect a `no kernel image` error",
            Gpu::in_words(unserved)
        ),
        Warning::BlockedByInputs(blocking) => blocked_by_inputs(blocking),
        Warning::UnreadInput { gpus: in_doubt, input, cause } => format!(
            "warning: the result runs on {} only if every input has PTX, and {input} can't be read ({cause})",
            Gpu::in_words(in_doubt)
        ),
        Warning::FitsNoDetectedGpu(detected) => format!(
            "the result will not run on this machine's {}. If it is meant to, set NVCC_SHIM_GPUS={} and build again",
            Gpu::in_words(detected),
            text::list(detected, ",")
        ),
        Warning::DriverTooOld { driver, gpus: through_ptx } => format!(
            "warning: the result will not run on {} here: it would need CUDA {cuda}'s PTX compiled, \
             and the driver supports CUDA {driver}. Try: {}",
            Gpu::in_words(through_ptx),
            Remedy::toolkit_in(Releases::between(None, Some(*driver)))
        ),
        Warning::DriverSilent => format!("warning: {DRIVER_SILENT}"),
        Warning::NoHostCompiler => format!(
            "warning: CUDA {cuda} fails with every host compiler that is installed; {}, or let --auto fetch one: {}",
            Remedy::install_gcc(cuda),
            Remedy::RunAuto
        ),
        Warning::StaleMacro(definition) => stale_macro(&format!("-D{}", definition.name), definition.number),
    }
}

fn blocked_by_inputs(blocking: &BlockingInputs) -> String {
    const MOST_NAMED: usize = 3;
    let mut inputs = text::list(blocking.inputs.iter().take(MOST_NAMED), ", ");
    if blocking.inputs.len() > MOST_NAMED {
        inputs += &format!(" and {} more", blocking.inputs.len() - MOST_NAMED);
    }
    let (gpus, holds) = (Gpu::in_words(&blocking.gpus), text::list(&blocking.holds, ", "));
    let fault = format!("code in {inputs} was built only for {holds}");
    match blocking.obstacle {
        Obstacle::NoPtx => format!(
            "warning: the result will not run on {gpus}: {fault}, and a link makes no PTX. \
             Rebuild that code with PTX for {gpus}"
        ),
        Obstacle::LeftOutOf(cubin) => format!(
            "warning: the result will not run on {gpus}: {fault}, so the link leaves it out of {cubin}. \
             Rebuild that code for {cubin}"
        ),
        Obstacle::NoImage => {
            format!("warning: {fault}, so its kernels will not run on {gpus}. Rebuild that code for {gpus}")
        }
    }
}

pub fn stale_macro(which: &str, number: u16) -> String {
    format!(
        "warning: {which} still holds {number}, a target that was replaced; code that it switches on may not compile or run"
    )
}

/// Which releases have a target.
pub fn needs(target: Target, toolkit: &Toolkit) -> String {
    match (first_with(target.arch), last_with(target.arch)) {
        (_, Some(last)) if last < toolkit.release => format!("{target} needs CUDA {last} or older."),
        (Some(first), _) if first > toolkit.release => format!("{target} needs CUDA {first} or newer."),
        _ if toolkit.supported.has(target) => format!("The command has no portable code for {target}."),
        _ => format!("No CUDA release that nvcc-shim knows of has {target}."),
    }
}

/// Why a command is passed on as it is.
pub fn passed(why: &Passed) -> String {
    let nvcc_rejects = |cause: &str| format!("{cause}, so nvcc will give its own error");
    match why {
        Passed::Supported => "nvcc supports every target that the command asks for".to_owned(),
        Passed::Off => "NVCC_SHIM_MODE is off".to_owned(),
        Passed::Query => "the command asks nvcc a question, and builds nothing".to_owned(),
        Passed::Unparsed => "the shim can't read one of the target flags, so it is left to nvcc".to_owned(),
        Passed::OtherFault => nvcc_rejects("the target flags contradict each other or the kind of output"),
        Passed::Unreadable(cause) => nvcc_rejects(&unreadable(cause)),
    }
}

pub(super) fn unreadable(cause: &Unreadable) -> String {
    let file = |name, fault: &str| format!("the options file {} {fault}", text::of(name));
    match cause {
        Unreadable::TooLarge(name) => {
            file(name, &format!("is over the limit of {} MiB for all of a command's files", OPTIONS_FILE_LIMIT >> 20))
        }
        Unreadable::CannotOpen(name, cause) => file(name, &format!("can't be read ({cause})")),
        Unreadable::IncludesItself(name) => file(name, "includes itself"),
        Unreadable::NestedTooDeeply(name) => file(name, "is nested too deeply"),
        Unreadable::ByteOrderMark(name) => file(name, "starts with a byte order mark (save it as UTF-8 without one)"),
        Unreadable::UnfinishedQuote(origin) => {
            format!("{} has a quote, bracket or escape that never ends", text::of(origin))
        }
        Unreadable::MissingValue(option) => format!("{} has no value", text::of(option)),
    }
}
