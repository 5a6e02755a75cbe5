//! `doctor --log`: words each cause of a log, with fixes that agree with those of the other causes.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::{Finding, Severity, needed_parts};
use crate::advice::{Installer, Remedy};
use crate::cuda::history::last_with;
use crate::cuda::{
    Catalogue, Gpu, Part, PytorchBuild, PytorchDemands, PytorchVersion, Release, Releases, parse_number,
};
use crate::diagnose::{CompilerError, Diagnosis, Fix, Match, Mends, target};
use crate::resolve::{Conflict, Firmness, Machine, Need, Origin, Requirement, resolve};
use crate::rewrite::Amendment;
use crate::sys::text;
use crate::toolkit::prefix::layout::LOADABLE;

const NAME_THE_GPU: &str =
    "tell the build which GPU it is for, such as with TORCH_CUDA_ARCH_LIST=8.6 or -DCMAKE_CUDA_ARCHITECTURES=86";

const ASK_DOCTOR: &str = "run `nvcc-shim doctor` where the build runs, which tries a compile and names what is wrong";

/// A cause as it would be told if the log had no other.
struct DraftFinding<'a> {
    found: &'a Match,
    message: String,
    mends: Option<Mends>,
    requirements: Vec<Requirement>,
    fixes: Vec<Fix>,
}

/// What the fixes on one screen must agree on.
struct Agreement {
    /// The way to a toolkit that meets every requirement of the log. `None` where the log's own command was that way.
    run_auto: Option<Remedy>,
    /// The log calls for certain releases, which `--auto` can't find out before the build.
    names_releases: bool,
    plain_run_will_do: bool,
    /// The PyTorch to install where the log's own has no kernels for the GPU.
    new_pytorch: Option<PytorchBuild>,
    /// The way to a PyTorch that still has every name of the log, or why there is none.
    older_pytorch: Option<Remedy>,
}

/// One finding for each cause, in the order of the log. `machine` is slow, so it is called only where the log calls for
/// certain releases or an older PyTorch. Likewise, `installer` is called only for a fix that installs a package.
pub fn findings(
    diagnosis: &Diagnosis,
    machine: impl FnOnce() -> Machine,
    installer: impl Fn() -> Installer,
) -> Vec<Finding> {
    let mut drafts: Vec<_> =
        diagnosis.causes.iter().map(|found| DraftFinding::new(found, diagnosis.ran_under_shim)).collect();
    let machine = LazyCell::new(machine);
    let older_pytorch = diagnosis
        .causes
        .iter()
        .filter_map(Match::last_pytorch)
        .min()
        .map(|last| older_pytorch(last, &machine, installer()));
    let new_pytorch = new_pytorch(&drafts, &installer);
    if let Some(build) = &new_pytorch {
        drafts.iter_mut().for_each(|draft| draft.heed_the_new_pytorch(build));
    }
    let requirements: Vec<Requirement> = drafts.iter().flat_map(|draft| draft.requirements.clone()).collect();
    let needs_auto = |draft: &DraftFinding<'_>| draft.fixes.contains(&Fix::RunAuto) && !draft.fixes.contains(&Fix::Run);
    let run_auto = way_to_meet(&requirements, || machine.clone());
    let agreement = Agreement {
        names_releases: named_releases(&requirements).is_some(),
        // Only `--auto` takes over a CMake folder that keeps the old nvcc.
        plain_run_will_do: !(diagnosis.ran_under_shim || diagnosis.has_cmake_cache)
            && requirements.is_empty()
            && !drafts.iter().any(needs_auto),
        run_auto: match run_auto.unwrap_or_else(Remedy::from) {
            Remedy::RunAuto if diagnosis.ran_under_auto => releases(&requirements, |_| true).map(Remedy::RunWithCuda),
            remedy => Some(remedy),
        },
        new_pytorch,
        older_pytorch,
    };
    let severity = if diagnosis.succeeded { Severity::Warning } else { Severity::Error };
    let finding = |draft: &DraftFinding<'_>| {
        let mut fixes: Vec<_> =
            draft.fixes.iter().filter_map(|fix| remedy(fix, draft.found, &agreement, &installer)).collect();
        fixes.sort_by_key(Remedy::replaces_pytorch);
        if fixes.is_empty() {
            fixes.push(ASK_DOCTOR.into());
        }
        Finding { fixes, shim_mends: draft.mends, ..Finding::new(severity, draft.found.cause.id(), &draft.message) }
    };
    drafts.iter().map(finding).collect()
}

/// The releases that meet the requirements from these origins. `None` where none of them limits the release.
fn releases(requirements: &[Requirement], counts: fn(&Origin) -> bool) -> Option<Releases> {
    let limits = requirements.iter().filter_map(|requirement| match requirement.need {
        Need::Releases(releases) if counts(&requirement.origin) => Some(releases),
        _ => None,
    });
    limits.reduce(Releases::and)
}

/// The releases that a fix must name in `--cuda`. PyTorch's major is left out, since `--auto` finds that out by itself.
fn named_releases(requirements: &[Requirement]) -> Option<Releases> {
    releases(requirements, |origin| matches!(origin, Origin::Build(_)))
}

