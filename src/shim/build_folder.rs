//! Lets a build folder keep the settings that it was configured with.
//!
//! CMake and Meson remember the compiler, but none of our variables. So their probe of the compiler stores those in
//! the folder, and a later compile below that folder reads them back.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::cuda::{Detected, GpuList, Release};
use crate::rewrite::Mode;
use crate::rewrite::nvcc::probes::is_probe;
use crate::settings::{Settings, is_under_auto};
use crate::sys::{Environment, Stored, platform, text};
use crate::toolkit::{driver, undo};
use crate::{report, variables};

const FILE: &str = "nvcc-shim.json";
/// CMake and Meson each empty this folder when they configure afresh, and our settings go with it.
const PRIVATE_FOLDERS: [&str; 2] = ["CMakeFiles", "meson-private"];

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct FolderSettings {
    auto: bool,
    #[serde(default)]
    prune: bool,
    /// `strict` and `off` are not kept, since people configure with them to give a build's tests the true answers.
    force: bool,
    named_gpus: Option<String>,
    detected_gpus: Option<String>,
    driver: Option<Release>,
}

/// The environment with the folder's settings in it, wherever it has none of its own.
pub fn with_its_settings(arguments: &[OsString], environment: &Environment) -> Environment {
    let mut environment = environment.clone();
    let Ok(here) = std::env::current_dir() else { return environment };
    let is_probed = arguments.iter().any(|argument| is_probe(argument.as_encoded_bytes()));
    // A folder that is configured again in an active shell takes that shell's settings.
    let has_its_own = is_under_auto(&environment) || (is_probed && undo::is_active(&environment));
    if !has_its_own && let Some(stored) = stored_above(&here) {
        tracing::debug!(?stored, "the build folder has settings");
        stored.fill_in(&mut environment);
    }
    // CMake and Meson both run their probes from inside the private folder.
    if is_probed
        && let Some(folder) = here.ancestors().find(|folder| PRIVATE_FOLDERS.iter().any(|name| folder.ends_with(name)))
        && let Some(settings) = FolderSettings::of(&environment)
    {
        settings.store(&folder.join(FILE));
    }
    environment
}

/// The nearest build folder decides, so that one inside another doesn't get the outer one's settings.
fn stored_above(here: &Path) -> Option<FolderSettings> {
    let files = here.ancestors().flat_map(|folder| PRIVATE_FOLDERS.map(|name| folder.join(name).join(FILE)));
    let (file, metadata) = files.filter_map(|file| fs::metadata(&file).ok().map(|metadata| (file, metadata))).next()?;
    // Anyone can write to a folder such as `/tmp`.
    let is_trusted = metadata.is_file() && platform::has_same_owner(&metadata, &fs::metadata(here).ok()?);
    is_trusted.then(|| FolderSettings::load(&file))?
}

impl Stored for FolderSettings {}

impl FolderSettings {
    /// `None` where a variable has a bad value, which fails the probe anyway.
    fn of(environment: &Environment) -> Option<Self> {
        let settings = Settings::read(environment).ok()?;
        let auto = is_under_auto(environment);
        let detected = driver::handed_down(environment).filter(|_| auto || settings.prunes || settings.gpus.is_some());
        let detected = detected.filter(|detected| !detected.gpus.is_empty());
        Some(Self {
            auto,
            prune: settings.prunes,
            force: settings.mode == Mode::Force,
            named_gpus: settings.gpus.and(environment.get(variables::GPUS)).map(text::of),
            detected_gpus: detected.as_ref().map(|detected| text::list(&detected.gpus, ",")),
            driver: detected.and_then(|detected| detected.driver),
        })
    }

    fn store(&self, file: &Path) {
        if let Err(cause) = self.save(file)
            && *self != Self::default()
        {
            report::say(&format!(
                "warning: cannot write {} ({cause}), so later builds here need the same nvcc-shim options",
                text::of(file)
            ));
        }
    }

    fn fill_in(self, environment: &mut Environment) {
        // The stored GPUs hold on any host, since a job may build what another node configured.
        let gpus = self.detected_gpus.and_then(|list| GpuList::parse(&list).ok());
        let detected = gpus.map(|list| Detected { gpus: list.numbered, driver: self.driver, ..Detected::default() });
        let values = [
            (variables::AUTO, self.auto.then(|| "1".to_owned())),
            (variables::PRUNE, self.prune.then(|| "1".to_owned())),
            (variables::MODE, self.force.then(|| "force".to_owned())),
            (variables::GPUS, self.named_gpus),
            (variables::DETECTED, detected.map(|detected| driver::hand_down(&detected, environment).1)),
        ];
        for (name, value) in values {
            if let Some(value) = value.filter(|_| environment.get(name).is_none()) {
                environment.set(name, value);
            }
        }
    }
}
