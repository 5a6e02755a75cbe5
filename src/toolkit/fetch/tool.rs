//! Fetches a build tool that the machine lacks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Fetcher;
use crate::advice::Result;
use crate::sys::{Environment, platform};
use crate::toolkit::facts::downloads::{Contents, list};

/// Each tool's package, and its licence. CMake 4 refuses the many projects that ask for a version before 3.5.
const TOOLS: [(&str, &str, &str); 2] =
    [("ninja", "ninja", "the Apache licence"), ("cmake", "cmake<4", "the BSD licence")];
/// A download's own `bin` also holds the programs of the tool's libraries, which must stay off PATH.
const LAUNCHERS: &str = "launchers";

pub fn can_fetch_tool(name: &str) -> bool {
    cfg!(unix) && TOOLS.iter().any(|(known, ..)| *known == name)
}

/// The folder to put on PATH, where an earlier run has fetched the tool.
pub fn fetched_tool(name: &str, environment: &Environment) -> Option<PathBuf> {
    let contents = Contents::Tool { name: name.to_owned() };
    list(environment).into_iter().find(|item| item.contents == contents).map(|item| item.folder.join(LAUNCHERS))
}

impl Fetcher<'_> {
    /// Gives the folder to put on PATH.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let (_, package, licence) =
            TOOLS.into_iter().find(|(known, ..)| *known == name).unwrap_or((name, name, "its licence"));
        let contents = Contents::Tool { name: name.to_owned() };
        let fetched: Result<_> = self.once(
            |other| *other == contents,
            |store| {
                let manager = self.announce(name, licence, store)?;
                let created = manager.create(&[package.to_owned()], store);
                let created = created.map_err(|failure| manager.failure(name, &failure).error)?;
                write_launcher(&created.root().join(LAUNCHERS), name).map_err(|cause| store.cannot_write(&cause))?;
                store.publish(&created.root(), contents.clone())
            },
        );
        Ok(fetched?.folder.join(LAUNCHERS))
    }
}

fn write_launcher(folder: &Path, name: &str) -> io::Result<()> {
    fs::create_dir(folder)?;
    let mut file = File::create_new(folder.join(name))?;
    writeln!(file, "#!/bin/sh\nexec \"${{0%/*}}/../bin/{name}\" \"$@\"")?;
    platform::make_executable(&file)
}
