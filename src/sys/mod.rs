//! Processes, files, the environment and quoting, for Unix and Windows. Nothing here knows of CUDA.

mod answer_cache;
pub mod child;
mod environment;
pub mod folders;
mod glob;
pub mod lock;
pub mod platform;
pub mod processes;
pub mod shell;
mod store;
pub mod text;
pub mod watcher;

pub use answer_cache::{AnswerCache, Stamp, size_and_time};
pub use environment::Environment;
pub use glob::glob;
pub use shell::quoted;
pub use store::{Stored, UNFINISHED, write_folder, write_if_changed, write_whole};
