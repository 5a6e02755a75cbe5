//! The tools of which we know little: Cargo, MSBuild, a compiler by itself, and any script.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::make::Make;
use super::python::starts_a_build;
use super::words::Words;
use super::{Build, DryRun, Purpose, Tool, cmake, files_in_its_log};
use crate::sys::text::program_name;
use crate::sys::{full_path, glob, read_start, text};
use crate::toolkit::activate::Activation;

const PROJECT_FILES: [&str; 8] = [
    "CMakeLists.txt",
    "meson.build",
    "setup.py",
    "pyproject.toml",
    "Cargo.toml",
    "Makefile",
    "makefile",
    "GNUmakefile",
];
/// A build folder is rarely deeper in its project than `build/release`.
const DEEPEST_BUILD_FOLDER: usize = 2;
/// What follows is the payload of an installer.
const LONGEST_SCRIPT: u64 = 1 << 20;

struct Cargo;

pub fn read_cargo(name: &str, command: &[OsString]) -> Option<Build> {
    let words = Words::with_values(command.get(1..).filter(|_| name == "cargo")?, "--manifest-path --config -Z");
    let subcommand = words.operands.iter().find(|word| !text::of(word).starts_with('+'))?;
    let manifest =
        words.values(&["--manifest-path"]).last().and_then(|file| Some(full_path(file).parent()?.to_owned()));
    let project = manifest.unwrap_or_else(project_around_here);
    (subcommand == "build" || subcommand == "b").then(|| Build::in_folder(Cargo, &project, &project, Vec::new()))
}

impl Tool for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    /// Cargo doesn't run a build script again because its output is gone.
    fn how_to_clean(&self) -> Option<&'static str> {
        Some("cargo clean")
    }
}

/// A tool that needs nothing of us but the activation.
struct Plain(&'static str);

impl Tool for Plain {
    fn name(&self) -> &'static str {
        self.0
    }
}

pub fn read_msbuild(name: &str, command: &[OsString]) -> Option<Build> {
    let arguments: Vec<String> = command.iter().skip(1).map(|word| text::of(word).to_ascii_lowercase()).collect();
    let goals: Vec<&str> = match name {
        "nmake" | "jom" => {
            let is_a_file = |at: usize| at > 0 && ["/f", "-f"].contains(&&*arguments[at - 1]);
            let words = arguments.iter().enumerate().filter(|(at, word)| !is_a_file(*at) && !word.contains(['=', '/']));
            words.map(|(_, word)| word.as_str()).collect()
        }
        "msbuild" => {
            let options = arguments.iter().filter_map(|word| word.strip_prefix(['/', '-'])?.split_once(':'));
            let lists = options.filter(|(name, _)| ["t", "target"].contains(name));
            // CMake makes a project of each goal.
            let projects = arguments.iter().filter_map(|word| word.strip_suffix(".vcxproj"));
            lists.flat_map(|(_, list)| list.split([';', ',', ':'])).chain(projects).collect()
        }
        _ => return None,
    };
    let goals = goals.into_iter().map(str::to_owned).collect();
    Some(Build::in_folder(Plain("msbuild"), &project_around_here(), ".".as_ref(), goals))
}

/// A compiler's command makes all its files itself, so it has no folder in which any could be stale.
pub fn read_compiler(name: &str, command: &[OsString]) -> Option<Build> {
    let runs_its_program = command.iter().any(|word| word == "-run" || word == "--run");
    let build = || Build::in_folder(Plain("compiler"), &project_around_here(), ".".as_ref(), Vec::new());
    let purpose = if runs_its_program { Purpose::DoesMore } else { Purpose::Builds };
    (name == "nvcc" || name.ends_with("++")).then(|| Build { purpose, folders: Vec::new(), ..build() })
}

/// Any other command. It may build in the working folder, or through PyTorch's `load()`.
struct Script {
    /// The arguments of a shell, with the text of each `.sh` file among them.
    shell_code: String,
}

