//! `run` and `env`: from their options to an active environment, and the parent that stays around a build.

mod bypass;
mod conflicts;
mod inherit;
mod outputs;
mod session;
mod supervise;
mod unloadable;

pub use session::{Options, Session};
pub use supervise::run_and_report;
