//! Which of the installed MSVC toolsets a toolkit is paired with.

use std::path::PathBuf;

use super::Machine;
use crate::advice::Remedy;
use crate::cuda::{Msvc, Release};
use crate::sys::text;

/// One version of Microsoft's C++ compiler, with its headers and libraries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Toolset {
    pub version: Msvc,
    /// The path ends in `VC\Tools\MSVC\<version>`.
    pub folder: PathBuf,
}

impl Machine {
    /// The first toolset that works with the release. Where none does, a build may still force nvcc to take its own.
    pub fn toolset_for(&self, cuda: Release) -> Option<&Toolset> {
        self.toolsets.iter().find(|toolset| toolset.version.works_with(cuda)).or(self.toolsets.first())
    }

    pub fn has_toolset_for(&self, cuda: Release) -> bool {
        self.toolsets.iter().any(|toolset| toolset.version.works_with(cuda))
    }
}

/// One link in the chain of reasons for a conflict.
pub(super) fn limits_in_words(versions: &[Msvc]) -> String {
    let limit = |version: &Msvc| {
        let releases = version.releases().map(|releases| releases.in_words());
        format!("MSVC {version} works with {}", releases.as_deref().unwrap_or("no CUDA that nvcc-shim knows of"))
    };
    text::list(versions.iter().map(limit), ", and ")
}

pub fn install_visual_studio(cuda: Release) -> Remedy {
    let component = Msvc::component_for(cuda);
    format!(
        "install Visual Studio's Build Tools with the C++ workload and the {component}, and then: {}",
        Remedy::RunAuto
    )
    .into()
}

pub(super) fn add_toolset(cuda: Release) -> Remedy {
    let component = Msvc::component_for(cuda);
    format!("in the Visual Studio Installer, add the component {component}, and then: {}", Remedy::RunAuto).into()
}
