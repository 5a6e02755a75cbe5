//! Targets, GPUs, releases, fatbins, and what runs on what. Nothing here touches the machine.

mod catalogue;
mod gpu;
pub mod history;
pub mod images;
mod known_gpus;
mod msvc;
mod parts;
mod pytorch_builds;
mod release;
mod target;

pub use catalogue::{Catalogue, HostKind, ONE_BUILD_FOR_ARM, Source};
pub use gpu::{Fit, Gpu, GpuList, parse_number};
pub use known_gpus::{Detected, KnownGpus, Patience};
pub use msvc::Msvc;
pub use parts::{Group, Part};
pub use pytorch_builds::{PythonPlatform, PytorchBuild, PytorchDemands, PytorchVersion, last_pytorch_with};
pub use release::{Release, Releases};
pub use target::{Arch, Kind, Pair, Suffix, Supported, Target};