pub fn script(command: &[OsString]) -> Build {
    let build =
        Build::in_folder(Script { shell_code: shell_code(command) }, &project_around_here(), ".".as_ref(), Vec::new());
    let has_build_files = PROJECT_FILES.iter().chain(&["build.ninja"]).any(|name| Path::new(name).is_file());
    let folders = if has_build_files { build.folders.clone() } else { Vec::new() };
    Build { purpose: Purpose::Unknown, folders, ..build }
}

fn shell_code(command: &[OsString]) -> String {
    let is_a_script = |path: &Path| path.extension().is_some_and(|ending| ending == "sh");
    let is_a_shell = |program: &OsString| ["sh", "bash", "dash", "zsh"].contains(&&*program_name(program));
    if !command.first().is_some_and(|program| is_a_shell(program) || is_a_script(program.as_ref())) {
        return String::new();
    }
    let texts =
        command.iter().filter(|word| is_a_script(word.as_ref())).map(|script| read_start(script, LONGEST_SCRIPT));
    text::list(command.iter().map(text::of).chain(texts), "\n")
}

/// `cmake ..` in a build folder and a script above it must come to the same project.
pub fn project_around_here() -> PathBuf {
    let has = |folder: &Path, name: &str| folder.join(name).is_file();
    let is_a_project = |folder: &&Path| {
        has(folder, "CMakeLists.txt")
            || (!has(folder, cmake::CACHE) && PROJECT_FILES.iter().any(|name| has(folder, name)))
    };
    let here = full_path(".");
    here.ancestors().take(DEEPEST_BUILD_FOLDER + 1).find(is_a_project).unwrap_or(&here).to_owned()
}

/// What may be a relative path in code that builds. Code that chooses its own nvcc is left to do so.
fn paths_in(code: &str) -> BTreeSet<&str> {
    let builds = code.contains("make") || code.contains("ninja");
    if !builds || code.contains("CMAKE_CUDA_COMPILER") || code.contains("CUDACXX") {
        return BTreeSet::new();
    }
    let lines = code.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && !"/._-".contains(letter)));
    // A variable may stand for the start of a path, as in `$ROOT/build`.
    let endings = words.flat_map(|word| {
        let after_slashes = word.match_indices('/').map(move |(at, _)| &word[at + 1..]);
        after_slashes.chain([word.strip_prefix("-B").unwrap_or(word)])
    });
    endings.filter(|path| !path.is_empty() && !path.starts_with('/')).collect()
}

impl Tool for Script {
    fn name(&self) -> &'static str {
        "script"
    }

    fn cmake_folders(&self) -> Vec<PathBuf> {
        let here = full_path(".");
        let named = paths_in(&self.shell_code).into_iter().map(Path::new);
        named.filter(|folder| cmake::sources_of(folder).is_some_and(|sources| sources == here)).map(full_path).collect()
    }

    fn rules(&self) -> String {
        self.shell_code.clone() + &Make::here().rules()
    }

    /// This is asked before each run, and a search for makefiles would also list the folders of a data set.
    fn builds_python_packages(&self) -> bool {
        let has_a_search = self.shell_code.contains("make");
        starts_a_build(&if has_a_search { self.rules() } else { self.shell_code.clone() + &Make::here().makefile.0 })
    }

    /// A script can't be asked, but the make or the ninja that it calls can.
    fn dry_run(&self, activation: &Activation) -> DryRun {
        let mut dry_run = DryRun::default();
        if self.shell_code.contains("make") {
            dry_run.targets = Make::ask(activation.finished().command("make")).targets;
        }
        let folders = ["", "*"].into_iter().flat_map(|pattern| glob(&full_path("."), pattern));
        dry_run.targets.extend(folders.flat_map(|folder| files_in_its_log(&folder)));
        dry_run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_names_a_folder_only_where_it_builds_with_our_nvcc() {
        for (code, names_it) in [
            ("cmake -Bout && cmake --build x", true),
            ("cd \"${ROOT}/out\"; make -j", true),
            ("DIR=out\r\nninja -C $DIR", true),
            ("# make in out\nmake -C output", false),
            ("python train.py --log out", false),
            ("cmake -B out -DCMAKE_CUDA_COMPILER=$MINE", false),
        ] {
            assert_eq!(paths_in(code).contains("out"), names_it, "{code}");
        }
    }
}
