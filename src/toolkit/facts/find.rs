//! Picks the real nvcc that a build would have used.

use std::path::Path;

use super::candidate::{Candidate, named_by, on_path};
use super::installed;
use crate::advice::{Error, ErrorKind, Remedy, Result};
use crate::resolve::FoundBy;
use crate::rewrite::nvcc::Toolkit;
use crate::sys::{Environment, text};
use crate::toolkit::build_variables;
use crate::toolkit::undo::{is_active, without_our_values};
use crate::toolkit::{Chain, Compiler};
use crate::variables;

#[derive(Clone, Debug)]
pub struct Found {
    pub compiler: Compiler,
    pub found_by: FoundBy,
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
