//! What the active PyTorch is, and what it wants of a build.

mod abilities;
mod locks;
mod python;
mod wheels;

use std::path::{Path, PathBuf};

pub use abilities::{ARCH_LIST, Abilities};
pub use locks::extensions_folder;
pub use python::{Packages, named_python, python_of, virtual_environment_of};

use crate::advice::Installer;
use crate::cuda::Release;
use crate::sys::read_text;

/// A CUDA build of PyTorch, as far as its files tell. Importing it would take seconds.
#[derive(Clone, Debug)]
pub struct Pytorch {
    pub python: PathBuf,
    pub installer: Installer,
    pub cuda: Release,
    version_file: PathBuf,
}

impl Packages {
    /// The folder of the installed PyTorch, whether or not that is a CUDA build.
    pub fn torch_folder(&self) -> Option<&Path> {
        self.torch.as_ref().map(|folder| folder.path()).filter(|folder| folder.join("version.py").is_file())
    }

    pub fn pytorch_version(&self) -> Option<String> {
        version_in(self.torch_folder()?)
    }

    pub fn pytorch(&self) -> Option<Pytorch> {
        let version_file = self.torch.as_ref()?.path().join("version.py");
        let cuda = cuda_release(&read_text(&version_file))?;
        Some(Pytorch { python: self.python()?.to_owned(), installer: self.installer.clone(), cuda, version_file })
    }
}

/// The version of the PyTorch in this folder, such as `2.7.1+cu126`.
pub fn version_in(torch_folder: &Path) -> Option<String> {
    value_of("__version__", &read_text(torch_folder.join("version.py"))).map(str::to_owned)
}

fn cuda_release(version_file: &str) -> Option<Release> {
    Release::parse(value_of("cuda", version_file)?)
}

/// Reads `cuda = '11.0'` or `cuda: Optional[str] = '12.6'`.
fn value_of<'a>(wanted: &str, version_file: &'a str) -> Option<&'a str> {
    version_file.lines().find_map(|line| {
        let (name, value) = line.split_once('=')?;
        (name.split(':').next()?.trim() == wanted).then(|| value.trim().trim_matches(['\'', '"']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_read_from_each_form_of_the_version_file() {
        for (text, expected) in [
            ("__version__ = '1.7'\ncuda = '11.0'\n", "11.0"),
            ("__all__ = ['cuda']\r\ncuda: Optional[str] = \"12.6\"\r\n", "12.6"),
            ("cuda: Optional[str] = None\nhip: Optional[str] = '6.2'\n", ""),
        ] {
            assert_eq!(cuda_release(text), Release::parse(expected), "{text}");
        }
    }
}
