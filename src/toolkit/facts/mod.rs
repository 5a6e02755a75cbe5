//! Asks the machine what it has: toolkits, earlier downloads and Python's packages. The answers are gathered once,
//! into the plain data that the resolver takes.

pub mod candidate;
pub mod downloads;
pub mod find;
pub mod installed;
pub mod search_path;
pub mod visual_studio;

use crate::cuda::{Gpu, GpuList, Release};
use crate::resolve::{Installed, Machine};
use crate::sys::{Environment, text};
use crate::toolkit::pytorch::{ARCH_LIST, Packages};

pub const CMAKES_ARCH_LIST: &str = "CUDAARCHS";

/// The facts, with what is needed to ask for more of them.
pub struct Survey<'a> {
    pub machine: Machine,
    pub packages: Packages,
    pub environment: &'a Environment,
}

impl<'a> Survey<'a> {
    /// `own` is the toolkit that the build would use.
    pub fn take(
        own: Option<Installed>,
        gpus: &[Gpu],
        driver: Option<Release>,
        packages: Packages,
        environment: &'a Environment,
    ) -> Self {
        let machine = Machine {
            toolkits: installed::all(own, environment),
            gpus: gpus.to_vec(),
            listed_gpus: listed_gpus(environment),
            driver,
            pytorch: packages.pytorch().map(|pytorch| pytorch.cuda),
            python: packages.installer.platform,
            spare_parts: [packages.wheels(), downloads::spare_parts(environment)].concat(),
            toolsets: visual_studio::toolsets(environment),
        };
        tracing::debug!(gpus = ?machine.gpus, ?driver, pytorch = ?machine.pytorch, "gathered the facts");
        Self { machine, packages, environment }
    }
}

/// A list may also hold words such as `Ampere` or `all`, which name no one GPU.
fn listed_gpus(environment: &Environment) -> Vec<(&'static str, Gpu)> {
    let mut listed: Vec<(&str, Gpu)> = Vec::new();
    for variable in [ARCH_LIST, CMAKES_ARCH_LIST] {
        let list = environment.get(variable).map(text::of).unwrap_or_default();
        for gpu in GpuList::gpus_among(&list) {
            if listed.iter().all(|(_, known)| *known != gpu) {
                listed.push((variable, gpu));
            }
        }
    }
    listed
}
