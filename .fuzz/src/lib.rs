//! nvcc-shim has no library, so its pure modules are compiled again here.

#![allow(dead_code, unused_imports)]

#[path = "../../src/arch/mod.rs"]
mod arch;
pub mod checks;
#[path = "../../src/command/mod.rs"]
mod command;
#[path = "../../src/doctor"]
mod doctor {
    pub mod build_log;
    mod finding;
}
#[path = "../../src/toolkit/help.rs"]
mod help;
#[path = "../../src/images/mod.rs"]
mod images;
#[path = "../../src/plan/mod.rs"]
mod plan;
#[path = "../../src/text.rs"]
mod text;
