//! Processes, files, the environment and quoting, for Unix and Windows. Nothing here knows of CUDA.

pub mod child;
mod environment;
pub mod folders;
mod glob;
pub mod lock;
mod memo;
pub mod platform;
pub mod shell;
mod stamp;
pub mod text;
pub mod watcher;

pub use environment::Environment;
pub use glob::glob;
pub use memo::{Memo, write_whole};
pub use shell::quoted;
pub use stamp::{Stamp, size_and_time};
