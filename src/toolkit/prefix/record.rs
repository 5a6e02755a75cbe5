//! What a prefix remembers of its toolkit, so that a compile costs a `stat` and no probe.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::rewrite::nvcc::Toolkit;
use crate::sys::{Stamp, Stored, text};
use crate::toolkit::Compiler;
use crate::toolkit::prefix::layout::{Extras, Layout};
use crate::toolkit::probe::Description;

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    nvcc: Stamp,
    /// The toolkit's own nvcc, where `nvcc` only leads to it.
    program: Option<Stamp>,
    is_wrapper: bool,
    #[serde(flatten)]
    description: Description,
    watched: Vec<Stamp>,
    pub needs_library_path: bool,
    #[serde(default, skip_serializing_if = "Extras::is_empty")]
    pub extras: Extras,
}

impl Stored for Record {}

impl Record {
    pub fn new(compiler: &Compiler, program: &Path, description: Description, layout: &Layout, extras: Extras) -> Self {
        Self {
            nvcc: Stamp::of(&compiler.path),
            program: (program != compiler.path).then(|| Stamp::of(program)),
            is_wrapper: compiler.program.is_none(),
            description,
            watched: layout.watched.iter().map(|folder| Stamp::of(folder)).collect(),
            needs_library_path: layout.needs_library_path,
            extras,
        }
    }

    pub fn compiler(&self) -> Compiler {
        Compiler { path: self.nvcc.path().to_owned(), program: (!self.is_wrapper).then(|| self.program()) }
    }

    /// The toolkit's own nvcc, or the wrapper where nothing was found behind it.
    pub fn program(&self) -> PathBuf {
        self.program.as_ref().unwrap_or(&self.nvcc).path().to_owned()
    }

    /// `None` where the record doesn't tell all, so that nvcc must be asked again.
    pub fn toolkit(&self) -> Option<Toolkit> {
        self.description.complete_toolkit(self.nvcc.path())
    }

    pub fn has_same_compiler(&self) -> bool {
        self.nvcc.is_current() && self.program.iter().all(Stamp::is_current)
    }

    pub fn has_same_files(&self) -> bool {
        self.watched.iter().all(Stamp::is_current)
    }

    /// A text that differs between toolkits, and across an upgrade of one.
    pub fn toolkit_identity(&self) -> String {
        let program = self.program.as_ref().unwrap_or(&self.nvcc);
        format!(
            "{} {} {} {}",
            self.description.cuda.in_full(),
            self.nvcc.state,
            text::pack(program.path()),
            program.state
        )
    }
}
