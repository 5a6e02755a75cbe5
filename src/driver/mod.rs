//! Which GPUs this machine has. Not knowing is an error only where the user asked for `native`.

mod library;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::advice::{Error, Result};
use crate::cuda::{Gpu, GpuList, KnownGpus, Release};
use crate::sys::Environment;
use crate::sys::{child, platform, text};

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
    pub fn ask(environment: &Environment) -> std::result::Result<Self, String> {
        let program = platform::own_executable().map_err(|cause| cause.to_string())?;
        let output = child::output(environment.command(program).env(CHILD_VARIABLE, "1"), DEADLINE);
        let output = output.map_err(|cause| format!("the driver gave {cause}"))?;
        let answer = output.last_json();
        tracing::debug!(?answer, "asked the driver");
        answer.unwrap_or_else(|| Err("the driver crashed".to_owned()))
    }

    /// The newest CUDA whose PTX it can compile.
    pub fn release(&self) -> Option<Release> {
        (self.version > 0).then_some(Release::from_number(self.version))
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
    let _ = writeln!(std::io::stdout(), "\n{}", text::json(&library::query()));
}

/// The GPUs that a result is for: the user's, those that `run` found, or the driver's.
pub fn known_gpus<'a>(list: Option<&GpuList>, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    let ask = || Driver::ask(environment).map(|driver| driver.gpus());
    let mut detected = handed_down(environment);
    if list.is_some_and(|list| list.has_native) && detected.is_none() {
        detected = Some(ask().map_err(|why| no_native_gpu().detail(why))?);
    }
    let named = list.map(|list| named_gpus(list, detected.as_deref().unwrap_or_default())).transpose()?;
    Ok(KnownGpus::new(named, detected, move || ask().unwrap_or_default()))
}

/// The list's GPUs, with the `detected` ones for `native`.
pub fn named_gpus(list: &GpuList, detected: &[Gpu]) -> Result<Vec<Gpu>> {
    if list.has_native && detected.is_empty() {
        return Err(no_native_gpu());
    }
    let mut gpus = list.numbered.clone();
    if list.has_native {
        gpus.extend(detected);
        gpus.sort();
        gpus.dedup();
    }
    Ok(gpus)
}

fn no_native_gpu() -> Error {
    Error::new("the list of GPUs has 'native', and no GPU was found on this machine")
        .hint("in its place, name the GPUs that the result is for, like 8.6 or 8.6,12.0")
}

/// Passes the driver's answer to the compiles below, so that none asks again.
pub fn hand_down(detected: &[Gpu], environment: &mut Environment) {
    let gpus = if detected.is_empty() { "none".to_owned() } else { text::list(detected, ",") };
    environment.set(ANSWER_VARIABLE, format!("{gpus}@{}", viewpoint(environment)));
}

/// A job inherits the login node's variables, but not its GPUs.
fn viewpoint(environment: &Environment) -> String {
    let visible =
        environment.get_even_if_empty("CUDA_VISIBLE_DEVICES").map(|devices| format!("@{}", text::pack(devices)));
    text::pack(platform::host_name(environment)) + &visible.unwrap_or_default()
}

fn handed_down(environment: &Environment) -> Option<Vec<Gpu>> {
    let answer = environment.get(ANSWER_VARIABLE)?;
    let (gpus, asked_from) = answer.to_str()?.split_once('@')?;
    let list = GpuList::parse(gpus).ok()?;
    (asked_from == viewpoint(environment)).then_some(list.numbered)
}
