//! The builds that pip, uv, `python -m build` and `setup.py` start.

use std::ffi::OsString;
use std::path::Path;

use super::Build;
use crate::advice::Result;
use crate::sys::{Environment, Memo};
use crate::toolkit::pytorch::Packages;

pub fn read(_name: &str, _command: &[OsString]) -> Option<Build> {
    None
}

pub fn packages(
    named: Option<&Path>,
    command: &[OsString],
    memo: &Memo,
    environment: &Environment,
) -> Result<Packages> {
    Packages::find(named, command, memo, environment)
}
