//! The places that may hold an nvcc, and what stands at each.

use std::path::{Path, PathBuf};

use crate::advice::Result;
use crate::sys::platform::{self, NVCC};
use crate::sys::{Environment, is_same_file};
use crate::toolkit::build_variables::{self, CommandValue};
use crate::toolkit::prefix::Prefix;
use crate::toolkit::{Compiler, is_compiler_cache};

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
        let is_this_program = || platform::own_executable().is_ok_and(|own| is_same_file(own, &real));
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
