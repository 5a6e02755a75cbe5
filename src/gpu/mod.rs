//! Which GPUs this machine has. Not knowing is never an error.

mod driver;

use std::cell::OnceCell;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::arch::Gpu;
use crate::arch::releases::Release;
use crate::environment::Environment;
use crate::plan::Gpus;
use crate::settings::Settings;
use crate::{child, platform, text};

const DEADLINE: Duration = Duration::from_secs(5);
/// Makes this program the child that loads the driver.
const CHILD_VARIABLE: &str = "_NVCC_SHIM_ASK_DRIVER";
const ANSWER_VARIABLE: &str = "_NVCC_SHIM_DETECTED";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Driver {
    /// As the driver gives it: 12040 is CUDA 12.4.
    version: u64,
    pub devices: Vec<Device>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    capability: u16,
}

impl Device {
    pub fn gpu(&self) -> Gpu {
        Gpu(self.capability)
    }
}

impl Driver {
    /// Asks in a child, because a driver can hang or crash. The error says why nothing is known.
    pub fn ask(environment: &Environment) -> Result<Self, String> {
        let program = platform::own_executable().map_err(|cause| cause.to_string())?;
        let output = child::output(environment.command(program).env(CHILD_VARIABLE, "1"), DEADLINE);
        let output = output.map_err(|cause| format!("the driver gave {cause}"))?;
        let answer = output.last_json();
        tracing::debug!(?answer, "asked the driver");
        answer.unwrap_or_else(|| Err("the driver crashed".to_owned()))
    }

    /// The newest CUDA whose PTX it can compile.
    pub fn release(&self) -> Option<Release> {
        (self.version > 0).then_some(Release(self.version / 1000, self.version % 1000 / 10))
    }

    pub fn gpus(&self) -> Vec<Gpu> {
        let mut gpus: Vec<Gpu> = self.devices.iter().map(Device::gpu).collect();
        gpus.sort();
        gpus.dedup();
        gpus
    }
}

pub fn is_driver_child(environment: &Environment) -> bool {
    environment.get(CHILD_VARIABLE).is_some()
}

pub fn answer_as_driver_child() {
    use std::io::Write;
    let _ = writeln!(std::io::stdout(), "\n{}", text::json(&driver::query()));
}

/// The GPUs that a result is for: the user's, those that `run` found, or the driver's.
pub struct KnownGpus<'a> {
    named: Option<&'a [Gpu]>,
    detected: OnceCell<Vec<Gpu>>,
    environment: &'a Environment,
}

impl<'a> KnownGpus<'a> {
    pub fn new(settings: &'a Settings, environment: &'a Environment) -> Self {
        let detected = handed_down(environment).map(OnceCell::from).unwrap_or_default();
        Self { named: settings.gpus.as_deref(), detected, environment }
    }

    pub fn any_at_hand(&self) -> bool {
        self.named.or(self.detected.get().map(Vec::as_slice)).is_some_and(|gpus| !gpus.is_empty())
    }

    pub fn get(&self) -> &[Gpu] {
        let ask = || Driver::ask(self.environment).map(|driver| driver.gpus()).unwrap_or_default();
        self.named.unwrap_or_else(|| self.detected.get_or_init(ask))
    }

    /// Lends them to a plan, which asks the driver only if it must.
    pub fn lend<T>(&self, use_them: impl FnOnce(Gpus<'_>) -> T) -> T {
        match (self.named, handed_down(self.environment)) {
            (Some(named), _) => use_them(Gpus::Named(named)),
            (None, Some(detected)) => use_them(Gpus::Detected(&detected)),
            (None, None) => use_them(Gpus::Unasked(&|| self.get().to_vec())),
        }
    }

    /// Passes the driver's answer to the compiles below, so that none asks again.
    pub fn hand_down(&self, to: &mut Environment) {
        if self.named.is_none() {
            let gpus = if self.get().is_empty() { "none".to_owned() } else { text::list(self.get(), ",") };
            to.set(ANSWER_VARIABLE, format!("{gpus}@{}", viewpoint(self.environment)));
        }
    }
}

/// A job inherits the login node's variables, but not its GPUs.
fn viewpoint(environment: &Environment) -> String {
    let visible =
        environment.get_even_if_empty("CUDA_VISIBLE_DEVICES").map(|devices| format!("@{}", text::pack(devices)));
    text::pack(platform::host_name()) + &visible.unwrap_or_default()
}

fn handed_down(environment: &Environment) -> Option<Vec<Gpu>> {
    let answer = environment.get(ANSWER_VARIABLE)?;
    let (gpus, asked_from) = answer.to_str()?.split_once('@')?;
    Gpu::parse_list(gpus).ok().filter(|_| asked_from == viewpoint(environment))
}
