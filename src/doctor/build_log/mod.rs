//! Finds the cause in a failed build's output, in bounded memory.

mod advice;
mod squash;

use std::io::{self, Read};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use super::finding::Finding;
use squash::Squasher;

const CHUNK: usize = 256 << 10;
/// Longer than any match, so that one which spans two chunks is seen whole.
const OVERLAP: usize = 512;
const MOST_CAUSES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    UnsupportedArch(String),
    RefusedByShim(String),
    UnknownToPytorch(String),
    PytorchSawNoGpu,
    NoKernelImage,
    DriverTooOld,
    HostCompiler {
        newest_gcc: Option<String>,
    },
    NoMsvc,
    NoNinja,
    PytorchMismatch {
        nvcc: String,
        pytorch: String,
    },
    UnknownOption(String),
    UnknownValue {
        option: String,
        value: String,
    },
    /// Not a cause that we know, but one that the log does show.
    OtherError,
    NinjaFailed,
}

type Reading = fn(&dyn Fn(usize) -> String) -> Cause;

/// Matched against squashed text, which has no blanks. Each capture has text after it, so that
/// the end of a chunk can't cut it short.
const PATTERNS: [(&str, Reading); 16] = [
    ("nvcc-shim:error:Unsupportedgpuarchitecture'([^']{0,80})'", |part| Cause::RefusedByShim(part(1))),
    ("Unsupportedgpuarchitecture'([^']{0,80})'", |part| Cause::UnsupportedArch(part(1))),
    ("Value'([^']{0,80})'isnotdefinedforoption'([-A-Za-z]{1,40})'", |part| match part(2) {
        option if option.starts_with("gpu-") => Cause::UnsupportedArch(part(1)),
        option => Cause::UnknownValue { option, value: part(1) },
    }),
    // A traceback also quotes the line that raises, with `{arch}` in it.
    (r"UnknownCUDAarch\(([^{})]{0,80})\)", |part| Cause::UnknownToPytorch(part(1))),
    (r"arch_list\[-1\]\+='\+PTX'[~^]{0,80}IndexError", |_| Cause::PytorchSawNoGpu),
    ("nokernelimageisavailable|cudaErrorNoKernelImageForDevice|CUDA_ERROR_NO_BINARY_FOR_GPU", |_| Cause::NoKernelImage),
    ("unsupportedtoolchain|cudaErrorUnsupportedPtxVersion|CUDA_ERROR_UNSUPPORTED_PTX_VERSION", |_| Cause::DriverTooOld),
    ("unsupportedGNUversion!gccversionslaterthan([0-9]{1,3})[^0-9]", |part| Cause::HostCompiler {
        newest_gcc: Some(part(1)),
    }),
    ("unsupported(?:GNU|clang|MicrosoftVisualStudio)version|isgreaterthanthemaximumrequiredversionbyCUDA[0-9]", |_| {
        Cause::HostCompiler { newest_gcc: None }
    }),
    (r"Cannotfindcompiler'cl\.exe'", |_| Cause::NoMsvc),
    ("Error:Ninjaisrequired", |_| Cause::NoNinja),
    (
        r"ThedetectedCUDAversion\(([0-9.]{1,12})\)mismatchestheversionthatwasusedtocompilen?PyTorch\(([0-9.]{1,12})\)",
        |part| Cause::PytorchMismatch { nvcc: part(1), pytorch: part(2) },
    ),
    ("fatal:Unknownoption'([^']{1,80})'", |part| Cause::UnknownOption(part(1))),
    (r"\.(?:cu|cuh|h|hpp|c|cc|cpp)(?:\([0-9,]{1,16}\)|:[0-9:]{1,16}):(?:fatal)?error", |_| Cause::OtherError),
    ("nvccfatal:|ptxasfatal:|undefinedreferenceto|ld:cannotfind", |_| Cause::OtherError),
    (
        r"ninja[^\]]{0,60}\]?'?returnednon-zeroexitstatus|ninja:buildstopped|Error(?:compilingobjectsfor|building)extension",
        |_| Cause::NinjaFailed,
    ),
];

static COMPILED: LazyLock<[(Regex, Reading); PATTERNS.len()]> = LazyLock::new(|| {
    PATTERNS.map(|(pattern, reading)| {
        (RegexBuilder::new(pattern).unicode(false).build().expect("the patterns are valid"), reading)
    })
});

/// One finding for each cause, however often the log repeats it.
pub fn findings(log: impl Read) -> io::Result<Vec<Finding>> {
    Ok(causes(log)?.iter().map(Cause::finding).collect())
}

pub fn causes_in(log: &[u8]) -> Vec<Cause> {
    causes(log).unwrap_or_default()
}

pub fn causes(mut log: impl Read) -> io::Result<Vec<Cause>> {
    let mut patterns: Vec<_> = COMPILED.iter().collect();
    let (mut squasher, mut raw, mut text, mut causes) = (Squasher::default(), Vec::new(), Vec::new(), Vec::new());

    while log.by_ref().take(CHUNK as u64).read_to_end(&mut raw)? > 0 {
        squasher.feed(&raw, &mut text);
        patterns.retain(|(pattern, reading)| {
            let has_details = pattern.captures_len() > 1;
            let mut is_found = false;
            for found in pattern.captures_iter(&text).take(if has_details { usize::MAX } else { 1 }) {
                let cause = reading(&|group| part(&found, group));
                if causes.len() < MOST_CAUSES && !causes.contains(&cause) {
                    causes.push(cause);
                }
                is_found = true;
            }
            has_details || !is_found
        });
        text.drain(..text.len().saturating_sub(OVERLAP));
        raw.clear();
    }
    Ok(causes.iter().filter(|cause| !causes.iter().any(|other| says_more(other, cause))).cloned().collect())
}

fn part(found: &Captures<'_>, group: usize) -> String {
    found.get(group).map(|part| String::from_utf8_lossy(part.as_bytes()).into_owned()).unwrap_or_default()
}

/// Whether `cause` tells all that `lesser` does, and more.
fn says_more(cause: &Cause, lesser: &Cause) -> bool {
    let arch = |name: &str| name.split_once('_').map(|(_, arch)| arch.to_owned());
    match (cause, lesser) {
        _ if cause == lesser => false,
        (_, Cause::NinjaFailed) => true,
        (_, Cause::OtherError) => *cause != Cause::NinjaFailed,
        (Cause::RefusedByShim(refused), Cause::UnsupportedArch(name)) => refused == name,
        // `compute_86` and `sm_86` are one cause.
        (Cause::UnsupportedArch(first), Cause::UnsupportedArch(second)) => {
            first < second && arch(first).is_some() && arch(first) == arch(second)
        }
        (Cause::HostCompiler { .. }, Cause::HostCompiler { newest_gcc: None }) => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_that_spans_two_chunks_is_found_whole() {
        let line = "unsupported \x1b[01;31mGNU version! gcc versions later than 11 are not supported";
        for before in CHUNK - line.len()..CHUNK {
            let log = "x".repeat(before) + line;
            assert_eq!(causes_in(log.as_bytes()), [Cause::HostCompiler { newest_gcc: Some("11".into()) }], "{before}");
        }
    }

    #[test]
    fn the_source_line_in_a_traceback_is_no_cause() {
        assert_eq!(causes_in(br#"raise ValueError(f"Unknown CUDA arch ({arch}) or GPU not supported")"#), []);
    }
}
