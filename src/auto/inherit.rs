//! What a plain `run` or `env` keeps of an activation that it is inside.

use std::ffi::OsString;

use crate::sys::Environment;
use crate::toolkit::Compiler;
use crate::toolkit::activate::VARIABLES;
use crate::toolkit::prefix::Prefix;
use crate::toolkit::prefix::layout::Extras;
use crate::toolkit::undo::is_active;

/// What `--auto` or `--cuda` added. Without it, a build that passes in an active shell would fail under `run`.
#[derive(Default)]
pub struct Inherited {
    pub extras: Extras,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Inherited {
    /// `base` is `active` with the activation taken back. Nothing carries over to another toolkit.
    pub fn by(compiler: &Compiler, active: &Environment, base: &Environment) -> Self {
        let record = is_active(active).then(|| Prefix::at_cuda_home(active)?.record()).flatten();
        let Some(record) = record.filter(|record| record.compiler() == *compiler) else { return Self::default() };
        let values = VARIABLES.into_iter().filter_map(|name| Some((name, active.get(name)?)));
        let variables = values.filter(|(name, value)| base.get(name).as_ref() != Some(value)).collect();
        Self { extras: record.extras, variables }
    }
}
