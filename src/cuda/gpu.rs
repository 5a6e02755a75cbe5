//! GPUs by compute capability, and which images run on them.

use std::fmt;

use serde::{Serialize, Serializer};

use super::releases::{is_tegra, twin};
use super::{Arch, Kind, Suffix, Target};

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

    /// Reads `8.6`, `8.6,12.0`, `86;120` or `none`. The error is the part that names no GPU.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Vec::new());
        }
        let mut gpus = text
            .split([',', ';', ' ', '\t', '\r', '\n'])
            .filter(|part| !part.is_empty())
            .map(|part| Self::parse(part).ok_or_else(|| part.to_owned()))
            .collect::<Result<Vec<_>, _>>()?;
        gpus.sort();
        gpus.dedup();
        if gpus.is_empty() { Err(text.to_owned()) } else { Ok(gpus) }
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix("sm_").unwrap_or(text);
        let number = parse_number(text)?;
        let future = text.contains('.') && number >= Self::PLAUSIBLE.end;
        (future || Self::PLAUSIBLE.contains(&number)).then_some(Self(number))
    }

    /// The target that a build for this GPU asks for.
    pub fn cubin(self) -> Target {
        Arch::plain(self.0).target(Kind::Cubin)
    }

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

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn lists() {
        for text in ["8.6,12.0", "120;86", "sm_86 12.0\r\n8.6\r\n"] {
            assert_eq!(Gpu::parse_list(text), Ok(vec![Gpu(86), Gpu(120)]));
        }
        assert_eq!(Gpu::parse_list("None"), Ok(vec![]));
        assert_eq!(Gpu::parse_list("20.0"), Ok(vec![Gpu(200)]));
        for bad in ["12", "860", "8.", ".6", "8.10", "+86", "rtx", ","] {
            assert_eq!(Gpu::parse_list(bad), Err(bad.to_owned()));
        }
    }
}
