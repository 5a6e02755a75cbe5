//! The shim as users meet it, on real compilers. `tests/run.sh` fetches them.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod activation;
mod builds;
mod cases;
mod differential;
mod driver;
mod exec;
mod explain;
mod faults;
mod finding;
mod log;
mod loops;
mod objects;
mod options_files;
mod prefix;
mod support;
