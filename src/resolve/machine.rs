//! What a machine has, as plain data.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Toolset;
use crate::cuda::{Gpu, Part, PythonPlatform, PytorchDemands, Release, Releases};
use crate::rewrite::nvcc::Toolkit;
use crate::sys::text::Packed;

#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The build's own toolkit comes first, then the others from the newest down.
    pub toolkits: Vec<Installed>,
    /// The GPUs in `NVCC_SHIM_GPUS`, or else the driver's.
    pub gpus: Vec<Gpu>,
    /// The GPUs in a build's own list of targets, each with the variable that holds the list.
    pub listed_gpus: Vec<(&'static str, Gpu)>,
    /// The newest release that the driver supports.
    pub driver: Option<Release>,
    /// The release that PyTorch was built with.
    pub pytorch: Option<Release>,
    pub python: PythonPlatform,
    /// Wheels come before earlier downloads.
    pub spare_parts: Vec<SparePart>,
    /// The build's own toolset comes first, then the newest. Only Windows has toolsets.
    pub toolsets: Vec<Toolset>,
}

#[derive(Clone, Debug)]
pub struct Installed {
    pub toolkit: Toolkit,
    /// The toolkit's own nvcc. `None` behind a wrapper, which may lead elsewhere each time.
    pub program: Option<PathBuf>,
    /// The release of the runtime's headers that its builds get.
    pub headers: Option<Release>,
    pub parts: Vec<Part>,
    /// `None` for each toolkit but the build's own.
    pub found_by: Option<FoundBy>,
    pub is_fetched: bool,
}

/// How a build comes to use a toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    Flag,
    /// `NVCC_SHIM_NVCC`
    Setting,
    Variable(&'static str),
    /// A default in the Makefile that the command reads.
    Makefile,
    /// The cache of the CMake folder that the command builds in.
    BuildFolder,
    Path,
    UsualPlace,
}

/// A part that lies outside any toolkit, and that toolkits of these releases can borrow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SparePart {
    pub files: PartFiles,
    pub releases: Releases,
    pub is_a_wheel: bool,
}

/// Where one part's files are. A prefix is named after the JSON of these, so no field may be added or renamed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartFiles {
    #[serde(rename = "library")]
    pub part: Part,
    /// The folder with a library's headers, or with a tool's program.
    #[serde(rename = "include")]
    pub folder: Packed,
    /// The last folder may belong to another library, which this one loads.
    pub lib: Vec<Packed>,
}

impl Machine {
    /// The toolkit that a build would use without us.
    pub fn builds_own(&self) -> Option<&Installed> {
        self.toolkits.first().filter(|toolkit| toolkit.found_by.is_some())
    }

    pub fn demands_on_pytorch(&self, toolkit: Option<Release>) -> PytorchDemands<'_> {
        PytorchDemands { gpus: &self.gpus, driver: self.driver, toolkit, python: self.python }
    }

    pub fn spare(&self, part: Part, release: Release) -> Option<&SparePart> {
        let spares =
            self.spare_parts.iter().filter(|spare| spare.files.part == part && spare.releases.contains(release));
        spares.min_by_key(|spare| spare.files.lacks_import_library())
    }
}

impl PartFiles {
    /// NVIDIA's wheels of libraries for Windows hold headers and DLLs, and nothing to link against.
    pub fn lacks_import_library(&self) -> bool {
        cfg!(windows) && self.part.header().is_some() && self.lib.is_empty()
    }
}

impl Installed {
    pub fn release(&self) -> Release {
        self.toolkit.release
    }
}

impl FoundBy {
    pub fn is_users_choice(self) -> bool {
        matches!(self, Self::Flag | Self::Setting)
    }
}

impl fmt::Display for FoundBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flag => "--nvcc",
            Self::Setting => crate::variables::NVCC,
            Self::Variable(name) => name,
            Self::Makefile => "the Makefile",
            Self::BuildFolder => "CMake's folder",
            Self::Path => "PATH",
            Self::UsualPlace => "the default location",
        })
    }
}
