//! `-compress-mode`, as nvcc's own option or among those that it hands to fatbinary.

use std::ffi::OsString;

use super::Site;
use crate::sys::text;

const OPTION: &str = "-compress-mode";

#[derive(Clone, Debug)]
pub struct CompressMode {
    pub name: String,
    pub site: Site,
    /// The whole argument, before and after the name.
    around: (String, String),
}

impl CompressMode {
    pub(super) fn new(name: &[u8], site: Site) -> Self {
        Self { name: text::of_bytes(name), site, around: (format!("{OPTION}="), String::new()) }
    }

    /// Finds the option in the value of `-Xfatbin`.
    pub(super) fn among(options: &[u8], site: Site) -> Option<Self> {
        let options = str::from_utf8(options).ok()?;
        let (before, rest) = options.split_at_checked(options.rfind(OPTION)? + OPTION.len() + 1)?;
        let (name, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_lowercase).count());
        Some(Self { name: name.to_owned(), site, around: (format!("-Xfatbin={before}"), after.to_owned()) })
    }

    pub fn writes_zstd(&self) -> bool {
        matches!(&*self.name, "size" | "balance")
    }

    /// The option with the mode that every driver can unpack.
    pub fn with_speed(&self) -> Vec<OsString> {
        vec![format!("{}speed{}", self.around.0, self.around.1).into()]
    }
}
