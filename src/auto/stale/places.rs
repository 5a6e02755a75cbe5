//! Which folders a command builds in.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{cmake_cache, scripts};
use crate::auto::build_tool::BuildTool;
use crate::auto::python_builds;
use crate::sys::{Environment, glob, text};
use crate::toolkit::makefile::{self, Makefile};

/// A folder with none of these files is no project and no build folder, and is searched only for make or ninja.
const BUILD_FILES: [&str; 10] = [
    "Makefile",
    "makefile",
    "GNUmakefile",
    "build.ninja",
    "CMakeLists.txt",
    cmake_cache::NAME,
    "meson.build",
    "setup.py",
    "pyproject.toml",
    "Cargo.toml",
];
/// Where setuptools, scikit-build and scikit-build-core keep CMake's folder between builds.
const KEPT_BY_PYTHON: [&str; 4] = ["build", "build/*", "build/temp*/*", "_skbuild/*/cmake-build"];

pub struct Places {
    pub roots: Vec<PathBuf>,
    /// The folder in which PyTorch's `load()` builds.
    pub extensions: Option<PathBuf>,
    pub cmake_folders: BTreeSet<PathBuf>,
    pub is_a_build: bool,
}

impl Places {
    pub fn of(command: &[OsString], environment: &Environment) -> Self {
        let tool = BuildTool::of(command);
        let words: Vec<String> = command.iter().map(text::of).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let named = named_folders(tool, &words).into_iter().map(PathBuf::from);
        let named: BTreeSet<PathBuf> =
            named.chain(folders_in_its_files(command)).flat_map(dunce::canonicalize).collect();
        let is_searched = |folder: &PathBuf| {
            BUILD_FILES.iter().any(|name| folder.join(name).is_file())
                || matches!(tool, Some(BuildTool::Make | BuildTool::Ninja))
        };
        let roots: Vec<PathBuf> = named.into_iter().filter(is_searched).collect();

        let is_python = matches!(tool, Some(BuildTool::Pip | BuildTool::Uv | BuildTool::Setuptools));
        let mut cmake_folders = scripts::cmake_folders(command);
        for root in &roots {
            cmake_folders.extend(KEPT_BY_PYTHON.iter().filter(|_| is_python).flat_map(|pattern| glob(root, pattern)));
            // Each subfolder of CMake's has a Makefile too.
            let generated = root.ancestors().take_while(|folder| folder.join("CMakeFiles").is_dir());
            cmake_folders.extend(generated.chain([root.as_path()]).map(Path::to_owned));
        }
        let only_configures = match tool {
            Some(BuildTool::Cmake) => !words.contains(&"--build"),
            Some(BuildTool::Meson) => !words.contains(&"compile") && !words.contains(&"install"),
            _ => false,
        };
        let extensions = tool.is_none().then(|| extensions_folder(environment)).flatten();
        Self { roots, extensions, cmake_folders, is_a_build: tool.is_some() && !only_configures }
    }
}

/// The local projects in pip's requirements files, and the build folders that a Makefile names.
fn folders_in_its_files(command: &[OsString]) -> Vec<PathBuf> {
    let mut folders = python_builds::local_projects(command);
    if let Some(makefile) = Makefile::of(command) {
        let here = makefile::working_folder(command);
        folders.extend(makefile.outlying_build_folders().into_iter().map(|folder| here.join(folder)));
    }
    folders
}

fn extensions_folder(environment: &Environment) -> Option<PathBuf> {
    let usual = || {
        let caches = environment.absolute_path("XDG_CACHE_HOME").or_else(|| Some(environment.home()?.join(".cache")));
        Some(caches?.join("torch_extensions"))
    };
    dunce::canonicalize(environment.get("TORCH_EXTENSIONS_DIR").map(PathBuf::from).or_else(usual)?).ok()
}

/// The values of these options, as in `-C a`, `-Ca` and `--directory=a`.
fn values<'a>(words: &[&'a str], options: &[&str]) -> Vec<&'a str> {
    let value = |at: usize, option: &str| match words[at].strip_prefix(option)? {
        "" => words.get(at + 1).copied(),
        rest => rest.strip_prefix('=').or((!option.starts_with("--")).then_some(rest)),
    };
    (1..words.len()).filter_map(|at| options.iter().find_map(|option| value(at, option))).collect()
}

fn named_folders(tool: Option<BuildTool>, words: &[&str]) -> Vec<String> {
    let operands = || words.iter().skip(1).filter(|word| !word.starts_with('-')).copied();
    let holding = |file: &str| operands().filter(|word| Path::new(word).join(file).is_file()).collect::<Vec<_>>();
    let program = Path::new(words.first().unwrap_or(&"")).file_stem().unwrap_or_default();
    let named = match tool {
        Some(BuildTool::Pip | BuildTool::Uv) if words.contains(&"install") || words.contains(&"wheel") => {
            let without_extras = operands().filter_map(|word| word.split('[').next());
            return without_extras.filter(|word| word.contains(['.', '/'])).map(str::to_owned).collect();
        }
        Some(BuildTool::Uv) => [values(words, &["--project", "--directory"]), holding("pyproject.toml")].concat(),
        Some(BuildTool::Setuptools) => holding("pyproject.toml"),
        Some(BuildTool::Meson) => [values(words, &["-C"]), holding("build.ninja")].concat(),
        // `make test` is no build that may be repeated, but it builds in the same place.
        _ if program == "cmake" => match values(words, &["-B", "--build"]) {
            named if named.iter().any(|folder| !folder.starts_with('-')) => named,
            _ => holding(cmake_cache::NAME),
        },
        _ if matches!(tool, Some(BuildTool::Make | BuildTool::Ninja)) || program == "make" || program == "ninja" => {
            return vec![text::of(makefile::working_folder(&words.iter().map(OsString::from).collect::<Vec<_>>()))];
        }
        _ => Vec::new(),
    };
    if named.is_empty() { vec![".".to_owned()] } else { named.into_iter().map(str::to_owned).collect() }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_the_folder_that_it_builds_in() {
        for (line, expected) in [
            ("make -j8 -C a -Cb", "./a/b"),
            ("make -sC a -fC", "./a"),
            ("make --directory=/a test", "/a"),
            ("cmake -S . -Bout -DA=1", "out"),
            ("cmake --build out --target check", "out"),
            ("cmake --build --preset fast", "."),
            ("cmake ..", "."),
            ("pip install -e ./a[dev] numpy", "./a"),
            ("pip install numpy", ""),
            ("uv sync", "."),
            ("python train.py -C a", "."),
        ] {
            let words: Vec<&str> = line.split(' ').collect();
            let tool = BuildTool::of(&words.iter().map(OsString::from).collect::<Vec<_>>());
            assert_eq!(named_folders(tool, &words).join(" "), expected, "{line}");
        }
    }
}