/// The command that the resolver makes of a log's requirements. The error says why no toolkit meets them.
fn way_to_meet(requirements: &[Requirement], machine: impl FnOnce() -> Machine) -> Result<Remedy, String> {
    let parts = Vec::from_iter(needed_parts(requirements).collect::<BTreeSet<_>>());
    let run = named_releases(requirements).map_or(Remedy::RunAuto, Remedy::RunWithCuda).with_libraries(&parts);
    let Some(releases) = releases(requirements, |_| true) else { return Ok(run) };

    let reasons = |all: &[Requirement]| text::list(all.iter().filter_map(Requirement::reason), "; ");
    let otherwise = "Use a version of the project, or of PyTorch, that agrees with the rest";
    if releases.is_empty() {
        return Err(format!("no one toolkit will do: {}. {otherwise}", reasons(requirements)));
    }
    let mut machine = machine();
    if requirements.iter().any(|requirement| matches!(requirement.origin, Origin::Pytorch(_))) {
        machine.pytorch = None;
    }
    // The command overrules the build's own toolkit, as `--cuda` does.
    let order = Requirement::new(Need::Releases(releases), Origin::AnyBuild, Firmness::Ordered);
    let (all, catalogue) = (machine.requirements([order]), Catalogue::new(false));
    match resolve(&machine, &all, &catalogue) {
        Ok(resolution) if resolution.is_a_compromise() => {
            Err(format!("no one toolkit will do on this machine: {}. {otherwise}", reasons(&all)))
        }
        Ok(_) => Ok(run),
        Err(_) => {
            let install =
                Conflict::new(&machine, &all, &catalogue).toolkit_to_install().unwrap_or_else(|| releases.in_words());
            let archive = "https://developer.nvidia.com/cuda-toolkit-archive";
            let run = Remedy::RunWithCuda(releases).with_libraries(&parts);
            Ok(format!("install {install} from {archive}, since it can't be fetched, and then: {run}").into())
        }
    }
}

fn release_in(found: &Match, name: &str) -> Option<Release> {
    Releases::parse(found.value(name)).map(|releases| releases.oldest)
}

fn older_pytorch(last: PytorchVersion, machine: &Machine, installer: Installer) -> Remedy {
    let (major, minor) = last;
    match machine.demands_on_pytorch(None).newest_up_to(last) {
        Some(build) if cfg!(windows) => format!("install the {build} build of PyTorch {major}.{minor}").into(),
        Some(build) => Remedy::InstallPytorch { installer, build },
        None => {
            let served = if machine.gpus.is_empty() { "this machine".to_owned() } else { Gpu::in_words(&machine.gpus) };
            format!(
                "no PyTorch up to {major}.{minor} can serve {served}, so the source must change: use a version or a \
                 fork of the project that supports a newer PyTorch"
            )
            .into()
        }
    }
}

