//! The code of the `nvcc-shim` program. **This is no public API**: it is a library only so that the
//! tests and the fuzz targets can reach it, and any release may change any of it.
//!
//! The modules are layers, which `docs/contributing.md` describes and `tests/layers.rs` keeps.

pub mod advice;
pub mod auto;
pub mod build;
pub mod check;
pub mod cli;
pub mod cuda;
pub mod diagnose;
pub mod doctor;
pub mod report;
pub mod resolve;
pub mod rewrite;
pub mod settings;
pub mod shim;
pub mod sys;
pub mod toolkit;
pub mod variables;
