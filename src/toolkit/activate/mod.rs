//! Carries a resolution out: downloads, the parts that a prefix borrows, and the variables of a build.

mod activation;
mod adjustments;
mod compatibility;
mod host;
mod on_demand;
mod pruning;
pub mod removal;
mod toolkit;
mod visual_studio;

pub use activation::Activation;
pub use adjustments::{Adjustments, VARIABLES};
pub use compatibility::CompatibilityFiles;
pub use host::Faults;
pub use on_demand::{add_parts, can_supply_tool, fetch_gcc, gcc_from, supply_tool, tool_at_hand};
pub use pruning::variables_for_pruning;
pub use toolkit::{Obtained, obtain, to_borrow};
pub use visual_studio::{GENERATOR, GENERATOR_TOOLSET, activate_visual_studio};
