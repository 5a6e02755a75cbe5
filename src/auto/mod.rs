//! `run` and `env`: from their options to an activation, and the loop around a build.

mod activating;
mod cmake_folders;
mod conflicts;
mod ending;
mod lessons;
mod loading;
mod project;
mod retry;
mod session;
mod stale;
mod supervise;

pub use project::remembered;
pub use session::{Options, Session};
