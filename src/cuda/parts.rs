//! The parts of CUDA that builds expect beside nvcc, as plain data. A new part is a row in `PARTS`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Which builds get a part before any compile has asked for it. Each group includes the groups above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// `ATen/cuda/CUDAContext.h` includes the part's header, and most extensions include that.
    InPytorchsHeaders,
    /// Every toolkit that we fetch comes with the part.
    Math,
    /// A toolkit that we fetch for a build without PyTorch comes with the part.
    Usual,
    /// The part is borrowed where the machine has it. Prefixes are named after what they borrow, so no part may join
    /// this group or the groups above.
    Borrowed,
    OnDemand,
}

struct Row {
    /// The name that `--libraries` takes.
    name: &'static str,
    group: Group,
    /// The header, or the program below `bin/`, that shows the part to be there.
    proof: &'static str,
    /// How the names of the part's files start, after any `lib`.
    files: &'static str,
    conda_package: &'static str,
    /// The part's folder in `site-packages/nvidia`, which also names its wheel.
    wheel: &'static str,
    /// The part's component in NVIDIA's archives, then the components that it loads. Empty where the archives lack it.
    archives: &'static str,
}

const fn row(
    name: &'static str,
    group: Group,
    proof: &'static str,
    files: &'static str,
    conda_package: &'static str,
    wheel: &'static str,
    archives: &'static str,
) -> Row {
    Row { name, group, proof, files, conda_package, wheel, archives }
}

/// A prefix's name depends on this order, so a new row goes at the end.
#[rustfmt::skip]
const PARTS: [Row; 15] = [
    row("cublas",    Group::InPytorchsHeaders, "cublas_v2.h",        "cublas",          "libcublas-dev",   "cublas",
        "libcublas"),
    row("cudnn",     Group::Borrowed,          "cudnn.h",            "cudnn",           "cudnn",           "cudnn",
        ""),
    row("cufft",     Group::Math,              "cufft.h",            "cufft cudalibxt", "libcufft-dev",    "cufft",
        "libcufft libnvjitlink"),
    row("curand",    Group::Math,              "curand.h",           "curand",          "libcurand-dev",   "curand",
        "libcurand"),
    row("cusolver",  Group::InPytorchsHeaders, "cusolverDn.h",       "cusolver",        "libcusolver-dev", "cusolver",
        "libcusolver libcublas libcusparse libnvjitlink"),
    row("cusparse",  Group::InPytorchsHeaders, "cusparse.h",         "cusparse",        "libcusparse-dev", "cusparse",
        "libcusparse libnvjitlink"),
    row("nccl",      Group::Borrowed,          "nccl.h",             "nccl",            "nccl",            "nccl",
        ""),
    row("nvrtc",     Group::Usual,             "nvrtc.h",            "nvrtc",           "cuda-nvrtc-dev",  "cuda_nvrtc",
        "cuda_nvrtc"),
    row("npp",       Group::OnDemand,          "npp.h",              "npp",             "libnpp-dev",      "npp",
        "libnpp"),
    row("nvjpeg",    Group::OnDemand,          "nvjpeg.h",           "nvjpeg",          "libnvjpeg-dev",   "nvjpeg",
        "libnvjpeg"),
    row("cupti",     Group::OnDemand,          "cupti.h",            "cupti nvperf generated_ cuda_stdint openmp checkpoint pcsampling", "cuda-cupti-dev", "cuda_cupti",
        "cuda_cupti"),
    row("nvtx",      Group::OnDemand,          "nvtx3/nvToolsExt.h", "nvtx nvToolsExt", "cuda-nvtx-dev",   "nvtx",
        "cuda_nvtx"),
    row("nvml",      Group::OnDemand,          "nvml.h",             "nvml nvidia-ml",  "cuda-nvml-dev",   "nvml_dev",
        "cuda_nvml_dev"),
    row("cuobjdump", Group::OnDemand,          "bin/cuobjdump",      "cuobjdump",       "cuda-cuobjdump",  "cuda_cuobjdump",
        "cuda_cuobjdump"),
    row("nvdisasm",  Group::OnDemand,          "bin/nvdisasm",       "nvdisasm",        "cuda-nvdisasm",   "cuda_nvdisasm",
        "cuda_nvdisasm"),
];

/// A library or a tool that is installed apart from the compiler.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part(usize);

impl Part {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..PARTS.len()).map(Self)
    }

    pub fn up_to(group: Group) -> impl Iterator<Item = Self> {
        Self::all().filter(move |part| part.row().group <= group)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|part| part.row().name == name)
    }

    fn row(self) -> &'static Row {
        &PARTS[self.0]
    }

    /// `None` for a tool.
    pub fn header(self) -> Option<&'static str> {
        self.program().is_none().then_some(self.row().proof)
    }

    /// `None` for a library.
    pub fn program(self) -> Option<&'static str> {
        self.row().proof.strip_prefix("bin/")
    }

    pub fn conda_package(self) -> &'static str {
        self.row().conda_package
    }

    pub fn archives(self) -> impl Iterator<Item = &'static str> {
        self.row().archives.split_whitespace()
    }

    pub fn wheel(self) -> &'static str {
        self.row().wheel
    }

    /// NVIDIA's installer leaves cuDNN and NCCL out, so a system often has them apart from any toolkit.
    pub fn is_sold_apart(self) -> bool {
        self.row().group == Group::Borrowed
    }

    /// Whether a header, a library file or a program belongs to this part.
    pub fn owns(self, file_name: &str) -> bool {
        let name = file_name.strip_prefix("lib").unwrap_or(file_name).to_ascii_lowercase();
        self.row().files.split(' ').any(|start| name.starts_with(&start.to_ascii_lowercase()))
    }

    /// Reads `all`, `none` or `cublas,cudnn`. The error is the word that names no part.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let mut parts = Vec::new();
        for name in text.to_ascii_lowercase().split([',', ';', ' ']).map(str::trim).filter(|name| !name.is_empty()) {
            match Self::named(name) {
                Some(part) => parts.push(part),
                None if name == "all" => parts.extend(Self::all()),
                None if name == "none" => {}
                None => return Err(name.to_owned()),
            }
        }
        parts.sort();
        parts.dedup();
        Ok(parts)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.row().name)
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not a part of CUDA"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::text;

    #[test]
    fn lists() {
        let read = |list| Part::parse_list(list).map(|parts| text::list(parts, " "));
        assert_eq!(read("cuDNN, cublas,cudnn\r\n").unwrap(), "cublas cudnn");
        assert_eq!((read("ALL").unwrap(), read("none").unwrap()), (text::list(Part::all(), " "), String::new()));
        assert_eq!(read("cublas,blas"), Err("blas".to_owned()));
    }

    #[test]
    fn the_parts_that_name_a_prefix_stay_as_they_were_released() {
        assert_eq!(
            text::list(Part::up_to(Group::Borrowed), " "),
            "cublas cudnn cufft curand cusolver cusparse nccl nvrtc"
        );
    }
}
