//! A list of GPUs as a user types it, in the spelling of nvcc, PyTorch or CMake.

use std::collections::BTreeSet;
use std::fmt;

use super::history::is_release_and_no_gpu;
use super::{Gpu, parse_number};
use crate::sys::text;

const SEPARATORS: [char; 6] = [',', ';', ' ', '\t', '\r', '\n'];
const PREFIXES: [&str; 4] = ["sm_", "sm", "compute_", "compute"];
/// These endings say which code to build, and don't change which GPU is named.
const CODE_ENDINGS: [&str; 3] = ["+ptx", "-real", "-virtual"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuList {
    /// Sorted.
    pub numbered: Vec<Gpu>,
    /// `native` stands for this machine's GPUs.
    pub has_native: bool,
}

impl GpuList {
    /// Reads `8.6`, `8.6,12.0+PTX`, `86-real;native` or `none`. The error is the part that names no GPU.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self::default());
        }
        let mut numbered = BTreeSet::new();
        let mut has_native = false;
        for part in text.split(SEPARATORS).filter(|part| !part.is_empty()) {
            if part.eq_ignore_ascii_case("native") {
                has_native = true;
            } else {
                numbered.insert(parse_gpu(part).ok_or(part)?);
            }
        }
        if numbered.is_empty() && !has_native {
            return Err(text.to_owned());
        }
        Ok(Self { numbered: numbered.into_iter().collect(), has_native })
    }

    /// The GPUs that a list names, with any other word in it skipped.
    pub fn gpus_among(text: &str) -> impl Iterator<Item = Gpu> {
        text.split(SEPARATORS).filter_map(|word| parse_gpu(word.trim_matches(['"', '\''])))
    }

    /// A sentence for each number that is likelier a CUDA version. `source` is where the list was typed.
    pub fn doubts(&self, source: &str) -> Vec<String> {
        let doubted = self.numbered.iter().filter(|gpu| is_release_and_no_gpu(**gpu));
        let doubt = |gpu| {
            format!(
                "{gpu} in {source} is a CUDA version, and no GPU that nvcc-shim knows; it takes compute \
                 capabilities, which `nvidia-smi --query-gpu=compute_cap --format=csv` prints"
            )
        };
        doubted.map(doubt).collect()
    }
}

fn parse_gpu(text: &str) -> Option<Gpu> {
    let text = text.to_ascii_lowercase();
    let unprefixed = PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix));
    let arch = unprefixed.unwrap_or(&text);
    let arch = CODE_ENDINGS.iter().find_map(|ending| arch.strip_suffix(ending)).unwrap_or(arch);
    let digits = arch.strip_suffix(['a', 'f']).unwrap_or(arch);
    let gpu = Gpu(parse_number(digits)?);

    let has_dot = digits.contains('.');
    let is_future = has_dot && gpu.0 >= Gpu::PLAUSIBLE.end;
    // A bare 13 is likelier CUDA 13 than GPU 1.3.
    let is_ancient = gpu.is_known() && (has_dot || unprefixed.is_some());
    (Gpu::PLAUSIBLE.contains(&gpu.0) || is_future || is_ancient).then_some(gpu)
}

impl fmt::Display for GpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<String> = self.numbered.iter().map(Gpu::to_string).collect();
        if self.has_native {
            parts.push("native".to_owned());
        }
        f.write_str(&text::list(parts, ","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        GpuList::parse(text).map(|list| list.to_string())
    }

    #[test]
    fn every_tools_spelling_is_read() {
        for (text, expected) in [
            ("8.6,12.0", "8.6,12.0"),
            ("120;86", "8.6,12.0"),
            ("sm_86 12.0\r\n8.6\r\n", "8.6,12.0"),
            ("8.6+PTX 12.0a 9.0a+PTX", "8.6,9.0,12.0"),
            ("sm86,SM_86,compute_86,Compute86,sm_8.6", "8.6"),
            ("86-real;90a-real;100f-virtual", "8.6,9.0,10.0"),
            ("Native", "native"),
            ("native,9.0", "9.0,native"),
            ("None", ""),
            ("20.0", "20.0"),
            ("sm_13,1.3", "1.3"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_names_no_gpu_is_refused() {
        for bad in ["12", "13", "sm_12", "860", "8.", ".6", "8.10", "+86", "rtx", ",", "all", "86b", "+PTX", "12.8.1"] {
            assert_eq!(read(bad), Err(bad.to_owned()));
        }
        assert_eq!(read("8.6,none"), Err("none".to_owned()));
    }

    #[test]
    fn a_cuda_version_is_doubted_unless_it_is_a_gpu_too() {
        let is_doubted = |text| !GpuList::parse(text).unwrap().doubts("the list").is_empty();
        assert_eq!(["12.8", "11.8", "128", "10.2", "13.0"].map(is_doubted), [true; 5]);
        assert_eq!(["12.0", "12.1", "11.0", "9.0", "8.6", "10.3", "10.5", "15.0"].map(is_doubted), [false; 8]);
    }
}
