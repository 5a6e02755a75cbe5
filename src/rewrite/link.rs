//! What the result of a link runs on, which depends on what its inputs hold.
//!
//! A link makes only cubins, each from the inputs' cubins, PTX or LTO IR. On a GPU that none of them fits, the
//! driver must link the program itself, and for that every input needs PTX.

use std::collections::BTreeSet;

use crate::cuda::images::Role;
use crate::cuda::{Fit, Gpu, Kind, Release, Suffix, Target};
use crate::rewrite::nvcc::LinkArguments;

/// From here on, `shfl` and `vote` need `.sync`. LTO IR for an older GPU may hold the old forms, and then can't link.
const FIRST_WITH_SYNC: u16 = 70;

/// Reading a link's inputs is slow, so it is done only where the answer matters.
#[derive(Clone, Copy)]
pub struct LinkReader<'a> {
    pub read: &'a dyn Fn(&LinkArguments) -> Vec<LinkInput>,
    /// Reads the inputs even of a link that surely stays as it is, since `explain` describes those too.
    pub always: bool,
}

impl LinkReader<'static> {
    /// The reader for commands that name no built file.
    pub const NO_FILES: Self = Self { read: &|_| Vec::new(), always: false };
}

/// An object or an archive.
#[derive(Clone, Debug)]
pub struct LinkInput {
    pub name: String,
    /// The images of each source file in the input, or why they can't be read.
    pub code: Result<Vec<(Role, Vec<Target>)>, String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// The cubins that this link makes, and those that an earlier device link made of its inputs.
    pub cubins: BTreeSet<Target>,
    parts: Vec<SourceCode>,
    /// Each input that can't be read, and why.
    pub unread: Vec<(String, String)>,
    /// The release of the nvcc that links.
    release: Release,
    uses_lto_ir: bool,
    has_earlier_link: bool,
}

/// The code of one source file.
#[derive(Debug, PartialEq, Eq)]
struct SourceCode {
    /// `None` for the command's own sources.
    input: Option<String>,
    is_relocatable: bool,
    images: Vec<Target>,
}

/// Why an input keeps the result from running on a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// No cubin of the link fits, and the driver needs PTX to make one.
    NoPtx,
    /// This cubin fits, but nvlink leaves the input's code out of it, with a warning at most.
    LeftOutOf(Target),
    /// The input's code is not relocatable, so the link doesn't touch it, and it has no image for the GPU.
    NoImage,
}

/// How an object's images will suit a GPU. LTO IR counts as the cubin that a link makes of it, and never as PTX.
pub fn fit_once_linked(gpu: Gpu, release: Release, images: impl IntoIterator<Item = Target>) -> Fit {
    let linked = |image: Target| if image.kind == Kind::Lto { image.arch.target(Kind::Cubin) } else { image };
    gpu.fit_from(release, images.into_iter().map(linked))
}

impl Link {
    pub fn new(cubins: BTreeSet<Target>, release: Release, uses_lto_ir: bool) -> Self {
        Self { cubins, release, uses_lto_ir, ..Self::default() }
    }

    pub fn add_own_sources(&mut self, images: Vec<Target>, is_relocatable: bool) {
        self.parts.push(SourceCode { input: None, is_relocatable, images });
    }

    /// The command gains a cubin, both in its link and in its own sources.
    pub fn add_cubin(&mut self, cubin: Target) {
        self.cubins.insert(cubin);
        self.parts.iter_mut().filter(|part| part.input.is_none()).for_each(|part| part.images.push(cubin));
    }

    /// The command no longer names this image.
    pub fn remove_image(&mut self, image: Target) {
        self.cubins.retain(|cubin| *cubin != image || self.has_earlier_link);
        self.parts
            .iter_mut()
            .filter(|part| part.input.is_none())
            .for_each(|part| part.images.retain(|own| *own != image));
    }

    /// Whether any code depends on this command for its cubins. An input that is not relocatable has its own.
    pub fn decides_cubins(&self) -> bool {
        self.parts.iter().any(|part| part.is_relocatable || part.input.is_none())
    }

    pub fn add_input(&mut self, LinkInput { name, code }: LinkInput) {
        let modules = match code {
            Ok(modules) => modules,
            Err(cause) => return self.unread.push((name, cause)),
        };
        for (role, images) in modules.into_iter().filter(|(_, images)| !images.is_empty()) {
            if role == Role::Linked {
                self.has_earlier_link = true;
                self.cubins.extend(images.into_iter().filter(|image| image.kind == Kind::Cubin));
            } else {
                self.parts.push(SourceCode {
                    input: Some(name.clone()),
                    is_relocatable: role == Role::Relocatable,
                    images,
                });
            }
        }
    }

