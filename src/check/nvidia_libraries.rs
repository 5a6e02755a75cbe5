//! NVIDIA's libraries that hold modules for each GPU and load only those that fit. NCCL is not among them.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Excuse;
use crate::cuda::Gpu;
use crate::cuda::images::Coverage;

const NAMES: [&str; 12] = [
    "cublas(Lt|Mp)?",
    "cudnn(_(adv|cnn|ops|ext|graph|heuristic|engines_[a-z_]+?)(_infer|_train)?)?",
    "cudss",
    "cufft(w|Mp)?",
    "cufile",
    "curand",
    "cusolver(Mg|Mp)?",
    "cusparse(Lt)?",
    "cutensor(Mg)?",
    "npp(c|s|ial|icc|idei|if|ig|im|ist|isu|itc)",
    "nvinfer(_plugin|_lean|_vc_plugin)?",
    "nvjpeg(2k)?",
];

/// Matches `libcublas.so.12`, `libcublas_static.a`, `cublas64_12.dll`, and auditwheel's `libcublas-1a2b3c4d.so.12`.
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = NAMES.join("|");
    let variant = "(_static[a-z0-9_]*|(64)?_[0-9]+)?(-[0-9a-f]{8,})?";
    Regex::new(&format!(r"(?-u)^(lib)?(?<name>{names}){variant}\.(so[.0-9]*|a|dll)$")).expect("the pattern is fixed")
});

/// PyTorch brings these libraries whatever the GPU, but calls each only on the listed GPU and later ones.
const LOWEST_GPUS: [(&[u8], Gpu); 2] = [(b"cusparseLt", Gpu(80)), (b"cufile", Gpu(60))];

/// Gives the excuse, if there is one, for a file in which some module doesn't run on the GPU.
pub fn excuse(file_name: &str, coverage: &Coverage) -> Option<Excuse> {
    let found = FILE_NAME.captures(file_name.as_bytes())?;
    let name = &found["name"];
    // cuFFT keeps its kernels among its data, and its one listed module is empty.
    if coverage.none < coverage.modules() || name.starts_with(b"cufft") {
        Some(Excuse::ChoosesItsKernels)
    } else if LOWEST_GPUS.iter().any(|(library, lowest)| name == *library && coverage.gpu < *lowest) {
        Some(Excuse::OnlyForLaterGpus)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nvidias_own_names_match() {
        let matches = |name: &str| FILE_NAME.is_match(name.as_bytes());
        for name in ["libcublasLt.so.12.6.4", "cudnn_ops64_9.dll", "libcudnn_static_v9.a", "libcufft-0a1b2c3d.so.11"] {
            assert!(matches(name), "{name}");
        }
        for name in ["libcublas_helpers.so", "libmycublas.so", "libcudnn_ops.o", "libnccl.so.2", "libcudnn_glue.so"] {
            assert!(!matches(name), "{name}");
        }
    }
}
