//! Judges each file by what it holds, in the light of the other files.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::{BuiltFile, CheckedFile, Excuse, Judgement};
use crate::cuda::images::{Coverage, Destination, GpuCode, Role};
use crate::cuda::{Fit, Gpu};
use crate::sys::text;

pub fn judge(files: &[BuiltFile], destinations: &[Destination]) -> Vec<CheckedFile> {
    let (mut holders, mut served) = (Holders::new(), BTreeSet::new());
    for file in files {
        file.contents.part_ids.iter().for_each(|id| holders.entry(id).or_default().push(file));
        let Some(name) = shared_name(file) else { continue };
        let running = destinations.iter().filter(|to| file.contents.coverage(**to).fit != Fit::Missing);
        served.extend(running.map(|destination| (name.clone(), destination.gpu)));
    }
    let judged = |file: &BuiltFile| {
        let contents = with_its_parts(&file.contents, &holders);
        let coverages = destinations.iter().map(|destination| contents.coverage(*destination));
        let coverages = coverages.filter(|coverage| coverage.modules() > 0);
        let verdicts = coverages.map(|coverage| Judgement { excuse: excuse(file, &coverage, &served), coverage });
        CheckedFile { path: text::of(&file.path), images: file.contents.image_counts(), verdicts: verdicts.collect() }
    };
    files.iter().map(judged).collect()
}

/// `served` has the GPUs that each set of alternatives runs on, after the set's `shared_name`.
fn excuse(file: &BuiltFile, coverage: &Coverage, served: &BTreeSet<(Vec<u8>, Gpu)>) -> Option<Excuse> {
    if coverage.fit != Fit::Missing {
        None
    } else if is_kept_intermediate(file) {
        Some(Excuse::Intermediate)
    } else if shared_name(file).is_some_and(|name| served.contains(&(name, coverage.gpu))) {
        Some(Excuse::AnotherFileServes)
    } else {
        excuse_of_a_library(&text::of(file.path.file_name()?), coverage)
    }
}

/// The files that hold each separately compiled source, by nvcc's name for that source.
type Holders<'a> = BTreeMap<&'a str, Vec<&'a BuiltFile>>;

/// The contents as they will be once the host linker has added the parts. The object that a device link makes holds
/// only cubins, and whether it runs on a later GPU depends on the PTX in its parts, which are other files until then.
fn with_its_parts<'c>(contents: &'c GpuCode, holders: &Holders<'_>) -> Cow<'c, GpuCode> {
    let missing = contents.linked_ids.difference(&contents.part_ids).filter(|_| !contents.is_finished);
    let (mut completed, mut seen) = (Cow::Borrowed(contents), BTreeSet::new());
    for files in missing.filter_map(|id| holders.get(id.as_str())) {
        // A program also holds other parts, so it is used only where the objects are gone.
        let has_objects = files.iter().any(|file| !file.contents.is_finished);
        for file in files.iter().filter(|file| file.contents.is_finished != has_objects && seen.insert(&file.path)) {
            completed.to_mut().modules.extend(file.contents.with_role(Role::Relocatable).cloned());
        }
    }
    completed
}

/// `nvcc --keep` leaves a link's cubins in `a_dlink.sm_52.cubin` and `a_dlink.fatbin`, which name no parts.
/// The link's object holds the same cubins, and is judged.
fn is_kept_intermediate(file: &BuiltFile) -> bool {
    let name = text::of(file.path.file_name().unwrap_or_default());
    let is_of_a_link = name.contains("_dlink.") || name.starts_with("cmake_device_link.");
    !file.was_named && is_of_a_link && (name.ends_with(".cubin") || name.ends_with(".fatbin"))
}

/// A number in a path, with what makes it a target's name.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)[._-]?(?<prefix>(sm|compute)[_-]?)?(?<number>[0-9]+)[af]?").expect("the pattern is fixed")
});

/// A cubin or a PTX file holds one target, so a project ships one for each GPU and loads the one that fits. Gives the
/// path without its ending and its targets, which is the same for all those alternatives.
fn shared_name(file: &BuiltFile) -> Option<Vec<u8>> {
    if !file.contents.is_one_image {
        return None;
    }
    let own_number = file.contents.modules.first()?.targets().next()?.arch.number.to_string();
    let unless_a_target = |found: &Captures<'_>| {
        let is_target = found.name("prefix").is_some() || &found["number"] == own_number.as_bytes();
        if is_target { Vec::new() } else { found[0].to_vec() }
    };
    let path = file.path.with_extension("");
    Some(NUMBER.replace_all(path.as_os_str().as_encoded_bytes(), unless_a_target).into_owned())
}

/// NVIDIA's libraries that hold modules for each GPU and load only those that fit. NCCL is not among them.
const NVIDIA_LIBRARIES: [&str; 12] = [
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
    let names = NVIDIA_LIBRARIES.join("|");
    let variant = "(_static[a-z0-9_]*|(64)?_[0-9]+)?(-[0-9a-f]{8,})?";
    Regex::new(&format!(r"(?-u)^(lib)?(?<name>{names}){variant}\.(so[.0-9]*|a|dll)$")).expect("the pattern is fixed")
});

/// PyTorch brings these libraries whatever the GPU, but calls each only on the listed GPU and later ones.
const LOWEST_GPUS: [(&[u8], Gpu); 2] = [(b"cusparseLt", Gpu(80)), (b"cufile", Gpu(60))];

/// Gives the excuse, if there is one, for a file in which some module doesn't run on the GPU.
fn excuse_of_a_library(file_name: &str, coverage: &Coverage) -> Option<Excuse> {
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
    use crate::cuda::images::read_ptx;

    fn name(path: &str, target: &str) -> Vec<u8> {
        let contents = read_ptx(format!(".version 8.0 .target {target}").as_bytes()).unwrap();
        shared_name(&BuiltFile { path: path.into(), was_named: false, contents }).unwrap()
    }

    #[test]
    fn names_that_differ_only_in_the_target_are_alternatives() {
        for (for_80, for_90) in [
            ("k.compute_75.sm_80.cubin", "k.ptx"),
            ("sm80/gemm.cubin", "sm90a/gemm.cubin"),
            ("gemm_SM80_fp16.cubin", "gemm_sm90a_fp16.cubin"),
            ("k_80.cubin", "k_90.cubin"),
        ] {
            assert_eq!(name(for_80, "sm_80"), name(for_90, "sm_90a"), "{for_80}");
        }
        for (for_80, for_90) in [("a.cubin", "b.cubin"), ("a/k.cubin", "b/k.cubin"), ("fp16.cubin", "fp32.cubin")] {
            assert_ne!(name(for_80, "sm_80"), name(for_90, "sm_90a"), "{for_80}");
        }
    }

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
