//! Which GPUs this machine has. Not knowing is an error only where the user asked for `native`.

mod library;

use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::advice::{Error, Result};
use crate::cuda::{Detected, Gpu, GpuList, KnownGpus, Patience, Release};
use crate::settings::is_under_auto;
use crate::sys::{Environment, child, platform, text};
use crate::variables;

const BRIEF_WAIT: Duration = Duration::from_secs(5);
/// With many GPUs and no persistence mode, the driver starts each in turn.
const LONG_WAIT: Duration = Duration::from_secs(45);
/// Stands for the GPUs in an answer that is handed down, where the driver gave none in time.
const TIMED_OUT: &str = "silent";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Driver {
    /// The driver's own number: 12040 is CUDA 12.4.
    version: u64,
    pub devices: Vec<Device>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    capability: u16,
}

/// Why no GPU is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NoAnswer {
    /// There is no driver, or it sees no GPU.
    NoGpu(String),
    /// The driver's own error number.
    Error(i32),
    Crashed,
    TimedOut {
        seconds: u64,
    },
}

impl fmt::Display for NoAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoGpu(why) => f.write_str(why),
            Self::Error(number) => write!(f, "the driver gave error {number}"),
            Self::Crashed => f.write_str("the driver crashed"),
            Self::TimedOut { seconds } => write!(f, "the driver gave no answer within {seconds} s"),
        }
    }
}

impl Device {
    pub fn gpu(&self) -> Gpu {
        Gpu(self.capability)
    }
}

impl Driver {
    /// Asks in a child, because a driver can hang or crash.
    pub fn ask(patience: Patience, environment: &Environment) -> Result<Self, NoAnswer> {
        let limit = if patience == Patience::Long { LONG_WAIT } else { BRIEF_WAIT };
        let output = platform::own_executable()
            .and_then(|program| child::output(environment.command(program).env(variables::ASK_DRIVER, "1"), limit));
        let answer = match output {
            Ok(output) => output.last_json().unwrap_or(Err(NoAnswer::Crashed)),
            Err(cause) if cause.kind() == io::ErrorKind::TimedOut => {
                Err(NoAnswer::TimedOut { seconds: limit.as_secs() })
            }
            Err(cause) => Err(NoAnswer::NoGpu(format!("the driver can't be asked: {cause}"))),
        };
        tracing::debug!(?answer, "asked the driver");
        answer
    }

    fn detected(&self) -> Detected {
        Detected { gpus: self.gpus(), driver: self.release(), ..Detected::default() }
    }

    /// The newest CUDA whose PTX the driver can compile.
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
    environment.get(variables::ASK_DRIVER).is_some()
}

pub fn answer_as_driver_child() {
    use std::io::Write;
    let _ = writeln!(std::io::stdout(), "\n{}", text::json(&library::query()));
}

/// The GPUs that a compile's result is for: the user's, those that `run` found, or the driver's.
pub fn known_gpus<'a>(list: Option<&GpuList>, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    gpus_given(list, handed_down(environment), environment)
}

/// The GPUs for the manager, which asks anew: a shell may outlive the GPU or the driver that its activation found.
pub fn current_gpus<'a>(list: Option<&GpuList>, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    gpus_given(list, None, environment)
}

fn gpus_given<'a>(
    list: Option<&GpuList>,
    mut detected: Option<Detected>,
    environment: &'a Environment,
) -> Result<KnownGpus<'a>> {
    let ask = |patience| match Driver::ask(patience, environment) {
        Ok(driver) => driver.detected(),
        Err(why) => Detected {
            timed_out: matches!(why, NoAnswer::TimedOut { .. }),
            has_failed: matches!(why, NoAnswer::Error(_) | NoAnswer::Crashed),
            ..Detected::default()
        },
    };
    if list.is_some_and(|list| list.has_native) && detected.as_ref().is_none_or(|detected| detected.timed_out) {
        let driver = Driver::ask(Patience::Long, environment).map_err(|why| no_native_gpu().detail(why.to_string()))?;
        detected = Some(driver.detected());
    }
    let found = detected.as_ref().map_or(&[][..], |detected| &detected.gpus);
    let named = list.map(|list| named_gpus(list, found)).transpose()?;
    let gpus = KnownGpus::new(named, detected, ask);
    if !is_under_auto(environment) {
        return Ok(gpus);
    }
    // What `--auto` found doesn't hold on another host.
    gpus.after_a_brief_wait();
    Ok(gpus.under_auto())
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

/// The variable and the value that pass the driver's answer to the compiles below, so that none asks again.
pub fn hand_down(detected: &Detected, environment: &Environment) -> (&'static str, String) {
    let gpus = match &detected.gpus[..] {
        [] if detected.timed_out => TIMED_OUT.to_owned(),
        [] => "none".to_owned(),
        gpus => text::list(gpus, ","),
    };
    (variables::DETECTED, format!("{gpus}@{}@{}", text::list(detected.driver, ""), viewpoint(environment)))
}

pub fn handed_down(environment: &Environment) -> Option<Detected> {
    let answer = environment.get(variables::DETECTED)?;
    let (gpus, rest) = answer.to_str()?.split_once('@')?;
    let (driver, _) = rest.split_once('@').filter(|(_, seen_from)| *seen_from == viewpoint(environment))?;
    if gpus == TIMED_OUT {
        return Some(Detected { timed_out: true, ..Detected::default() });
    }
    Some(Detected { gpus: GpuList::parse(gpus).ok()?.numbered, driver: Release::parse(driver), ..Detected::default() })
}

/// Where an answer holds: the host and its visible GPUs. A job inherits the login node's variables, but not its GPUs.
fn viewpoint(environment: &Environment) -> String {
    let visible =
        environment.get_even_if_empty("CUDA_VISIBLE_DEVICES").map(|devices| format!("@{}", text::pack(devices)));
    text::pack(platform::host_name(environment)) + &visible.unwrap_or_default()
}
