//! The words for a resolution, and for a conflict.

use super::toolset::{add_toolset, limits_in_words};
use super::{Choice, Conflict, Firmness, Installed, Machine, Need, Origin, Requirement, Resolution, resolve};
use crate::advice::{Error, Installer, Remedy};
use crate::cuda::history::{first_with, last_with};
use crate::cuda::{Catalogue, Gpu, Msvc, PytorchBuild, Release, Releases};
use crate::sys::{quoted, text};

/// This many toolkits are enough to show what was tried.
const MOST_TOOLKITS_LISTED: usize = 6;

/// How a toolkit fails a requirement, worded to follow the toolkit's name.
pub fn shortfall(toolkit: &Installed, unmet: &Requirement) -> String {
    match (&unmet.need, &unmet.origin) {
        (Need::Releases(_), Origin::Pytorch(cuda)) => format!("is of another major than PyTorch's CUDA {cuda}"),
        (Need::Releases(releases), Origin::Build(why)) => {
            format!("is not {}, which the build needs ({why})", releases.in_words())
        }
        (Need::Headers, _) => match toolkit.headers {
            Some(headers) => format!("has the runtime headers of CUDA {headers}"),
            None => "has no runtime headers".to_owned(),
        },
        (Need::RunsOnDriver(driver), _) => format!("is too new for the driver, which supports CUDA {driver}"),
        (Need::WorksWithMsvc(versions), _) => format!(
            "doesn't work with MSVC {}, and needs the {}",
            text::list(versions, " or "),
            Msvc::component_for(toolkit.release())
        ),
        (Need::CodeFor(gpu), _) => format!("can build nothing for GPU {gpu}"),
        (Need::NativeCodeFor(gpu), Origin::Setting(variable)) => format!("lacks GPU {gpu} of {variable}"),
        (Need::NativeCodeFor(gpu), _) => format!("lacks GPU {gpu}"),
        _ => format!("is not what {} asks for", who(unmet)),
    }
}

fn who(requirement: &Requirement) -> &str {
    match requirement.origin {
        Origin::Setting(name) => name,
        Origin::Pytorch(_) => "PyTorch",
        _ => "the build",
    }
}

impl Requirement {
    /// One link in the chain of reasons for a conflict. `None` for what goes without saying.
    pub fn reason(&self) -> Option<String> {
        Some(match (&self.need, &self.origin) {
            (Need::Releases(releases), Origin::Build(why)) => {
                format!("the build needs {} ({why})", releases.in_words())
            }
            (Need::Releases(releases), Origin::Setting(name)) => format!("{name} asks for {}", releases.in_words()),
            (Need::Releases(releases), _) => format!("{} needs {}", who(self), releases.in_words()),
            (Need::RunsOnDriver(driver), _) => format!("the driver supports CUDA up to {driver}"),
            (Need::CodeFor(gpu), _) => releases_with(*gpu),
            (Need::WorksWithMsvc(versions), _) => limits_in_words(versions),
            _ => return None,
        })
    }
}

fn releases_with(gpu: Gpu) -> String {
    match (first_with(gpu.cubin().arch), last_with(gpu.cubin().arch)) {
        (_, Some(last)) => format!("GPU {gpu} needs CUDA {last} or older"),
        (Some(first), None) => format!("GPU {gpu} is native from CUDA {first}"),
        (None, None) => format!("no CUDA that nvcc-shim knows of has GPU {gpu}"),
    }
}

impl Choice<'_> {
    /// What `--auto` does for this choice, worded to follow "would".
    pub fn action(self) -> String {
        match self {
            Self::Installed(other) => format!("take CUDA {} at {}", other.release(), text::of(&other.toolkit.nvcc)),
            Self::Download(releases) => format!("fetch {}", releases.as_download()),
        }
    }

    pub fn releases(self) -> Releases {
        match self {
            Self::Installed(installed) => Releases::exactly(installed.release()),
            Self::Download(releases) => releases,
        }
    }
}

