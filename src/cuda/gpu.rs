//! GPUs by compute capability, and which images run on them.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Serialize, Serializer};

use super::history::{ORIN, ORIN_JOINS_ITS_MAJOR, is_release_and_no_gpu, is_tegra, known_gpus, twin};
use super::{Arch, Kind, Release, Suffix, Target};
use crate::sys::text;

/// A compute capability as nvcc numbers it: 8.6 is 86.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpu(pub u16);

/// How well code suits a GPU, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fit {
    #[serde(rename = "none")]
    Missing,
    Ptx,
    Native,
}

impl Gpu {
    /// Numbers outside this range are far likelier to be typos (`12` for 12.0, `860`) than GPUs.
    pub const PLAUSIBLE: std::ops::Range<u16> = 20..200;

    /// Whether any CUDA release that we know of has this GPU.
    pub fn is_known(self) -> bool {
        known_gpus().any(|known| known == self)
    }

    /// `GPU 8.6`, or `GPUs 8.6, 12.0`.
    pub fn in_words(gpus: &[Self]) -> String {
        format!("GPU{} {}", if gpus.len() == 1 { "" } else { "s" }, text::list(gpus, ", "))
    }

    /// The target that a build for this GPU asks for.
    pub fn cubin(self) -> Target {
        Arch::plain(self.0).target(Kind::Cubin)
    }

    /// Whether the image runs here whichever release built it. `fit_from` adds the rule that depends on the release.
    pub fn can_run(self, image: Target) -> bool {
        let number = image.arch.number;
        let same_chip = number == self.0 || twin(number) == Some(self.0);
        let later_in_family =
            image.arch.major() == self.0 / 10 && number <= self.0 && !is_tegra(number) && !is_tegra(self.0);
        match (image.arch.suffix, image.kind) {
            (Suffix::Chip, _) => same_chip,
            (Suffix::Family, _) | (Suffix::Plain, Kind::Cubin) => same_chip || later_in_family,
            (Suffix::Plain, Kind::Ptx | Kind::Lto) => same_chip || number <= self.0,
        }
    }

    pub fn fit(self, images: impl IntoIterator<Item = Target>) -> Fit {
        let running = images.into_iter().filter(|image| self.can_run(*image));
        let fits = running.map(|image| if image.kind == Kind::Cubin { Fit::Native } else { Fit::Ptx });
        fits.max().unwrap_or(Fit::Missing)
    }

    /// As `fit`, where the release that builds the images is known.
    pub fn fit_from(self, release: Release, images: impl IntoIterator<Item = Target>) -> Fit {
        let takes_its_majors = self == ORIN && release >= ORIN_JOINS_ITS_MAJOR;
        let counts_as_own = |image: Target| takes_its_majors && image.is_plain(Kind::Cubin) && Self(86).can_run(image);
        self.fit(images.into_iter().map(|image| if counts_as_own(image) { self.cubin() } else { image }))
    }
}

/// Reads `86` or `8.6`.
pub fn parse_number(text: &str) -> Option<u16> {
    let digits = match text.split_once('.') {
        Some((major, minor)) if !major.is_empty() && minor.len() == 1 => format!("{major}{minor}"),
        Some(_) => return None,
        None => text.to_owned(),
    };
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 10, self.0 % 10)
    }
}

impl Serialize for Gpu {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

const SEPARATORS: [char; 6] = [',', ';', ' ', '\t', '\r', '\n'];
const PREFIXES: [&str; 4] = ["sm_", "sm", "compute_", "compute"];
/// These endings say which code to build, and don't change which GPU is named.
const CODE_ENDINGS: [&str; 3] = ["+ptx", "-real", "-virtual"];

/// A list of GPUs as a user types it, in the spelling of nvcc, PyTorch or CMake.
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
        let native = self.has_native.then(|| "native".to_owned());
        f.write_str(&text::list(self.numbered.iter().map(Gpu::to_string).chain(native), ","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orin_takes_its_majors_cubins_from_13_2() {
        let natives = |gpu: Gpu, release| {
            let fits = |number: &u16| gpu.fit_from(release, [Gpu(*number).cubin()]) == Fit::Native;
            [75, 80, 86, 87, 89].into_iter().filter(fits).collect::<Vec<_>>()
        };
        assert_eq!(natives(ORIN, Release::new(13, 1)), [87]);
        assert_eq!(natives(ORIN, Release::new(13, 2)), [80, 86, 87]);
        assert_eq!(natives(Gpu(89), Release::new(13, 2)), [80, 86, 89]);
    }

    #[test]
    fn what_runs_where() {
        let gpus = [75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120];
        for (image, expected) in [
            ("sm_80", &[80, 86, 89][..]),
            ("sm_87", &[87]),
            ("sm_101", &[101, 110]),
            ("compute_103", &[103, 110, 120]),
            ("compute_120", &[120]),
            ("compute_90a", &[90]),
            ("sm_100f", &[100, 103]),
            ("compute_100f", &[100, 103]),
            ("lto_110", &[101, 110, 120]),
        ] {
            let image = Target::parse(image).unwrap();
            let running: Vec<_> = gpus.into_iter().filter(|gpu| Gpu(*gpu).can_run(image)).collect();
            assert_eq!(running, expected, "{image}");
        }
    }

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
