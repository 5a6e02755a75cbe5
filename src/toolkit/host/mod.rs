//! Whether nvcc works with a host compiler, and which other one does. Only a real compile can tell.

mod candidates;
mod glibc;
mod trial;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

pub use candidates::{FETCHED_GCC_PROGRAMS, c_compiler_beside};
pub use glibc::ensure as ensure_glibc_headers;
pub use trial::Trial;

use super::Compiler;
use crate::cuda::Release;
use crate::rewrite::nvcc::{Command, FLAG_VARIABLES, Invocation, Loaded, Request, Toolkit};
use crate::rewrite::{HostCompiler, HostFacts};
use crate::sys::Environment;

/// Builds pass each of these to nvcc as `-ccbin`.
pub const VARIABLES: [&str; 3] = ["CC", "CXX", "CUDAHOSTCXX"];

/// Tries host compilers with one toolkit, and keeps the answers.
pub struct HostCompilers<'a> {
    pub nvcc: Compiler,
    pub release: Release,
    pub environment: &'a Environment,
}

/// A host compiler that a build may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostChoice {
    /// The name as `-ccbin` gets it. `None` is nvcc's default.
    pub name: Option<OsString>,
    /// The variable that names the compiler.
    pub variable: Option<&'static str>,
    /// `-allow-unsupported-compiler` is given too.
    pub is_forced: bool,
}

impl HostCompilers<'_> {
    pub fn facts_for(&self, request: &Request) -> HostFacts {
        if cfg!(windows) || request.is_query || request.has_own_host_headers {
            return HostFacts::default();
        }
        let name = request.host_compilers.last().map(|(name, _)| name.as_os_str());
        if request.compiles_cuda_source() {
            self.facts(name, request.allows_unsupported_compiler)
        } else if self.is_missing(name) || (!request.sources.is_empty() && self.is_broken(name)) {
            // A link, or a compile of plain C++, takes any gcc. But there must be one that compiles C++.
            HostFacts { glibc_headers: None, ..self.facts(name, false) }
        } else {
            HostFacts::default()
        }
    }

    fn is_missing(&self, name: Option<&OsStr>) -> bool {
        let name = name.map(OsStr::to_owned).or_else(|| self.environment.get("NVCC_CCBIN"));
        let name = name.unwrap_or_else(|| "gcc".into());
        let beside_nvcc = self.nvcc.identity().with_file_name(&name);
        !beside_nvcc.exists() && !self.environment.has_program(&name)
    }

    fn is_broken(&self, name: Option<&OsStr>) -> bool {
        let signs = ["Failed to preprocess", "cc1plus", "cannot execute"];
        matches!(self.trial(name, false), Ok(Trial::Rejected(why)) if signs.iter().any(|sign| why.contains(sign)))
    }

    /// What a compile with this host compiler needs in order to pass.
    pub fn facts(&self, name: Option<&OsStr>, is_forced: bool) -> HostFacts {
        let (compiler, trial) = match self.trial(name, is_forced) {
            Ok(Trial::Rejected(_)) if !is_forced => match self.replacement(name) {
                Some((working, trial)) => (HostCompiler::ReplaceWith(working), Ok(trial)),
                None => (HostCompiler::NoneWorks, Ok(Trial::Works)),
            },
            trial => (HostCompiler::Stays, trial),
        };
        let glibc_headers = if trial == Ok(Trial::NeedsGlibcMend) { glibc::folder(self.environment) } else { None };
        let facts = HostFacts { compiler, glibc_headers };
        tracing::debug!(?name, ?facts, "tried the host compiler");
        facts
    }

    fn replacement(&self, rejected: Option<&OsStr>) -> Option<(PathBuf, Trial)> {
        // No compiler for this machine can replace one that builds for another.
        if rejected.is_some_and(|name| candidates::is_for_another_machine(name, self.environment)) {
            return None;
        }
        candidates::installed(&self.nvcc, self.environment).into_iter().find_map(|candidate| {
            let trial = self.trial(Some(candidate.as_os_str()), false).ok()?;
            let works = !matches!(trial, Trial::Rejected(_)) && self.suits_the_systems_library(&candidate);
            works.then_some((candidate, trial))
        })
    }
}

/// The default, and each host compiler that a variable names. MSVC is not tried.
pub fn in_use(toolkit: &Toolkit, environment: &Environment) -> Vec<HostChoice> {
    if cfg!(windows) {
        return Vec::new();
    }
    let invocation = Invocation {
        arguments: Vec::new(),
        variables: FLAG_VARIABLES.map(|name| environment.get(name).unwrap_or_default()),
    };
    let request =
        Command::read(&invocation, &toolkit.grammar, &mut |_, _| Loaded::Unread).map(|command| command.request);
    let request = request.unwrap_or_default();
    let choice = |name, variable| HostChoice { name, variable, is_forced: request.allows_unsupported_compiler };

    let mut choices = vec![match request.host_compilers.last() {
        Some((name, _)) => choice(Some(name.clone()), Some("nvcc's variables")),
        None => choice(None, environment.get("NVCC_CCBIN").map(|_| "NVCC_CCBIN")),
    }];
    // A value like `ccache gcc` is a command line, which no build can pass as `-ccbin`.
    let is_one_program = |value: &OsString| !value.as_encoded_bytes().contains(&b' ') || PathBuf::from(value).exists();
    for variable in VARIABLES {
        let name = environment.get(variable).filter(is_one_program);
        if name.is_some() && !choices.iter().any(|known| known.name == name) {
            choices.push(choice(name, Some(variable)));
        }
    }
    choices
}
