//! The user's command, parsed once. All that we know of one build tool is in that tool's file, and nothing outside
//! this folder looks at the command's words.

mod attempt;
mod bypass;
pub mod cmake;
mod files;
mod hard_coded;
mod launchers;
mod libraries;
mod make;
mod makefile;
mod meson;
mod ninja;
mod others;
mod python;
#[cfg(all(test, unix))]
mod tests;
mod words;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use attempt::Attempt;
use files::ProjectFiles;
pub use files::has_a_sign_of_cuda;
pub use ninja::files_in_its_log;

use crate::advice::Result;
use crate::cuda::Gpu;
use crate::cuda::images::Destination;
use crate::resolve::Lesson;
use crate::sys::text::program_name;
use crate::sys::{Environment, full_path, quoted, text};
use crate::toolkit::activate::Activation;
use crate::toolkit::facts::find::Found;
use crate::toolkit::pytorch::Packages;

/// Each reader takes a program's plain name and the whole command, and gives `None` for another tool's command.
type Reader = fn(&str, &[OsString]) -> Option<Build>;
const READERS: [Reader; 8] = [
    make::read,
    ninja::read,
    cmake::read,
    meson::read,
    python::read,
    others::read_cargo,
    others::read_msbuild,
    others::read_compiler,
];

pub struct Build {
    pub tool: Box<dyn Tool>,
    pub purpose: Purpose,
    /// The folder of the sources. What a build teaches belongs to its project.
    pub project: PathBuf,
    /// The packages from elsewhere that the command asks for. With any, the command is a project of its own.
    pub packages: Vec<String>,
    /// The folders that the command builds in.
    pub folders: Vec<PathBuf>,
    pub goals: Vec<String>,
    /// The words in front of the tool's, such as `nice -n 5`.
    launchers: Vec<OsString>,
    /// What an `env` in front sets, or unsets.
    variables: Vec<(String, Option<OsString>)>,
    words: Vec<OsString>,
    inner_caches: python::InnerCaches,
    files: OnceCell<ProjectFiles>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Configures,
    Builds,
    /// The command only asks the tool what it would do, as `make -n` does.
    Asks,
    /// The command installs, packs or cleans what an earlier command built, with options that it doesn't know.
    UsesResults,
    /// The command builds, and then runs tests or the like.
    DoesMore,
    /// The command is a script or a training run, and may do anything.
    Unknown,
}

/// What one attempt is to go by.
pub struct AttemptPlan<'a> {
    pub build: &'a Build,
    pub lessons: &'a [Lesson],
    /// The GPUs and drivers that the result must run on.
    pub destinations: &'a [Destination],
    /// The GPUs that the user has named, where the driver shows none.
    pub absent_gpus: &'a [Gpu],
    /// The user gave `--rebuild`.
    pub rebuilds: bool,
    pub may_run_again: bool,
}

/// What a tool says that it would do.
#[derive(Default)]
pub struct DryRun {
    /// The files that the command has a rule for.
    pub targets: BTreeSet<PathBuf>,
    /// The tool has shown that it would neither compile nor link anything of CUDA's.
    pub calls_no_nvcc: bool,
}

/// What differs between build tools. Each default is what holds of a tool that we know nothing of.
pub trait Tool {
    fn name(&self) -> &'static str;

    /// Whether the tool builds only what the project's own files describe. A package manager also builds others.
    fn builds_only_its_project(&self) -> bool {
        false
    }

    /// The toolkit that the build's own files name, and that it takes whatever is on PATH.
    fn own_toolkit(&self, _environment: &Environment) -> Option<Found> {
        None
    }

    /// The folders that CMake has configured, and that the command builds in.
    fn cmake_folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether `keeps_options_of` holds of any file, so that the build's folders are worth a search.
    fn keeps_options(&self) -> bool {
        false
    }

    /// Whether the tool would make this file again with the options that it was made with, whatever the command.
    fn keeps_options_of(&self, _file: &Path) -> bool {
        false
    }

    /// The texts in which the build may read variables of the environment.
    fn rules(&self) -> String {
        String::new()
    }

    fn builds_python_packages(&self) -> bool {
        python::starts_a_build(&self.rules())
    }

