//! Words each cause of a log, with fixes that agree with those of the others.

use std::collections::BTreeSet;

use super::releases::{Releases, read_release};
use super::search::Match;
use super::select::Verdict;
use super::target;
use crate::advice::Remedy;
use crate::cuda::releases::last_with;
use crate::cuda::{Gpu, Library, PytorchBuild, Release, parse_number};
use crate::doctor::finding::{Finding, Mends, Severity};

const RUN_AUTO: &str = "run --auto";
const RUN: &str = "run";
const RUN_WITH_LIBRARY: &str = "run --libraries";
const PYTORCH_FOR_GPU: &str = "PyTorch for {gpu}";
const PYTORCH_FOR_NVCC: &str = "PyTorch for {nvcc}";
/// The log doesn't tell which one the build used.
const PYTHON: &str = "python";
const NAME_THE_GPU: &str =
    "tell the build which GPU it is for, such as with TORCH_CUDA_ARCH_LIST=8.6 or -DCMAKE_CUDA_ARCHITECTURES=86";

/// A cause as it would be told if the log had no other.
struct Draft<'a> {
    found: &'a Match,
    message: String,
    mends: Option<Mends>,
    releases: Releases,
    /// As `causes.txt` spells them.
    fixes: Vec<&'static str>,
}

/// What the fixes on one screen must agree on.
struct Agreement {
    releases: Releases,
    /// `--auto` fetches few libraries for an installed toolkit unless it is told to.
    libraries: Vec<Library>,
    plain_run_will_do: bool,
    has_cmake_cache: bool,
    /// The one to install where the log's own has no kernels for the GPU.
    new_pytorch: Option<PytorchBuild>,
}

pub fn findings(verdict: &Verdict<'_>) -> Vec<Finding> {
    let mut drafts: Vec<_> = verdict.causes.iter().map(|found| Draft::new(found, verdict.ran_under_shim)).collect();
    let new_pytorch = new_pytorch(&drafts);
    if let Some(build) = &new_pytorch {
        drafts.iter_mut().for_each(|draft| draft.heed_the_new_pytorch(build));
    }
    let needs_auto = |draft: &Draft<'_>| draft.fixes.contains(&RUN_AUTO) && !draft.fixes.contains(&RUN);
    let releases = drafts.iter().map(|draft| draft.releases).fold(Releases::ALL, Releases::and);
    let libraries: BTreeSet<Library> = drafts.iter().filter_map(Draft::library).collect();
    let plain_run_will_do =
        !verdict.ran_under_shim && releases == Releases::ALL && libraries.is_empty() && !drafts.iter().any(needs_auto);
    let agreement = Agreement {
        releases,
        libraries: libraries.into_iter().collect(),
        plain_run_will_do,
        has_cmake_cache: verdict.has_cmake_cache,
        new_pytorch,
    };

    let severity = if verdict.succeeded { Severity::Warning } else { Severity::Error };
    let finding = |draft: &Draft<'_>| Finding {
        fixes: draft.fixes.iter().filter_map(|fix| remedy(fix, draft.found, &agreement)).collect(),
        shim_mends: draft.mends,
        ..Finding::new(severity, draft.found.cause.id, &draft.message)
    };
    drafts.iter().map(finding).collect()
}

