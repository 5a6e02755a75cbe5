//! Targets, GPUs, and what runs on what. Nothing here touches the machine.

mod gpu;
pub mod releases;
mod supported;
mod target;

pub use gpu::{Fit, Gpu, parse_number};
pub use supported::Supported;
pub use target::{Arch, Kind, Pair, Suffix, Target};
