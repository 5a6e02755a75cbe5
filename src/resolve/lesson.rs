//! What a failed build has taught. A lesson is stored, and passed between processes, so it is plain data.

use serde::{Deserialize, Serialize};

use super::{Firmness, Machine, Need, Origin, Requirement, Start, resolve};
use crate::cuda::Catalogue;
use crate::rewrite::Amendment;
use crate::sys::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lesson {
    pub need: Need,
    /// The cause, in a few words.
    pub why: String,
    /// The change that would fix the project for good. It is empty where the fault is not the project's.
    pub for_good: String,
}

/// The lessons that can be heeded together, with the first of two that conflict. A lesson about the toolkit is left
/// out where it would overrule a flag, or cost a requirement that could be met without it.
pub fn viable(lessons: &[Lesson], machine: &Machine, flags: &[Requirement], catalogue: &Catalogue) -> Vec<Lesson> {
    let given_up = |kept: &[Lesson]| {
        let requirements = machine.requirements(flags.iter().cloned().chain(kept.iter().map(Lesson::requirement)));
        let resolution = resolve(machine, &requirements, catalogue).ok()?;
        Some(resolution.given_up.iter().filter(|requirement| requirement.firmness > Firmness::Preferred).count())
    };
    let mut kept: Vec<Lesson> = Vec::new();
    for lesson in lessons {
        let with_it = [&kept[..], std::slice::from_ref(lesson)].concat();
        let costs_nothing =
            || given_up(&with_it).is_some_and(|cost| given_up(&kept).is_none_or(|before| cost <= before));
        if !lesson.is_among(&kept) && (!lesson.is_about_the_toolkit() || costs_nothing()) {
            kept = with_it;
        }
    }
    kept
}

impl Lesson {
    pub fn new(need: Need, why: impl Into<String>) -> Self {
        Self { need, why: why.into(), for_good: String::new() }
    }

    pub fn requirement(&self) -> Requirement {
        Requirement::new(self.need.clone(), Origin::Build(self.why.clone()), Firmness::Needed)
    }

    pub fn amendment(&self) -> Option<&Amendment> {
        if let Need::Amended(amendment) = &self.need { Some(amendment) } else { None }
    }

    /// The path by which the build calls an nvcc that ours is to replace.
    pub fn hard_coded_nvcc(&self) -> Option<&str> {
        if let Need::Started(Start::WithOurNvccFor(path)) = &self.need { Some(path) } else { None }
    }

    /// Whether every compile of the build must heed the lesson, and not only those that fail without it.
    pub fn is_for_all_compiles(&self) -> bool {
        self.is_a_shared_setting() || self.changes_the_host_compiler() || matches!(self.need, Need::DefaultArch(_))
    }

    pub fn changes_the_host_compiler(&self) -> bool {
        matches!(self.need, Need::Amended(Amendment::Gcc(_)) | Need::HostCompiler(_))
    }

    /// Whether an object that was made without the lesson can't be linked with those that heed it.
    pub fn is_a_shared_setting(&self) -> bool {
        matches!(self.amendment(), Some(Amendment::Standard(_) | Amendment::NvccOption(_)))
    }

    pub fn is_an_option_of_nvcc(&self) -> bool {
        matches!(self.amendment(), Some(Amendment::NvccOption(_)))
    }

    pub fn asks_for_the_shim(&self) -> bool {
        self.need == Need::Started(Start::WithTheShim)
    }

    pub fn is_about_the_toolkit(&self) -> bool {
        matches!(self.need, Need::Releases(_) | Need::BuildsOwn)
    }

    /// Whether the lesson could fail a build that no longer needs it. The others only add what a compile lacks.
    pub fn may_do_harm(&self) -> bool {
        self.is_about_the_toolkit()
            || self.is_for_all_compiles()
            || matches!(
                self.need,
                Need::Started(
                    Start::WithoutIsolation
                        | Start::WithItsOwnPytorch
                        | Start::WithOurNvccFor(_)
                        | Start::WithSetuptoolsBefore(_)
                        | Start::WithoutNamedGpus
                )
            )
    }

    /// Two errors may teach the same thing in other words.
    pub fn is_among(&self, lessons: &[Self]) -> bool {
        lessons.iter().any(|other| other.need == self.need)
    }

    /// What is done about the lesson, worded to follow a semicolon.
    pub fn action(&self) -> String {
        match &self.need {
            Need::Amended(amendment) => amendment.action(),
            Need::Parts(parts) => format!("supplying {}", text::list(parts, ", ")),
            Need::Releases(releases) => format!("using {}", releases.in_words()),
            Need::Started(Start::WithTheShim) => "using the shim".to_owned(),
            Need::Started(Start::WithoutIsolation) => "building against the installed PyTorch".to_owned(),
            Need::Started(Start::WithTool(tool)) => format!("supplying {tool}"),
            Need::Started(Start::WithOurNvccFor(path)) => format!("giving the build our nvcc in place of {path}"),
            Need::Started(Start::WithOurNvccIn(folder)) => format!("taking over {}", text::of(folder.path())),
            Need::Started(Start::WithItsOwnPytorch) => {
                "letting the build fetch the PyTorch that it asks for".to_owned()
            }
            Need::Started(Start::WithSetuptoolsBefore(major)) => format!("building with setuptools<{major}"),
            Need::Started(Start::WithOldCmakePolicies) => "setting CMAKE_POLICY_VERSION_MINIMUM=3.5".to_owned(),
            Need::Started(Start::WithoutNamedGpus) => "letting setup.py see that there is no GPU".to_owned(),
            Need::Started(Start::WithFreshWheels) => "building that anew".to_owned(),
            Need::DefaultArch(number) => format!("adding -arch=sm_{number} where a command names no target"),
            Need::HostCompiler(compiler) => format!("using {}", text::of(compiler.path())),
            Need::MendingOf(source) => format!("mending {}", text::of(source.path())),
            Need::MendingWithoutCuda => "mending the C++ files too".to_owned(),
            _ => "using the build's own toolkit".to_owned(),
        }
    }

    pub fn in_words(&self) -> String {
        let for_good =
            if self.for_good.is_empty() { String::new() } else { format!(". To fix it for good, {}", self.for_good) };
        format!("{}; {}{for_good}", self.why, self.action())
    }
}