fn new_pytorch(drafts: &[Draft<'_>]) -> Option<PytorchBuild> {
    let with_fix = |fix| drafts.iter().find(|draft| draft.fixes.contains(&fix));
    let gpu = Gpu(parse_number(value(with_fix(PYTORCH_FOR_GPU)?.found, "gpu"))?);
    let nvcc = with_fix(PYTORCH_FOR_NVCC).and_then(|draft| read_release(value(draft.found, "nvcc")));
    // The driver is unknown, and more of them run CUDA 12 than 13.
    PytorchBuild::that_suits(&[gpu], None, nvcc.max(Some(Release::new(12, 0))))
}

impl<'a> Draft<'a> {
    fn new(found: &'a Match, ran_under_shim: bool) -> Self {
        let cause = found.cause;
        let releases = cause.cuda.map_or(Some(Releases::ALL), |demand| {
            let demand = filled(demand, found);
            demand.strip_prefix("one that has ").map_or_else(|| Releases::parse(&demand), target::releases)
        });
        let mut draft = Self {
            found,
            message: filled(&cause.means, found),
            mends: cause.mends,
            releases: releases.unwrap_or(Releases::ALL),
            fixes: cause.fixes.iter().map(String::as_str).collect(),
        };
        if releases.is_none() {
            draft.fixes.retain(|fix| *fix != RUN_AUTO);
        }
        if let Some(name) = found.values.get("arch") {
            draft.message += &target::history(name);
        }
        if cause.name == "unsupported-arch" {
            draft.heed_the_kind_of_target(value(found, "arch"));
        }
        if ran_under_shim {
            draft.heed_that_the_shim_was_active();
        }
        draft
    }

    /// The one that it lacks.
    fn library(&self) -> Option<Library> {
        let name = value(self.found, "name").to_lowercase();
        Library::ALL.into_iter().find(|library| library.owns(&name) && self.fixes.contains(&RUN_WITH_LIBRARY))
    }

    /// The entry is written for a portable target, which the shim can always rewrite.
    fn heed_the_kind_of_target(&mut self, name: &str) {
        if !target::names_a_gpu(name) {
            self.message += ", which names no GPU: the build's own GPU detection probably failed";
            self.mends = Some(Mends::No);
            self.fixes = vec![NAME_THE_GPU];
        } else if target::arch(name).is_some_and(|arch| !arch.is_plain()) {
            self.message += ". The shim mends it only where the build has other targets too";
            self.mends = Some(Mends::Sometimes);
            self.releases = target::releases(name).unwrap_or(Releases::ALL);
            self.fixes = vec![RUN_AUTO];
        } else if target::arch(name).and_then(last_with).is_some() {
            self.message += ". The shim alone mends it only if your own GPU is a newer one";
            self.mends = Some(Mends::Sometimes);
            self.fixes = vec![RUN_AUTO];
        }
    }

    /// What the old PyTorch asked of the toolkit no longer holds.
    fn heed_the_new_pytorch(&mut self, build: &PytorchBuild) {
        if self.fixes.contains(&PYTORCH_FOR_NVCC) {
            self.message += &format!(". First install PyTorch's {build} build, which has kernels for the GPU");
            self.releases = Releases::major_of(build.cuda);
            self.fixes = vec![RUN_AUTO];
        }
    }

    fn heed_that_the_shim_was_active(&mut self) {
        if let Some(instead) = &self.found.cause.around
            && self.fixes.contains(&RUN_AUTO)
        {
            self.message += ". The shim was active, and the build went around it";
            self.mends = Some(Mends::No);
            self.fixes = vec![instead];
        } else if self.fixes.contains(&RUN) {
            self.mends = Some(Mends::No);
        }
    }
}

/// `None` for a fix that would be at odds with another cause's, or that doesn't exist for these values.
fn remedy(fix: &'static str, found: &Match, agreement: &Agreement) -> Option<Remedy> {
    let Agreement { releases, plain_run_will_do, .. } = *agreement;
    if let Some((name, value)) = fix.strip_prefix("set ").and_then(|setting| setting.split_once('=')) {
        return Some(Remedy::set(name, value));
    }
    if let Some(arguments) = fix.strip_prefix("pip install ") {
        return Some(Remedy::PipInstall { python: PYTHON.into(), arguments: arguments.to_owned() });
    }
    let in_a_new_folder = |run: Remedy| {
        if agreement.has_cmake_cache && !releases.is_empty() {
            format!("delete CMake's build folder, which keeps the old nvcc, and then: {run}").into()
        } else {
            run
        }
    };
    match fix {
        RUN_AUTO | RUN_WITH_LIBRARY => Some(in_a_new_folder(releases.remedy().with_libraries(&agreement.libraries))),
        RUN => plain_run_will_do.then(|| in_a_new_folder(Remedy::Run)),
        "no build isolation" => Some(Remedy::WithoutBuildIsolation),
        "ptxas for Triton" => {
            let release = target::nearest_release(value(found, "arch"))?;
            (release >= Release::new(12, 0)).then_some(Remedy::TritonPtxasFrom(release))
        }
        PYTORCH_FOR_NVCC | PYTORCH_FOR_GPU if releases.must_be_named() => None,
        PYTORCH_FOR_NVCC => {
            let nvcc = read_release(value(found, "nvcc")).filter(|nvcc| nvcc.major >= 12)?;
            let build = PytorchBuild::that_suits(&[], None, Some(nvcc))?;
            (build.cuda.major == nvcc.major).then(|| Remedy::InstallPytorch { python: PYTHON.into(), build })
        }
        PYTORCH_FOR_GPU => {
            Some(Remedy::InstallPytorch { python: PYTHON.into(), build: agreement.new_pytorch.clone()? })
        }
        words => Some(Remedy::Advice(filled(words, found))),
    }
}

fn value<'a>(found: &'a Match, name: &str) -> &'a str {
    found.values.get(name).map_or("", String::as_str)
}

/// In one pass, so that braces in the log's own text stay as they are.
fn filled(template: &str, found: &Match) -> String {
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for (name, rest) in parts.filter_map(|part| part.split_once('}')) {
        text += value(found, name);
        text += rest;
    }
    text
}
