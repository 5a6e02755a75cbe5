//! The GPU code in built files, read from its headers. Those are never compressed.
//!
//! An image is one piece of code for one target. A fatbin holds the images of one source file or one
//! device link, and a host file holds any number of fatbins.

mod bytes;
mod container;
mod coverage;
mod cubin;
mod fatbin;
mod ptx;
mod wrappers;

use std::collections::{BTreeMap, BTreeSet};

pub use container::{MAGIC_SIZE, UnreadableBinary, may_be_built, read};
pub use coverage::{Coverage, Route};
pub use ptx::read_ptx;

use crate::cuda::{Arch, Release, Target};

/// One fatbin: the kernels of one source file, or of one device link. They load or fail together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub role: Role,
    pub images: Vec<Target>,
    /// Tile IR has no target name of its own: nvcc builds it for a `compute_N`.
    pub tile_ir: Vec<Arch>,
    pub has_unknown_images: bool,
    pub built_by: BuiltBy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Whole,
    /// From separate compilation, and not yet linked.
    Relocatable,
    /// The cubins that a device link made.
    Linked,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BuiltBy {
    Release(Release),
    BeforeCuda13,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub modules: Vec<Module>,
    /// A program or a shared library, which no later link can add code to.
    pub is_finished: bool,
    /// A cubin or a PTX file, which can hold only one target.
    pub is_one_image: bool,
    /// nvcc's names for the separately compiled sources in the file.
    pub part_ids: BTreeSet<String>,
    /// Those of the sources that its device links took in.
    pub linked_ids: BTreeSet<String>,
}

impl Module {
    pub fn has_code(&self) -> bool {
        !self.images.is_empty() || !self.tile_ir.is_empty()
    }
}

impl Contents {
    fn of_one_image(module: Module) -> Self {
        let is_finished = module.role == Role::Whole;
        Self { modules: vec![module], is_finished, is_one_image: true, ..Self::default() }
    }

    /// Each image's name and how many there are: cubins first, and each kind by number.
    pub fn image_counts(&self) -> Vec<(String, usize)> {
        let mut targets: BTreeMap<Target, usize> = BTreeMap::new();
        let mut tile_ir: BTreeMap<Arch, usize> = BTreeMap::new();
        for module in &self.modules {
            module.images.iter().for_each(|target| *targets.entry(*target).or_default() += 1);
            module.tile_ir.iter().for_each(|arch| *tile_ir.entry(*arch).or_default() += 1);
        }
        let targets = targets.into_iter().map(|(target, count)| (target.to_string(), count));
        let tile_ir = tile_ir.into_iter().map(|(arch, count)| (format!("tile_{arch}"), count));
        targets.chain(tile_ir).collect()
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Module> {
        self.modules.iter().filter(move |module| module.role == role)
    }
}
