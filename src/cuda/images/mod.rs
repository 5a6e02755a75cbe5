//! The GPU code in built files, read from the fatbin headers. Those are never compressed.

mod bytes;
mod container;
mod fatbin;
mod wrappers;

use std::collections::BTreeMap;

pub use container::{Unreadable, read};
use serde::Serialize;

use crate::cuda::{Fit, Gpu, Kind, Target};

/// One fatbin: the kernels of one source file, or of one device link. They load or fail together.
#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    pub role: Role,
    pub images: Vec<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Whole,
    /// From separate compilation, and not yet linked.
    Relocatable,
    /// The cubins that a device link made.
    Linked,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub modules: Vec<Module>,
    /// A program or a shared library, where a link that had nothing to link leaves an empty cubin.
    pub is_finished: bool,
}

/// How many of a file's modules run on one GPU, and how.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Verdict {
    pub gpu: Gpu,
    /// That of the worst module.
    pub fit: Fit,
    pub native: usize,
    pub ptx: usize,
    pub none: usize,
}

impl Contents {
    pub fn image_counts(&self) -> BTreeMap<Target, usize> {
        let mut counts = BTreeMap::new();
        for image in self.modules.iter().flat_map(|module| &module.images) {
            *counts.entry(*image).or_default() += 1;
        }
        counts
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &Module> {
        self.modules.iter().filter(move |module| module.role == role)
    }

    pub fn verdict(&self, gpu: Gpu) -> Verdict {
        let with_code = |role| self.with_role(role).filter(|module| !module.images.is_empty());
        let for_linker = |module: &Module| gpu.fit(module.images.iter().copied());
        let for_driver =
            |module: &Module| gpu.fit(module.images.iter().copied().filter(|image| image.kind != Kind::Lto));
        let alone = |module| if self.is_finished { for_driver(module) } else { for_linker(module) };
        let parts = || with_code(Role::Relocatable);
        let linked = |module: &Module| match for_driver(module) {
            // nvlink only warns of a part that has nothing for a target, and leaves its kernels out.
            Fit::Native if parts().all(|part| for_linker(part) != Fit::Missing) => Fit::Native,
            // With no cubin that fits, the driver links the parts itself, if it can load them all.
            _ => parts().map(for_driver).fold(Fit::Ptx, Fit::min),
        };

        let mut fits: Vec<Fit> = with_code(Role::Whole).map(alone).collect();
        match (self.with_role(Role::Linked).next(), parts().next()) {
            (None, _) => fits.extend(parts().map(alone)),
            (Some(_), Some(_)) => fits.extend(self.with_role(Role::Linked).map(linked)),
            (Some(_), None) if self.is_finished => {}
            (Some(_), None) => fits.extend(with_code(Role::Linked).map(alone)),
        }

        let count = |wanted| fits.iter().filter(|fit| **fit == wanted).count();
        let fit = fits.iter().copied().min().unwrap_or(Fit::Native);
        Verdict { gpu, fit, native: count(Fit::Native), ptx: count(Fit::Ptx), none: count(Fit::Missing) }
    }
}
