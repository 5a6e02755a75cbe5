//! `run` and `env`: from their options to an active environment, and the parent that stays around a build.

mod attempt;
mod build_tool;
mod bypass;
mod closing;
mod conflicts;
mod inherit;
mod learning;
mod make_variables;
mod memory;
mod meson;
mod outputs;
mod progress;
mod python_builds;
mod rerun;
mod session;
mod stale;
mod start;
pub mod summary;
mod supervise;

pub use session::{Options, Session};
