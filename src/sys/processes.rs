//! What other processes are doing. Where there is no `/proc`, as on Windows, no process has a family or any files.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, Signal, System, UpdateKind};

use super::{glob, text};

fn folder_of(id: u32) -> PathBuf {
    Path::new("/proc").join(id.to_string())
}

/// Asks each of these processes a question, or every process.
fn ask<T>(ids: Option<&[u32]>, facts: ProcessRefreshKind, question: impl FnMut(&Process) -> T) -> Vec<T> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let ids: Option<Vec<Pid>> = ids.map(|ids| ids.iter().copied().map(Pid::from_u32).collect());
    let which = ids.as_deref().map_or(ProcessesToUpdate::All, ProcessesToUpdate::Some);
    system.refresh_processes_specifics(which, false, facts.without_tasks());
    system.processes().values().map(question).collect()
}

/// A process, then its children and theirs. Every compile asks this twice a second, and `sysinfo` would read all the
/// machine's processes to answer.
pub fn family(id: u32) -> Vec<u32> {
    let lists = text::list(glob(&folder_of(id), "task/*/children").into_iter().flat_map(fs::read_to_string), " ");
    let descendants = lists.split_whitespace().flat_map(str::parse).flat_map(family);
    folder_of(id).exists().then_some(id).into_iter().chain(descendants).collect()
}

pub fn descendants() -> Vec<u32> {
    family(std::process::id()).into_iter().skip(1).collect()
}

/// The files that any of this user's processes has open.
pub fn open_files() -> Vec<PathBuf> {
    glob("/proc".as_ref(), "*/fd/*").into_iter().flat_map(fs::read_link).collect()
}

/// Sends SIGTERM, on which a compiler removes its temporary files.
pub fn terminate(ids: &[u32]) {
    ask(Some(ids), ProcessRefreshKind::nothing(), |process| process.kill_with(Signal::Term));
}

pub fn kill(ids: &[u32]) {
    ask(Some(ids), ProcessRefreshKind::nothing(), Process::kill);
}

/// What some processes have done so far.
#[derive(Default)]
pub struct Work {
    pub time: Duration,
    /// The sum of the sizes of the files that they have open.
    pub open_bytes: u64,
}

impl Work {
    pub fn of(ids: &[u32]) -> Self {
        let times = ask(Some(ids), ProcessRefreshKind::nothing().with_cpu(), Process::accumulated_cpu_time);
        let files = ids.iter().flat_map(|id| glob(&folder_of(*id), "fd/*")).flat_map(fs::metadata);
        let open_bytes = files.filter(fs::Metadata::is_file).map(|file| file.len()).sum();
        Self { time: Duration::from_millis(times.into_iter().sum()), open_bytes }
    }
}

/// Names the other processes that have loaded a file from the folder, or that started with a `NAME=value` that
/// `leads_there`. Another user's processes show neither.
pub fn users_of(folder: &Path, leads_there: impl Fn(&OsString) -> bool) -> Vec<String> {
    let has_loaded_from_it = |id: u32| {
        let maps = fs::read(folder_of(id).join("maps")).unwrap_or_default();
        let file = |line: &[u8]| Some(text::os_string(&line[line.iter().position(|byte| *byte == b'/')?..]));
        maps.split(|byte| *byte == b'\n').filter_map(file).any(|file| Path::new(&file).starts_with(folder))
    };
    let users = ask(None, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), |process| {
        let id = process.pid().as_u32();
        let is_a_user =
            id != std::process::id() && (process.environ().iter().any(&leads_there) || has_loaded_from_it(id));
        is_a_user.then(|| format!("{} (process {id})", text::of(process.name())))
    });
    users.into_iter().flatten().collect()
}
