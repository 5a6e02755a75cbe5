//! The processes below this one.

use std::fs;
use std::path::Path;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::sys::glob;

/// Parents come before their children.
pub fn descendants() -> Vec<u32> {
    let children_of = |id: u32| -> Vec<u32> {
        let lists = glob(Path::new("/proc"), &format!("{id}/task/*/children")).into_iter().flat_map(fs::read_to_string);
        lists.flat_map(|list| list.split_whitespace().flat_map(str::parse).collect::<Vec<_>>()).collect()
    };
    let mut found = children_of(std::process::id());
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children_of(parent));
        next += 1;
    }
    found
}

/// Sends SIGTERM, on which a compiler removes its temporary files.
pub fn terminate(processes: &[u32]) {
    for id in processes {
        let _ = kill(Pid::from_raw(*id as i32), Signal::SIGTERM);
    }
}

/// The most memory, in bytes, that any one process below us has used and then ended.
pub fn peak_of_children() -> u64 {
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or(0, |usage| usage.max_rss() as u64 * 1024)
}
