//! A reason to run a command again that no error has given.

use crate::resolve::Lesson;

pub struct Rerun {
    /// What is wrong, a semicolon, and what the next attempt does about it.
    pub why: String,
    pub lessons: Vec<Lesson>,
}

impl Rerun {
    pub fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), lessons: Vec::new() }
    }
}
