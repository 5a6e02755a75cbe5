//! The GPU code in built files, read from headers, which are never compressed.
//!
//! An image is one piece of code for one target. A fatbin holds the images of one source file or one
//! device link, and a host file holds any number of fatbins.

mod bytes;
mod container;
mod coverage;
mod cubin;
mod fatbin;
mod ptx;

use std::collections::{BTreeMap, BTreeSet};

pub use container::{MAGIC_SIZE, UnreadableBinary, may_be_built, read, starts_like_built};
pub use coverage::{Coverage, Destination, DriverFeature, DriverNeed, LoadRoute};
pub use ptx::read_ptx;

use crate::cuda::{Arch, Release, Target};

/// One fatbin: the kernels of one source file, or of one device link. They load or fail together.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub role: Role,
    pub images: Vec<Image>,
    /// Tile IR has no target name of its own: nvcc builds it for a `compute_N`.
    pub tile_ir: Vec<Arch>,
    pub has_unknown_images: bool,
    pub built_by: BuiltBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub target: Target,
    /// What the image's own format asks of the driver.
    pub need: Option<DriverNeed>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Whole,
    /// The module comes from separate compilation, and is material for a device link.
    Relocatable,
    /// The module holds the cubins that a device link made.
    Linked,
    /// The module holds the empty cubins of a device link that had nothing to link, and nothing loads it.
    Unused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BuiltBy {
    Release(Release),
    BeforeCuda13,
    #[default]
    Unknown,
}

/// The GPU code in one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuCode {
    pub modules: Vec<Module>,
    /// The file is a program or a shared library, which no later link can add code to.
    pub is_finished: bool,
    /// The file is a cubin or a PTX file, which can hold only one target.
    pub is_one_image: bool,
    /// nvcc's names for the separately compiled sources in the file.
    pub part_ids: BTreeSet<String>,
    /// nvcc's names for the sources that the file's device links took in.
    pub linked_ids: BTreeSet<String>,
}

impl Module {
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.images.iter().map(|image| image.target)
    }

    /// Whether this release built the module. `None` where its headers don't tell.
    pub fn is_from(&self, release: Release) -> Option<bool> {
        let needs_its_major = |need: &DriverNeed| need.because == DriverFeature::CudaMajor;
        match self.built_by {
            // CUDA 12.6 writes the PTX of 12.5.
            BuiltBy::Release(own) if own == Release::new(12, 5) && release == Release::new(12, 6) => Some(true),
            BuiltBy::Release(own) => Some(own == release),
            BuiltBy::BeforeCuda13 => (release.major >= 13).then_some(false),
            BuiltBy::Unknown => {
                let mut needs = self.images.iter().filter_map(|image| image.need).filter(needs_its_major);
                needs.any(|need| need.release > release).then_some(false)
            }
        }
    }

    pub fn has_code(&self) -> bool {
        !self.images.is_empty() || !self.tile_ir.is_empty()
    }
}

impl GpuCode {
    fn of_one_image(module: Module) -> Self {
        let is_finished = module.role == Role::Whole;
        Self { modules: vec![module], is_finished, is_one_image: true, ..Self::default() }
    }

    /// Each image's name and how many there are: cubins first, and each kind by number.
    pub fn image_counts(&self) -> Vec<(String, usize)> {
        let mut targets: BTreeMap<Target, usize> = BTreeMap::new();
        let mut tile_ir: BTreeMap<Arch, usize> = BTreeMap::new();
        for module in &self.modules {
            module.targets().for_each(|target| *targets.entry(target).or_default() += 1);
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
