//! Registers what the tests prove, for `completeness.rs`. Each macro gives the very value that `Fault` needs to run
//! the proof, so a claim can't differ from what its test tries:
//!
//!     Fault::new(patient, build).log(cause!("gcc-too-new"), &[AUTO]);

use nvcc_shim::doctor::Id;

pub enum Claim {
    Finding(Id),
    Cause(&'static str),
    /// Some of a command's text.
    Typed(&'static str),
}

inventory::collect!(Claim);

#[must_use = "a registered finding must be given to `Fault::doctor`"]
pub struct ClaimedFinding(pub Id);

#[must_use = "a registered cause must be given to `Fault::log`"]
pub struct ClaimedCause(pub &'static str);

macro_rules! finding {
    ($id:ident) => {{
        inventory::submit!($crate::remedies::proof::Claim::Finding(nvcc_shim::doctor::Id::$id));
        $crate::remedies::proof::ClaimedFinding(nvcc_shim::doctor::Id::$id)
    }};
}

macro_rules! cause {
    ($name:literal) => {{
        inventory::submit!($crate::remedies::proof::Claim::Cause($name));
        $crate::remedies::proof::ClaimedCause($name)
    }};
}

macro_rules! typed {
    ($words:literal) => {{
        inventory::submit!($crate::remedies::proof::Claim::Typed($words));
        $crate::remedies::fault::Fix::Typed($words)
    }};
}
