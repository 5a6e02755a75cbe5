//! What only an import can tell of a PyTorch: which GPUs it has kernels for, and which it can build for.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Pytorch;
use super::python::script_command;
use crate::advice::{Error, Installer, Remedy};
use crate::cuda::history::{is_tegra, known_gpus};
use crate::cuda::{Fit, Gpu, Kind, PytorchDemands, Release, Target};
use crate::sys::text::{self, Packed};
use crate::sys::{Environment, Stamp, child};

pub const ARCH_LIST: &str = "TORCH_CUDA_ARCH_LIST";
const DEADLINE: Duration = Duration::from_secs(60);
/// Few extensions still compile for a GPU before Volta.
const OLDEST_GPU_TO_GUESS: Gpu = Gpu(70);

#[derive(Debug, Serialize, Deserialize)]
pub struct Abilities {
    pub version: String,
    pub cuda: Option<Release>,
    /// The targets of PyTorch's own kernels.
    images: Vec<String>,
    /// With no list, PyTorch treats a GPU that is newer than its own kernels as the newest GPU that it has.
    pub caps_detected_gpu: bool,
    /// Whether `setup.py` refuses an nvcc of another major. `load()` never does.
    pub checks_cuda_major: bool,
    /// The flags that PyTorch makes of the user's list. `None` when there is no list, or PyTorch rejects it.
    pub flags: Option<Vec<String>>,
    /// Each entry of the user's list, and whether PyTorch accepts that entry alone.
    entries: Vec<(String, bool)>,
    accepted: Vec<String>,
}

impl Pytorch {
    pub fn abilities(&self, gpus: &[Gpu], environment: &Environment) -> Result<Abilities, String> {
        let list = environment.get(ARCH_LIST).map(Packed);
        let question = (include_str!("probe.py"), Stamp::of(&self.version_file), list, gpus_to_ask_about(gpus));
        environment.cached("pytorch", &question, || {
            let abilities = Abilities::ask(&self.python, gpus, environment)?;
            Ok((abilities.ok_or("it was not found")?, Vec::new()))
        })
    }
}

fn gpus_to_ask_about(known: &[Gpu]) -> BTreeSet<Gpu> {
    known_gpus().chain(known.iter().copied()).collect()
}

impl Abilities {
    /// `None` where this Python has no PyTorch.
    pub fn ask(python: &Path, gpus: &[Gpu], environment: &Environment) -> Result<Option<Self>, String> {
        let mut command = script_command(python, include_str!("probe.py"), environment);
        command.args(gpus_to_ask_about(gpus).iter().map(Gpu::to_string));
        let output = child::output(&command, DEADLINE).map_err(|cause| cause.to_string())?;
        output.last_json().ok_or_else(|| output.last_line())
    }

    fn images(&self) -> impl Iterator<Item = Target> {
        self.images.iter().filter_map(|name| Target::parse(name))
    }

    /// The GPUs that PyTorch's own kernels were compiled for.
    pub fn own_gpus(&self) -> impl Iterator<Item = Gpu> {
        self.images().filter(|image| image.kind == Kind::Cubin).map(|image| Gpu(image.arch.number))
    }

    pub fn accepts(&self, gpu: Gpu) -> bool {
        self.accepted.contains(&gpu.to_string())
    }

    /// The problem, if some GPU can run none of PyTorch's own kernels.
    pub fn lack_of_kernels(
        &self,
        gpus: &[Gpu],
        installer: &Installer,
        driver: Option<Release>,
        toolkit: Option<Release>,
    ) -> Option<Error> {
        let lacks = |gpu: &Gpu| {
            !self.images.is_empty() && gpu.fit_from(self.cuda.unwrap_or_default(), self.images()) == Fit::Missing
        };
        let lacking: Vec<Gpu> = gpus.iter().copied().filter(lacks).collect();
        if lacking.is_empty() {
            return None;
        }
        let (version, images) = (&self.version, self.images.join(" "));
        let lacking = Gpu::in_words(&lacking);
        let mut message =
            format!("PyTorch {version} has no kernels for {lacking}, only {images}; no shim can mend that");
        let build = PytorchDemands { gpus, driver, toolkit: toolkit.or(self.cuda), python: installer.platform }.best();
        message.extend(build.as_ref().map(|build| format!(". Its {build} build has them")));
        Some(Error { hints: Remedy::other_pytorch(installer, build, gpus), ..Error::new(message) })
    }

    /// An arch list that this PyTorch accepts. With no GPUs given, the list is for those that PyTorch itself was built
    /// for.
    pub fn list_for(&self, gpus: &[Gpu]) -> Option<String> {
        let mut wanted = gpus.to_vec();
        if wanted.is_empty() {
            wanted.extend(self.own_gpus().filter(|gpu| *gpu >= OLDEST_GPU_TO_GUESS));
        }
        let nearest_accepted = |gpu: Gpu| {
            let below = known_gpus().filter(|other| *other < gpu && !is_tegra(other.0));
            below.chain([gpu]).filter(|gpu| self.accepts(*gpu)).max()
        };
        let entries: BTreeSet<Gpu> = wanted.into_iter().filter_map(nearest_accepted).collect();
        (!entries.is_empty()).then(|| text::list(entries, ";") + "+PTX")
    }

    /// The user's list, mended. Each rejected entry, and each GPU, gets the nearest entry that this PyTorch accepts.
    pub fn mended_list(&self, gpus: &[Gpu]) -> Option<String> {
        let mut kept: Vec<&str> = self.entries(true).collect();
        let is_kept = |gpu: &Gpu| kept.iter().any(|entry| gpus_in(entry).any(|named| named == *gpu));
        let mut wanted: Vec<Gpu> = self.entries(false).flat_map(gpus_in).collect();
        wanted.extend(gpus.iter().copied().filter(|gpu| !is_kept(gpu)));
        if wanted.is_empty() && !kept.is_empty() {
            return Some(kept.join(";"));
        }
        let added = self.list_for(&wanted).unwrap_or_default();
        kept.retain(|entry| !added.split([';', '+']).any(|other| other == *entry));
        kept.extend(added.split_terminator(';'));
        (!kept.is_empty()).then(|| kept.join(";"))
    }

    /// The rejected entries such as `12.0a`, which `mended_list` can only replace with a plain entry.
    pub fn rejected_specific_entries(&self) -> impl Iterator<Item = &str> {
        let is_specific = |entry: &&str| {
            let number = entry.trim_end_matches("+PTX").strip_suffix(['a', 'f']);
            number.is_some_and(|number| number.ends_with(|c: char| c.is_ascii_digit()))
        };
        self.entries(false).filter(is_specific)
    }

    fn entries(&self, accepted: bool) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(move |(_, is_accepted)| *is_accepted == accepted).map(|(entry, _)| entry.as_str())
    }
}

/// What an entry of an arch list seems to name, however it is spelled.
fn gpus_in(entry: &str) -> impl Iterator<Item = Gpu> {
    let numbers = entry.split(|c: char| !c.is_ascii_digit() && c != '.').filter_map(crate::cuda::parse_number);
    numbers.filter(|number| Gpu::PLAUSIBLE.contains(number)).map(Gpu)
}
