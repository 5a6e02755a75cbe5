//! make, in a folder that CMake has not configured.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::files::{Kind, ProjectFiles};
use super::makefile::{Database, Makefile};
use super::words::Words;
use super::{Attempt, AttemptPlan, Build, DryRun, Purpose, Tool, cmake};
use crate::resolve::{FoundBy, Lesson, Need, Start};
use crate::sys::{Environment, folders, full_path, glob, platform, read_text, text, write_whole};
use crate::toolkit::activate::Activation;
use crate::toolkit::build_variables::MAKEFILE_HOMES;
use crate::toolkit::facts::candidate::Candidate;
use crate::toolkit::facts::find::Found;
use crate::toolkit::prefix::needs_quotes;
use crate::toolkit::undo::without_our_values;
use crate::variables;

const WITH_A_VALUE: &str = "-C -E -I -W -f -o --directory --eval --file --makefile --include-dir --what-if \
    --new-file --assume-new --old-file --assume-old";
const QUESTIONS: [&str; 10] =
    ["-n", "--dry-run", "--just-print", "--recon", "-q", "--question", "-v", "--version", "-h", "--help"];
/// Where the files are that a Makefile includes, or that its sub-makes read.
const OTHER_MAKEFILES: [&str; 6] = ["Make*", "*.mk", "*/Make*", "*/*.mk", "*/*/Make*", "*/*/*.mk"];

pub struct Make {
    folder: PathBuf,
    /// The file that the command reads first.
    pub makefile: Makefile,
    words: Words,
}

pub fn read(name: &str, command: &[OsString]) -> Option<Build> {
    let arguments = command.get(1..).filter(|_| ["make", "gmake", "mingw32-make"].contains(&name))?;
    let make = Make::new(Words::with_optional_values(arguments, WITH_A_VALUE, &["-O"]));
    let (folder, goals) = (make.folder.clone(), make.words.goals());
    let only_asks = make.words.has(&QUESTIONS);
    let build = cmake::build_in(&folder, goals.clone()).or_else(|| {
        let outlying = make.makefile.outlying_build_folders().into_iter().map(|name| folder.join(name));
        let outlying: Vec<PathBuf> = outlying.flat_map(dunce::canonicalize).collect();
        let mut build = Build::in_folder(make, &folder, &folder, goals);
        build.folders.extend(outlying);
        Some(build)
    })?;
    Some(if only_asks { Build { purpose: Purpose::Asks, ..build } } else { build })
}

impl Make {
    fn new(words: Words) -> Self {
        let folder: PathBuf = [".".as_ref()].into_iter().chain(words.values(&["-C", "--directory"])).collect();
        let named = words.values(&["-f", "--file", "--makefile"]);
        let names = named.chain(["GNUmakefile", "makefile", "Makefile"].map(AsRef::as_ref));
        let text = names.map(|name| folder.join(name)).find(|file| file.is_file()).map(read_text);
        Self { folder: full_path(&folder), makefile: Makefile(text.unwrap_or_default()), words }
    }

    /// Plain `make` in the working folder.
    pub fn here() -> Self {
        Self::new(Words::default())
    }

    /// Gives what make and each of its sub-makes would do, and then their databases.
    fn print_databases(mut make: Command) -> String {
        let mut print = || -> io::Result<_> {
            let mut shell = tempfile::NamedTempFile::new()?;
            shell.write_all(include_bytes!("only_make.sh"))?;
            // These settings hold for recipes alone, and so `$(shell ...)` still gives the Makefile its values.
            make.args(["-npk", "-j1", "--eval=%: override SHELL := bash"]);
            make.arg(format!("--eval=%: override .SHELLFLAGS := {}", text::of(std::path::absolute(shell.path())?)));
            make.env("LC_ALL", "C").env_remove(variables::EVENTS).stdin(Stdio::null()).stderr(Stdio::null()).output()
        };
        print().map(|output| text::of_bytes(&output.stdout)).unwrap_or_default()
    }

    pub fn ask(make: Command) -> DryRun {
        let printed = Self::print_databases(make);
        let (databases, recipes) = Database::all_in(&printed);
        let targets = databases.iter().flat_map(Database::targets).flat_map(dunce::canonicalize).collect();
        DryRun { targets, calls_no_nvcc: !recipes.contains("nvcc") && !recipes.contains("cudart") }
    }

