//! What each cause in a log means, and what to do about it.

use super::Cause;
use crate::advice::Remedy;
use crate::cuda::Kind;
use crate::cuda::Release;
use crate::cuda::releases::{first_with, last_with};
use crate::doctor::finding::{Finding, Mends};
use crate::nvcc::{Meaning, Name};

/// The first release with each `-std` or option that builds often pass.
const FIRST_WITH: [(&str, Release); 6] = [
    ("c++14", Release::new(9, 0)),
    ("c++17", Release::new(11, 0)),
    ("c++20", Release::new(12, 0)),
    ("generate-dependencies-with-compile", Release::new(10, 2)),
    ("threads", Release::new(11, 2)),
    ("compress-mode", Release::new(12, 8)),
];
const SEE_TOOLKITS: &str = "nvcc-shim doctor  # lists the installed toolkits";

impl Cause {
    pub fn finding(&self) -> Finding {
        let unmended = |id, message: String| Finding::error(id, message).mends(Mends::No);
        match self {
            Self::UnsupportedArch(name) => unsupported_arch(name),
            Self::RefusedByShim(name) => unmended("refused", format!("the shim refused to build for {name}; the lines after that in the log say why"))
                .fix("nvcc-shim log -n 1"),
            Self::UnknownToPytorch(arch) => unmended("pytorch-rejects-list", format!("PyTorch doesn't know the arch '{arch}', and stops before nvcc is called"))
                .fix("nvcc-shim doctor  # names the TORCH_CUDA_ARCH_LIST to use"),
            Self::PytorchSawNoGpu => unmended("pytorch-needs-list", "PyTorch saw no GPU, and had no arch list to build for".into())
                .fix(Remedy::set("TORCH_CUDA_ARCH_LIST", "<your GPU, like 8.6>")),
            Self::NoKernelImage => Finding::error("no-kernel-image", "the program has no code for this GPU. The shim mends what you build yourself, but not a prebuilt wheel")
                .mends(Mends::Sometimes)
                .fix("nvcc-shim check <the built files or the package's folder>")
                .fix(format!("NVCC_SHIM_GPUS=<your GPU> {}  # after cleaning the build", Remedy::Run)),
            Self::DriverTooOld => Finding::error("driver-too-old", "the driver is older than the toolkit, so it can't compile its PTX. A cubin for your GPU, or an older toolkit, avoids that")
                .mends(Mends::Sometimes)
                .fix("nvcc-shim doctor  # names a toolkit that suits the driver"),
            Self::HostCompiler { newest_gcc: Some(newest) } => unmended("host-compiler", format!("the host compiler is too new for nvcc, which takes gcc up to {newest}"))
                .fix(Remedy::set("NVCC_APPEND_FLAGS", format!("-ccbin g++-{newest}")))
                .fix(format!("conda install -c conda-forge gxx={newest}")),
            Self::HostCompiler { newest_gcc: None } => unmended("host-compiler", "nvcc doesn't support this version of the host compiler".into())
                .fix(Remedy::set("NVCC_APPEND_FLAGS", "-ccbin <an older compiler>")),
            Self::NoMsvc => unmended("no-msvc", "nvcc can't find cl.exe, Microsoft's C++ compiler".into())
                .fix("vcvars64.bat  # or build in the x64 Native Tools Command Prompt")
                .fix("winget install Microsoft.VisualStudio.2022.BuildTools  # with the C++ workload"),
            Self::NoNinja => unmended("no-ninja", "PyTorch needs ninja to load an extension".into()).fix("pip install ninja"),
            Self::PytorchMismatch { nvcc, pytorch } => unmended("pytorch-cuda-mismatch", format!("PyTorch was built with CUDA {pytorch} and nvcc is CUDA {nvcc}; their majors must match"))
                .fix(Remedy::InstallCuda(Some(pytorch.clone())))
                .fix(SEE_TOOLKITS),
            Self::UnknownOption(option) => too_new(&format!("the option {option}"), option.trim_start_matches('-').split('=').next().unwrap_or_default()),
            Self::UnknownValue { option, value } => too_new(&format!("-{option}={value}"), value),
            Self::OtherError => unmended("other-error", "the log shows a compiler's or linker's error, but none of the causes that nvcc-shim knows".into())
                .fix("grep -i -m 5 -e error -e fatal <the log>  # the first one is usually the cause"),
            Self::NinjaFailed => Finding::error("cause-not-in-log", "the log shows only that ninja failed. The cause is not in the log: it was printed earlier, or hidden")
                .fix("<your build> >build.log 2>&1  # with -v for pip, and verbose=True for PyTorch's load()"),
        }
    }
}

fn unsupported_arch(name: &str) -> Finding {
    let finding = |detail: &str| Finding::error("unsupported-arch", format!("nvcc doesn't support '{name}'{detail}"));
    let parsed = Name::read(name.as_bytes(), Kind::Cubin);
    match parsed.meaning {
        Meaning::Target { target, .. } if parsed.is_plausible() => {
            let (first, last) = (first_with(target.arch), last_with(target.arch));
            let history = match (first, last) {
                _ if parsed.is_typo() => format!(", a typo for {target}"),
                (Some(first), Some(last)) => {
                    format!(": CUDA {first} is the first release that has it, and CUDA {last} the last")
                }
                (Some(first), None) => format!(": CUDA {first} is the first release that has it"),
                (None, Some(last)) => format!(": CUDA {last} is the last release that has it"),
                (None, None) => ", and nor does any release that nvcc-shim knows of".to_owned(),
            };
            let mut finding = if target.arch.is_plain() {
                finding(&history).mends(Mends::Yes).fix(Remedy::Run)
            } else {
                finding(&format!("{history}. The shim mends it only where the build has other targets too"))
                    .mends(Mends::Sometimes)
                    .fix(Remedy::Run)
            };
            finding.fixes.extend(
                last.or(first)
                    .filter(|_| !parsed.is_typo())
                    .map(|release| Remedy::InstallCuda(Some(release.to_string()))),
            );
            finding
        }
        Meaning::Native(_) | Meaning::All { .. } => finding("").mends(Mends::Yes).fix(Remedy::Run),
        _ => finding(", which names no GPU: the build's own GPU detection probably failed")
            .mends(Mends::No)
            .fix(Remedy::set("TORCH_CUDA_ARCH_LIST", "<your GPU, like 8.6>"))
            .fix("cmake -DCMAKE_CUDA_ARCHITECTURES=<your GPU, like 86> ..."),
    }
}

fn too_new(what: &str, key: &str) -> Finding {
    match FIRST_WITH.into_iter().find(|(known, _)| *known == key) {
        Some((_, first)) => {
            Finding::error("option-too-new", format!("{what} is too new for this nvcc: it needs CUDA {first} or newer"))
        }
        None => Finding::error(
            "option-too-new",
            format!("this nvcc doesn't know {what}: it is too new for it, or was meant for the host compiler"),
        ),
    }
    .mends(Mends::No)
    .fix(SEE_TOOLKITS)
    .fix(Remedy::InstallCuda(None))
}
