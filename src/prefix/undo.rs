//! Remembers what an activation changed, in a variable, so that it can be taken back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::settings::LOG_VARIABLE;
use crate::text;
use crate::toolkit::variables;

const VARIABLE: &str = "_NVCC_SHIM_UNDO";
const FORMAT: &str = "1";
pub const LISTS: [&str; 5] = ["PATH", "CMAKE_PREFIX_PATH", "LIBRARY_PATH", "CCACHE_PATH", "CCACHE_EXTRAFILES"];

enum Step {
    /// Holds a digest of our value, to tell whether the user has set another since.
    Replaced {
        ours: u64,
        before: Option<OsString>,
    },
    Inserted(PathBuf),
}

/// An environment that is being activated.
pub struct Journal {
    pub environment: Environment,
    steps: Vec<(&'static str, Step)>,
}

impl Journal {
    pub fn new(environment: Environment) -> Self {
        Self { environment, steps: Vec::new() }
    }

    pub fn replace(&mut self, name: &'static str, value: impl Into<OsString>) {
        let value = value.into();
        let before = self.environment.get_even_if_empty(name);
        self.steps.push((name, Step::Replaced { ours: text::digest(&value), before }));
        self.environment.set(name, value);
    }

    pub fn insert(&mut self, name: &'static str, position: usize, entry: &Path) -> Result<()> {
        let mut entries = self.environment.entries(name);
        entries.insert(position.min(entries.len()), entry.to_owned());
        let list = std::env::join_paths(&entries).map_err(|cause| {
            Error::new(format!("{} can't go on {name}: {cause}", text::of(entry)))
                .hint("set XDG_DATA_HOME to a folder with a plainer name")
        })?;
        if entries.len() == 1 {
            self.replace(name, list);
        } else {
            self.environment.set(name, list);
        }
        self.steps.push((name, Step::Inserted(entry.to_owned())));
        Ok(())
    }

    pub fn finish(mut self) -> Environment {
        let steps = self.steps.iter().map(|(name, step)| match step {
            Step::Replaced { ours, before: Some(before) } => format!("{name}:was:{ours:x}:{}", text::pack(before)),
            Step::Replaced { ours, before: None } => format!("{name}:new:{ours:x}"),
            Step::Inserted(entry) => format!("{name}:added:{}", text::pack(entry)),
        });
        // cmd.exe would expand `%`, and packing leaves no `~` of its own.
        self.environment.set(VARIABLE, format!("{FORMAT},{}", text::list(steps, ",")).replace('%', "~"));
        self.environment
    }
}

fn steps(environment: &Environment) -> Vec<(&'static str, Step)> {
    let state = environment.get(VARIABLE).map(text::of).unwrap_or_default().replace('~', "%");
    let mut parts = state.split(',');
    if parts.next() != Some(FORMAT) {
        return Vec::new();
    }
    let parse = |part: &str| {
        let fields: Vec<&str> = part.split(':').collect();
        // Names end up in shell code, so only our own are taken.
        let name = variables::all().chain(LISTS).chain([LOG_VARIABLE]).find(|name| *name == fields[0])?;
        let replaced = |ours, before| Some(Step::Replaced { ours: u64::from_str_radix(ours, 16).ok()?, before });
        let step = match fields[1..] {
            ["was", ours, before] => replaced(ours, Some(text::unpack(before))),
            ["new", ours] => replaced(ours, None),
            ["added", entry] => Some(Step::Inserted(text::unpack(entry).into())),
            _ => None,
        };
        Some((name, step?))
    };
    parts.filter_map(parse).collect()
}

fn still_holds(environment: &Environment, name: &str, ours: u64) -> bool {
    environment.get(name).is_some_and(|value| text::digest(value) == ours)
}

pub fn is_active(environment: &Environment) -> bool {
    environment.get(VARIABLE).is_some()
}

/// The environment as it was before, with whatever the user has changed since.
pub fn deactivated(active: &Environment) -> Environment {
    let mut environment = active.clone();
    for (name, step) in steps(active) {
        match step {
            Step::Replaced { ours, .. } if !still_holds(&environment, name, ours) => {}
            Step::Replaced { before: Some(before), .. } => environment.set(name, before),
            Step::Replaced { before: None, .. } => environment.unset(name),
            Step::Inserted(entry) => {
                let mut entries = environment.entries(name);
                if let Some(position) = entries.iter().position(|other| *other == entry) {
                    entries.remove(position);
                    environment.set(name, std::env::join_paths(entries).unwrap_or_default());
                }
            }
        }
    }
    if is_active(active) {
        environment.unset(VARIABLE);
    }
    environment
}

/// For picking a toolkit. With our variables out of the way, one that was put on PATH or into
/// `CUDA_HOME` since wins, and otherwise our entry on PATH keeps the same one.
pub fn without_our_values(active: &Environment) -> Environment {
    let mut environment = active.clone();
    for (name, step) in steps(active) {
        if matches!(step, Step::Replaced { ours, .. } if !LISTS.contains(&name) && still_holds(active, name, ours)) {
            environment.unset(name);
        }
    }
    environment
}
