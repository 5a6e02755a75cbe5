//! The faults that stop a PyTorch extension before nvcc is called, or after it has succeeded.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::Machine;
use super::finding::{Finding, Severity};
use crate::advice::Remedy;
use crate::advice::{Error, Result};
use crate::cuda::releases::{first_with, is_tegra, known_gpus};
use crate::cuda::{Fit, Gpu, GpuList, Kind, KnownGpus, Release, Target};
use crate::mend::{self, Action, Facts, LinkReader, Mode};
use crate::nvcc::Toolkit;
use crate::nvcc::{Command, Invocation, Loaded};
use crate::report::wording;
use crate::sys::Environment;
use crate::sys::quoted;
use crate::sys::{child, text};

const DEADLINE: Duration = Duration::from_secs(60);
const LIST: &str = "TORCH_CUDA_ARCH_LIST";

#[derive(Deserialize)]
struct Torch {
    version: String,
    cuda: Option<String>,
    images: Vec<String>,
    has_ninja: bool,
    /// What it makes of the user's list. `None` when there is none, or it rejects it.
    flags: Option<Vec<String>>,
    accepted: Vec<String>,
}

/// Adds its findings, and says in a few words which PyTorch it saw.
pub fn check(
    machine: &Machine,
    python: Option<&Path>,
    scratch: &Path,
    environment: &Environment,
    findings: &mut Vec<Finding>,
) -> Result<String> {
    let Some(python) = find_python(python, environment)? else { return Ok("no Python is on PATH".to_owned()) };
    let shown = quoted(&python);
    let torch = match ask(&python, machine, scratch, environment) {
        Ok(Some(torch)) => torch,
        Ok(None) => return Ok(format!("not installed for {shown}")),
        Err(cause) => {
            findings.push(
                Finding::warning("pytorch-not-checked", format!("PyTorch could not be checked: {cause}"))
                    .fix(format!("{shown} -c \"import torch.utils.cpp_extension\"")),
            );
            return Ok(format!("not known for {shown}"));
        }
    };

    let Some(cuda) = &torch.cuda else {
        let severity = if machine.gpus.is_empty() { Severity::Warning } else { Severity::Error };
        let message =
            format!("PyTorch {} was built without CUDA, so it can't build or run a CUDA extension", torch.version);
        findings.push(
            Finding::new(severity, "pytorch-without-cuda", message)
                .fix(format!("{shown} -m pip install --force-reinstall <a CUDA build of torch>")),
        );
        return Ok(format!("{} without CUDA, for {shown}", torch.version));
    };
    let toolkit = machine.chosen.as_ref().map(|chosen| &chosen.toolkit);
    findings.extend((!torch.has_ninja).then(|| no_ninja(&python)));
    findings.extend(toolkit.and_then(|toolkit| other_major(cuda, toolkit, machine)));
    findings.extend(machine.gpus.iter().filter_map(|gpu| torch.lacks_kernels(*gpu, &shown)));
    findings.extend(match (environment.get(LIST).map(text::of), &torch.flags) {
        (Some(list), Some(flags)) => toolkit.and_then(|toolkit| torch.list_fails(&list, flags, toolkit, machine)),
        (Some(list), None) => Some(torch.list_rejected(&list, machine)),
        (None, _) => torch.guess_fails(machine),
    });
    Ok(format!("{} with CUDA {cuda}, for {shown}", torch.version))
}

fn find_python(named: Option<&Path>, environment: &Environment) -> Result<Option<PathBuf>> {
    let Some(named) = named else {
        return Ok(["python", "python3"].into_iter().find_map(|name| environment.find_program(name)));
    };
    // Links stay unresolved: a virtual environment's Python is one.
    let found = std::path::absolute(named)
        .ok()
        .filter(|path| path.is_file())
        .or_else(|| environment.find_program(named.to_str()?));
    found.map(Some).ok_or_else(|| {
        Error::new(format!("there is no Python at {}", text::of(named)))
            .hint("give --python the path of the one that runs your build")
    })
}

fn ask(
    python: &Path,
    machine: &Machine,
    scratch: &Path,
    environment: &Environment,
) -> std::result::Result<Option<Torch>, String> {
    let mut command = environment.command(python);
    // In the user's folder, a checkout named `torch` would be imported instead.
    command.current_dir(scratch).args(["-B", "-c", include_str!("pytorch_probe.py")]);
    command.args(known_gpus().chain(machine.gpus.iter().copied()).map(|gpu| gpu.to_string()));
    let output = child::output(&command, DEADLINE).map_err(|cause| cause.to_string())?;
    output.last_json().ok_or_else(|| output.last_line())
}

fn no_ninja(python: &Path) -> Finding {
    let finding = Finding::error("no-ninja", "ninja is not on PATH, and PyTorch needs it to load an extension");
    match python.parent().filter(|folder| folder.join("ninja").is_file()) {
        Some(folder) => finding.fix(Remedy::PrependToPath(folder.to_owned())),
        None => finding.fix(Remedy::PipInstall { python: python.to_owned(), arguments: "ninja".to_owned() }),
    }
}

fn other_major(cuda: &str, toolkit: &Toolkit, machine: &Machine) -> Option<Finding> {
    let major = cuda.split('.').next()?.parse::<u64>().ok().filter(|major| *major != toolkit.release.major)?;
    let message = format!(
        "PyTorch was built with CUDA {cuda} and nvcc is CUDA {}; PyTorch refuses to build with another major",
        toolkit.release
    );
    Some(
        Finding::error("pytorch-cuda-mismatch", message)
            .fix(machine.switch_toolkit(|other| other.release.major == major, cuda)),
    )
}

