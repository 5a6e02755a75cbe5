//! CMake, and make or ninja in a folder that CMake has configured.

mod cache;
mod missing_nvcc;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use cache::{CACHE, Cache, TakenOver};

use super::words::Words;
use super::{AttemptPlan, Build, DryRun, Purpose, Tool, files_in_its_log, others};
use crate::resolve::Lesson;
use crate::sys::{Environment, full_path, text};
use crate::toolkit::activate::{Activation, CompatibilityFiles, GENERATOR, GENERATOR_TOOLSET};
use crate::variables;

pub const OLDEST_POLICIES: &str = "CMAKE_POLICY_VERSION_MINIMUM";
const WITH_A_VALUE: &str = "-A -B -C -D -E -G -P -S -T -U -W -t --config --preset --target --toolchain --prefix \
    --install-prefix --component";
/// With one of these options, CMake neither configures nor builds.
const OTHER_JOBS: [&str; 10] = [
    "-E",
    "-P",
    "-N",
    "-h",
    "--workflow",
    "--open",
    "--find-package",
    "--system-information",
    "--version",
    "--list-presets",
];

struct Cmake {
    folder: PathBuf,
    /// The arguments, where the command configures the folder.
    configure: Option<Words>,
}

pub fn read(name: &str, command: &[OsString]) -> Option<Build> {
    let words = Words::with_values(command.get(1..).filter(|all| name == "cmake" && !all.is_empty())?, WITH_A_VALUE);
    let asks_for_help = |word: &OsString| {
        ["--help", "-help", "-usage", "-version", "/?"].iter().any(|start| text::of(word).starts_with(start))
    };
    if words.has(&OTHER_JOBS) || command.iter().any(asks_for_help) {
        return None;
    }
    let named = |options: &[&str]| words.values(options).last().map(Path::new);
    let operands = words.goals();
    let holding = |file: &str| words.operands.iter().map(Path::new).find(|operand| operand.join(file).is_file());

    if words.has(&["--build", "--install"]) {
        let folder = named(&["--build", "--install"]).or_else(|| holding(CACHE));
        let targets = words.values(&["-t", "--target"]).map(text::of);
        let targets = targets.chain(words.has(&["--install"]).then(|| "install".to_owned()));
        let goals = targets.chain(operands.into_iter().filter(|operand| Some(operand.as_ref()) != folder)).collect();
        // A preset's folder is not named, and is most likely below the working folder.
        let folder = folder.unwrap_or(".".as_ref());
        let project = sources_of(folder).unwrap_or_else(others::project_around_here);
        return Some(Build::in_folder(Cmake { folder: full_path(folder), configure: None }, &project, folder, goals));
    }
    let folder = full_path(named(&["-B"]).or_else(|| holding(CACHE)).unwrap_or(".".as_ref()));
    let project = named(&["-S"]).or_else(|| holding("CMakeLists.txt")).map(Path::to_owned);
    let project = project.or_else(|| sources_of(&folder)).unwrap_or_else(|| ".".into());
    let cmake = Cmake { folder: folder.clone(), configure: Some(words.clone()) };
    Some(Build { purpose: Purpose::Configures, ..Build::in_folder(cmake, &project, &folder, Vec::new()) })
}

/// `None` where CMake has not configured the folder. Each subfolder of CMake's has a Makefile too.
pub fn build_in(folder: &Path, goals: Vec<String>) -> Option<Build> {
    let folder = full_path(folder);
    let mut generated = folder.ancestors().take_while(|folder| folder.join("CMakeFiles").is_dir());
    let top = generated.find(|folder| folder.join(CACHE).is_file())?;
    Some(Build::in_folder(Cmake { folder: top.to_owned(), configure: None }, &sources_of(top)?, top, goals))
}

/// CMake 4 refuses a project that asks for a version before 3.5, unless this variable raises that version.
pub fn accept_old_projects(environment: &mut Environment) {
    if environment.get(OLDEST_POLICIES).is_none() {
        environment.set(OLDEST_POLICIES, "3.5");
    }
}

pub fn sources_of(folder: &Path) -> Option<PathBuf> {
    Cache::of(folder)?.sources().map(|sources| full_path(&sources))
}

/// CMake keeps each target's objects in a folder such as `CMakeFiles/program.dir`.
pub fn is_an_object_in(folder: &Path, file: &Path) -> bool {
    let is_a_targets = |place: &Path| {
        place.extension().is_some_and(|ending| ending == "dir") && place.with_file_name("").ends_with("CMakeFiles")
    };
    file.starts_with(folder) && file.ancestors().any(is_a_targets)
}

impl Tool for Cmake {
    fn name(&self) -> &'static str {
        "cmake"
    }

    fn builds_only_its_project(&self) -> bool {
        true
    }

    fn cmake_folders(&self) -> Vec<PathBuf> {
        let starts_afresh = self.configure.as_ref().is_some_and(|words| words.has(&["--fresh"]));
        if starts_afresh { Vec::new() } else { vec![self.folder.clone()] }
    }

    fn dry_run(&self, _: &Activation) -> DryRun {
        DryRun { targets: files_in_its_log(&self.folder), ..DryRun::default() }
    }

    fn prepare(&self, activation: &mut Activation, plan: &AttemptPlan<'_>) {
        let Some(words) = &self.configure else { return };
        let toolset = self.toolset_argument(words, activation);
        activation.command.extend(toolset);
        // A later build has none of our variables, so the folder gets the hook in `shims/cmake`. The hook comes last,
        // so that it sees the user's own settings.
        if activation.can_be_kept_in_a_build_folder()
            && let Ok(files) = CompatibilityFiles::write(&activation.environment)
        {
            if activation.is_auto() {
                missing_nvcc::replace(plan, activation);
            }
            activation.command.push(OsString::from_iter(["-C".as_ref(), files.cmakes_initial_cache().as_os_str()]));
        }
    }

    fn can_heed(&self, lesson: &Lesson, activation: &Activation) -> bool {
        let has_the_hook = activation.command.iter().any(|word| word == missing_nvcc::WANTS_THE_HOOK);
        self.configure.is_some() && !has_the_hook && missing_nvcc::can_heed(lesson)
    }
}

impl Cmake {
    /// CMake ignores its variables for Visual Studio's generator when `-G` names one, even the same. This is the
    /// argument that such a command needs in their place.
    fn toolset_argument(&self, words: &Words, activation: &Activation) -> Option<OsString> {
        let environment = &activation.environment;
        let toolset = environment.get(GENERATOR_TOOLSET).filter(|_| environment.get(variables::TOOLSET).is_some())?;
        let has_its_own = words.has(&["-T"])
            || words.values(&["-D"]).any(|setting| text::of(setting).contains(GENERATOR_TOOLSET))
            || Cache::of(&self.folder)
                .is_some_and(|cache| cache.value_of(GENERATOR_TOOLSET).is_some_and(|value| !value.is_empty()));
        (environment.get(GENERATOR)? == words.values(&["-G"]).last()? && !has_its_own)
            .then(|| OsString::from_iter([format!("-D{GENERATOR_TOOLSET}:INTERNAL=").into(), toolset]))
    }
}
