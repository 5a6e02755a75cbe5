//! Passes the driver's answer to the compiles below, so that none asks again.

use crate::cuda::{Detected, GpuList, Release};
use crate::sys::{Environment, platform, text};
use crate::variables;

const TIMED_OUT: &str = "silent";

/// The variable, and its value.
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