impl Torch {
    fn images(&self) -> impl Iterator<Item = Target> {
        self.images.iter().filter_map(|name| Target::parse(name))
    }

    fn accepts(&self, gpu: Gpu) -> bool {
        self.accepted.contains(&gpu.to_string())
    }

    fn lacks_kernels(&self, gpu: Gpu, python: &str) -> Option<Finding> {
        let release = self.cuda.as_deref().and_then(Release::parse).unwrap_or_default();
        if self.images.is_empty() || gpu.fit_from(release, self.images()) != Fit::Missing {
            return None;
        }
        let message = format!(
            "PyTorch {} has no kernels for GPU {gpu}, only {}; no shim can mend that",
            self.version,
            self.images.join(" ")
        );
        let fix = match first_with(gpu.cubin().arch) {
            _ if self.images().all(|image| image.arch.number > gpu.0) => {
                format!("{python} -m pip install <an older torch, built for {}>", gpu.cubin())
            }
            Some(first) => format!("{python} -m pip install --upgrade torch  # a build for CUDA {first} or newer"),
            None => format!("{python} -m pip install --upgrade torch"),
        };
        Some(Finding::error("pytorch-lacks-gpu", message).fix(fix))
    }

    /// Each GPU, or the nearest below it that this PyTorch knows, and PTX for the highest.
    fn list_for(&self, gpus: &[Gpu]) -> Remedy {
        let nearest = |gpu: &Gpu| {
            let below = known_gpus().filter(|other| other < gpu && !is_tegra(other.0));
            below.chain([*gpu]).filter(|gpu| self.accepts(*gpu)).max()
        };
        let entries: BTreeSet<Gpu> = gpus.iter().filter_map(nearest).collect();
        Remedy::set(
            LIST,
            if entries.is_empty() { "<your GPU, like 8.6>".to_owned() } else { text::list(entries, ";") + "+PTX" },
        )
    }

    fn list_rejected(&self, list: &str, machine: &Machine) -> Finding {
        let numbers = list
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .filter_map(|number| GpuList::parse(number).ok())
            .flat_map(|list| list.numbered);
        let wanted = if machine.gpus.is_empty() { numbers.collect() } else { machine.gpus.clone() };
        let message =
            format!("PyTorch {} rejects {LIST}='{list}' with `Unknown CUDA arch`, before nvcc is called", self.version);
        Finding::error("pytorch-rejects-list", message).fix(self.list_for(&wanted))
    }

    /// With no list, PyTorch takes the GPUs that it sees, capped at the newest that it was built for.
    fn guess_fails(&self, machine: &Machine) -> Option<Finding> {
        let Ok(driver) = &machine.driver else {
            let message = format!(
                "with no GPU and no {LIST}, PyTorch fails with `IndexError` unless the project names its targets"
            );
            return Some(Finding::warning("pytorch-needs-list", message).fix(self.list_for(&machine.gpus)));
        };
        let newest =
            self.images().filter(|image| image.kind == Kind::Cubin).map(|image| Gpu(image.arch.number)).max()?;
        let unknown = driver.gpus().into_iter().find(|gpu| !self.accepts(newest.min(*gpu)))?;
        let message =
            format!("PyTorch {} doesn't know GPU {unknown}, and fails with `Unknown CUDA arch`", self.version);
        Some(Finding::error("pytorch-rejects-list", message).fix(self.list_for(&machine.gpus)))
    }

    /// Plans the flags that PyTorch makes of the list, as the shim would.
    fn list_fails(&self, list: &str, flags: &[String], toolkit: &Toolkit, machine: &Machine) -> Option<Finding> {
        let invocation = Invocation {
            arguments: flags.iter().map(Into::into).chain(["kernel.cu".into()]).collect(),
            ..Invocation::default()
        };
        let request = Command::read(&invocation, &toolkit.grammar, &mut |_, _| Loaded::Unread).ok()?.request;
        let is_shielded = machine.is_shielded();
        let gpus = if is_shielded && machine.settings.gpus.is_some() {
            KnownGpus::as_named(&machine.gpus)
        } else {
            KnownGpus::as_detected(&machine.gpus)
        };
        let mode = if is_shielded { machine.settings.mode } else { Mode::Rewrite };
        let plan = mend::plan(&request, Facts { toolkit, mode, gpus: &gpus, link_reader: LinkReader::NO_FILES });

        let lacking = format!("{LIST}='{list}' has a target that CUDA {} lacks", toolkit.release);
        let unserved: Vec<Gpu> =
            machine.gpus.iter().copied().filter(|gpu| plan.fit(*gpu) == Some(Fit::Missing)).collect();
        match plan.action {
            Action::Refuse(_) => Some(
                Finding::error("list-unsupported", format!("{lacking}, and the shim would refuse it"))
                    .fix(self.list_for(&machine.gpus)),
            ),
            _ if !unserved.is_empty() => {
                let message = format!(
                    "{LIST}='{list}' builds nothing for {}: expect `no kernel image is available`",
                    wording::gpus(&unserved)
                );
                Some(Finding::error("list-misses-gpu", message).fix(self.list_for(&machine.gpus)))
            }
            Action::Rewrite(_) if !is_shielded => Some(Finding::error("list-unsupported", lacking).fix(Remedy::Run)),
            _ => None,
        }
    }
}
