//! ninja, in a folder that neither CMake nor Meson has configured.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::words::Words;
use super::{Build, DryRun, Purpose, Tool, cmake, meson};
use crate::sys::{full_path, read_text, text};
use crate::toolkit::activate::Activation;

struct Ninja {
    folder: PathBuf,
}

pub fn read(name: &str, command: &[OsString]) -> Option<Build> {
    let arguments = command.get(1..).filter(|_| ["ninja", "ninja-build"].contains(&name))?;
    let words = Words::with_values(arguments, "-C -f -j -k -l -d -t -w");
    let folder = Path::new(words.values(&["-C"]).last().unwrap_or(".".as_ref()));
    let generated = cmake::build_in(folder, words.goals()).or_else(|| meson::build_in(folder, words.goals()));
    let build = generated
        .unwrap_or_else(|| Build::in_folder(Ninja { folder: full_path(folder) }, folder, folder, words.goals()));
    if words.has(&["-n", "-h", "--version"]) {
        return Some(Build { purpose: Purpose::Asks, ..build });
    }
    Some(if words.has(&["-t"]) { Build { purpose: Purpose::UsesResults, ..build } } else { build })
}

/// The files that ninja has made in this folder. The fourth field of each line of its log names one.
pub fn files_in_its_log(folder: &Path) -> BTreeSet<PathBuf> {
    let log = std::fs::read(folder.join(".ninja_log")).unwrap_or_default();
    let names = log.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b'\t').nth(3));
    names.map(|name| folder.join(text::os_string(name))).collect()
}

impl Tool for Ninja {
    fn name(&self) -> &'static str {
        "ninja"
    }

    fn builds_only_its_project(&self) -> bool {
        true
    }

    fn rules(&self) -> String {
        read_text(self.folder.join("build.ninja"))
    }

    fn dry_run(&self, _: &Activation) -> DryRun {
        DryRun { targets: files_in_its_log(&self.folder), ..DryRun::default() }
    }
}
