//! Whether a file's modules run on a GPU, with its driver.

use serde::Serialize;

use super::{BuiltBy, GpuCode, Image, Module, Role};
use crate::cuda::history::ORIN_JOINS_ITS_MAJOR;
use crate::cuda::{Arch, Fit, Gpu, Kind, Release};

/// Every release before CUDA 13 has the same rules for what runs where, so this one represents them all.
const BEFORE_CUDA_13: Release = Release::new(12, 9);

/// Where a file is meant to run.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub gpu: Gpu,
    /// An unknown driver is taken to be new enough.
    pub driver: Option<Release>,
}

/// The kind of image by which a module reaches a GPU, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LoadRoute {
    Missing,
    /// Only a link can use LTO IR. The driver can't.
    LtoIr,
    TileIr,
    Ptx,
    Cubin,
}

impl LoadRoute {
    fn fit(self) -> Fit {
        match self {
            Self::Missing => Fit::Missing,
            Self::LtoIr | Self::TileIr | Self::Ptx => Fit::Ptx,
            Self::Cubin => Fit::Native,
        }
    }
}

/// How many of a file's modules run on one GPU, and how.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Coverage {
    pub gpu: Gpu,
    /// The fit of the worst module.
    pub fit: Fit,
    pub native: usize,
    pub ptx: usize,
    pub none: usize,
    /// How many of the modules under `none` have an image for the GPU that the driver is too old to load.
    pub too_new: usize,
    /// The oldest driver that would load all of those modules.
    pub needs_driver: Option<DriverNeed>,
    /// The file doesn't say which release built it, and a new release would give a better `fit`.
    pub depends_on_release: bool,
    #[serde(skip)]
    pub worst: LoadRoute,
}

impl Coverage {
    pub fn modules(&self) -> usize {
        self.native + self.ptx + self.none
    }

    /// How many modules would not run with any driver.
    pub fn without_image(&self) -> usize {
        self.none - self.too_new
    }
}

impl GpuCode {
    pub fn coverage(&self, Destination { gpu, driver }: Destination) -> Coverage {
        let loads = self.loads(Question { gpu, assumed: BEFORE_CUDA_13 });
        let hoped_for = self.loads(Question { gpu, assumed: ORIN_JOINS_ITS_MAJOR });
        let worst_of = |loads: &[Load]| loads.iter().map(|load| load.route_with(driver)).min();
        let count = |fit| loads.iter().filter(|load| load.route_with(driver).fit() == fit).count();
        let worst = worst_of(&loads).unwrap_or(LoadRoute::Cubin);
        let unmet: Vec<DriverNeed> = loads.iter().filter_map(|load| load.unmet_need(driver)).collect();
        Coverage {
            gpu,
            fit: worst.fit(),
            native: count(Fit::Native),
            ptx: count(Fit::Ptx),
            none: count(Fit::Missing),
            too_new: unmet.len(),
            needs_driver: unmet.into_iter().max(),
            depends_on_release: worst_of(&hoped_for).is_some_and(|hoped| hoped.fit() > worst.fit()),
            worst,
        }
    }

    /// Gives a `Load` for each module that the driver would load.
    fn loads(&self, question: Question) -> Vec<Load> {
        let with_code = |role| self.with_role(role).filter(|module| module.has_code());
        let alone = |module: &Module| {
            let load = question.load(module, module.built_by);
            match module.role {
                _ if self.is_finished => load.by_the_driver(),
                // A device link is still to come, and the driver will get what that link writes.
                Role::Relocatable => Load { need: None, ..load },
                _ => load,
            }
        };
        let parts: Vec<&Module> = with_code(Role::Relocatable).collect();
        let links: Vec<&Module> = self.with_role(Role::Linked).collect();

        let mut loads: Vec<Load> = with_code(Role::Whole).map(alone).collect();
        if links.is_empty() {
            loads.extend(parts.into_iter().map(alone));
        } else if !parts.is_empty() {
            loads.extend(links.into_iter().map(|link| question.load_of_link(link, &parts)));
        } else if !self.linked_ids.is_empty() {
            // The parts were stripped, or are in other files.
            loads.extend(links.into_iter().map(alone));
        }
        // What remains is a link that had nothing to link. Its empty cubin is never loaded.
        loads
    }
}

/// How one module reaches a GPU, and the driver that this takes.
#[derive(Clone, Copy)]
struct Load {
    route: LoadRoute,
    need: Option<DriverNeed>,
}

impl Load {
    const MISSING: Self = Self { route: LoadRoute::Missing, need: None };

    fn by_the_driver(self) -> Self {
        if self.route == LoadRoute::LtoIr { Self::MISSING } else { self }
    }

    fn unmet_need(self, driver: Option<Release>) -> Option<DriverNeed> {
        self.need.filter(|need| driver.is_some_and(|driver| driver < need.release))
    }

