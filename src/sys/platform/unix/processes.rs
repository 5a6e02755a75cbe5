//! What other processes are doing, as far as `/proc` shows it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::sys::{glob, text};

pub struct Process {
    pub id: u32,
    folder: PathBuf,
}

impl Process {
    fn with_id(id: u32) -> Self {
        Self { id, folder: Path::new("/proc").join(id.to_string()) }
    }

    /// Every process but this one. Another user's process shows no variables and no files.
    pub fn others() -> Vec<Self> {
        let ids =
            glob("/proc".as_ref(), "[0-9]*").into_iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok());
        ids.filter(|id| *id != std::process::id()).map(Self::with_id).collect()
    }

    /// A process, with its children and theirs. It is empty where there is no `/proc`.
    pub fn family(id: u32) -> Vec<Self> {
        let process = Self::with_id(id);
        let lists = glob(&process.folder, "task/*/children").into_iter().flat_map(fs::read_to_string);
        let children = text::list(lists, " ");
        let descendants = children.split_whitespace().flat_map(str::parse).flat_map(Self::family);
        process.folder.exists().then_some(process).into_iter().chain(descendants).collect()
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.join(name)).unwrap_or_default()
    }

    pub fn name(&self) -> String {
        text::of_bytes(self.read("comm").trim_ascii())
    }

    /// The value that the process started with.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let start = format!("{name}=");
        self.read("environ")
            .split(|byte| *byte == 0)
            .find_map(|entry| entry.strip_prefix(start.as_bytes()).map(text::os_string))
    }

    /// The process's program and its shared libraries.
    pub fn loaded_files(&self) -> Vec<PathBuf> {
        let file = |line: &[u8]| Some(text::os_string(&line[line.iter().position(|byte| *byte == b'/')?..]).into());
        self.read("maps").split(|byte| *byte == b'\n').filter_map(file).collect()
    }

    /// The sum of the sizes of the files that the process has open.
    pub fn open_bytes(&self) -> u64 {
        let files = glob(&self.folder, "fd/*").into_iter().flat_map(fs::metadata);
        files.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
    }

    /// The processor time that the process has used, in hundredths of a second.
    pub fn ticks(&self) -> u64 {
        let status = text::of_bytes(&self.read("stat"));
        // The user's and the system's time are the 12th and 13th fields after the name, which may hold anything.
        let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
        fields.skip(11).take(2).flat_map(str::parse::<u64>).sum()
    }
}
