//! What other processes are doing. Where there is no `/proc`, as on Windows, no process has a family or any files.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, Signal, System, UpdateKind};

use super::{glob, read_text, text};

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    /// In a container, `/proc` may number the processes otherwise than they number themselves.
    pub fn this() -> Self {
        Self(fs::read_link("/proc/self").ok().and_then(|id| id.to_str()?.parse().ok()).unwrap_or_default())
    }

    fn folder(self) -> PathBuf {
        Path::new("/proc").join(self.0.to_string())
    }

    pub fn parent(self) -> Option<Self> {
        let status = read_text(self.folder().join("status"));
        let parent = Self(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?);
        parent.folder().exists().then_some(parent)
    }

    /// Every compile asks this twice a second, and `sysinfo` would read all the machine's processes to answer.
    pub fn children(self) -> Vec<Self> {
        let lists = text::list(glob(&self.folder(), "task/*/children").iter().map(read_text), " ");
        lists.split_whitespace().flat_map(str::parse).map(Self).collect()
    }

    /// The process, then its children and theirs.
    pub fn family(self) -> Vec<Self> {
        let descendants = self.children().into_iter().flat_map(Self::family);
        self.folder().exists().then_some(self).into_iter().chain(descendants).collect()
    }

    pub fn program(self) -> Option<PathBuf> {
        fs::read_link(self.folder().join("exe")).ok()
    }

    /// Reads its `cmdline` or its `environ`.
    pub fn words(self, list: &str) -> Vec<OsString> {
        let list = fs::read(self.folder().join(list)).unwrap_or_default();
        list.strip_suffix(b"\0").unwrap_or(&list).split(|byte| *byte == 0).map(text::os_string).collect()
    }

    /// Whether the process is one of these programs, or a Python that runs one.
    pub fn is(self, programs: &[&str]) -> bool {
        let words = self.words("cmdline").into_iter().filter(|word| !word.as_encoded_bytes().starts_with(b"-"));
        let mut names = words.map(|word| text::program_name(&word));
        names.find(|name| name != "python").is_some_and(|name| programs.contains(&&*name))
    }

    /// A path, or a name such as `pipe:[123]`.
    pub fn stream(self, number: u8) -> Option<PathBuf> {
        fs::read_link(self.folder().join(format!("fd/{number}"))).ok()
    }

    pub fn writes_to(self, stream: &Path) -> bool {
        [1, 2].into_iter().filter_map(|number| self.stream(number)).any(|own| own == stream)
    }

    /// A link in `fd` has the permissions that its file was opened with.
    pub fn has_opened_to_read(self, file: &Path) -> bool {
        let is_read_only = |link: &PathBuf| link.symlink_metadata().is_ok_and(|link| link.permissions().readonly());
        glob(&self.folder(), "fd/*").into_iter().filter(is_read_only).flat_map(fs::read_link).any(|open| open == file)
    }

    pub fn open_files(self) -> Vec<PathBuf> {
        glob(&self.folder(), "fd/*").iter().flat_map(fs::read_link).collect()
    }
}

/// Asks each of these processes a question, or every process.
fn ask<T>(
    processes: Option<&[Process]>,
    facts: ProcessRefreshKind,
    question: impl FnMut(&sysinfo::Process) -> T,
) -> Vec<T> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    let processes: Option<Vec<Pid>> =
        processes.map(|processes| processes.iter().map(|process| Pid::from_u32(process.0)).collect());
    let which = processes.as_deref().map_or(ProcessesToUpdate::All, ProcessesToUpdate::Some);
    system.refresh_processes_specifics(which, false, facts.without_tasks());
    system.processes().values().map(question).collect()
}

/// The files that any of this user's processes has open.
pub fn open_files() -> Vec<PathBuf> {
    glob("/proc".as_ref(), "*/fd/*").into_iter().flat_map(fs::read_link).collect()
}

/// Sends SIGTERM, on which a compiler removes its temporary files.
pub fn terminate(processes: &[Process]) {
    ask(Some(processes), ProcessRefreshKind::nothing(), |process| process.kill_with(Signal::Term));
}

pub fn kill(processes: &[Process]) {
    ask(Some(processes), ProcessRefreshKind::nothing(), sysinfo::Process::kill);
}

pub fn memory_of(processes: &[Process]) -> u64 {
    ask(Some(processes), ProcessRefreshKind::nothing().with_memory(), sysinfo::Process::memory).into_iter().sum()
}

/// What some processes have done so far.
#[derive(Default)]
pub struct Work {
    pub time: Duration,
    /// The sum of the sizes of the files that they have open.
    pub open_bytes: u64,
}

impl Work {
    pub fn of(processes: &[Process]) -> Self {
        let times =
            ask(Some(processes), ProcessRefreshKind::nothing().with_cpu(), sysinfo::Process::accumulated_cpu_time);
        let files = processes.iter().flat_map(|process| glob(&process.folder(), "fd/*")).flat_map(fs::metadata);
        let open_bytes = files.filter(fs::Metadata::is_file).map(|file| file.len()).sum();
        Self { time: Duration::from_millis(times.into_iter().sum()), open_bytes }
    }
}

/// Names the other processes that have loaded a file from the folder, or that started with a `NAME=value` that
/// `leads_there`. Another user's processes show neither.
pub fn users_of(folder: &Path, leads_there: impl Fn(&OsString) -> bool) -> Vec<String> {
    let has_loaded_from_it = |id: u32| {
        let maps = fs::read(Process(id).folder().join("maps")).unwrap_or_default();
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
