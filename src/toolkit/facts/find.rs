//! Picks the real nvcc that a build would have used.

use std::path::{Path, PathBuf};

use super::installed;
use crate::advice::{Error, ErrorKind, Remedy, Result};
use crate::resolve::FoundBy;
use crate::rewrite::nvcc::Toolkit;
use crate::sys::platform::{self, NVCC};
use crate::sys::{Environment, text};
use crate::toolkit::build_variables::{self, CommandValue};
use crate::toolkit::prefix::Prefix;
use crate::toolkit::undo::{is_active, without_our_values};
use crate::toolkit::{Chain, Compiler, is_compiler_cache};
use crate::variables;

#[derive(Clone, Debug)]
pub struct Found {
    pub compiler: Compiler,
    pub found_by: FoundBy,
}

/// What stands at a path.
#[derive(Debug)]
pub enum Candidate {
    Compiler(Compiler),
    Prefix(Prefix),
    /// The shim outside a prefix.
    Shim,
    Cache,
    Nothing,
}

impl Candidate {
    /// `path` is an nvcc, its folder, or a toolkit's folder.
    pub fn at(path: &Path, environment: &Environment) -> Self {
        if let Some(prefix) = Prefix::at(path) {
            return Self::Prefix(prefix);
        }
        let places = [
            path.join("bin").join(NVCC),
            path.join(NVCC),
            path.to_owned(),
            path.with_extension(std::env::consts::EXE_EXTENSION),
        ];
        let Some(nvcc) = places.into_iter().find(|place| place.is_file()) else { return Self::Nothing };
        let Ok(real) = dunce::canonicalize(&nvcc) else { return Self::Nothing };
        let is_this_program =
            || platform::own_executable().and_then(|own| same_file::is_same_file(own, &real)).unwrap_or(false);
        if let Some(prefix) = Prefix::of_shim(&real) {
            Self::Prefix(prefix)
        } else if real.file_stem() == Some("nvcc-shim".as_ref()) || is_this_program() {
            Self::Shim
        } else if is_compiler_cache(&nvcc, environment) {
            Self::Cache
        } else {
            Compiler::inspect(&nvcc).map_or(Self::Nothing, Self::Compiler)
        }
    }

    /// A prefix stands for its toolkit.
    pub fn compiler(self) -> Result<Option<Compiler>> {
        match self {
            Self::Compiler(compiler) => Ok(Some(compiler)),
            Self::Prefix(prefix) => prefix.compiler().map(Some),
            Self::Shim | Self::Cache | Self::Nothing => Ok(None),
        }
    }
}

/// The toolkit or nvcc that a variable names. A bare `nvcc` leaves the choice to PATH.
pub fn named_by(variable: &str, environment: &Environment) -> Option<PathBuf> {
    let value = environment.get(variable)?;
    if build_variables::COMMANDS.contains(&variable) {
        CommandValue::parse(&value).map(|command| command.nvcc).filter(|nvcc| nvcc.components().count() > 1)
    } else {
        let folders = build_variables::folders_in(variable, &value);
        let has_nvcc = |folder: &&PathBuf| folder.join("bin").join(NVCC).is_file();
        folders.iter().find(has_nvcc).or(folders.first()).cloned()
    }
}

pub fn on_path(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    environment.programs_named(NVCC)
}

/// The toolkit that a build would use, or the one that the user names with `--nvcc`.
pub fn builds_own(flag: Option<&Path>, environment: &Environment) -> Result<Found> {
    let before_path = [&build_variables::HOMES[..], &build_variables::COMMANDS].concat();
    let find = |environment| first(flag, &before_path, &build_variables::OTHER_HOMES, environment);
    // When PATH was reset after an activation, only our variables still name the toolkit.
    find(&without_our_values(environment))
        .or_else(|error| if is_active(environment) { find(environment) } else { Err(error) })
}

/// The real nvcc for a shim outside a prefix. The build has read `CUDACXX` and the like already, so those don't count.
pub fn for_shim(environment: &Environment) -> Result<Found> {
    first(None, &build_variables::HOMES, &[], environment)
}

fn first(
    flag: Option<&Path>,
    before_path: &[&'static str],
    after_path: &[&'static str],
    environment: &Environment,
) -> Result<Found> {
    let chain = Chain::read(environment);
    let named = |name: &&'static str| Some((FoundBy::Variable(name), named_by(name, environment)?));
    let usual_places = std::iter::once_with(|| installed::usual_places(environment)).flatten();
    let candidates = (flag.map(|path| (FoundBy::Flag, path.to_owned())).into_iter())
        .chain(named_by(variables::NVCC, environment).map(|path| (FoundBy::Setting, path)))
        .chain(before_path.iter().filter_map(named))
        .chain(on_path(environment).map(|nvcc| (FoundBy::Path, nvcc)))
        .chain(after_path.iter().filter_map(named))
        .chain(usual_places.map(|home| (FoundBy::UsualPlace, home)));

    for (found_by, path) in candidates {
        let candidate = Candidate::at(&path, environment);
        tracing::debug!(%found_by, ?path, ?candidate, "looking for nvcc");
        if matches!(candidate, Candidate::Nothing) && found_by.is_users_choice() {
            let error = Error::new(format!("there is no nvcc at {}, which {found_by} names", text::of(&path)));
            let mut error = error.kind(ErrorKind::NotFound).hint(format!("correct {found_by}, or leave it out"));
            error.hints.extend(installed::toolkits(environment).first().map(Toolkit::run_remedy));
            return Err(error);
        }
        if let Some(compiler) = candidate.compiler()?.filter(|compiler| !chain.contains(&compiler.path)) {
            return Ok(Found { compiler, found_by });
        }
    }
    if !chain.is_empty() {
        return Err(chain.loop_error());
    }
    let error = Error::new("no real nvcc was found")
        .detail(format!("looked in NVCC_SHIM_NVCC, CUDA_HOME, CUDA_PATH, PATH, then {}", installed::USUAL_PLACES));
    Err(with_alternatives(error, environment))
}

fn with_alternatives(error: Error, environment: &Environment) -> Error {
    let error = error.kind(ErrorKind::NotFound);
    let error = error.hint(Remedy::RunAuto);
    match installed::toolkits(environment).first() {
        Some(toolkit) => error.hint(toolkit.run_remedy()),
        None => error.hint("or name one with --nvcc or NVCC_SHIM_NVCC"),
    }
}