    /// The Python projects that an attempt has built, unless their packages are known to have GPU code. It is asked
    /// after the last `review`.
    fn python_projects(&self, attempt: &Attempt) -> Vec<PathBuf> {
        attempt.python.folders.iter().filter(|_| self.name() == "script").cloned().collect()
    }

    /// A dry run reads the build's files anew, so this is asked only where a file is about to be made again.
    fn dry_run(&self, _activation: &Activation) -> DryRun {
        DryRun::default()
    }

    /// What to type first, where `--rebuild` can't have the tool make a file again.
    fn how_to_clean(&self) -> Option<&'static str> {
        None
    }

    /// Adds the variables and the arguments that this tool needs.
    fn prepare(&self, _activation: &mut Activation, _plan: &AttemptPlan<'_>) {}

    /// Whether `prepare` would do anything about a lesson on how the command is started.
    fn can_heed(&self, _lesson: &Lesson, _activation: &Activation) -> bool {
        false
    }

    /// What the next attempt should do better, and no error has named. Only a lesson about a stale wheel may follow an
    /// attempt that passed.
    fn review(&self, _attempt: &Attempt, _activation: &Activation, _plan: &AttemptPlan<'_>) -> Vec<Lesson> {
        Vec::new()
    }

    /// What won't work here, of the results that lie outside the build's folders. It is asked after the last `review`.
    fn faults(&self) -> Vec<Fault> {
        Vec::new()
    }

    /// A sentence for each build folder of this tool that has another toolkit than ours.
    fn ways_around(&self, _activation: &Activation) -> Vec<String> {
        Vec::new()
    }
}

/// Something that is wrong with the result of a build that passed.
pub struct Fault {
    /// The words follow "the build passed, but".
    pub what: String,
    pub is_mended_by_rebuild: bool,
}

impl Build {
    /// `command` is empty for a shell.
    pub fn parse(command: &[OsString]) -> Self {
        let launched = launchers::split(command);
        let name = launched.words.first().map(|program| program_name(program)).unwrap_or_default();
        let of_a_tool = READERS.iter().find_map(|read| read(&name, launched.words));
        let is_known = of_a_tool.is_some() || name == "python";
        let build = of_a_tool.unwrap_or_else(|| others::script(launched.words));
        if is_known {
            Self { launchers: launched.launchers, variables: launched.variables, words: launched.words.into(), ..build }
        } else {
            Self { words: command.into(), ..build }
        }
    }

    /// The build of a tool that makes these goals in one folder.
    fn in_folder(tool: impl Tool + 'static, project: &Path, folder: &Path, goals: Vec<String>) -> Self {
        Self {
            tool: Box::new(tool),
            purpose: Purpose::of_goals(&goals),
            project: full_path(project),
            packages: Vec::new(),
            folders: vec![full_path(folder)],
            goals,
            launchers: Vec::new(),
            variables: Vec::new(),
            words: Vec::new(),
            inner_caches: Default::default(),
            files: OnceCell::new(),
        }
    }

    /// Adds the variables and the arguments that the tool needs, and those for any Python package that it builds.
    pub fn prepare(&self, activation: &mut Activation, plan: &AttemptPlan<'_>) {
        self.tool.prepare(activation, plan);
        if activation.is_auto() {
            self.prepare_python_builds(activation, plan);
        }
    }

    pub fn can_heed(&self, lesson: &Lesson, activation: &Activation) -> bool {
        self.tool.can_heed(lesson, activation) || self.python_builds_can_heed(lesson, activation)
    }

    pub fn review(&self, attempt: &Attempt, activation: &Activation, plan: &AttemptPlan<'_>) -> Vec<Lesson> {
        [self.tool.review(attempt, activation, plan), self.review_python_builds(attempt, activation)].concat()
    }

    /// `env NAME=value make` is the same as setting the variable before us.
    pub fn with_its_variables(&self, environment: &Environment) -> Environment {
        let mut environment = environment.clone();
        for (name, value) in &self.variables {
            match value {
                Some(value) => environment.set(name, value),
                None => environment.unset(name),
            }
        }
        environment
    }

    /// The tool's own words, for an activation to add to.
    pub fn command(&self) -> Vec<OsString> {
        self.words.clone()
    }

    /// The whole command, with the launchers in front of the tool's words.
    pub fn launched(&self, command: &[OsString]) -> Vec<OsString> {
        [&self.launchers, command].concat()
    }

