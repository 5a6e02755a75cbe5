//! Keeps a build from passing with files that an earlier one left for another GPU or toolkit.

mod aside;
mod verdict;
mod walk;

use std::cell::{LazyCell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::aside::SetAside;
use self::verdict::{Conditions, Evidence, Staleness, Standing};
use super::project::{ProjectFile, ProjectRecord};
use super::{Session, cmake_folders};
use crate::build::{Attempt, AttemptPlan, DryRun, Fault, Purpose, cmake, files_in_its_log};
use crate::check;
use crate::cuda::Gpu;
use crate::report::Preparation;
use crate::resolve::Lesson;
use crate::rewrite::Amendment;
use crate::shim::pruning::PrunedFiles;
use crate::sys::text::{self, Packed};
use crate::sys::{Stamp, glob};
use crate::toolkit::activate::Activation;
use crate::toolkit::pytorch::extensions_folder;

/// A file that we saw a command make.
#[derive(Clone, Serialize, Deserialize)]
pub struct MadeFile {
    /// The file's size and time. The record holds for as long as they do.
    state: String,
    /// `Build::options_digest` of the command.
    command: u64,
    conditions: Conditions,
}

pub struct StaleFile {
    path: PathBuf,
    why: Staleness,
    /// Nobody asked for the file to be made again, and its command may have had other options.
    pub may_lose_options: bool,
}

/// What the folders hold once an attempt has passed.
#[derive(Default)]
pub struct Results {
    pub faults: Vec<Fault>,
    pub has_gpu_code: bool,
}

/// The built files of one run's folders, from attempt to attempt.
pub struct BuiltFiles<'a> {
    session: &'a Session<'a>,
    project: &'a ProjectFile,
    /// The folder in which PyTorch's `load()` builds, for a command that may call it.
    extensions: Option<PathBuf>,
    command: OnceCell<u64>,
    /// The objects that this run's attempts have made.
    of_this_run: BTreeMap<PathBuf, MadeFile>,
    aside: Vec<SetAside>,
}

impl<'a> BuiltFiles<'a> {
    pub fn of(session: &'a Session<'a>, project: &'a ProjectFile) -> Self {
        let extensions = (session.build.purpose == Purpose::Unknown).then(|| extensions_folder(session.environment));
        let (command, of_this_run, aside) = Default::default();
        let files = Self { session, project, extensions: extensions.flatten(), command, of_this_run, aside };
        files.roots().for_each(|root| SetAside::recover(root, session.environment));
        files
    }

    fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.session.build.folders.iter().chain(&self.extensions)
    }

    fn command(&self) -> u64 {
        *self.command.get_or_init(|| self.session.build.options_digest(self.session.environment))
    }

    fn search(&self) -> BTreeSet<PathBuf> {
        let home = self.session.environment.home().and_then(|home| dunce::canonicalize(home).ok());
        let is_a_home = |root: &Path| home.as_ref().is_some_and(|home| home.starts_with(root));
        self.session.build.folders.iter().flat_map(|root| walk::built_files(root, is_a_home(root))).collect()
    }

    /// PyTorch writes each extension's options into its `build.ninja`. A program may have the library loaded, so only
    /// the files that ninja links into it count.
    fn objects_of_extensions(&self) -> BTreeSet<PathBuf> {
        let folders = self.extensions.iter().flat_map(|root| [glob(root, "*"), glob(root, "*/*")].concat());
        let files = folders.flat_map(|folder| files_in_its_log(&folder));
        files.filter(|file| file.extension().is_some_and(|ending| ending != "so" && ending != "pyd")).collect()
    }

    fn made(&self, path: &Path, record: &ProjectRecord) -> Option<MadeFile> {
        let made = self.of_this_run.get(path).or_else(|| record.made.get(&Packed::new(path)))?;
        (made.state == Stamp::of(path).state).then(|| made.clone())
    }

    /// Files are known by their content, so one that is no object and has no GPU code is left out, whatever its name.
    fn examine(
        &self,
        paths: BTreeSet<PathBuf>,
        record: &ProjectRecord,
        plan: &AttemptPlan<'_>,
        activation: &Activation,
    ) -> Vec<(PathBuf, Evidence)> {
        let release = activation.toolkit.release;
        let mut pruned = BTreeMap::new();
        let contents =
            check::inspect(paths.into_iter().filter(|path| !path.is_symlink()).collect(), plan.destinations, release);
        let examined = contents.into_iter().map(|(path, file)| {
            let made_under = self.made(&path, record).map(|made| made.conditions);
            // What we didn't see being made, and doesn't show its toolkit, is the work of the build's own.
            let maker = file.built_by.or(made_under.as_ref().map(|made| made.release)).or(activation.passed_over);
            let folder = path.parent().unwrap_or(&path).to_owned();
            let is_pruned = !file.targets.is_empty() && {
                let load = |folder: &PathBuf| PrunedFiles::of_folder(folder, self.session.environment);
                pruned.entry(folder).or_insert_with_key(load).has(&path, &file.targets)
            };
            let evidence = Evidence {
                has_gpu_code: file.has_gpu_code,
                has_cuda: file.has_gpu_code || file.calls_the_runtime,
                is_an_object: file.is_an_object,
                is_cpp: file.is_cpp,
                cannot_run: file.cannot_run,
                is_pruned,
                is_of_another_major: maker
                    .map_or(file.is_from_release == Some(false), |its| its.major != release.major),
                // A host object that doesn't show its toolkit may be of any.
                is_of_another_release: !file
                    .is_from_release
                    .unwrap_or(made_under.as_ref().is_some_and(|made| made.release == release)),
                made_under,
                is_of_this_run: self.of_this_run.contains_key(&path),
            };
            (path, evidence)
        });
        examined.collect()
    }

    /// Gives the stale files that the attempt may make again, and the objects that a new setting should reach and can't.
    pub fn find_stale(
        &self,
        plan: &AttemptPlan<'_>,
        activation: &Activation,
    ) -> (Vec<StaleFile>, Vec<(PathBuf, bool)>) {
        let (build, now) = (self.session.build, self.conditions(plan, activation));
        if build.purpose.makes_nothing() || build.tool.how_to_clean().is_some() {
            return Default::default();
        }
        let record = self.project.read();
        let dry_run: LazyCell<DryRun, _> = LazyCell::new(|| build.tool.dry_run(activation));
        let (cmakes, extensions) = (cmake_folders::of(plan.lessons, self.session), self.objects_of_extensions());

        // With nothing but our records to go by, no folder need be searched.
        let is_about_any_file =
            plan.rebuilds || now.is_switched || now.standard.is_some() || now.nvcc_options.is_some();
        let searches = is_about_any_file || build.tool.keeps_options() || !cmakes.is_empty();
        let recorded =
            record.made.iter().filter(|(_, made)| made.conditions != now).map(|(path, _)| path.path().to_owned());
        let mut paths: BTreeSet<PathBuf> =
            recorded.chain(self.of_this_run.keys().chain(&extensions).cloned()).collect();
        paths.extend(searches.then(|| self.search()).into_iter().flatten());
        paths.extend(plan.rebuilds.then(|| dry_run.targets.iter().cloned()).into_iter().flatten());

        let files = self.examine(paths, &record, plan, activation).into_iter();
        let mut stale: Vec<_> =
            files.filter_map(|(path, file)| Some((verdict::staleness(&file, &now)?, path, file))).collect();
        // A file that is made again for a graver reason shows that the build will compile.
        stale.sort_by_key(|(why, ..)| *why);
        let (mut allowed, mut out_of_reach) = (Vec::new(), Vec::new());
        for (why, path, file) in stale {
            let standing = Standing {
                is_asked: plan.rebuilds,
                only_uses_results: build.purpose == Purpose::UsesResults,
                was_made_by_this_command: self.made(&path, &record).is_some_and(|made| made.command == self.command()),
                is_the_tools_own: build.tool.keeps_options_of(&path)
                    || cmakes.iter().any(|folder| cmake::is_an_object_in(folder, &path))
                    || (extensions.contains(&path) && (why == Staleness::WontRun || plan.rebuilds)),
            };
            let has_a_rule = || dry_run.targets.contains(&path);
            let will_compile = || !allowed.is_empty() || !dry_run.calls_no_nvcc;
            if verdict::may_be_made_again(&file, why, standing, has_a_rule, will_compile) {
                let is_known = standing.was_made_by_this_command || standing.is_the_tools_own || file.is_of_this_run;
                allowed.push(StaleFile { path, why, may_lose_options: !is_known && !plan.rebuilds });
            } else if why == Staleness::OtherSettings && has_a_rule() {
                out_of_reach.push((path, file.has_cuda));
            }
        }
        // An archive may be updated in place, and hold members from elsewhere. A new member has its rule run anyway.
        let names: BTreeSet<_> = allowed.iter().filter_map(|file| file.path.file_name()).map(text::of).collect();
        allowed.retain(|file| check::members_of(&file.path).is_disjoint(&names));
        (allowed, out_of_reach)
    }

    fn conditions(&self, plan: &AttemptPlan<'_>, activation: &Activation) -> Conditions {
        let (mut standard, mut options) = (None, BTreeSet::new());
        for amendment in plan.lessons.iter().filter_map(Lesson::amendment) {
            match amendment {
                Amendment::Standard(year) => standard = standard.max(Some(*year)),
                Amendment::NvccOption(option) => drop(options.insert(option)),
                _ => {}
            }
        }
        let destinations: Vec<_> = plan.destinations.iter().map(|to| (to.gpu, to.driver)).collect();
        Conditions {
            release: activation.toolkit.release,
            is_switched: activation.is_switched,
            standard,
            nvcc_options: (!options.is_empty()).then(|| text::digest(text::json(&options))),
            destinations: text::digest(text::json(&destinations)),
            prunes: self.session.prunes(),
        }
    }

    pub fn set_aside(&mut self, mut stale: Vec<StaleFile>, activation: &mut Activation) {
        let roots: Vec<PathBuf> = self.roots().cloned().collect();
        let mut places = BTreeMap::new();
        stale.retain(|file| {
            let root = roots
                .iter()
                .find(|root| file.path.starts_with(root))
                .or(roots.first())
                .unwrap_or(&self.session.build.project);
            SetAside::folders_for(root, self.session.environment).any(|folder| {
                let place = places.entry(folder).or_insert_with_key(|folder| SetAside::open(root, folder));
                place.as_ref().is_some_and(|place| place.add(&file.path).is_ok())
            })
        });
        self.aside.extend(places.into_values().flatten());
        let Some(first) = stale.first() else { return };
        let why = match first.why {
            Staleness::WontRun => "for another GPU or driver".to_owned(),
            Staleness::Pruned => "with --prune".to_owned(),
            Staleness::OtherSettings => "with other settings than the rest will have".to_owned(),
            Staleness::OtherMajor | Staleness::OtherRelease => {
                format!("with another toolkit than CUDA {}", activation.toolkit.release)
            }
        };
        let files = in_short(&stale.iter().map(|file| file.path.as_path()).collect::<Vec<_>>());
        let message = format!("having the build make again what was built {why}: {files}");
        activation.changes.push(Preparation { reason: "stale", from: format!("built {why}"), to: files, message });
    }

    /// Gives the files that the attempt did not make again. A rule that fails may leave a part of its file.
    pub fn put_back(&mut self, has_passed: bool) -> Vec<PathBuf> {
        let is_whole = |file: &Path| match has_passed {
            true => file.metadata().is_ok_and(|file| file.len() > 0),
            false => !check::inspect(vec![file.to_owned()], &[], Default::default()).is_empty(),
        };
        self.aside.drain(..).flat_map(|aside| aside.put_back(is_whole)).collect()
    }

    /// Records what the attempt has made, and judges what the folders now hold.
    pub fn review(
        &mut self,
        attempt: &Attempt,
        returned: &[PathBuf],
        plan: &AttemptPlan<'_>,
        activation: &Activation,
    ) -> Results {
        let purpose = self.session.build.purpose;
        if purpose.makes_nothing() || (purpose == Purpose::Unknown && attempt.calls.is_empty() && !plan.rebuilds) {
            return Results::default();
        }
        let (now, mut record) = (self.conditions(plan, activation), self.project.read());
        // A compiler's command has no folder, and what other commands have made beside it is none of its results.
        let has_earlier_results = purpose == Purpose::Unknown || !self.session.build.folders.is_empty();
        let recorded = record.made.keys().filter(|_| has_earlier_results).map(|path| path.path().to_owned());
        let paths = self.search().into_iter().chain(attempt.made.iter().cloned()).chain(recorded).collect();
        let mut files = self.examine(paths, &record, plan, activation);

        let is_new = |path: &PathBuf| attempt.has_written(path) && !returned.contains(path);
        for (path, file) in files.iter_mut().filter(|(path, _)| is_new(path)) {
            let made = MadeFile { state: Stamp::of(path).state, command: self.command(), conditions: now.clone() };
            if file.has_cuda || now.standard.is_some() || record.made.contains_key(&Packed::new(&*path)) {
                record.made.insert(Packed::new(&*path), made.clone());
            }
            self.of_this_run.insert(path.clone(), made);
            file.made_under = Some(now.clone());
        }
        if plan.rebuilds && attempt.ended.has_passed() {
            let left = files.iter().filter(|(_, file)| file.has_cuda && verdict::staleness(file, &now).is_some());
            record.beyond_rebuild = left.map(|(path, _)| (Packed::new(path), Stamp::of(path).state)).collect();
        }
        // A script's folder may hold anything, so only what it has made counts as its result.
        files.retain(|(path, _)| {
            purpose != Purpose::Unknown
                || self.of_this_run.contains_key(path)
                || !attempt.made.is_empty()
                || plan.rebuilds
        });
        let faults = faults(&files, &now, &record, !attempt.made.is_empty(), plan);
        self.project.update(|stored| {
            record.made.retain(|path, _| path.path().exists());
            (stored.made, stored.beyond_rebuild) = (record.made, record.beyond_rebuild);
        });
        Results { faults, has_gpu_code: files.iter().any(|(_, file)| file.has_gpu_code) }
    }
}

