//! The program when it is called as `nvcc`: find the real one, read, mend, report, exec.

mod attempts;
mod build_folder;
mod cmake;
mod decision;
pub mod events;
#[cfg_attr(unix, path = "exec_unix.rs")]
#[cfg_attr(windows, path = "exec_windows.rs")]
mod exec;
mod forced_headers;
pub mod gcc_attempts;
mod link_inputs;
pub mod linker;
mod mended_environment;
mod nvcc_attempts;
mod options_files;
mod probes;
pub mod pruning;
mod real_nvcc;
mod sccache;
pub mod shares;
pub mod sources;
pub mod switched_off;
mod taking_back;
mod tell;
mod trials;
mod within_memory;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use decision::{Decision, invocation};
use events::{Call, Event, EventFile};
pub use link_inputs::read_link_inputs;
use real_nvcc::{probe_or_warn, real_nvcc};
pub use taking_back::repeatable;

use crate::advice::{Error, Result};
use crate::report::{self, Outcome};
use crate::rewrite::nvcc::{Edited, LinkArguments};
use crate::rewrite::{Facts, LinkReader, Mode, ToolkitFolders};
use crate::settings::{Settings, is_under_auto};
use crate::sys::Environment;
use crate::sys::platform::Copies;
use crate::sys::text::Packed;
use crate::toolkit::contents::release_of_folder;
use crate::toolkit::facts::installed;
use crate::toolkit::host::{HostCompilers, ensure_glibc_headers};
use crate::toolkit::prefix::Prefix;
use crate::toolkit::{Chain, Compiler, driver};

pub fn run(arguments: Vec<OsString>, environment: &Environment) -> Result<i32> {
    let environment = &build_folder::with_its_settings(&arguments, environment);
    let settings = Settings::read(environment)?;
    let prefix = std::env::current_exe().ok().and_then(|shim| Prefix::of_shim(&shim));
    tracing::debug!(?settings, ?prefix, "called as nvcc");
    let (compiler, recorded) = real_nvcc(prefix.as_ref(), environment)?;
    let mut invocation = invocation(arguments, environment);
    let gpus = driver::known_gpus(settings.gpus.as_ref(), environment)?;
    // A Makefile's own `-ccbin` is one that no test compile has seen.
    let doubts_host = prefix.as_ref().is_some_and(|prefix| is_under_auto(environment) || prefix.has_host_faults());
    let is_worth_a_probe =
        || doubts_host || settings.prunes || invocation.may_name_targets() || !gpus.at_hand().is_empty();
    let toolkit = match recorded {
        None if settings.mode != Mode::Off && is_worth_a_probe() => probe_or_warn(&compiler, environment)?,
        recorded => recorded,
    };
    if let Some(toolkit) = &toolkit {
        trials::add_default_arch(&mut invocation, toolkit, environment);
    }
    let mut copies = Copies::default();
    let environment_for = |edited: &Edited| {
        let mut environment = environment.clone();
        compiler.guard_against_loops(&mut environment);
        gcc_attempts::without_the_wrapper(&mut environment);
        if let Some(prefix) = &prefix {
            cmake::answer_probe(&invocation.arguments, prefix, &compiler, &mut environment);
        }
        edited.variables.iter().for_each(|(name, value)| environment.set(name, value));
        tracing::debug!(nvcc = ?compiler.path, "starting the real nvcc");
        environment
    };
    let edited = match &toolkit {
        Some(toolkit) => {
            let read = |link: &LinkArguments| read_link_inputs(link, toolkit, environment);
            let link_reader = LinkReader { read: &read, always: false };
            let toolkit_folders = prefix.as_ref().and_then(|prefix| toolkit_folders(prefix, environment));
            let prunes = pruning::is_wanted(&settings, &gpus, environment);
            let has_same_kernels =
                &switched_off::kernels::kernel_comparison(&compiler, &invocation.arguments, environment);
            let facts = Facts {
                prunes,
                link_reader,
                has_same_kernels,
                toolkit_folders,
                ..Facts::new(toolkit, settings.mode, &gpus)
            };
            let hosts =
                doubts_host.then(|| HostCompilers { nvcc: compiler.clone(), release: toolkit.release, environment });
            let mut decision = Decision::make(&invocation, facts, hosts.as_ref());
            if let Some((request, prefix)) = repeatable(&decision, environment).zip(prefix.as_ref()) {
                let compiled = taking_back::until_additions_pass(&mut decision, |decision| {
                    let edited = edit(decision, &mut copies)?;
                    let environment = environment_for(&edited);
                    let mut compile =
                        nvcc_attempts::NvccCompile::new(decision, &request, &edited, &compiler, prefix, &environment);
                    attempts::until_it_passes(&mut compile, &environment)
                })?;
                carry_out(&decision, &compiler, &settings, &mut copies, environment)?;
                let search = |failure: &mut events::Failure| {
                    let command = trials::TrialCommand::of_nvcc(&invocation.arguments, &request, prefix);
                    trials::Search { command, hosts: hosts.as_ref()?, gpus: gpus.at_hand(), environment }.run(failure)
                };
                return Ok(compiled.conclude(&request.sources, prefix, &settings, environment, search));
            }
            carry_out(&decision, &compiler, &settings, &mut copies, environment)?
        }
        None => {
            tracing::debug!("passing the command on unread");
            events::tell_the_run([Event::Called(Call::default())], environment);
            Edited::untouched(&invocation)
        }
    };

    let environment = environment_for(&edited);
    let ended = if sccache::needs_help(&invocation.arguments, &edited) {
        sccache::list_steps(&compiler.path, &invocation.arguments, &edited, &environment)
    } else {
        exec::become_compiler(&compiler.path, &edited.arguments, &invocation.arguments, &environment)
    };
    ended.map_err(|cause| compiler.cannot_run(&cause))
}

