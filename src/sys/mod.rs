//! Processes, files, the environment and quoting, for Unix and Windows. Nothing here knows of CUDA.

pub mod child;
mod environment;
pub mod folders;
mod glob;
pub mod lock;
mod memo;
pub mod platform;
pub mod processes;
pub mod shell;
mod store;
pub mod text;
pub mod watcher;

pub use environment::Environment;
pub use glob::glob;
pub use memo::{Memo, Stamp, size_and_time};
pub use shell::quoted;
pub use store::{Stored, UNFINISHED, write_folder, write_if_changed, write_whole};