impl Resolution<'_> {
    /// One line: the toolkit, and why it was taken.
    pub fn reason(&self, chosen: &Installed, machine: &Machine, requirements: &[Requirement]) -> String {
        let why = match machine.builds_own().and_then(|own| Some((own, own.found_by?))) {
            None => "the build has no nvcc of its own".to_owned(),
            Some((_, found_by)) if chosen.found_by.is_some() => format!("it is the build's own, from {found_by}"),
            Some((own, found_by)) => {
                let unmet = own.unmet(machine, requirements);
                let decisive = unmet.iter().find(|unmet| !self.given_up.contains(unmet)).or(unmet.first());
                let shortfall = text::list(decisive.map(|unmet| shortfall(own, unmet)), "");
                format!("CUDA {}, from {found_by}, {shortfall}", own.release())
            }
        };
        let outlook = match self.given_up.first() {
            None => suits(machine),
            Some(unmet) if unmet.firmness == Firmness::Preferred => {
                format!("it {}, so the shim will rewrite that target", shortfall(chosen, unmet))
            }
            Some(unmet) => format!("warning: it {}", shortfall(chosen, unmet)),
        };
        format!("using CUDA {} ({}): {why}; {outlook}", chosen.release(), text::of(&chosen.toolkit.nvcc))
    }
}

fn suits(machine: &Machine) -> String {
    let listed = machine.listed_gpus.first().map(|(variable, _)| (*variable).to_owned());
    let met = [
        if machine.gpus.is_empty() { listed } else { Some(Gpu::in_words(&machine.gpus)) },
        machine.pytorch.map(|pytorch| format!("PyTorch's CUDA {pytorch}")),
        machine.driver.map(|_| "the driver".to_owned()),
    ];
    match &met.into_iter().flatten().collect::<Vec<_>>()[..] {
        [] => "no GPU or driver is known".to_owned(),
        [only] => format!("this one suits {only}"),
        [others @ .., last] => format!("this one suits {} and {last}", others.join(", ")),
    }
}

impl<'a> Conflict<'a> {
    /// A `Conflict` also describes a resolution that is a compromise.
    pub fn new(machine: &'a Machine, requirements: &'a [Requirement], catalogue: &'a Catalogue) -> Self {
        Self { machine, requirements, catalogue }
    }

    /// The chain of reasons, and the ways out.
    pub fn error(&self, installer: &Installer) -> Error {
        let Self { machine, requirements, catalogue } = *self;
        let mut error = Error::new(match machine.toolkits[..] {
            [] => "no CUDA toolkit is installed, and none that would do can be fetched",
            _ => "no CUDA toolkit meets every demand",
        });
        error.details.extend(requirements.iter().filter_map(Requirement::reason));
        error.details.extend(machine.toolkits.iter().take(MOST_TOOLKITS_LISTED).filter_map(|other| {
            let unmet = shortfall(other, other.unmet(machine, requirements).first()?);
            Some(format!("CUDA {} ({}) {unmet}", other.release(), text::of(&other.toolkit.nvcc)))
        }));
        error.hints = self.ways_out(installer);
        error.detail(match self.download_that_would_do().filter(|_| catalogue.is_offline) {
            Some(releases) => format!("{} would do, but downloads are off", releases.as_download()),
            None => {
                format!("no download would do; only CUDA {} and newer can be fetched", Catalogue::oldest_to_fetch())
            }
        })
    }

    fn download_that_would_do(&self) -> Option<Releases> {
        let open = self.catalogue.opened();
        let resolution = resolve(self.machine, self.requirements, &open).ok()?;
        let is_settled = !resolution.is_a_compromise() || self.requirements.iter().any(Requirement::is_an_order);
        (is_settled && resolution.toolkit.installed().is_none()).then(|| resolution.toolkit.releases())
    }

