//! From a build's output to its causes, and from each cause to what it requires. It is pure, and takes bounded
//! memory. The shim, `run` and `doctor --log` share it, and the files in `causes/` hold all that it knows.

mod cause;
mod names;
mod needs;
mod plain_text;
mod search;
mod side;
pub mod target;
mod wording;

use std::collections::BTreeSet;
use std::io::{self, Read};

pub use cause::{CAUSES, Cause, Fix, Mends};
pub use search::Match;
pub use side::{CompilerError, Side};

use crate::resolve::Lesson;
use crate::sys::text;

const MOST_CAUSES: usize = 16;
/// What is reported when no cause is known, the most telling first.
const LAST_RESORTS: [&str; 5] =
    [COMPILERS_ERROR, "cmake-cannot-use-nvcc", "error-line", BUILD_STOPPED, "trace-of-a-failure"];
const COMPILERS_ERROR: &str = "other-error";
const BUILD_STOPPED: &str = "cause-not-in-log";
/// A known wording this close after `file.cu(7): error:` is the text of that error.
const SAME_MESSAGE: usize = 120;

#[derive(Default)]
pub struct Diagnosis {
    /// The causes, in the order of the log.
    pub causes: Vec<Match>,
    pub ran_under_shim: bool,
    /// The build ran under `--auto`, so `run --auto` alone is no fix.
    pub ran_under_auto: bool,
    /// A build folder that outlives the build names the nvcc that it used.
    pub has_cmake_cache: bool,
    /// The build got past its causes, as by leaving CUDA out.
    pub succeeded: bool,
}

impl Diagnosis {
    /// What the causes ask of the next attempt.
    pub fn lessons(&self) -> Vec<Lesson> {
        self.causes.iter().filter(|found| found.cause.presumes.is_none()).flat_map(Match::lessons).collect()
    }
}

/// Searches a log, and decides which of the matches are its causes.
pub fn diagnose(log: impl Read) -> io::Result<Diagnosis> {
    let mut evidence = search::search(log)?;
    // Where `--auto` ran the build again, the faults of its earlier attempts have been dealt with.
    if let Some(last_start) = evidence.matches.iter().rposition(|found| found.cause.name == "started-again") {
        let start = evidence.matches[last_start].place.start;
        evidence.matches.retain(|found| found.place.start >= start);
    }
    let matched: BTreeSet<&str> = evidence.matches.iter().map(|found| &*found.cause.name).collect();
    let standing = standing(&evidence.matches, &matched);
    let first_of = |name: &str| standing.iter().copied().find(|found| found.cause.name == name);
    // A package that goes on after a failed compile may have left its CUDA code out.
    let succeeded = evidence.ends_well && !matched.contains(BUILD_STOPPED) && !matched.contains("a-compilers-error");

    let mut seen = BTreeSet::new();
    let mut causes = standing.clone();
    causes.retain(|found| is_known(found.cause) && seen.insert(identity(found)));
    causes.truncate(MOST_CAUSES);

    // An unknown error after a known cause most often follows from that cause, so only an earlier one is reported.
    let first_known = evidence.matches.iter().find(|found| is_known(found.cause));
    let unknown = match first_known {
        _ if succeeded => None,
        Some(known) if !causes.is_empty() => {
            first_of(COMPILERS_ERROR).filter(|error| error.place.end + SAME_MESSAGE < known.place.start)
        }
        _ => LAST_RESORTS.into_iter().find_map(first_of),
    };
    let causes = unknown.into_iter().chain(causes).cloned().collect();
    let has_cmake_cache = matched.contains("cmake-cache");
    let ran_under_auto = matched.contains("under-auto");
    let ran_under_shim = ran_under_auto || matched.contains("under-shim");
    Ok(Diagnosis { causes, ran_under_shim, ran_under_auto, has_cmake_cache, succeeded })
}

fn is_known(cause: &Cause) -> bool {
    !cause.is_clue() && !LAST_RESORTS.contains(&&*cause.name)
}

/// The matches of the entries that apply. Where two overlap, the entry that comes first has the text.
fn standing<'a>(matches: &'a [Match], matched: &BTreeSet<&str>) -> Vec<&'a Match> {
    let mut standing: Vec<&Match> = Vec::new();
    for cause in CAUSES.iter().filter(|cause| applies(cause, matched)) {
        if cause.is_clue() && cause.name != "harmless" {
            continue;
        }
        let is_free = |found: &&Match| {
            standing.iter().all(|other| other.place.end <= found.place.start || found.place.end <= other.place.start)
        };
        let own: Vec<_> = matches.iter().filter(|found| found.cause.name == cause.name).filter(is_free).collect();
        standing.extend(own);
    }
    standing.sort_by_key(|found| found.place.start);
    standing
}

fn applies(cause: &Cause, matched: &BTreeSet<&str>) -> bool {
    let other_applies = |name: &String| applies(Cause::named(name), matched);
    matched.contains(&*cause.name) && cause.with.iter().all(other_applies) && !cause.unless.iter().any(other_applies)
}

/// An entry is one cause, or one for each arch that it is about, and for each thing that it needs.
fn identity(found: &Match) -> (&'static str, Option<String>, Option<String>) {
    let need = found.lesson().map(|lesson| text::json(&lesson.need));
    let need = need.or_else(|| found.last_pytorch().map(|last| text::json(&last)));
    (&found.cause.name, found.values.get("arch").map(|name| target::identity(name)), need)
}
