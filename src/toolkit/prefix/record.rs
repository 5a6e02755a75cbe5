//! What a prefix remembers of its toolkit, so that a compile costs a `stat` and no probe.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::cuda::{Release, Supported};
use crate::rewrite::nvcc::Toolkit;
use crate::sys::{Stamp, text};
use crate::toolkit::Compiler;
use crate::toolkit::prefix::layout::{Extras, Layout};

const FORMAT: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    nvcc: Stamp,
    /// The toolkit's own nvcc, where `nvcc` only leads to it.
    program: Option<Stamp>,
    is_wrapper: bool,
    cuda: Release,
    /// This field and the next two hold names with a space between them.
    targets: String,
    value_options: String,
    /// `None` in a record of the first release, which didn't keep the output modes.
    output_modes: Option<String>,
    watched: Vec<Stamp>,
    pub needs_library_path: bool,
    #[serde(default, skip_serializing_if = "Extras::is_empty")]
    pub extras: Extras,
}

impl Record {
    pub fn new(compiler: &Compiler, program: &Path, toolkit: &Toolkit, layout: &Layout, extras: Extras) -> Self {
        Self {
            format: FORMAT,
            nvcc: Stamp::of(&compiler.path),
            program: (program != compiler.path).then(|| Stamp::of(program)),
            is_wrapper: compiler.program.is_none(),
            cuda: toolkit.release,
            targets: text::list(toolkit.supported.names(), " "),
            value_options: toolkit.grammar.value_options().to_owned(),
            output_modes: Some(toolkit.grammar.output_modes.join(" ")),
            watched: layout.watched.iter().map(|folder| Stamp::of(folder)).collect(),
            needs_library_path: layout.needs_library_path,
            extras,
        }
    }

    pub fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice::<Self>(&fs::read(path).ok()?).ok().filter(|record| record.format == FORMAT)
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
        let supported = Supported::from_names(self.targets.split(' '));
        let output_modes = self.output_modes.as_ref()?.split_whitespace().map(str::to_owned).collect();
        let toolkit = Toolkit::new(self.nvcc.path().to_owned(), self.cuda, supported, &self.value_options);
        (toolkit.supported.floor() > 0).then(|| toolkit.with_output_modes(output_modes))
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
        format!("{} {} {} {}", self.cuda.in_full(), self.nvcc.state, text::pack(program.path()), program.state)
    }
}
