//! The options that several commands share: which toolkit to use, what may be done to get it, and for which GPUs.

use std::path::PathBuf;

use crate::advice::Result;
use crate::auto::Options;
use crate::cuda::{GpuList, KnownGpus, Part, Releases};
use crate::settings::Settings;
use crate::sys::{Environment, text};
use crate::toolkit::driver;
use crate::toolkit::facts::find;
use crate::toolkit::facts::find::Found;
use crate::{report, variables};

#[derive(clap::Args)]
pub struct ToolkitChoice {
    /// The real nvcc, or its toolkit's folder [default: NVCC_SHIM_NVCC, or the one that a build would use]
    #[arg(long, value_name = "PATH")]
    pub nvcc: Option<PathBuf>,
}

impl ToolkitChoice {
    pub fn find(&self, environment: &Environment) -> Result<Found> {
        find::builds_own(self.nvcc.as_deref(), environment)
    }
}

/// Those of `run` and `env`.
#[derive(clap::Args)]
pub struct ActivationOptions {
    /// Find or fetch the toolkit, libraries and gcc that suit this machine and its PyTorch
    #[arg(long)]
    auto: bool,
    /// Compile only the code that this machine's GPUs, or those in NVCC_SHIM_GPUS, would load [also: NVCC_SHIM_PRUNE=1]
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    toolkit: ToolkitChoice,
    /// Use this CUDA, and fetch it if it isn't installed: 12, 12.8, or a range such as '>=12.4,<13'
    #[arg(long, value_name = "VERSION", value_parser = parse_range, conflicts_with = "nvcc")]
    cuda: Option<Releases>,
    #[command(flatten)]
    choices: Choices,
}

#[derive(clap::Args)]
pub struct Choices {
    /// Download nothing [also: NVCC_SHIM_OFFLINE=1]
    #[arg(long)]
    offline: bool,
    /// What to fetch ahead of the build, where the toolkit and Python's wheels lack it: none; all, or some, of cublas,
    /// cudnn, cufft, curand, cusolver, cusparse, nccl, nvrtc, npp, nvjpeg, cupti, nvtx, nvml, cuobjdump and nvdisasm; and
    /// by name, nvjitlink, nvfatbin, cufile, cutensor, opencl, cudla, cufilt, culibos, cu++filt, nvprune,
    /// compute-sanitizer, cuda-gdb, or a static library such as curand-static [default: what the project names, or else
    /// the math libraries]
    #[arg(long, value_name = "LIST", value_parser = parse_libraries)]
    libraries: Option<Libraries>,
    /// The Python that the build runs under [default: the command's own, or the one on PATH]
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
}

#[derive(Clone)]
struct Libraries(Vec<Part>);

impl ActivationOptions {
    pub fn options(&self) -> Options {
        let options = Options {
            nvcc: self.toolkit.nvcc.clone(),
            cuda: self.cuda,
            is_auto: self.auto,
            prunes: self.prune,
            ..self.choices.options()
        };
        if !options.is_auto && options.cuda.is_none() && (options.libraries.is_some() || options.python.is_some()) {
            crate::report::say("warning: --libraries and --python do nothing without --auto or --cuda");
        }
        options
    }
}

impl Choices {
    pub fn options(&self) -> Options {
        let libraries = self.libraries.clone().map(|Libraries(libraries)| libraries);
        Options { is_offline: self.offline, libraries, python: self.python.clone(), ..Options::default() }
    }
}

pub fn parse_range(version: &str) -> std::result::Result<Releases, &'static str> {
    // `124` is a likelier way to write 12.4 than a release of its own.
    let lacks_its_dot = version.trim().parse::<u64>().is_ok_and(|number| number >= 100);
    Releases::parse(version).filter(|_| !lacks_its_dot).ok_or("write it like 12, 12.8 or '>=12.4,<13'")
}

fn parse_libraries(list: &str) -> std::result::Result<Libraries, String> {
    Part::parse_list(list).map(Libraries).map_err(|name| {
        format!("'{}' is not all, none, or one of {}", text::printable(&name), text::list(Part::all(), ", "))
    })
}

pub fn gpus_from_settings<'a>(settings: &Settings, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    gpus_from_list(settings.gpus.as_ref(), variables::GPUS, environment)
}

/// The GPUs that a compile would go by, which may be what the driver said when the shell was activated.
pub fn gpus_of_a_compile<'a>(settings: &Settings, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    warn_of_doubts(settings.gpus.as_ref(), variables::GPUS);
    driver::known_gpus(settings.gpus.as_ref(), environment)
}

/// `source` is where the list was typed.
pub fn gpus_from_list<'a>(list: Option<&GpuList>, source: &str, environment: &'a Environment) -> Result<KnownGpus<'a>> {
    warn_of_doubts(list, source);
    driver::current_gpus(list, environment)
}

fn warn_of_doubts(list: Option<&GpuList>, source: &str) {
    let doubts = list.map(|list| list.doubts(source)).unwrap_or_default();
    report::say_all(doubts.iter().map(|doubt| format!("warning: {doubt}")));
}