    /// The driver picks an image by its target, and tries no other if it can't load that image.
    fn route_with(self, driver: Option<Release>) -> LoadRoute {
        if self.unmet_need(driver).is_some() { LoadRoute::Missing } else { self.route }
    }
}

#[derive(Clone, Copy)]
struct Question {
    gpu: Gpu,
    /// The release to assume for a module that doesn't name its own.
    assumed: Release,
}

impl Question {
    fn load(self, module: &Module, built_by: BuiltBy) -> Load {
        let (release, toolkit_need) = match built_by {
            BuiltBy::Release(release) => (release, Some(DriverNeed::of_toolkit(release.major))),
            BuiltBy::BeforeCuda13 => (BEFORE_CUDA_13, None),
            BuiltBy::Unknown => (self.assumed, None),
        };
        // Every kind of IR reaches the GPUs that PTX of its number does.
        let compiles = |arch: Arch| self.gpu.can_run(arch.target(Kind::Ptx));
        let of_images = module.images.iter().filter_map(|&Image { target, need }| {
            let load = match target.kind {
                Kind::Cubin if self.gpu.fit_from(release, [target]) == Fit::Native => {
                    Load { route: LoadRoute::Cubin, need: need.max(toolkit_need) }
                }
                Kind::Ptx if compiles(target.arch) => Load { route: LoadRoute::Ptx, need },
                Kind::Lto if compiles(target.arch) => Load { route: LoadRoute::LtoIr, need: None },
                _ => return None,
            };
            Some((load, target.arch))
        });
        let through_tile_ir = Load { route: LoadRoute::TileIr, need: Some(DriverNeed::TILE_IR) };
        let of_tile_ir = module.tile_ir.iter().filter(|arch| compiles(**arch)).map(|arch| (through_tile_ir, *arch));
        let best = of_images.chain(of_tile_ir).max_by_key(|(load, arch)| (load.route, *arch));
        best.map_or(Load::MISSING, |(load, _)| load)
    }

    fn load_of_link(self, link: &Module, parts: &[&Module]) -> Load {
        // nvlink only warns of a part that has nothing for a target, and leaves its kernels out.
        // The release of nvlink decides which parts it takes.
        let took_every_part = parts.iter().all(|part| self.load(part, link.built_by).route != LoadRoute::Missing);
        let linked = self.load(link, link.built_by);
        if took_every_part && linked.route == LoadRoute::Cubin {
            return linked;
        }
        // With no cubin that fits, the driver links the parts itself, if it can load them all.
        let of_parts: Vec<Load> = parts.iter().map(|part| self.load(part, part.built_by).by_the_driver()).collect();
        match of_parts.iter().map(|load| load.route).fold(LoadRoute::Ptx, LoadRoute::min) {
            LoadRoute::Missing => Load::MISSING,
            route => Load { route, need: of_parts.iter().filter_map(|load| load.need).max() },
        }
    }
}

/// The oldest driver that can load an image. A driver is named by the newest CUDA release that it supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DriverNeed {
    pub release: Release,
    pub because: DriverFeature,
}

/// What an older driver lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriverFeature {
    CudaMajor,
    Zstd,
    TileIr,
    PtxVersion,
}

impl DriverNeed {
    /// `-compress-mode=size` and `balance` write zstd.
    pub const ZSTD: Self = Self { release: Release::new(12, 4), because: DriverFeature::Zstd };
    const TILE_IR: Self = Self { release: Release::new(13, 1), because: DriverFeature::TileIr };

    /// A cubin runs on every driver of its toolkit's major, even an older minor.
    pub(super) fn of_toolkit(major: u64) -> Self {
        Self { release: Release::new(major, 0), because: DriverFeature::CudaMajor }
    }

    /// The numbers are those of the PTX's `.version`.
    pub(super) fn of_ptx(major: u16, minor: u16) -> Self {
        Self { release: first_with_ptx(major, minor), because: DriverFeature::PtxVersion }
    }
}

/// The release that introduced a version of PTX.
pub(super) fn first_with_ptx(major: u16, minor: u16) -> Release {
    let (major, minor) = (u64::from(major), u64::from(minor));
    match (major, minor) {
        (..=5, _) | (6, ..=2) => Release::new(major + 3, minor),
        (6, _) => Release::new(10, minor - 3),
        // CUDA 12.6 kept PTX 8.5.
        (8, 6..) => Release::new(12, minor + 1),
        _ => Release::new(major + 4, minor),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_of_ptx_has_its_release() {
        let versions = [(5, 0), (6, 2), (6, 5), (7, 0), (7, 8), (8, 4), (8, 5), (8, 7), (8, 8), (9, 0), (9, 2)];
        let releases = versions.map(|(major, minor)| first_with_ptx(major, minor).to_string());
        assert_eq!(releases.join(" "), "8.0 9.2 10.2 11.0 11.8 12.4 12.5 12.8 12.9 13.0 13.2");
    }
}
