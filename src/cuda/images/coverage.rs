//! Whether a file's modules run on a GPU.

use serde::Serialize;

use super::{BuiltBy, Contents, Module, Role};
use crate::cuda::releases::ORIN_JOINS_ITS_MAJOR;
use crate::cuda::{Arch, Fit, Gpu, Kind, Release};

/// Stands for any release before that change.
const BEFORE_CUDA_13: Release = Release::new(12, 9);

/// The image by which a module reaches a GPU, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Missing,
    /// Only a link can use this. The driver can't.
    LtoIr,
    TileIr,
    Ptx,
    Cubin,
}

impl Route {
    fn fit(self) -> Fit {
        match self {
            Self::Missing => Fit::Missing,
            Self::LtoIr | Self::TileIr | Self::Ptx => Fit::Ptx,
            Self::Cubin => Fit::Native,
        }
    }

    fn for_the_driver(self) -> Self {
        if self == Self::LtoIr { Self::Missing } else { self }
    }
}

/// How many of a file's modules run on one GPU, and how.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Coverage {
    pub gpu: Gpu,
    /// That of the worst module.
    pub fit: Fit,
    pub native: usize,
    pub ptx: usize,
    pub none: usize,
    /// The file doesn't say which release built it, and a new one would give a better `fit`.
    pub depends_on_release: bool,
    #[serde(skip)]
    pub worst: Route,
}

impl Coverage {
    pub fn modules(&self) -> usize {
        self.native + self.ptx + self.none
    }
}

impl Contents {
    pub fn coverage(&self, gpu: Gpu) -> Coverage {
        let routes = self.routes(Question { gpu, assumed: BEFORE_CUDA_13 });
        let hoped_for = self.routes(Question { gpu, assumed: ORIN_JOINS_ITS_MAJOR });
        let worst_of = |routes: &[Route]| routes.iter().copied().min().unwrap_or(Route::Cubin);
        let count = |fit| routes.iter().filter(|route| route.fit() == fit).count();
        let worst = worst_of(&routes);
        Coverage {
            gpu,
            fit: worst.fit(),
            native: count(Fit::Native),
            ptx: count(Fit::Ptx),
            none: count(Fit::Missing),
            depends_on_release: worst_of(&hoped_for).fit() > worst.fit(),
            worst,
        }
    }

    /// One for each module that the driver would load.
    fn routes(&self, question: Question) -> Vec<Route> {
        let with_code = |role| self.with_role(role).filter(|module| module.has_code());
        let alone = |module: &Module| {
            let route = question.route(module, module.built_by);
            if self.is_finished { route.for_the_driver() } else { route }
        };
        let parts: Vec<&Module> = with_code(Role::Relocatable).collect();
        let links: Vec<&Module> = self.with_role(Role::Linked).collect();

        let mut routes: Vec<Route> = with_code(Role::Whole).map(alone).collect();
        if links.is_empty() {
            routes.extend(parts.into_iter().map(alone));
        } else if !parts.is_empty() {
            routes.extend(links.into_iter().map(|link| question.route_of_link(link, &parts)));
        } else if !self.linked_ids.is_empty() {
            // The parts were stripped, or are in other files.
            routes.extend(links.into_iter().map(alone));
        }
        // What remains is a link that had nothing to link. Its empty cubin is never loaded.
        routes
    }
}

#[derive(Clone, Copy)]
struct Question {
    gpu: Gpu,
    /// The release of a module that doesn't name its own.
    assumed: Release,
}

impl Question {
    fn route(self, module: &Module, built_by: BuiltBy) -> Route {
        let release = match built_by {
            BuiltBy::Release(release) => release,
            BuiltBy::BeforeCuda13 => BEFORE_CUDA_13,
            BuiltBy::Unknown => self.assumed,
        };
        // Every kind of IR reaches the GPUs that PTX of its number does.
        let compiles = |arch: Arch| self.gpu.can_run(arch.target(Kind::Ptx));
        let of_images = module.images.iter().map(|image| match image.kind {
            Kind::Cubin if self.gpu.fit_from(release, [*image]) == Fit::Native => Route::Cubin,
            Kind::Ptx if compiles(image.arch) => Route::Ptx,
            Kind::Lto if compiles(image.arch) => Route::LtoIr,
            _ => Route::Missing,
        });
        let of_tile_ir = module.tile_ir.iter().filter(|arch| compiles(**arch)).map(|_| Route::TileIr);
        of_images.chain(of_tile_ir).max().unwrap_or(Route::Missing)
    }

    fn route_of_link(self, link: &Module, parts: &[&Module]) -> Route {
        // nvlink only warns of a part that has nothing for a target, and leaves its kernels out.
        // Its own release decides which parts it takes.
        let took_every_part = parts.iter().all(|part| self.route(part, link.built_by) != Route::Missing);
        if took_every_part && self.route(link, link.built_by) == Route::Cubin {
            return Route::Cubin;
        }
        // With no cubin that fits, the driver links the parts itself, if it can load them all.
        let of_parts = parts.iter().map(|part| self.route(part, part.built_by).for_the_driver());
        of_parts.fold(Route::Ptx, Route::min)
    }
}
