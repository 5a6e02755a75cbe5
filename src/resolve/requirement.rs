//! The things that must hold of a build's toolkit. Each knows its origin, so that every message can say why.

use serde::{Deserialize, Serialize};

use super::{FoundBy, Machine};
use crate::cuda::{Gpu, Group, Msvc, Part, Release, Releases};
use crate::rewrite::Amendment;
use crate::sys::text::Packed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub need: Need,
    pub origin: Origin,
    pub firmness: Firmness,
}

/// A lesson stores the needs that a build's error can name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// The toolkit that the build would use, and no other.
    BuildsOwn,
    Releases(Releases),
    /// The toolkit has runtime headers that its nvcc accepts.
    Headers,
    /// The toolkit builds some code that runs on the GPU, if only through PTX.
    #[serde(skip)]
    CodeFor(Gpu),
    #[serde(skip)]
    NativeCodeFor(Gpu),
    /// The toolkit's programs run on a driver that supports this release.
    RunsOnDriver(Release),
    /// The toolkit works with one of these installed toolsets.
    #[serde(skip)]
    WorksWithMsvc(Vec<Msvc>),
    /// Parts are supplied beside any toolkit, so they have no say in which one is taken.
    Parts(Vec<Part>),
    /// A change to the commands of the compiles that have the fault. Any toolkit can make it.
    Amended(Amendment),
    /// An nvcc command that names no target builds for this GPU, and not for nvcc's own default.
    DefaultArch(u16),
    /// This C++ compiler, and the C compiler beside it, build and link everything.
    HostCompiler(Packed),
    /// The source may be mended, though the build hides its errors as it would a probe's.
    MendingOf(Packed),
    /// A C++ file may be mended, though it includes nothing of CUDA's or PyTorch's.
    MendingWithoutCuda,
    /// A change to how the whole build is started.
    Started(Start),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// The build gets the shim, though its project shows no CUDA.
    WithTheShim,
    /// pip or uv builds against the environment's own PyTorch.
    WithoutIsolation,
    /// A build tool, such as ninja, is on PATH.
    WithTool(String),
    /// Our nvcc takes the place of the one that the build names by this path.
    WithOurNvccFor(String),
    /// The command builds in this folder of CMake's, which must lead to our nvcc.
    WithOurNvccIn(Packed),
    /// An isolated build fetches the PyTorch that it asks for, and is not lent the installed one.
    WithItsOwnPytorch,
    /// The packages that the command has installed from stale wheels are built anew.
    WithFreshWheels,
    /// The builds of Python packages get a setuptools from before this major.
    WithSetuptoolsBefore(u32),
    /// CMake 4 accepts a project that asks for a version before 3.5.
    WithOldCmakePolicies,
    /// The builds of Python packages see the machine as it is, and not the GPUs that the user has named.
    WithoutNamedGpus,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    AnyBuild,
    Gpu,
    Driver,
    /// A PyTorch that was built with this release.
    Pytorch(Release),
    /// The project's files.
    Project,
    /// A flag or a variable.
    Setting(&'static str),
    /// A build's error, in a few words.
    Build(String),
}

/// Where requirements conflict, the least firm is given up first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Firmness {
    /// The shim makes up for an unmet requirement, as by a rewrite.
    Preferred,
    /// Only some builds have the need: a PyTorch may merely lie on PATH.
    Likely,
    Needed,
    /// The user asked for it, so it is never given up.
    Ordered,
}

impl Requirement {
    pub fn new(need: Need, origin: Origin, firmness: Firmness) -> Self {
        Self { need, origin, firmness }
    }

    pub fn cuda_flag(releases: Releases) -> Self {
        Self::new(Need::Releases(releases), Origin::Setting("--cuda"), Firmness::Ordered)
    }

    /// The parts in `--libraries` replace those that a build gets by default.
    pub fn libraries_flag(parts: Vec<Part>) -> Self {
        Self::new(Need::Parts(parts), Origin::Setting("--libraries"), Firmness::Needed)
    }

    /// These parts replace those that a fetched toolkit gets by default.
    pub fn projects_libraries(parts: Vec<Part>) -> Self {
        Self::new(Need::Parts(parts), Origin::Project, Firmness::Preferred)
    }

    pub fn pytorchs_major(cuda: Release) -> Self {
        Self::new(Need::Releases(Releases::major(cuda.major)), Origin::Pytorch(cuda), Firmness::Likely)
    }

    pub(super) fn is_an_order(&self) -> bool {
        self.firmness == Firmness::Ordered
    }
}

impl Machine {
    /// What the machine asks of any build, after the requirements from flags and from earlier builds.
    pub fn requirements(&self, given: impl IntoIterator<Item = Requirement>) -> Vec<Requirement> {
        let mut all: Vec<Requirement> = given.into_iter().collect();
        let has_an_order = all.iter().any(Requirement::is_an_order);
        all.extend(self.pytorch.map(Requirement::pytorchs_major));
        let mut add = |need, origin, firmness| all.push(Requirement::new(need, origin, firmness));

        // `--cuda` overrules `NVCC_SHIM_NVCC`.
        match self.builds_own().and_then(|own| own.found_by).filter(|_| !has_an_order) {
            Some(FoundBy::Flag) => add(Need::BuildsOwn, Origin::Setting("--nvcc"), Firmness::Ordered),
            Some(FoundBy::Setting) => add(Need::BuildsOwn, Origin::Setting(crate::variables::NVCC), Firmness::Ordered),
            _ => {}
        }
        add(Need::Headers, Origin::AnyBuild, Firmness::Needed);
        if let Some(driver) = self.driver {
            add(Need::RunsOnDriver(driver), Origin::Driver, Firmness::Needed);
        }
        // A build may force nvcc to take any toolset, so this is no reason to give PyTorch's major up.
        if !self.toolsets.is_empty() {
            let versions = self.toolsets.iter().map(|toolset| toolset.version).collect();
            add(Need::WorksWithMsvc(versions), Origin::AnyBuild, Firmness::Likely);
        }
        for &gpu in &self.gpus {
            add(Need::CodeFor(gpu), Origin::Gpu, Firmness::Needed);
            add(Need::NativeCodeFor(gpu), Origin::Gpu, Firmness::Preferred);
        }
        // A list often names more GPUs than any one toolkit has, so each entry is only preferred.
        for &(variable, gpu) in self.listed_gpus.iter().filter(|_| self.gpus.is_empty()) {
            add(Need::NativeCodeFor(gpu), Origin::Setting(variable), Firmness::Preferred);
        }
        if let Some(cuda) = self.pytorch {
            add(Need::Parts(Part::up_to(Group::InPytorchsHeaders).collect()), Origin::Pytorch(cuda), Firmness::Likely);
        }
        all
    }
}
