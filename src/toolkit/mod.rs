//! One real toolkit: what its nvcc is, and asking it about itself.

mod chain;
mod compiler;
mod probe;
pub mod variables;

pub use chain::Chain;
pub use compiler::{Compiler, is_compiler_cache};
pub use probe::{locate_behind_wrapper, probe};
