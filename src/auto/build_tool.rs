//! Which commands are builds. Only a build is safe to run a second time.

use std::ffi::OsString;
use std::path::Path;

use crate::sys::text;
use crate::toolkit::makefile::working_folder;

/// With one of these among its goals, make or ninja does more than build.
const OTHER_GOALS: [&str; 11] =
    ["bench", "benchmark", "check", "demo", "deploy", "eval", "publish", "run", "test", "train", "upload"];

const VALUE_OPTIONS: [&str; 11] =
    ["-B", "-C", "-D", "-G", "-I", "-S", "-f", "--build", "--config", "--directory", "--preset"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildTool {
    Pip,
    Uv,
    /// `setup.py`, or `python -m build`.
    Setuptools,
    Make,
    Cmake,
    Ninja,
    Meson,
    Cargo,
    /// MSBuild, or nmake.
    VisualStudio,
}

/// The words that name a thing to make: neither an option, nor an option's value, nor a setting.
fn goals<'a>(arguments: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    arguments.iter().enumerate().filter_map(|(at, argument)| {
        let is_a_value = arguments[..at].last().is_some_and(|option| VALUE_OPTIONS.contains(option));
        let is_a_goal =
            !is_a_value && !argument.starts_with('-') && !argument.contains('=') && argument.parse::<u32>().is_err();
        argument.strip_prefix("--target=").or(is_a_goal.then_some(argument))
    })
}

/// True of `run-tests`, `unittest` and `sub/check`, and not of a file such as `runtime.o`.
fn does_more_than_build(goal: &str) -> bool {
    let name = goal.rsplit(['/', '\\']).next().unwrap_or(goal);
    let is_another = |part: &str| {
        OTHER_GOALS.iter().any(|other| part.starts_with(other) || part.trim_end_matches('s').ends_with(other))
    };
    !name.contains('.') && name.split(['-', '_']).any(is_another)
}

/// False where the command names a goal that is neither a usual one nor a file, and so might do anything.
pub fn only_makes_files(command: &[OsString]) -> bool {
    let words: Vec<String> = command.iter().skip(1).map(text::of).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let folder = words
        .windows(2)
        .rfind(|pair| pair[0] == "--build")
        .map_or_else(|| working_folder(command), |pair| pair[1].into());
    let makes_files = |goal: &str| {
        ["all", "build", "default", "install"].contains(&goal) || folder.join(goal).exists() || Path::new(goal).is_dir()
    };
    !matches!(BuildTool::of(command), Some(BuildTool::Make | BuildTool::Ninja | BuildTool::Cmake))
        || goals(&words).all(makes_files)
}

impl BuildTool {
    /// `None` for any other command, such as a script or a training run.
    pub fn of(command: &[OsString]) -> Option<Self> {
        let words: Vec<String> = command.iter().map(text::of).collect();
        Self::of_words(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn of_words(words: &[&str]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let name = text::of(Path::new(program).file_name()?).to_ascii_lowercase();
        let has = |wanted: &[&str]| arguments.iter().any(|argument| wanted.contains(argument));
        let only_builds = !goals(arguments).any(does_more_than_build);
        match name.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "python" | "py" => {
                match arguments.iter().position(|argument| !argument.starts_with('-') || *argument == "-c") {
                    Some(at) if arguments[at] == "build" && has(&["-m"]) => Some(Self::Setuptools),
                    Some(at) => Self::of_words(&arguments[at..]),
                    None => None,
                }
            }
            "pip" => has(&["install", "wheel"]).then_some(Self::Pip),
            "uv" => (has(&["install", "sync", "build", "add"]) && !has(&["run"])).then_some(Self::Uv),
            "setup.py" => only_builds.then_some(Self::Setuptools),
            "make" | "gmake" | "mingw32-make" => only_builds.then_some(Self::Make),
            "nmake" | "jom" => only_builds.then_some(Self::VisualStudio),
            "msbuild" => {
                let lowercase = arguments.join(" ").to_ascii_lowercase();
                let options = lowercase.split(' ').filter_map(|word| word.strip_prefix(['/', '-'])?.split_once(':'));
                let mut targets = options
                    .filter(|(name, _)| ["t", "target"].contains(name))
                    .flat_map(|(_, list)| list.split([';', ',', ':']));
                // CMake makes a project of each goal.
                let mut projects = lowercase.split([' ', '/', '\\']).filter_map(|word| word.strip_suffix(".vcxproj"));
                (!targets.any(does_more_than_build) && !projects.any(does_more_than_build))
                    .then_some(Self::VisualStudio)
            }
            "nvcc" | "g++" => Some(Self::Cargo),
            "ninja" => only_builds.then_some(Self::Ninja),
            "cmake" => (only_builds && !has(&["-E", "-P", "--workflow"])).then_some(Self::Cmake),
            "meson" => (only_builds && !has(&["devenv"])).then_some(Self::Meson),
            "cargo" => (has(&["build", "b"]) && !has(&["run", "r", "test", "bench"])).then_some(Self::Cargo),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::BuildTool::{self, *};

    #[test]
    fn only_a_build_is_safe_to_repeat() {
        for (line, expected) in [
            ("pip3.11 install -e .", Some(Pip)),
            ("/env/bin/python3 -u -m pip wheel .", Some(Pip)),
            ("uv pip install .", Some(Uv)),
            ("uv sync --extra cuda", Some(Uv)),
            ("python setup.py build_ext --inplace", Some(Setuptools)),
            ("python -m build", Some(Setuptools)),
            ("make -j8 all NVCC=nvcc release", Some(Make)),
            ("cmake -B build -DBUILD_TESTS=ON", Some(Cmake)),
            ("cargo build --release", Some(Cargo)),
            ("MSBuild.exe ops.sln /t:Rebuild /p:Configuration=Release", Some(VisualStudio)),
            (r"nmake /f tests\Makefile.win", Some(VisualStudio)),
            ("msbuild ops.sln -t:Build;Test", None),
            (r"msbuild build\RUN_TESTS.vcxproj", None),
            ("nmake test", None),
            ("make test", None),
            ("make -C tests runtime.o", Some(Make)),
            ("make sub/unittest", None),
            ("cmake --build build --target=run", None),
            ("make run-tests", None),
            ("cmake --build build --target check", None),
            ("cmake -P deploy.cmake", None),
            ("python setup.py upload", None),
            ("python train.py install", None),
            ("python -c make", None),
            ("uv run train.py build", None),
            ("pip uninstall a", None),
            ("cargo run build", None),
            ("sh -c make", None),
        ] {
            assert_eq!(BuildTool::of_words(&line.split(' ').collect::<Vec<_>>()), expected, "{line}");
        }
    }
}
