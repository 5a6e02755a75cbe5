//! Processes, files, the environment and quoting, for Unix and Windows. Nothing here knows of CUDA.

pub mod child;
mod environment;
pub mod folders;
mod glob;
pub mod platform;
pub mod shell;
pub mod text;

pub use environment::Environment;
pub use glob::glob;
pub use shell::quoted;