    /// How the result suits a GPU. `None` where that depends on code that we haven't seen.
    pub fn fit(&self, gpu: Gpu) -> Option<Fit> {
        let worst = self.parts.iter().map(|part| self.fit_of(part, gpu)).min();
        match worst {
            Some(Fit::Missing) => worst,
            Some(_) if self.unread.is_empty() => worst,
            _ => self.cubin_for(gpu).map(|_| worst.unwrap_or(Fit::Native)),
        }
    }

    /// The link's cubin that the driver would load on this GPU.
    pub fn cubin_for(&self, gpu: Gpu) -> Option<Target> {
        self.cubins.iter().copied().rfind(|cubin| gpu.fit_from(self.release, [*cubin]) == Fit::Native)
    }

    /// Each input that keeps the result from running on a GPU, with what it holds.
    pub fn obstacles(&self, gpu: Gpu) -> impl Iterator<Item = (&str, &[Target], Obstacle)> {
        let failing = self.parts.iter().filter(move |part| self.fit_of(part, gpu) == Fit::Missing);
        failing.filter_map(move |part| {
            let obstacle = match self.cubin_for(gpu) {
                _ if !part.is_relocatable => Obstacle::NoImage,
                Some(cubin) => Obstacle::LeftOutOf(cubin),
                None => Obstacle::NoPtx,
            };
            Some((part.input.as_deref()?, &part.images[..], obstacle))
        })
    }

    /// Whether asking for this cubin too is sure to work, and to give it the code of every input.
    pub fn can_make(&self, cubin: Target) -> bool {
        let may_fail = |part: &SourceCode| {
            let is_too_old = |ir: Target| ir.arch.number < FIRST_WITH_SYNC && cubin.arch.number >= FIRST_WITH_SYNC;
            !self.links_into(part, cubin) || (self.uses_lto_ir && part.of_kind(Kind::Lto).any(is_too_old))
        };
        let mut relocatable = self.parts.iter().filter(|part| part.is_relocatable);
        self.unread.is_empty() && !self.has_earlier_link && !relocatable.any(may_fail)
    }

    /// The inputs' PTX that is of use, since every other input has some for the same GPU.
    pub fn usable_ptx(&self) -> BTreeSet<Target> {
        let is_usable = |ptx: &Target| self.parts.iter().all(|part| part.has_ptx_for(Gpu(ptx.arch.number)));
        let all_ptx: BTreeSet<Target> = self.parts.iter().flat_map(|part| part.of_kind(Kind::Ptx)).collect();
        all_ptx.into_iter().filter(|ptx| self.unread.is_empty() && is_usable(ptx)).collect()
    }

    fn fit_of(&self, part: &SourceCode, gpu: Gpu) -> Fit {
        if !part.is_relocatable {
            // An older release may have built an input.
            let release = if part.input.is_none() { self.release } else { Release::default() };
            return gpu.fit_from(release, part.of_kind(Kind::Cubin).chain(part.of_kind(Kind::Ptx)));
        }
        match self.cubin_for(gpu) {
            Some(cubin) if self.links_into(part, cubin) => Fit::Native,
            None if part.has_ptx_for(gpu) => Fit::Ptx,
            _ => Fit::Missing,
        }
    }

    fn links_into(&self, part: &SourceCode, cubin: Target) -> bool {
        let gpu = Gpu(cubin.arch.number);
        let may_use_lto_ir = self.uses_lto_ir || self.has_earlier_link;
        part.images.iter().any(|image| match image.kind {
            Kind::Cubin => gpu.fit_from(self.release, [*image]) == Fit::Native,
            Kind::Lto if !may_use_lto_ir => false,
            // nvlink takes an `sm_90a` cubin for `sm_90`, but doesn't compile `compute_90a` for it.
            _ if image.arch.suffix == Suffix::Chip => image.arch == cubin.arch,
            _ => gpu.can_run(image.arch.target(Kind::Ptx)),
        })
    }
}

impl SourceCode {
    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = Target> {
        self.images.iter().copied().filter(move |image| image.kind == kind)
    }

    fn has_ptx_for(&self, gpu: Gpu) -> bool {
        self.of_kind(Kind::Ptx).any(|ptx| gpu.can_run(ptx))
    }
}
