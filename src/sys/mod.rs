//! Processes, files, the environment and quoting, for Unix and Windows. Nothing here knows of CUDA.

mod answer_cache;
pub mod child;
mod environment;
mod files;
pub mod folders;
pub mod lock;
pub mod platform;
pub mod processes;
pub mod shell;
mod store;
pub mod text;
pub mod watcher;

pub use answer_cache::{Stamp, size_and_time};
pub use environment::Environment;
pub use files::{full_path, glob, is_same_file, read_start, read_text};
pub use shell::quoted;
pub use store::{Stored, UNFINISHED, write_folder, write_if_changed, write_whole};
