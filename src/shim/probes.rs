//! Tells a build's real compiles from its probes. A probe asks what the compiler can do, and must get the true answer,
//! since the build chooses its sources by that.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::rewrite::nvcc::probes::CMAKES_COMPILER_ID;
use crate::sys::processes::Process;
use crate::sys::{Environment, text};
use crate::toolkit::Compiler;
use crate::toolkit::contents::{hpc_sdks_math_libraries, root_of};
use crate::toolkit::prefix::Prefix;
use crate::{report, variables};

/// `FindCUDAToolkit` runs nvcc on this name.
const TOOLKIT_PROBE: &str = "__cmake_determine_cuda";
/// The names in the path of a compile by which CMake, Meson, autoconf or the `cc` crate ask what a compiler can do.
const PROBE_NAMES: [&str; 8] =
    ["CMakeScratch", "CMakeTmp", "CompilerId", TOOLKIT_PROBE, "meson-private", "conftest.", "flag_check.", "/dev/null"];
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
    let mut process = Process::this();
    let Some(mut errors) = process.stream(2) else { return true };
    while errors != Path::new("/dev/null") {
        let Some(parent) = process.parent().filter(|_| !is_a_terminal(&errors)) else { return true };
        if !is_under_auto(&parent) {
            // This is `run`, or the user's own shell, where any redirection is the user's. But dash changes its own
            // streams for a child, so a script's streams may already be a probe's.
            let is_as_typed = environment.get(variables::EVENTS).is_none() && !process.is(&SHELLS);
            return is_as_typed
                || parent.writes_to(&errors)
                || (is_a_pipe(&errors) && parent.open_files().contains(&errors));
        }
        if !parent.writes_to(&errors) {
            if is_a_pipe(&errors) && parent.is(&SHOW_ERRORS) {
                return true;
            }
            let Some(next) = passed_on_by(&parent, &errors) else { return false };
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

fn is_under_auto(process: &Process) -> bool {
    process.words("environ").iter().any(|entry| text::of(entry).split('=').next() == Some(variables::AUTO))
}

/// The stream that a process, or a `tee` that it started, copies a child's errors to.
fn passed_on_by(process: &Process, errors: &Path) -> Option<PathBuf> {
    let is_generated = |word: &OsString| text::of(word).contains("_generated_");
    let is_findcudas_script = process.is(&["cmake"]) && process.words("cmdline").iter().any(is_generated);
    // `make -O` holds each recipe's output back in a file that has no name.
    let holds_output_back = process.is(&["make", "gmake"]) && text::of(errors).ends_with("(deleted)");
    if process.is(&["ccache"]) || is_findcudas_script || holds_output_back {
        return process.stream(2);
    }
    let mut children = process.children().into_iter();
    children.find(|child| child.is(&["tee"]) && child.stream(0).as_deref() == Some(errors))?.stream(1)
}

/// CMake learns where a toolkit keeps its files from what `nvcc -v` prints, and that must fit the prefix.
/// `environment` is what the real nvcc will get.
pub fn answer_cmake(arguments: &[OsString], prefix: &Prefix, compiler: &Compiler, environment: &mut Environment) {
    let has = |name: &str| arguments.iter().any(|argument| argument == name);
    if has(TOOLKIT_PROBE) {
        // CMake takes the first such line, and would go around us with nvcc's own.
        report::write_stderr(&[b"#$ TOP=", prefix.root.as_os_str().as_encoded_bytes(), b"\n"].concat());
    }
    if (has(TOOLKIT_PROBE) || has(CMAKES_COMPILER_ID))
        && let Some(math) = hpc_sdks_math_libraries(root_of(compiler.identity()))
        && math.join("include").is_dir()
    {
        // Unless nvcc names these headers, CMake looks for them beside the prefix.
        add_include_folder(&math.join("include"), environment);
    }
}

/// `nvcc.profile` adds the toolkit's own folders to this variable.
fn add_include_folder(folder: &Path, environment: &mut Environment) {
    let given = environment.get("INCLUDES").unwrap_or_default();
    environment.set("INCLUDES", format!("{} \"-I{}\"", text::of(&given), text::of(folder)));
}