pub fn toolkit_folders<'a>(prefix: &'a Prefix, environment: &Environment) -> Option<ToolkitFolders<'a>> {
    (cfg!(unix) && is_under_auto(environment))
        .then_some(ToolkitFolders { prefix: &prefix.root, release_of: &release_of_folder })
}

/// Tells of the decision, and gives the command that the real nvcc gets.
fn carry_out(
    decision: &Decision<'_>,
    compiler: &Compiler,
    settings: &Settings,
    copies: &mut Copies,
    environment: &Environment,
) -> Result<Edited> {
    let refusal = decision.refusal(|| installed::toolkits(environment));
    let is_news = match Outcome::of(&decision.plan) {
        Outcome::Unchanged => false,
        // The shim in front of a wrapper has warned already.
        Outcome::Warned => Chain::read(environment).is_empty(),
        _ => true,
    };
    let mut remarks = Vec::new();
    if is_news {
        tell::tell(decision, &decision.record(refusal.as_ref()), settings, environment);
        remarks = report::Remark::all_for(&decision.plan, refusal.as_ref(), decision.facts.toolkit);
    }
    let edited = refusal.map_or_else(|| edit(decision, copies), Err);
    let mut outputs = Vec::new();
    if edited.is_ok() && (settings.prunes || is_under_auto(environment)) {
        outputs.extend(
            decision.request().iter().flat_map(|request| request.outputs()).filter_map(|file| full_path(&file)),
        );
        outputs.iter().for_each(|file| pruning::PrunedFiles::note(file, &decision.plan, environment));
    }
    if let Some(events) = EventFile::of_this_run(environment) {
        let switched_off = edited.as_ref().map(|edited| switched_off::find(decision, edited, compiler, environment));
        // An isolated build's PyTorch is gone by the time that the run reads this.
        let mut folders = decision.request().into_iter().flat_map(|request| &request.search_folders);
        let pytorch = folders.find_map(|folder| {
            crate::toolkit::pytorch::version_in(folder.path.parent().filter(|it| it.ends_with("torch"))?)
        });
        let call =
            Call { switched_off: switched_off.unwrap_or_default(), prunable: pruning::prunable(decision), pytorch };
        let made = outputs.into_iter().map(|file| Event::Made(Packed::new(file)));
        events.add([Event::Called(call)].into_iter().chain(remarks.into_iter().map(Event::Remarked)).chain(made));
    }
    edited
}

/// The file need not exist yet.
fn full_path(file: &Path) -> Option<PathBuf> {
    let file = std::path::absolute(file).ok()?;
    Some(dunce::canonicalize(file.parent()?).ok()?.join(file.file_name()?))
}

fn edit(decision: &Decision<'_>, copies: &mut Copies) -> Result<Edited> {
    if let Some(folder) = &decision.host.glibc_headers {
        ensure_glibc_headers(folder).map_err(|cause| {
            Error::io("write", folder, &cause).hint("set XDG_DATA_HOME to a folder that you can write to")
        })?;
    }
    decision.edited(&mut |_, content| copies.add(content)).map_err(|cause| {
        Error::new(format!("cannot write the rewritten copy of an options file: {cause}"))
            .hint("point TMPDIR at a folder with free space")
    })
}
