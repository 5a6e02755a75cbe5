//! The shim as users meet it, on real compilers. `tests/run.sh` fetches them.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod activation;
mod auto;
mod builds;
mod cases;
mod check;
mod cli;
mod differential;
mod doctor;
mod driver;
mod exec;
mod explain;
mod faults;
mod finding;
mod gpu;
mod gpu_pack;
mod homes;
mod host_compiler;
mod known_gpus;
mod layouts;
mod links;
mod log;
mod loops;
mod objects;
mod old_names;
mod options_files;
mod outputs;
mod own_shell_code;
mod package;
mod prefix;
mod prune;
mod reference;
mod remedies;
mod report;
mod saved_files;
mod support;
mod surroundings;
mod whole_builds;
mod windows;
