//! Tells a build's real compiles from its probes. A probe asks what the compiler can do, and must get the true answer,
//! since the build chooses its sources by that.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sys::{Environment, glob, text};
use crate::variables;

/// The names in the path of a compile by which CMake, Meson, autoconf or the `cc` crate ask what a compiler can do.
const PROBE_NAMES: [&str; 8] = [
    "CMakeScratch",
    "CMakeTmp",
    "CompilerId",
    super::cmake::TOOLKIT_PROBE,
    "meson-private",
    "conftest.",
    "flag_check.",
    "/dev/null",
];
/// These programs read a compile's errors from a pipe only to show them.
const SHOW_ERRORS: [&str; 8] =
    ["ninja", "ninja-build", "samu", "pip", "__pip-runner__.py", "uv", "build-script-build", "sccache"];
const SHELLS: [&str; 4] = ["sh", "dash", "bash", "zsh"];

pub fn is_named_as_a_probe(files: impl IntoIterator<Item = impl AsRef<Path>>, environment: &Environment) -> bool {
    let is_of_a_probe = |path: &Path| PROBE_NAMES.iter().any(|name| path.to_string_lossy().contains(name));
    files.into_iter().any(|file| is_of_a_probe(file.as_ref()))
        || std::env::current_dir().is_ok_and(|here| is_of_a_probe(&here))
        || environment.get(variables::PROBING).is_some()
}

/// Follows our standard error up through the processes of the user's command. Any other probe shows itself by where
/// its errors go: to a log, or to a program that only wants the exit code. Without `/proc` there is no telling.
pub fn errors_reach_the_user(environment: &Environment) -> bool {
    let mut process = Process("/proc/self".into());
    let Some(mut errors) = process.stream(2) else { return true };
    while errors != Path::new("/dev/null") {
        let Some(parent) = process.parent().filter(|_| !is_a_terminal(&errors)) else { return true };
        if !parent.is_under_auto() {
            // This is `run`, or the user's own shell, where any redirection is the user's. But dash changes its own
            // streams for a child, so a script's streams may already be a probe's.
            let is_as_typed = environment.get(variables::EVENTS).is_none() && !process.is(&SHELLS);
            return is_as_typed || parent.writes_to(&errors) || (is_a_pipe(&errors) && parent.has_open(&errors));
        }
        if !parent.writes_to(&errors) {
            if is_a_pipe(&errors) && parent.is(&SHOW_ERRORS) {
                return true;
            }
            let Some(next) = parent.passes_on(&errors) else { return false };
            errors = next;
        }
        process = parent;
    }
    false
}

fn is_a_pipe(stream: &Path) -> bool {
    ["pipe:", "socket:"].iter().any(|kind| text::of(stream).starts_with(kind))
}

fn is_a_terminal(stream: &Path) -> bool {
    ["/dev/pts/", "/dev/tty"].iter().any(|start| text::of(stream).starts_with(start))
}

/// A folder in `/proc`.
struct Process(PathBuf);

impl Process {
    fn with_id(id: &str) -> Self {
        Self(Path::new("/proc").join(id.trim()))
    }

    fn read(&self, name: &str) -> String {
        text::of_bytes(&fs::read(self.0.join(name)).unwrap_or_default())
    }

    fn parent(&self) -> Option<Self> {
        let parent = Self::with_id(self.read("status").lines().find_map(|line| line.strip_prefix("PPid:"))?);
        parent.0.exists().then_some(parent)
    }

    fn is_under_auto(&self) -> bool {
        self.read("environ").split('\0').any(|entry| entry.split('=').next() == Some(variables::AUTO))
    }

    /// Whether the process is one of these programs, or a Python that runs one.
    fn is(&self, programs: &[&str]) -> bool {
        let line = self.read("cmdline");
        let names = line.split('\0').filter(|word| !word.starts_with('-')).filter_map(|word| word.rsplit('/').next());
        let mut names = names.map(|name| name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'));
        names.find(|name| *name != "python").is_some_and(|name| programs.contains(&name))
    }

    /// A path, or a name such as `pipe:[123]`.
    fn stream(&self, number: u8) -> Option<PathBuf> {
        fs::read_link(self.0.join(format!("fd/{number}"))).ok()
    }

    fn writes_to(&self, stream: &Path) -> bool {
        [1, 2].into_iter().filter_map(|number| self.stream(number)).any(|own| own == stream)
    }

    fn has_open(&self, stream: &Path) -> bool {
        glob(&self.0, "fd/*").iter().flat_map(fs::read_link).any(|open| open == stream)
    }

    /// The stream that this process, or a `tee` that it started, copies a child's errors to.
    fn passes_on(&self, errors: &Path) -> Option<PathBuf> {
        let is_findcudas_script = self.is(&["cmake"]) && self.read("cmdline").contains("_generated_");
        // `make -O` holds each recipe's output back in a file that has no name.
        let holds_output_back = self.is(&["make", "gmake"]) && text::of(errors).ends_with("(deleted)");
        if self.is(&["ccache"]) || is_findcudas_script || holds_output_back {
            return self.stream(2);
        }
        let children = text::list(glob(&self.0, "task/*/children").into_iter().flat_map(fs::read_to_string), " ");
        let mut children = children.split_whitespace().map(Self::with_id);
        children.find(|child| child.is(&["tee"]) && child.stream(0).as_deref() == Some(errors))?.stream(1)
    }
}