fn new_pytorch(drafts: &[DraftFinding<'_>], installer: &dyn Fn() -> Installer) -> Option<PytorchBuild> {
    let with_fix = |fix| drafts.iter().find(|draft| draft.fixes.contains(&fix));
    let gpu = Gpu(parse_number(with_fix(Fix::PytorchForGpu)?.found.value("gpu"))?);
    let nvcc = with_fix(Fix::PytorchForNvcc).and_then(|draft| release_in(draft.found, "nvcc"));
    // The driver is unknown, and more drivers run CUDA 12 than 13.
    let toolkit = nvcc.max(Some(Release::new(12, 0)));
    PytorchDemands { gpus: &[gpu], driver: None, toolkit, python: installer().platform }.best()
}

impl<'a> DraftFinding<'a> {
    fn new(found: &'a Match, ran_under_shim: bool) -> Self {
        let cause = found.cause;
        let (message, requirements) = (found.meaning(), found.requirements());
        let mut draft = Self { found, message, mends: cause.mends, requirements, fixes: cause.fixes.clone() };
        if found.is_beyond_help() {
            draft.fixes.retain(|fix| *fix != Fix::RunAuto);
        }
        if let Some(name) = found.values.get("arch") {
            draft.message += &target::history(name);
        }
        if let Some((major, minor)) = found.last_pytorch() {
            draft.message += &format!(", and {major}.{minor} is the last PyTorch that has it");
        }
        if cause.name == "unsupported-arch" {
            draft.heed_the_kind_of_target(found.value("arch"));
        }
        if cause.id() == "other-error" {
            draft.offer_trials();
        }
        if ran_under_shim {
            draft.heed_that_the_shim_was_active();
        }
        draft
    }

    /// The entry is written for a portable target, which the shim can always rewrite.
    fn heed_the_kind_of_target(&mut self, name: &str) {
        if !target::names_a_gpu(name) {
            self.message += ", which names no GPU: the build's own GPU detection probably failed";
            self.mends = Some(Mends::No);
            self.fixes = vec![Fix::Say(NAME_THE_GPU.to_owned())];
        } else if target::arch(name).is_some_and(|arch| !arch.is_plain()) {
            let origin = Origin::Build(self.found.meaning());
            let needed = |range| Requirement::new(Need::Releases(range), origin, Firmness::Needed);
            self.requirements = target::releases(name).map(needed).into_iter().collect();
            self.message += ". The shim mends it only where the build has other targets too";
            self.mends = Some(Mends::Sometimes);
            self.fixes = vec![Fix::RunAuto];
        } else if target::arch(name).and_then(last_with).is_some() {
            self.message += ". The shim alone mends it only if your own GPU is a newer one";
            self.mends = Some(Mends::Sometimes);
            self.fixes = vec![Fix::RunAuto];
        }
    }

    fn offer_trials(&mut self) {
        let line = self.found.value("line");
        if let Some(side) = CompilerError::first_in(line).and_then(|error| error.side).filter(|_| cfg!(unix)) {
            self.message = format!(
                "the log shows an error that has to do with {side}. `run --auto` searches for a toolkit, a host \
                 compiler or a standard that compiles the file. The error is: {line}"
            );
            self.fixes.insert(0, Fix::RunAuto);
        }
    }

    /// What the old PyTorch asked of the toolkit no longer holds.
    fn heed_the_new_pytorch(&mut self, build: &PytorchBuild) {
        if self.fixes.contains(&Fix::PytorchForNvcc) {
            self.message += &format!(". First install PyTorch's {build} build, which has kernels for the GPU");
            self.requirements = vec![Requirement::pytorchs_major(build.cuda)];
            self.fixes = vec![Fix::RunAuto];
        }
    }

    fn heed_that_the_shim_was_active(&mut self) {
        if let Some(instead) = &self.found.cause.around
            && self.fixes.contains(&Fix::RunAuto)
        {
            self.message += ". The shim was active, and the build went around it";
            self.mends = Some(Mends::No);
            self.fixes = vec![Fix::Say(instead.clone())];
        } else if self.fixes.contains(&Fix::Run) {
            self.mends = Some(Mends::No);
        }
    }
}

/// `None` for a fix that would be at odds with another cause's, or that doesn't exist for these values.
fn remedy(fix: &'_ Fix, found: &Match, agreement: &Agreement, installer: &dyn Fn() -> Installer) -> Option<Remedy> {
    match fix {
        Fix::RunAuto => agreement.run_auto.clone(),
        Fix::Run => agreement.plain_run_will_do.then_some(Remedy::Run),
        Fix::Amend => {
            let lesson = found.lesson()?;
            let options = lesson.amendment().map(Amendment::options).unwrap_or_default().join(" ");
            let is_nvccs = lesson.is_an_option_of_nvcc();
            let flags = format!("add `{options}` to {} flags, or ", if is_nvccs { "nvcc's" } else { "the compiler's" });
            Some(format!("{}{}", if options.is_empty() { "" } else { &flags }, lesson.for_good).into())
        }
        Fix::LoadLibrary if cfg!(windows) => Some(Remedy::RunAuto),
        Fix::LoadLibrary => {
            let library = [Part::owner_of(found.value("name"))?];
            // Only these libraries are numbered as CUDA is.
            let has_cudas_major = ["cublas", "nvrtc", "nvjitlink", "cupti"].contains(&&*library[0].to_string());
            let major = release_in(found, "release").filter(|_| has_cudas_major).map(|it| Releases::major(it.major));
            let run = major.map_or(Remedy::RunAuto, Remedy::RunWithCuda).with_libraries(&library);
            Some(Remedy::load(&library, &format!("\"$({})\"/{LOADABLE}", run.for_command("printenv CUDA_HOME"))))
        }
        Fix::NoBuildIsolation => Some(Remedy::WithoutBuildIsolation),
        Fix::PtxasForTriton => {
            let release = target::nearest_release(found.value("arch"))?;
            (release >= Catalogue::oldest_to_fetch()).then_some(Remedy::TritonPtxasFrom(release))
        }
        Fix::PytorchForNvcc | Fix::PytorchForGpu if agreement.names_releases => None,
        Fix::PytorchForNvcc => {
            let nvcc = release_in(found, "nvcc").filter(|nvcc| nvcc.major >= 12)?;
            let installer = installer();
            let build =
                PytorchDemands { toolkit: Some(nvcc), python: installer.platform, ..Default::default() }.best()?;
            (build.cuda.major == nvcc.major).then_some(Remedy::InstallPytorch { installer, build })
        }
        Fix::OlderPytorch => agreement.older_pytorch.clone(),
        Fix::PytorchForGpu => {
            Some(Remedy::InstallPytorch { installer: installer(), build: agreement.new_pytorch.clone()? })
        }
        Fix::PipInstall(arguments) => Some(Remedy::PipInstall { installer: installer(), arguments: arguments.clone() }),
        Fix::Set(name, value) => Some(Remedy::set(name, value)),
        Fix::Say(words) => Some(Remedy::Advice(found.filled(words))),
    }
}
