//! Which toolkit: the one that a build would use, the others that are installed, what suits, and what to download.

pub mod choice;
#[cfg(test)]
mod choice_tests;
pub mod fetch;
pub mod find;
pub mod installed;
mod libraries;
mod needs;
mod telling;

pub use needs::{Chosen, Needs};
pub use telling::ways_out;
