//! `--nvcc`, and the steps from it to an active environment.

use std::path::PathBuf;

use crate::advice::Result;
use crate::choose::find::{self, Found};
use crate::cuda::Gpu;
use crate::report;
use crate::settings::Settings;
use crate::sys::Environment;
use crate::sys::text;
use crate::{activate, prefix};

#[derive(clap::Args)]
pub struct ToolkitChoice {
    /// The real nvcc, or its toolkit's folder [default: NVCC_SHIM_NVCC, or the one that a build would use]
    #[arg(long, value_name = "PATH")]
    pub nvcc: Option<PathBuf>,
}

impl ToolkitChoice {
    pub fn find(&self, environment: &Environment) -> Result<Found> {
        let find = |environment| find::for_activation(self.nvcc.as_deref(), environment);
        // When PATH was reset after an activation, only our variables still name the toolkit.
        find(&activate::without_our_values(environment))
            .or_else(|error| if activate::is_active(environment) { find(environment) } else { Err(error) })
    }

    /// `detected` are the GPUs that compiles will be told of, which can change what they build.
    pub fn activate(&self, settings: &Settings, detected: &[Gpu], environment: &Environment) -> Result<Environment> {
        let found = self.find(environment)?;
        let ready = prefix::prepare(&found.compiler, &activate::deactivated(environment), false)?;
        let mut warnings = activate::conflicts(&found, &activate::without_our_values(environment));

        let named = settings.gpus.as_ref().map_or_else(|| "unset".to_owned(), ToString::to_string);
        let key =
            ready.cache_key(&format!("mode={:?} gpus={named} detected={}", settings.mode, text::list(detected, ",")));
        if let Err(cause) = &key {
            warnings
                .push(format!("cannot tell ccache about the shim's settings ({cause}), so it may serve stale objects"));
        }
        report::say_all(warnings.iter().map(|warning| format!("warning: {warning}")));
        activate::activate(&ready, key.ok().as_deref(), environment)
    }
}