    /// Each way is tried against the requirements, so that it works when it is typed.
    pub fn ways_out(&self, installer: &Installer) -> Vec<Remedy> {
        if let Some(cuda) = self.release_that_lacks_only_a_toolset() {
            return vec![add_toolset(cuda)];
        }
        if let Some(releases) = self.download_that_would_do().filter(|_| self.catalogue.is_offline) {
            let install = format!("nvcc-shim toolkit install {}", quoted(releases.to_string()));
            return vec![format!("where there is a network, run `{install}`, and then: {}", Remedy::RunAuto).into()];
        }
        let toolkit = self.toolkit_to_install().filter(|_| !self.pytorch_predates_a_gpu());
        let from_nvidia = toolkit.map(|toolkit| {
            format!("install {toolkit} from NVIDIA's archive or your cluster's modules, and name it with --nvcc").into()
        });
        // Replacing the user's PyTorch is the last resort.
        let with_pytorch =
            self.other_pytorch().into_iter().flat_map(|build| Remedy::other_pytorch(installer, Some(build), &[]));
        let ways: Vec<Remedy> = from_nvidia.into_iter().chain(with_pytorch).collect();
        let change_one = "no release meets all of these; leave out a flag, or update the driver or the project";
        if ways.is_empty() { vec![change_one.into()] } else { ways }
    }

    /// Such a PyTorch has no kernels for the GPU, so a toolkit of its major would be of no use.
    fn pytorch_predates_a_gpu(&self) -> bool {
        let first_of_family = |gpu: &Gpu| first_with(Gpu(gpu.0 / 10 * 10).cubin().arch);
        let firsts = self.machine.gpus.iter().filter_map(first_of_family);
        self.machine.pytorch.zip(firsts.max()).is_some_and(|(cuda, first)| cuda < first)
    }

    fn release_that_lacks_only_a_toolset(&self) -> Option<Release> {
        let is_of_msvc = |requirement: &&Requirement| matches!(requirement.need, Need::WorksWithMsvc(_));
        self.requirements.iter().find(is_of_msvc)?;
        let others: Vec<_> = self.requirements.iter().filter(|required| !is_of_msvc(required)).cloned().collect();
        let resolution =
            resolve(self.machine, &others, self.catalogue).ok().filter(|found| !found.is_a_compromise())?;
        Some(resolution.toolkit.releases().oldest).filter(|cuda| !self.machine.has_toolset_for(*cuda))
    }

    /// The newest release that would do, where that can't be fetched.
    pub fn toolkit_to_install(&self) -> Option<String> {
        let firmest = self.requirements.iter().any(Requirement::is_an_order);
        let limits = self.requirements.iter().filter(|required| !firmest || required.is_an_order());
        let limits = limits.filter_map(|requirement| match requirement.need {
            Need::Releases(releases) => Some(releases),
            Need::CodeFor(gpu) => Some(Releases::between(None, last_with(gpu.cubin().arch))),
            Need::RunsOnDriver(driver) => {
                Some(Releases { oldest: Releases::ALL.oldest, ..Releases::major(driver.major) })
            }
            _ => None,
        });
        let releases = limits.fold(Releases::ALL, Releases::and);
        let newest = Catalogue::published().rfind(|release| releases.contains(*release));
        let toolkit = newest.map_or_else(|| releases.in_words(), |release| format!("CUDA {release}"));
        (!releases.is_empty()).then_some(toolkit)
    }

    fn other_pytorch(&self) -> Option<PytorchBuild> {
        let machine = self.machine;
        let toolkit = machine.toolkits.first().map(Installed::release);
        let build = machine.demands_on_pytorch(toolkit).best()?;
        let others = self.requirements.iter().filter(|requirement| !matches!(requirement.origin, Origin::Pytorch(_)));
        let requirements: Vec<_> = others.cloned().chain([Requirement::pytorchs_major(build.cuda)]).collect();
        let open = self.catalogue.opened();
        let would_do = resolve(machine, &requirements, &open).is_ok_and(|resolution| !resolution.is_a_compromise());
        (machine.pytorch.is_some() && would_do).then_some(build)
    }
}
