//! Fetches a gcc, a build tool or an older setuptools that the machine lacks.
//!
//! A download's own `bin` also holds the programs of its libraries, which must stay off PATH. So each download gets a
//! folder of launchers.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Fetcher;
use super::folder::DownloadFolder;
use super::installer::install_wheel;
use super::package_manager::PackageManager;
use crate::advice::{Error, Result};
use crate::cuda::Release;
use crate::sys::{Environment, platform};
use crate::toolkit::facts::downloads::{Contents, list};
use crate::toolkit::host::FETCHED_GCC_PROGRAMS;

/// Each tool's package, and its licence. CMake 4 refuses the many projects that ask for a version before 3.5.
const TOOLS: [(&str, &str, &str); 2] =
    [("ninja", "ninja", "the Apache licence"), ("cmake", "cmake<4", "the BSD licence")];
const TOOL_LAUNCHERS: &str = "launchers";
/// gcc 11 has C++20, and what it compiles runs on the libstdc++ of any system whose own gcc is too new.
const USUAL_GCC: u32 = 11;
/// The oldest C library, so that what is linked against it runs anywhere.
const SYSROOT: &str = "2.17";

pub fn can_fetch_tool(name: &str) -> bool {
    cfg!(unix) && TOOLS.iter().any(|(known, ..)| *known == name)
}

/// The folder to put on PATH, where an earlier run has fetched the tool.
pub fn fetched_tool(name: &str, environment: &Environment) -> Option<PathBuf> {
    let contents = Contents::Tool { name: name.to_owned() };
    list(environment).into_iter().find(|item| item.contents == contents).map(|item| item.folder.join(TOOL_LAUNCHERS))
}

fn setuptools_before(limit: u32) -> Contents {
    Contents::Tool { name: format!("setuptools-before-{limit}") }
}

pub fn has_setuptools_before(limit: u32, environment: &Environment) -> bool {
    list(environment).iter().any(|item| item.contents == setuptools_before(limit))
}

impl Fetcher<'_> {
    /// Gives the folder to import from, for a `setup.py` that uses what today's setuptools has dropped.
    pub fn setuptools_before(&self, limit: u32) -> Result<PathBuf> {
        let requirement = format!("setuptools<{limit}");
        let cannot = |why: &str| Error::new(format!("cannot fetch {requirement}")).detail(why);
        let fetch = |folder: &DownloadFolder| {
            let python = self.python.as_ref().ok_or_else(|| cannot("there is no Python"))?;
            folder.announce(&requirement, "Python's index", "the MIT licence");
            let staged = folder.stage()?;
            install_wheel(&requirement, &staged.root(), python, self.environment)
                .map_err(|output| cannot(output.first_line()))?;
            Ok(folder.publish(&staged, setuptools_before(limit))?)
        };
        Ok(self.once(|other| *other == setuptools_before(limit), fetch)?)
    }

    /// Gives the folder to put on PATH.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let (_, package, licence) =
            TOOLS.into_iter().find(|(known, ..)| *known == name).unwrap_or((name, name, "its licence"));
        let launcher = |root: &Path| write_launcher(&root.join(TOOL_LAUNCHERS), name, "", name);
        let root =
            self.program(Contents::Tool { name: name.to_owned() }, name, licence, &[package.to_owned()], launcher)?;
        Ok(root.join(TOOL_LAUNCHERS))
    }

    /// Gives the folder with its `gcc` and `g++`.
    pub fn gcc(&self, cuda: Release) -> Result<PathBuf> {
        self.gcc_of_major(cuda.newest_gcc().min(USUAL_GCC))
    }

    pub fn gcc_of_major(&self, major: u32) -> Result<PathBuf> {
        let platform = if ARCH == "x86_64" { "linux-64".to_owned() } else { format!("linux-{ARCH}") };
        let packages = [format!("gxx_impl_{platform}={major}"), format!("sysroot_{platform}={SYSROOT}")];
        let what = format!("gcc {major} (about 120 MiB)");
        let root = self.program(Contents::Gcc { major }, &what, "the GNU GPL", &packages, write_gcc_launchers)?;
        Ok(root.join(FETCHED_GCC_PROGRAMS))
    }

    fn program(
        &self,
        contents: Contents,
        what: &str,
        licence: &str,
        packages: &[String],
        write_launchers: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<PathBuf> {
        let fetch = |folder: &DownloadFolder| {
            let manager = PackageManager::find(self, folder)?;
            folder.announce(what, &manager, licence);
            let staged = folder.stage()?;
            manager.install(&staged, packages).map_err(|output| manager.failure(what, &output))?;
            write_launchers(&staged.root()).map_err(|cause| folder.cannot_write(&cause))?;
            Ok(folder.publish(&staged, contents.clone())?)
        };
        Ok(self.once(|other| *other == contents, fetch)?)
    }
}

/// conda's gcc looks only in its own copy of the system's folders. But a build needs the real headers, Python's
/// among them, and must link with what the system's compiler made.
fn write_gcc_launchers(root: &Path) -> io::Result<()> {
    let preamble = format!(
        r#"if [ -e /usr/include/stdio.h ]; then
  set -- --sysroot=/ -idirafter /usr/include/{ARCH}-linux-gnu -B/usr/lib/{ARCH}-linux-gnu "$@"
fi
"#
    );
    for (name, program) in [("gcc", "gcc"), ("cc", "gcc"), ("g++", "g++"), ("c++", "g++")] {
        write_launcher(
            &root.join(FETCHED_GCC_PROGRAMS),
            name,
            &preamble,
            &format!("{ARCH}-conda-linux-gnu-{program}"),
        )?;
    }
    Ok(())
}

fn write_launcher(folder: &Path, name: &str, preamble: &str, program: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = File::create_new(folder.join(name))?;
    writeln!(file, "#!/bin/sh\n{preamble}exec \"${{0%/*}}/../bin/{program}\" \"$@\"")?;
    platform::make_executable(&file)
}
