//! Finds out, before a build, whether the toolkit works with the host compilers that the build will use.

use std::ffi::OsStr;

use crate::advice::{Error, Remedy};
use crate::cuda::Release;
use crate::report::{self, wording};
use crate::rewrite::{HostCompiler, HostFacts};
use crate::sys::{Environment, text};
use crate::toolkit::host::{self, HostChoice};
use crate::toolkit::prefix::Ready;

/// The host compilers that fail as they are, with what the shim will do about each.
pub struct Faults(pub Vec<(HostChoice, HostFacts)>);

impl Faults {
    pub fn find(ready: &Ready, environment: &Environment) -> Self {
        let compilers = ready.host_compilers(environment);
        let tried = host::in_use(&ready.toolkit, environment).into_iter().map(|choice| {
            let facts = compilers.facts(choice.name.as_deref(), choice.is_forced);
            (choice, facts)
        });
        Self(tried.filter(|(_, facts)| *facts != HostFacts::default()).collect())
    }

    pub fn one_without_a_remedy(&self) -> Option<&HostChoice> {
        self.0.iter().find(|(_, facts)| facts.compiler == HostCompiler::NoneWorks).map(|(choice, _)| choice)
    }

    /// What clang compiles may not link with gcc, as with OpenMP, so clang stands in for gcc only as a last resort.
    pub fn put_clang_for_gcc(&self) -> bool {
        let is_clang = |name: &OsStr| text::file_name(name).contains("clang");
        self.0.iter().any(|(choice, facts)| {
            matches!(&facts.compiler, HostCompiler::ReplaceWith(other) if is_clang(other.as_ref()))
                && !choice.name.as_deref().is_some_and(is_clang)
        })
    }

    /// Has the prefix's shim look at each compile's host compiler, and tells of what it can't mend.
    pub fn hand_to_shim(&self, ready: &Ready, may_suggest_auto: bool) {
        if self.0.is_empty() {
            return;
        }
        if let Err(cause) = ready.prefix.note_host_faults() {
            let root = text::of(&ready.prefix.root);
            report::say(&format!(
                "warning: the host compiler will fail and not be mended: cannot write to {root}: {cause}"
            ));
        }
        if let Some(choice) = self.one_without_a_remedy() {
            report::warn(&none_works(choice, ready.toolkit.release, may_suggest_auto));
        }
    }
}

fn none_works(choice: &HostChoice, cuda: Release, may_suggest_auto: bool) -> Error {
    let from = choice.variable.map(|variable| format!(", from {variable},")).unwrap_or_default();
    let compiler = wording::host_compiler(choice.name.as_deref());
    let mut error =
        Error::new(format!("CUDA {cuda} fails with {compiler}{from} and with every other that is installed"));
    error.hints.extend(may_suggest_auto.then_some(Remedy::RunAuto));
    error.hint(Remedy::install_gcc(cuda))
}
