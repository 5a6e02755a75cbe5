//! The parts of CUDA that builds expect beside nvcc, as plain data. A new part is a row in `PARTS`.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Catalogue, Release, history};

/// Which builds get a part before any compile has asked for it. Each group includes the groups above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// `ATen/cuda/CUDAContext.h` includes the part's header, and most extensions include that.
    InPytorchsHeaders,
    /// A toolkit that we fetch for a project that can't be seen comes with the part.
    Math,
    /// The same, but only for a build without PyTorch.
    Usual,
    /// The part is borrowed where the machine has it. Prefixes are named after what they borrow, so no part may join
    /// this group or the groups above.
    Borrowed,
    /// `--libraries all` takes the part. Scripts count on every release having those.
    Common,
    /// A toolkit that we fetch comes with the part if the project's files name it.
    Rare,
    /// Projects name the part for an option that is mostly off, so it waits until a build has missed it.
    OnDemand,
}

struct Row {
    /// The name that `--libraries` takes.
    name: &'static str,
    group: Group,
    /// The header, the program below `bin/` or the static library below `lib/` that shows the part to be there.
    proof: &'static str,
    /// How the names of the part's files start, after any `lib`. A word that ends in `/` is a whole folder's name.
    files: &'static str,
    conda_package: &'static str,
    /// The part's folder in `site-packages/nvidia`, which also names its wheel. Empty where it has no wheel.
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
const PARTS: [Row; 38] = [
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
    row("npp",       Group::Common,            "npp.h",              "npp",             "libnpp-dev",      "npp",
        "libnpp"),
    row("nvjpeg",    Group::Common,            "nvjpeg.h",           "nvjpeg",          "libnvjpeg-dev",   "nvjpeg",
        "libnvjpeg"),
    row("cupti",     Group::Common,            "cupti.h",            "cupti nvperf generated_ cuda_stdint openmp checkpoint pcsampling", "cuda-cupti-dev", "cuda_cupti",
        "cuda_cupti"),
    row("nvtx",      Group::Common,            "nvtx3/nvToolsExt.h", "nvtx nvToolsExt", "cuda-nvtx-dev",   "nvtx",
        "cuda_nvtx"),
    row("nvml",      Group::Common,            "nvml.h",             "nvml nvidia-ml",  "cuda-nvml-dev",   "nvml_dev",
        "cuda_nvml_dev"),
    row("cuobjdump", Group::Common,            "bin/cuobjdump",      "cuobjdump",       "cuda-cuobjdump",  "cuda_cuobjdump",
        "cuda_cuobjdump"),
    row("nvdisasm",  Group::Common,            "bin/nvdisasm",       "nvdisasm",        "cuda-nvdisasm",   "cuda_nvdisasm",
        "cuda_nvdisasm"),
    row("nvjitlink",         Group::Rare,     "nvJitLink.h",               "nvJitLink",             "libnvjitlink-dev",    "nvjitlink",
        "libnvjitlink"),
    row("nvfatbin",          Group::Rare,     "nvFatbin.h",                "nvfatbin",              "libnvfatbin-dev",     "nvfatbin",
        "libnvfatbin"),
    row("cufile",            Group::Rare,     "cufile.h",                  "cufile",                "libcufile-dev",       "cufile",
        "libcufile"),
    row("cutensor",          Group::Rare,     "cutensor.h",                "cutensor",              "cutensor",            "",
        ""),
    row("opencl",            Group::OnDemand, "CL/cl.h",                   "OpenCL CL/",            "cuda-opencl-dev",     "cuda_opencl",
        "cuda_opencl"),
    row("cudla",             Group::OnDemand, "cudla.h",                   "cudla",                 "libcudla-dev",        "",
        "libcudla"),
    row("cufilt",            Group::OnDemand, "nv_decode.h",               "cufilt nv_decode",      "cuda-cuxxfilt",       "",
        "cuda_cuxxfilt"),
    row("cu++filt",          Group::OnDemand, "bin/cu++filt",              "cu++filt",              "cuda-cuxxfilt",       "",
        "cuda_cuxxfilt"),
    row("nvprune",           Group::OnDemand, "bin/nvprune",               "nvprune",               "cuda-nvprune",        "",
        "cuda_nvprune"),
    row("compute-sanitizer", Group::OnDemand, "bin/compute-sanitizer",     "compute-sanitizer",     "cuda-sanitizer-api",  "",
        "cuda_sanitizer_api"),
    row("cuda-gdb",          Group::OnDemand, "bin/cuda-gdb",              "cuda-gdb",              "cuda-gdb",            "",
        "cuda_gdb"),
    row("culibos",           Group::OnDemand, "lib/libculibos.a",          "culibos",               "cuda-culibos-static", "cuda_culibos",
        "cuda_culibos"),
    row("cublas-static",     Group::OnDemand, "lib/libcublas_static.a",    "cublas",                "libcublas-static",    "",
        "libcublas"),
    row("cufft-static",      Group::OnDemand, "lib/libcufft_static.a",     "cufft",                 "libcufft-static",     "",
        "libcufft"),
    row("curand-static",     Group::OnDemand, "lib/libcurand_static.a",    "curand",                "libcurand-static",    "",
        "libcurand"),
    row("cusolver-static",   Group::OnDemand, "lib/libcusolver_static.a",  "cusolver metis lapack", "libcusolver-static",  "",
        "libcusolver"),
    row("cusparse-static",   Group::OnDemand, "lib/libcusparse_static.a",  "cusparse",              "libcusparse-static",  "",
        "libcusparse"),
    row("npp-static",        Group::OnDemand, "lib/libnppc_static.a",      "npp",                   "libnpp-static",       "",
        "libnpp"),
    row("nvjpeg-static",     Group::OnDemand, "lib/libnvjpeg_static.a",    "nvjpeg",                "libnvjpeg-static",    "",
        "libnvjpeg"),
    row("nvrtc-static",      Group::OnDemand, "lib/libnvrtc_static.a",     "nvrtc",                 "cuda-nvrtc-static",   "",
        "cuda_nvrtc"),
    row("nvjitlink-static",  Group::OnDemand, "lib/libnvJitLink_static.a", "nvJitLink",             "libnvjitlink-static", "",
        "libnvjitlink"),
    row("cupti-static",      Group::OnDemand, "lib/libcupti_static.a",     "cupti nvperf",          "cuda-cupti-static",   "",
        "cuda_cupti"),
    row("cufile-static",     Group::OnDemand, "lib/libcufile_static.a",    "cufile",                "libcufile-static",    "",
        "libcufile"),
];

/// These parts hold only headers or glue that every minor of a major shares.
const OF_ANY_MINOR: [&str; 4] = ["nvtx", "nvml", "opencl", "culibos"];
/// These parts make or read GPU code at run time, which must be of the toolkit's own release. NPP has changed the
/// types of its parameters between minors.
const OF_ONE_RELEASE: [&str; 5] = ["nvrtc", "nvjitlink", "nvfatbin", "cupti", "npp"];
/// NVIDIA's installer leaves these parts out, or others make them too, so a system often has them apart from any toolkit.
const SOLD_APART: [&str; 4] = ["cudnn", "nccl", "cutensor", "opencl"];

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