    fn files(&self) -> &ProjectFiles {
        self.files.get_or_init(|| ProjectFiles::below(&self.project))
    }

    /// Whether the whole project is in sight, and no sign of CUDA is in its files, the command or its compilers.
    pub fn shows_no_cuda(&self, environment: &Environment) -> bool {
        let compilers = ["CC", "CXX"].into_iter().filter_map(|name| environment.get(name)).map(text::file_name);
        self.packages.is_empty()
            && self.purpose != Purpose::Unknown
            && !compilers.chain([self.as_typed()]).any(|words| has_a_sign_of_cuda(&words))
            && self.files().show_no_cuda(&self.project)
    }

    pub fn as_typed(&self) -> String {
        let setting = |(name, value): &(String, Option<OsString>)| match value {
            Some(value) => format!("env {}={}", quoted(name), quoted(value)),
            None => format!("env -u {}", quoted(name)),
        };
        text::list(self.variables.iter().map(setting).chain(self.launched(&self.words).iter().map(quoted)), " ")
    }

    pub fn names_input_that_is_read_once(&self) -> bool {
        // The user would have to type a terminal's lines again, and a named pipe has lost its own.
        let is_read_once = |word: &OsString| {
            let word = text::of(word);
            ["-", "-r-", "-f-"].contains(&&*word)
                || word.ends_with("=-")
                || word.ends_with("/dev/stdin")
                || Path::new(&word)
                    .metadata()
                    .is_ok_and(|file| !file.is_file() && !file.is_dir() && word != "/dev/null")
        };
        self.words.iter().any(is_read_once)
    }

    /// Two commands with the same digest make their files with the same options.
    pub fn options_digest(&self, environment: &Environment) -> u64 {
        let rules = self.tool.rules();
        let named: BTreeSet<&str> = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let chooses_the_toolkit = |name: &str| {
            ["PATH", "LD_LIBRARY_PATH", "PWD"].contains(&name) || crate::toolkit::build_variables::HOMES.contains(&name)
        };
        let is_an_option = |name: &str| {
            name.ends_with("FLAGS")
                || ["CC", "CXX"].contains(&name)
                || (named.contains(name) && !chooses_the_toolkit(name))
        };
        let variables = environment.variables().map(|(name, value)| (text::of(name), text::of(value)));
        let variables: BTreeSet<_> = variables.filter(|(name, _)| is_an_option(name)).collect();
        // The count of jobs changes no result.
        let words = text::list(self.words.iter().map(quoted), " ");
        let jobs = text::regex(r" (-j|--jobs|--parallel)([ =]?\d+)?\b");
        text::digest(text::json(&(jobs.replace_all(&words, ""), variables)))
    }

    /// The packages of the Python that the user names, or that the command builds with, or else of the one on PATH.
    pub fn python(&self, named: Option<&Path>, environment: &Environment) -> Result<Packages> {
        python::packages(named, &self.words, environment)
    }
}

impl Purpose {
    /// Only a whole name, or the verb at one end of it, counts: `train_net` and `runtime` are programs to build.
    fn of_goals(goals: &[String]) -> Self {
        const VERBS: [&str; 9] =
            ["bench", "benchmark", "check", "deploy", "publish", "run", "test", "unittest", "upload"];
        let is_one_of = |names: &[&str], verbs: &[&str]| {
            goals.iter().any(|goal| {
                let name = goal.rsplit(['/', '\\']).next().unwrap_or(goal).to_ascii_lowercase();
                let ends = [name.split(['-', '_']).next(), name.rsplit(['-', '_']).next()];
                let has_a_verb = ends.into_iter().flatten().any(|end| verbs.contains(&end.trim_end_matches('s')));
                names.contains(&&*name) || (has_a_verb && !name.contains('.'))
            })
        };
        if is_one_of(&["demo", "eval", "train"], &VERBS) {
            Self::DoesMore
        } else if is_one_of(&["dist", "distclean", "package"], &["clean", "install", "uninstall"]) {
            Self::UsesResults
        } else {
            Self::Builds
        }
    }

    pub fn makes_nothing(self) -> bool {
        matches!(self, Self::Configures | Self::Asks)
    }

    pub fn is_safe_to_repeat(self) -> bool {
        matches!(self, Self::Configures | Self::Builds | Self::UsesResults)
    }
}
