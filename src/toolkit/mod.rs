//! One real toolkit: what its nvcc is, what it holds, and which host compilers it works with.

pub mod activate;
pub mod build_variables;
mod compiler;
pub mod contents;
pub mod driver;
pub mod facts;
pub mod fetch;
pub mod host;
pub mod prefix;
mod probe;
pub mod pytorch;
pub mod undo;

pub use compiler::{Chain, Compiler, is_compiler_cache};
pub use probe::{locate_behind_wrapper, probe, probe_once};