    /// `None` for a tool or a static library.
    pub fn header(self) -> Option<&'static str> {
        self.program().or(self.static_library()).is_none().then_some(self.row().proof)
    }

    pub fn static_library(self) -> Option<&'static str> {
        self.row().proof.strip_prefix("lib/")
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

    /// The part itself, and the parts whose shared libraries its own ones load.
    pub fn with_what_it_loads(self) -> impl Iterator<Item = Self> {
        let is_loaded =
            move |other: &Self| other.archives().next().is_some_and(|its| self.archives().any(|it| it == its));
        Self::all().filter(move |other| *other == self || (other.header().is_some() && is_loaded(other)))
    }

    pub fn is_sold_apart(self) -> bool {
        SOLD_APART.contains(&self.row().name)
    }

    /// The other minors whose build of this part is safe beside a toolkit of this release, the nearest first.
    pub fn other_minors(self, cuda: Release) -> Vec<Release> {
        let family = self.row().name.trim_end_matches("-static");
        let is_safe = |other: &Release| match self.static_library() {
            _ if OF_ANY_MINOR.contains(&family) => true,
            _ if OF_ONE_RELEASE.contains(&family) || self.is_sold_apart() => false,
            // nvlink refuses a later release's code, and an earlier release may have none for the GPU.
            Some(_) => *other < cuda && history::have_the_same_generations(*other, cuda),
            // A later library or tool keeps all that the earlier ones of its major had.
            None => *other > cuda,
        };
        let others = Catalogue::published().filter(|other| other.major == cuda.major && *other != cuda);
        let mut others: Vec<Release> = others.filter(is_safe).collect();
        others.sort_by_key(|other| other.minor.abs_diff(cuda.minor));
        others
    }

    /// Whether a header, a library file or a program belongs to this part.
    pub fn owns(self, file_name: &str) -> bool {
        let name = file_name.strip_prefix("lib").unwrap_or(file_name);
        let fits = |start: &str| match start.strip_suffix('/') {
            Some(folder) => name.split('/').next() == Some(folder),
            None => starts_with(name, start),
        };
        self.row().files.split(' ').any(fits) && (!self.row().name.ends_with("-static") || name.contains("_static"))
    }

    /// The part to get for this file. Only on Linux do the static libraries come apart from the shared ones.
    pub fn owner_of(file_name: &str) -> Option<Self> {
        let owners = || Self::all().filter(|part| part.owns(file_name));
        owners().find(|part| cfg!(unix) && part.static_library().is_some()).or_else(|| owners().next())
    }

    /// Reads `all`, `none` or `cublas,cudnn`. The error is the word that names no part.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let mut parts = Vec::new();
        for name in text.to_ascii_lowercase().split([',', ';', ' ']).map(str::trim).filter(|name| !name.is_empty()) {
            match Self::named(name) {
                Some(part) => parts.push(part),
                None if name == "all" => parts.extend(Self::up_to(Group::Common)),
                None if name == "none" => {}
                None => return Err(name.to_owned()),
            }
        }
        parts.sort();
        parts.dedup();
        Ok(parts)
    }
}