fn faults(
    files: &[(PathBuf, Evidence)],
    now: &Conditions,
    record: &ProjectRecord,
    has_compiled: bool,
    plan: &AttemptPlan<'_>,
) -> Vec<Fault> {
    let gpus = Gpu::in_words(&plan.destinations.iter().map(|to| to.gpu).collect::<Vec<_>>());
    let mut kinds = BTreeMap::<(Staleness, &str), Vec<(bool, &Path)>>::new();
    for (path, file) in files {
        let is_beyond_rebuild = record.beyond_rebuild.get(&Packed::new(path)) == Some(&Stamp::of(path).state);
        let (why, excuse) = match verdict::staleness(file, now) {
            None if file.cannot_run => (Staleness::WontRun, ", and building it again would not change that"),
            Some(why @ (Staleness::WontRun | Staleness::Pruned | Staleness::OtherMajor)) if file.has_cuda => {
                (why, if is_beyond_rebuild { ", and this command does not make it again" } else { "" })
            }
            _ => continue,
        };
        if why != Staleness::OtherMajor || has_compiled {
            kinds.entry((why, excuse)).or_default().push((file.is_an_object, path));
        }
    }
    let fault = |((why, excuse), mut files): ((Staleness, &str), Vec<(bool, &Path)>)| {
        // A program or a library says more than its objects.
        files.sort();
        let names = in_short(&files.iter().map(|(_, path)| *path).collect::<Vec<_>>());
        let what = match why {
            Staleness::WontRun => format!("{names} won't run on {gpus}{excuse}"),
            Staleness::Pruned => format!("an earlier build pruned {names} for its own GPUs{excuse}"),
            _ => format!("another CUDA major built {names}, which may misbehave beside the new files{excuse}"),
        };
        Fault { what, is_mended_by_rebuild: excuse.is_empty() }
    };
    kinds.into_iter().map(fault).collect()
}

/// Names files like `a.o and 3 more files`.
pub fn in_short(files: &[&Path]) -> String {
    let Some((first, more)) = files.split_first() else { return String::new() };
    let here = std::env::current_dir().unwrap_or_default();
    let first = text::of(first.strip_prefix(here).unwrap_or(first));
    if more.is_empty() { first } else { format!("{first} and {}", text::counted(more.len(), "more file")) }
}
