//! Fetches NCCL as NVIDIA's wheel. conda-forge compiles its own NCCL, which needs a newer libstdc++ than most systems
//! have, and NVIDIA's archives have none.

use std::fs;
use std::io;
use std::path::Path;

use super::package_manager::install_wheel;
use super::store::Store;
use super::{Fetcher, NVIDIAS_LICENCE};
use crate::advice::{Error, Result};
use crate::cuda::{Part, Release};
use crate::sys::{platform, text};
use crate::toolkit::facts::downloads::Contents;
use crate::{report, variables};

impl Fetcher<'_> {
    /// A user who names a channel may have no way out to Python's index.
    pub fn takes_the_wheel_of(&self, part: Part) -> bool {
        cfg!(unix)
            && part.wheel() == "nccl"
            && self.python.is_some()
            && self.environment.get(variables::CHANNEL).is_none()
    }

    pub(super) fn nccl(&self, part: Part, cuda: Release, store: &Store) -> Result<()> {
        let python = self.python.ok_or_else(|| Error::new("there is no Python"))?;
        let (wheel, folder) = (format!("nvidia-nccl-cu{}", cuda.major), text::of(&store.folder));
        report::say(&format!(
            "fetching {part} (about 300 MiB) as the wheel {wheel} into {folder}, under {NVIDIAS_LICENCE}"
        ));
        let (scratch, staged) = (store.scratch()?, store.stage()?);
        install_wheel(&wheel, scratch.path(), python, self.environment)
            .map_err(|output| Error::new(format!("cannot fetch {wheel}")).detail(output.first_line()))?;
        arrange(&scratch.path().join("nvidia/nccl"), &staged.root()).map_err(|cause| store.cannot_write(&cause))?;
        store.publish(&staged.root(), Contents::Libraries { cuda, libraries: vec![part] }).map(drop)
    }
}

/// A wheel can't hold the link by which `-lnccl` finds the library.
fn arrange(unpacked: &Path, root: &Path) -> io::Result<()> {
    fs::rename(unpacked, root)?;
    platform::link_file("libnccl.so.2".as_ref(), &root.join("lib/libnccl.so"))
}