fn starts_with(name: &str, start: &str) -> bool {
    name.get(..start.len()).is_some_and(|first| first.eq_ignore_ascii_case(start))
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
        assert_eq!(
            (read("ALL").unwrap(), read("none").unwrap()),
            (text::list(Part::all().take(15), " "), String::new())
        );
        assert_eq!(read("cublas,blas"), Err("blas".to_owned()));
    }

    #[test]
    #[cfg(unix)]
    fn a_file_has_one_owner() {
        let files = ["curand", "libcurand_static.a", "cublasLt_static", "CL/opencl.h", "climits", "cufilt", "cufile.h"];
        let owners = files.map(|file| text::list(Part::owner_of(file), ""));
        assert_eq!(owners, ["curand", "curand-static", "cublas-static", "opencl", "", "cufilt", "cufile"]);
    }

    #[test]
    fn another_minor_stands_in_only_where_it_is_safe() {
        let minors = |name, minor| text::list(Part::named(name).unwrap().other_minors(Release::new(12, minor)), " ");
        assert!(minors("nvtx", 6).starts_with("12.5 12.4 12.8 "));
        assert_eq!([minors("cublas", 6), minors("cuobjdump", 9)], ["12.8 12.9", ""]);
        assert_eq!([minors("curand-static", 9), minors("curand-static", 8)], ["12.8", ""]);
        assert_eq!([minors("nvrtc", 6), minors("nvrtc-static", 9)], ["", ""]);
    }

    #[test]
    fn the_parts_that_name_a_prefix_stay_as_they_were_released() {
        assert_eq!(
            text::list(Part::up_to(Group::Borrowed), " "),
            "cublas cudnn cufft curand cusolver cusparse nccl nvrtc"
        );
    }
}
