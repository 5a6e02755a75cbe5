//! How much memory the machine and the cgroups of this process leave it. A batch job's limit is on a cgroup above that
//! of each task.

use std::path::{Path, PathBuf};

use sysinfo::{MemoryRefreshKind, System};

use crate::sys::read_text;

/// The names that one version of cgroups gives to a group's files.
struct Version {
    /// Above `memory.high` the kernel slows a group to a crawl, so that is a limit too.
    limits: &'static [&'static str],
    used: &'static str,
    /// The lines of `memory.stat` that count cached files, which the kernel gives back.
    cached: [&'static str; 2],
}

/// The first version writes a huge number for no limit.
const NO_LIMIT: u64 = 1 << 62;
const FIRST: Version = Version {
    limits: &["memory.limit_in_bytes"],
    used: "memory.usage_in_bytes",
    cached: ["total_active_file", "total_inactive_file"],
};
const SECOND: Version = Version {
    limits: &["memory.max", "memory.high"],
    used: "memory.current",
    cached: ["active_file", "inactive_file"],
};

/// The least of what the machine and our cgroup have free. Both count cached files as free.
pub fn available() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // A machine that doesn't tell has no limit that we could keep.
    let of_machine = Some(system.available_memory()).filter(|_| system.total_memory() > 0);
    let of_cgroups = available_by(&read_text("/proc/self/cgroup"), &read_text("/proc/self/mountinfo"));
    of_machine.into_iter().chain(of_cgroups).min().unwrap_or(u64::MAX)
}

/// `None` where no cgroup has a limit.
fn available_by(groups: &str, mounts: &str) -> Option<u64> {
    let (version, top, own) = locate(groups, mounts)?;
    own.ancestors().take_while(|group| group.starts_with(&top)).filter_map(|group| version.room_in(group)).min()
}

/// Gives the mounted folder of the groups that limit memory, and this process's own folder in it.
fn locate(groups: &str, mounts: &str) -> Option<(Version, PathBuf, PathBuf)> {
    let lists_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let entries = || groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let of_first = entries().find(|(controllers, _)| lists_memory(controllers));
    let (_, group) = of_first.or_else(|| entries().find(|(controllers, _)| controllers.is_empty()))?;
    // A later mount hides an earlier one.
    mounts.lines().rev().find_map(|line| {
        let (place, kind) = line.split_once(" - ")?;
        let version = match kind.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] if of_first.is_some() && lists_memory(options) => FIRST,
            ["cgroup2", ..] if of_first.is_none() => SECOND,
            _ => return None,
        };
        // A container's mount shows only its own part of the tree.
        let mut fields = place.split(' ').skip(3).map(|path| PathBuf::from(path.replace(r"\040", " ")));
        let (shown, top) = (fields.next()?, fields.next()?);
        let own = top.join(Path::new(group).strip_prefix(shown).ok()?);
        Some((version, top, own))
    })
}

impl Version {
    /// A group's use takes in that of all the groups below it, and so that of the job's other tasks.
    fn room_in(&self, group: &Path) -> Option<u64> {
        let read = |name: &str| read_text(group.join(name));
        let number = |text: &str| text.trim().parse::<u64>().ok();
        let limit =
            self.limits.iter().filter_map(|name| number(&read(name))).min().filter(|limit| *limit < NO_LIMIT)?;
        let statistics = read("memory.stat");
        let lines = statistics.lines().filter_map(|line| line.split_once(' '));
        let cached: u64 = lines.filter(|(name, _)| self.cached.contains(name)).filter_map(|(_, it)| number(it)).sum();
        Some(limit.saturating_sub(number(&read(self.used)).unwrap_or(0).saturating_sub(cached)))
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs;

    use super::*;

    fn room(group: &str, mount: &str, files: &[(&str, &str)]) -> Option<u64> {
        let top = tempfile::tempdir().unwrap();
        fs::create_dir_all(top.path().join("job/task")).unwrap();
        files.iter().for_each(|(name, content)| fs::write(top.path().join(name), content).unwrap());
        available_by(group, &mount.replace("TOP", top.path().to_str().unwrap()))
    }

    #[test]
    fn the_other_tasks_of_a_job_count_against_its_limit() {
        let second = |files: &[_]| room("0::/job/task\n", "9 1 0:4 / TOP rw shared:4 - cgroup2 cgroup2 rw\n", files);
        let job = [
            ("job/memory.max", "1000\n"),
            ("job/memory.current", "900\n"),
            ("job/memory.stat", "anon 700\nactive_file 50\ninactive_file 150\n"),
            ("job/task/memory.max", "max\n"),
            ("job/task/memory.current", "100\n"),
        ];
        assert_eq!(second(&job), Some(300));
        assert_eq!(second(&[&job[..], &[("job/memory.high", "800\n")]].concat()), Some(100));
        assert_eq!(second(&[&job[..], &[("job/task/memory.high", "150\n")]].concat()), Some(50));
        assert_eq!(second(&job[1..]), None);

        let mounts = "8 1 0:3 /box TOP rw - cgroup cgroup rw,memory\n9 1 0:4 / /none rw - cgroup2 cgroup2 rw\n";
        let job = [
            ("job/memory.limit_in_bytes", "1000\n"),
            ("job/memory.usage_in_bytes", "900\n"),
            ("job/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n"),
        ];
        assert_eq!(room("4:memory:/box/job/task\n0::/\n", mounts, &job), Some(300));
    }
}
