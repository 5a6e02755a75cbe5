//! What is known of a target that a log names.

use crate::cuda::history::{first_with, last_with};
use crate::cuda::{Arch, Kind, Release, Releases};
use crate::rewrite::nvcc::{Meaning, Name};

pub fn arch(name: &str) -> Option<Arch> {
    let name = Name::read(name.as_bytes(), Kind::Cubin);
    match name.meaning {
        Meaning::Target { target, .. } if name.is_plausible() => Some(target.arch),
        _ => None,
    }
}

/// `compute_86` and `sm_86` are one cause.
pub fn identity(name: &str) -> String {
    arch(name).map_or_else(|| name.to_lowercase(), |arch| arch.to_string())
}

/// True also of `native` and `all`.
pub fn names_a_gpu(name: &str) -> bool {
    let meaning = Name::read(name.as_bytes(), Kind::Cubin).meaning;
    arch(name).is_some() || matches!(meaning, Meaning::Native(_) | Meaning::All { .. })
}

/// The releases that have the target. `None` where we know of none.
pub fn releases(name: &str) -> Option<Releases> {
    let arch = arch(name)?;
    let (first, last) = (first_with(arch), last_with(arch));
    first.or(last).map(|_| Releases::between(first, last))
}

/// The last release with a target that was dropped, or else the first release with it.
pub fn nearest_release(name: &str) -> Option<Release> {
    arch(name).and_then(|arch| last_with(arch).or(first_with(arch)))
}

/// Says which releases have the target, as the end of a sentence about a tool that lacks it.
pub fn history(name: &str) -> String {
    let Some(arch) = arch(name) else { return String::new() };
    let read = Name::read(name.to_lowercase().as_bytes(), Kind::Cubin);
    match (read.meaning, first_with(arch), last_with(arch)) {
        (Meaning::Target { target, .. }, ..) if read.is_typo() => format!(", a typo for {target}"),
        (_, Some(first), Some(last)) => {
            format!(": CUDA {first} is the first release that has it, and CUDA {last} the last")
        }
        (_, Some(first), None) => format!(": CUDA {first} is the first release that has it"),
        (_, None, Some(last)) => format!(": CUDA {last} is the last release that has it"),
        (_, None, None) => ", and nor does any release that nvcc-shim knows of".to_owned(),
    }
}
