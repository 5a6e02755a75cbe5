//! What `--auto` does for PyTorch and the host compiler, once the toolkit is chosen.

use std::ffi::OsString;
use std::path::PathBuf;

use super::host::Faults;
use crate::advice::Error;
use crate::cuda::Release;
use crate::report::{self, Preparation};
use crate::resolve::install_visual_studio;
use crate::rewrite::HostCompiler;
use crate::sys::{Environment, quoted, text};
use crate::toolkit::facts::Survey;
use crate::toolkit::facts::visual_studio::has_compiler_on_path;
use crate::toolkit::fetch::Fetcher;
use crate::toolkit::host::{HostCompilers, Trial, c_compiler_beside};
use crate::toolkit::prefix::Ready;
use crate::toolkit::pytorch::{ARCH_LIST, Pytorch};
use crate::variables;

const SKIPS_COMPILER_CHECK: &str = "TORCH_DONT_CHECK_COMPILER_ABI";
/// Every variable that `--auto` may set.
pub const VARIABLES: [&str; 12] = [
    variables::LESSONS,
    variables::MEMORY,
    variables::AUTO,
    variables::OFFLINE,
    variables::NO_LIBRARIES,
    variables::PYTHON,
    variables::TOOLSET,
    ARCH_LIST,
    "CC",
    "CXX",
    "CUDAHOSTCXX",
    SKIPS_COMPILER_CHECK,
];

/// The variables to set, and what to say of each.
#[derive(Default)]
pub struct Adjustments {
    pub variables: Vec<(&'static str, OsString)>,
    pub told: Vec<Preparation>,
}

impl Adjustments {
    fn set(&mut self, name: &'static str, value: impl Into<OsString>, why: &str, environment: &Environment) {
        let value = value.into();
        tracing::debug!(name, ?value, why, "--auto sets a variable");
        self.told.push(Preparation {
            reason: "variable",
            from: format!("{name}={}", environment.get(name).map(quoted).unwrap_or_default()),
            to: format!("{name}={}", quoted(&value)),
            message: format!("setting {name}={}: {why}", quoted(&value)),
        });
        self.variables.push((name, value));
    }

    /// Sets the arch list. PyTorch fails before it calls nvcc when it rejects the list, or has no list and sees no GPU.
    pub fn for_pytorch(&mut self, pytorch: &Pytorch, survey: &Survey<'_>) {
        let (gpus, environment) = (&survey.machine.gpus, survey.environment);
        let abilities = match pytorch.abilities(gpus, environment) {
            Ok(abilities) => abilities,
            Err(cause) => {
                return report::say(&format!("warning: PyTorch can't be imported, so it is not checked: {cause}"));
            }
        };
        if let Some(problem) = abilities.lack_of_kernels(gpus, &pytorch.installer, survey.machine.driver, None) {
            report::warn(&problem);
        }
        let list = environment.get(ARCH_LIST).map(text::of);
        let why = match (&list, &abilities.flags) {
            (Some(_), Some(_)) => return,
            (Some(list), None) => format!("PyTorch would reject '{list}'"),
            (None, _) if gpus.is_empty() => {
                "no GPU is known; name yours in NVCC_SHIM_GPUS for a shorter build".to_owned()
            }
            (None, _) => "it was not set".to_owned(),
        };
        if let Some(list) = abilities.mended_list(gpus) {
            self.set(ARCH_LIST, list, &why, environment);
        }
        for entry in abilities.rejected_specific_entries() {
            report::say(&format!(
                "warning: this PyTorch has no {entry}, so its special instructions are off; \
                 code that needs them will fail"
            ));
        }
    }

