//! Which toolkit: the one that a build would use, and the others that are installed.

pub mod find;
pub mod installed;
