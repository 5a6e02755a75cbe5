//! The wrappers that a compile has passed through, so that a wrapper which calls us back is not run again.

use std::path::{Path, PathBuf};

use crate::advice::{Error, ErrorKind};
use crate::sys::Environment;
use crate::sys::text;
use crate::variables;

#[derive(Debug, Default)]
pub struct Chain(Vec<PathBuf>);

impl Chain {
    pub fn read(environment: &Environment) -> Self {
        let packed = environment.get(variables::CHAIN).map(text::of).unwrap_or_default();
        Self(packed.split_terminator(',').map(|path| text::unpack(path).into()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.0.iter().any(|visited| visited == path)
    }

    /// Notes this shim and the wrapper that it is about to run. Another copy of the shim looks
    /// like any wrapper, and must not take this one for the real nvcc.
    pub fn extend(environment: &mut Environment, wrapper: &Path) {
        let Self(mut paths) = Self::read(environment);
        paths.extend(std::env::current_exe());
        paths.push(wrapper.to_owned());
        environment.set(variables::CHAIN, text::list(paths.iter().map(text::pack), ","));
    }

    pub fn loop_error(&self) -> Error {
        let steps = self.0.iter().cloned().chain(std::env::current_exe());
        Error::new("every nvcc that was found leads back to the shim, in a loop")
            .kind(ErrorKind::CannotRun)
            .detail(text::list(steps.map(text::of), " -> "))
            .hint("name the toolkit's own nvcc with --nvcc or NVCC_SHIM_NVCC")
    }
}
