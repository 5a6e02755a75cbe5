//! The code of the `nvcc-shim` program. **This is no public API**: it is a library only so that the
//! tests and the fuzz targets can reach it, and any release may change any of it.
//!
//! The modules are layers, which `docs/architecture.md` describes and `tests/layers.rs` keeps.

pub mod advice;
pub mod apply;
pub mod check;
pub mod cli;
pub mod compile;
pub mod cuda;
pub mod diagnose;
pub mod doctor;
pub mod driver;
pub mod entry;
pub mod facts;
pub mod linker;
pub mod mend;
pub mod nvcc;
pub mod prefix;
pub mod pytorch;
pub mod report;
pub mod resolve;
pub mod run;
pub mod settings;
pub mod shares;
pub mod sys;
pub mod toolkit;
pub mod undo;
pub mod variables;