    /// Fetches a gcc where no other gcc works, and gives the faults that are left for the shim to mend.
    pub fn for_host_compiler(&mut self, ready: &Ready, may_fetch: bool, survey: &Survey<'_>) -> Faults {
        let (cuda, environment) = (ready.toolkit.release, survey.environment);
        if cfg!(windows) {
            self.for_msvc(cuda, survey);
        }
        let find = || Faults::find(ready, environment);
        let mut faults = find();
        if cfg!(unix) && may_fetch && (faults.one_without_a_remedy().is_some() || faults.put_clang_for_gcc()) {
            match Fetcher::after(survey).gcc(cuda) {
                Ok(_) => faults = find(),
                Err(failure) => report::warn(&failure),
            }
        }

        let replacement = faults.0.iter().find_map(|(_, facts)| match &facts.compiler {
            HostCompiler::ReplaceWith(working) => Some(working),
            _ => None,
        });
        let compilers = ready.host_compilers(environment);
        let both = |working: &PathBuf| {
            let programs = [("CC", c_compiler_beside(working)), ("CXX", working.clone())];
            programs.into_iter().filter(|(_, program)| program.is_file())
        };
        if let Some(working) = replacement.filter(|_| !has_compiler(environment)) {
            for (name, program) in both(working).filter(|(name, _)| environment.get(name).is_none()) {
                self.set(name, program, "there is no C++ compiler on PATH", environment);
            }
        } else if let Some(working) = replacement.filter(|working| compilers.spoils_the_builds_links(working)) {
            for (name, program) in both(working) {
                self.set(
                    name,
                    program,
                    "nvcc needs this compiler, and the build's own can't link with it",
                    environment,
                );
            }
        } else if cfg!(unix) && survey.machine.pytorch.is_some() && pytorch_would_refuse_compiler(&compilers) {
            let why = "PyTorch would refuse a compiler that nvcc won't be given";
            self.set(SKIPS_COMPILER_CHECK, "1", why, environment);
        }
        self.for_cmakes_host_compiler(&faults, environment);
        faults
    }

    fn for_msvc(&mut self, cuda: Release, survey: &Survey<'_>) {
        let Some(toolset) = survey.machine.toolset_for(cuda) else {
            if !has_compiler_on_path(survey.environment) {
                let error = Error::new("nvcc needs Microsoft's C++ compiler and a Windows SDK, and none was found");
                report::warn(&error.hint(install_visual_studio(cuda)));
            }
            return;
        };
        self.variables.push((variables::TOOLSET, toolset.folder.clone().into()));
        let (from, why) = match survey.machine.toolsets.first().filter(|own| *own != toolset) {
            Some(own) => (text::of(&own.folder), format!("CUDA {cuda} doesn't work with MSVC {}", own.version)),
            None if has_compiler_on_path(survey.environment) => return,
            None => ("no cl.exe".to_owned(), "there is no cl.exe on PATH".to_owned()),
        };
        let to = text::of(&toolset.folder);
        let message = format!("using MSVC {} ({to}): {why}", toolset.version);
        self.told.push(Preparation { reason: "toolset", from, to, message });
    }

    /// CMake fails before it calls nvcc when `CUDAHOSTCXX` names a missing compiler.
    fn for_cmakes_host_compiler(&mut self, faults: &Faults, environment: &Environment) {
        let Some(named) = environment.get("CUDAHOSTCXX").filter(|name| !environment.has_program(name)) else { return };
        let fault = faults.0.iter().find(|(choice, _)| choice.name.as_ref() == Some(&named));
        if let Some(HostCompiler::ReplaceWith(working)) = fault.map(|(_, facts)| &facts.compiler) {
            self.set("CUDAHOSTCXX", working, &format!("{} is not installed", text::of(&named)), environment);
        }
    }
}

/// PyTorch checks the version of its own C++ compiler against the toolkit's limit, whatever nvcc is given.
fn pytorch_would_refuse_compiler(compilers: &HostCompilers<'_>) -> bool {
    let compiler = compilers.environment.get("CXX").unwrap_or_else(|| "c++".into());
    matches!(compilers.trial(Some(&compiler), false), Ok(Trial::Rejected(_)))
}

fn has_compiler(environment: &Environment) -> bool {
    environment.get("CXX").is_some() || ["c++", "g++"].iter().any(|name| environment.find_program(name).is_some())
}