    /// A makefile that leads each hard-coded variable to our toolkit. An argument would do that in every sub-make,
    /// and drop the flags that one of them gives its own variable of the same name. `None` where there is none.
    fn overrides(&self, lessons: &[Lesson], activation: &Activation) -> Option<String> {
        let (printed, ours) = (Self::print_databases(activation.tool()), text::of(&activation.prefix.root));
        // The failed attempt may have generated some of the makefiles, so the folder is read anew.
        let own = ProjectFiles::below(&self.folder);
        let makefiles: Vec<_> =
            own.of_kind(Kind::Makefile).map(|file| (file.path.clone(), Makefile(file.text()))).collect();
        let roots = lessons.iter().filter_map(|lesson| lesson.hard_coded_nvcc()?.strip_suffix("/bin/nvcc"));
        let roots = roots.map(|root| root.trim_end_matches('/')).filter(|root| !root.is_empty());
        // The databases know best, so their lines come last.
        let overrides = roots.map(|root| Makefile::overrides(&makefiles, root, &ours)).collect::<String>()
            + &Database::overrides(&Database::all_in(&printed).0, &ours);
        // A Makefile may find its own folder by the first name in this list.
        (!overrides.is_empty()).then(|| overrides + "MAKEFILE_LIST :=\n")
    }

    fn override_variables(&self, lessons: &[Lesson], activation: &mut Activation) -> Option<()> {
        let content = self.overrides(lessons, activation)?;
        let suits = |base: &PathBuf| platform::can_write_in(base) && !needs_quotes(base);
        let base = folders::first_that_suits(&activation.environment, suits)?;
        let file = base.join(format!("make/{:016x}.mk", text::digest(&content)));
        write_whole(&file, content).ok()?;
        let files: Vec<OsString> = [file.into()].into_iter().chain(activation.environment.get("MAKEFILES")).collect();
        activation.replace("MAKEFILES", files.join(" ".as_ref()));
        Some(())
    }
}

fn is_about_a_hard_coded_nvcc(lesson: &Lesson) -> bool {
    lesson.hard_coded_nvcc().is_some()
}

impl Tool for Make {
    fn name(&self) -> &'static str {
        "make"
    }

    fn builds_only_its_project(&self) -> bool {
        true
    }

    /// A line like `CUDA_HOME ?= /opt/cuda-11.8` names a toolkit that our variables would overrule.
    fn own_toolkit(&self, environment: &Environment) -> Option<Found> {
        let given = without_our_values(environment);
        let is_set = |name: &str| {
            given.get(name).is_some()
                || self.words.operands.iter().any(|word| text::of(word).starts_with(&format!("{name}=")))
        };
        let mut defaults = self.makefile.default_toolkits().filter(|(name, _)| !is_set(name));
        let compiler = defaults.find_map(|(_, folder)| Candidate::at(folder, environment).compiler().ok()?)?;
        Some(Found { compiler, found_by: FoundBy::Makefile })
    }

    fn rules(&self) -> String {
        let others = OTHER_MAKEFILES.iter().flat_map(|pattern| glob(&self.folder, pattern));
        self.makefile.0.clone() + &text::list(others.map(read_text), "\n")
    }

    fn dry_run(&self, activation: &Activation) -> DryRun {
        Self::ask(activation.tool())
    }

    fn prepare(&self, activation: &mut Activation, plan: &AttemptPlan<'_>) {
        if activation.is_auto() && !needs_quotes(&activation.prefix.root) {
            for name in MAKEFILE_HOMES.into_iter().filter(|name| self.makefile.has_another_use_for(name)) {
                activation.take_back_if_new(name);
            }
            for name in self.makefile.toolkit_variables() {
                if activation.environment.get_even_if_empty(name).is_none() {
                    tracing::debug!(name, "the Makefile takes its toolkit from this variable");
                    activation.replace(name, activation.prefix.root.clone());
                }
            }
        }
        if plan.lessons.iter().any(is_about_a_hard_coded_nvcc) {
            self.override_variables(plan.lessons, activation);
        }
    }

    fn can_heed(&self, lesson: &Lesson, activation: &Activation) -> bool {
        is_about_a_hard_coded_nvcc(lesson) && self.overrides(std::slice::from_ref(lesson), activation).is_some()
    }

    /// A hard-coded nvcc that exists fails with errors that ours would have mended, and that name no path.
    fn review(&self, attempt: &Attempt, activation: &Activation, _: &AttemptPlan<'_>) -> Vec<Lesson> {
        let names_a_path = || attempt.diagnosis().lessons().iter().any(is_about_a_hard_coded_nvcc);
        let printed = if attempt.failed_around_us() && !names_a_path() {
            Self::print_databases(activation.tool())
        } else {
            String::new()
        };
        let databases = Database::all_in(&printed).0;
        let lesson = databases.iter().flat_map(Database::hard_coded).next().map(|variable| {
            let nvcc = text::of(Path::new(variable.root).join("bin/nvcc"));
            let why = format!("make's variable {} leads to {nvcc}", variable.name);
            Lesson::new(Need::Started(Start::WithOurNvccFor(nvcc)), why)
        });
        lesson.into_iter().collect()
    }
}
