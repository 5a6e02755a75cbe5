//! The user's own settings that an activation overrules.

use crate::resolve::FoundBy;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::Compiler;
use crate::toolkit::build_variables::{self, CommandValue};
use crate::toolkit::facts::candidate::{Candidate, named_by, on_path};

/// A sentence for each value of the user's that activation replaces without honouring, or can't replace.
/// `found_by` is `None` for a toolkit that `--auto` or `--cuda` took in place of the build's own.
pub fn conflicts(chosen: &Compiler, found_by: Option<FoundBy>, environment: &Environment) -> Vec<String> {
    // CMake pays no heed to the variables or to PATH in a folder that it has configured.
    if found_by == Some(FoundBy::BuildFolder) {
        return Vec::new();
    }
    let from = found_by.map_or_else(|| "nvcc-shim's choice".to_owned(), |found_by| found_by.to_string());
    let using = format!("using {}, from {from}", text::of(&chosen.path));
    let differs = |shown: &str, other: Compiler| {
        let advice = format!("to use it instead, pass --nvcc {}", quoted(&other.path));
        // Where `--auto` chose the toolkit, the user has been told why already.
        (other.identity() != chosen.identity() && found_by.is_some())
            .then(|| format!("{shown} conflicts: {using}; {advice}"))
    };
    let conflict = |name: &'static str| {
        let value = environment.get(name)?;
        let shown = format!("{name}={}", quoted(&value));
        if build_variables::COMMANDS.contains(&name) && CommandValue::parse(&value).is_none() {
            return Some(format!("{shown} is not nvcc, so it stays, and builds that read it may go around the shim"));
        }
        match Candidate::at(&named_by(name, environment)?, environment) {
            Candidate::Shim | Candidate::Cache => None,
            candidate => match candidate.compiler().ok().flatten() {
                Some(other) => differs(&shown, other),
                None => Some(format!("{shown} leads to no nvcc: {using}")),
            },
        }
    };
    // CMake and Meson take the nvcc on PATH, whatever CUDA_HOME says.
    let first_on_path = || {
        let mut candidates = on_path(environment).map(|nvcc| Candidate::at(&nvcc, environment));
        match candidates.find(|candidate| matches!(candidate, Candidate::Compiler(_) | Candidate::Prefix(_)))? {
            Candidate::Compiler(other) => {
                differs(&format!("{}, which is first on PATH,", text::of(&other.path)), other)
            }
            _ => None,
        }
    };
    let on_path = if matches!(found_by, Some(FoundBy::Flag | FoundBy::Setting | FoundBy::Makefile | FoundBy::Path)) {
        None
    } else {
        first_on_path()
    };
    build_variables::all().filter_map(conflict).chain(on_path).collect()
}
