//! How much code a command may gain for a known GPU, given that added code can fail to compile.

use crate::rewrite::nvcc::Request;
use crate::sys::text;

/// The tools that work on each image after the source has compiled.
const BACK_END: [&str; 3] = ["ptxas", "nvlink", "fatbinary"];

/// A kind of added code, the safest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Addition {
    /// PTX that the command makes anyway, on the way to its cubins.
    Ptx,
    /// A cubin from such PTX. ptxas checks it against the limits of another GPU.
    Cubin,
    /// The source is compiled once more, for a lower virtual arch than any that it was written for.
    LowerArch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AllowedAdditions {
    /// The command runs only once, so nothing that it gains could be taken back.
    #[default]
    Harmless,
    /// This is the first attempt of several, so what fails can be taken back.
    Any,
    /// An attempt with this kind has failed.
    SaferThan(Addition),
    Nothing,
}

impl AllowedAdditions {
    pub(super) fn include(self, addition: Addition, request: &Request) -> bool {
        match self {
            Self::Harmless if request.has_strict_assembler => addition == Addition::Ptx,
            Self::Harmless => addition <= Addition::Cubin,
            Self::Any => true,
            Self::SaferThan(failed) => addition < failed,
            Self::Nothing => false,
        }
    }
}

impl Addition {
    /// `errors` is what the failed nvcc printed. A mistake in the source stops nvcc before its back end.
    pub fn may_have_caused(self, errors: &[u8]) -> bool {
        let is_from_back_end = |line: &str| {
            BACK_END.iter().any(|tool| line.starts_with(tool) || line.contains(&format!("'{tool}' died")))
                && (line.contains("error") || line.contains("fatal"))
        };
        self == Self::LowerArch || text::of_bytes(errors).lines().any(is_from_back_end)
    }
}
