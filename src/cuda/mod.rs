//! Targets, GPUs, releases, fatbins, and what runs on what. Nothing here touches the machine.

mod gpu;
mod gpu_list;
pub mod images;
mod known_gpus;
mod libraries;
mod pytorch_builds;
mod release;
pub mod releases;
mod supported;
mod target;

pub use gpu::{Fit, Gpu, parse_number};
pub use gpu_list::GpuList;
pub use known_gpus::{Detected, KnownGpus, Patience};
pub use libraries::Library;
pub use pytorch_builds::PytorchBuild;
pub use release::{OLDEST_DOWNLOAD, Release, parse_range};
pub use supported::Supported;
pub use target::{Arch, Kind, Pair, Suffix, Target};
