//! How much memory is free, and how much a compile uses.

use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::cgroup;

/// The least of what the machine and our cgroup have free. Both count cached files as free.
pub(super) fn available() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // A machine that doesn't tell has no limit that we could keep.
    let of_machine = Some(system.available_memory()).filter(|_| system.total_memory() > 0);
    of_machine.into_iter().chain(cgroup::available()).min().unwrap_or(u64::MAX)
}

pub(super) fn of_processes(ids: &[u32]) -> u64 {
    let Ok(mut system) = System::new() else { return 0 };
    let ids: Vec<Pid> = ids.iter().copied().map(Pid::from_u32).collect();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&ids),
        false,
        ProcessRefreshKind::nothing().without_tasks().with_memory(),
    );
    system.processes().values().map(sysinfo::Process::memory).sum()
}

pub fn in_words(bytes: u64) -> String {
    match bytes >> 20 {
        mebibytes @ ..1024 => format!("{mebibytes} MiB"),
        mebibytes => format!("{:.1} GiB", mebibytes as f64 / 1024.0),
    }
}
