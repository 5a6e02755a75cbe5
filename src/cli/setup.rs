use std::path::PathBuf;

use super::options::ToolkitChoice;
use super::output::print_path;
use crate::advice::Result;
use crate::sys::Environment;
use crate::toolkit::activate::Faults;
use crate::toolkit::prefix::layout::Extras;
use crate::toolkit::prefix::{Prefix, PrefixSource};
use crate::toolkit::undo;
use crate::variables;

/// Make or refresh a prefix for CUDA_HOME to point to, and print its path
#[derive(clap::Args)]
#[command(after_help = "Example:\n  export CUDA_HOME=\"$(nvcc-shim setup)\"\n  export PATH=\"$CUDA_HOME/bin:$PATH\"")]
pub struct Setup {
    #[command(flatten)]
    toolkit: ToolkitChoice,
    /// A new or empty folder to make it in [default: the toolkit's own, in your data folder]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl Setup {
    pub fn run(self, environment: &Environment) -> Result<i32> {
        // A prefix that exists keeps its toolkit, unless the user names one.
        let names_none = self.toolkit.nvcc.is_none() && environment.get(variables::NVCC).is_none();
        let existing =
            self.prefix.as_deref().and_then(Prefix::at).filter(|prefix| names_none && prefix.real_nvcc().is_some());
        let compiler = match existing {
            Some(prefix) => prefix.compiler()?,
            None => self.toolkit.find(environment)?.compiler,
        };
        let inactive = undo::deactivated(environment);
        let source = PrefixSource::new(&compiler, Extras::default(), &inactive);
        let ready = match &self.prefix {
            Some(folder) => source.prepare_at(folder)?,
            None => source.prepare(true)?,
        };
        Faults::find(&ready, &inactive).hand_to_shim(&ready, true);
        print_path(&ready.prefix.root)
    }
}
