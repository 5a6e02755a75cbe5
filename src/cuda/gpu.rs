//! GPUs by compute capability, and which images run on them.

use std::fmt;

use serde::{Serialize, Serializer};

use super::history::{ORIN, ORIN_JOINS_ITS_MAJOR, is_tegra, known_gpus, twin};
use super::{Arch, Kind, Release, Suffix, Target};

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
        format!("GPU{} {}", if gpus.len() == 1 { "" } else { "s" }, crate::sys::text::list(gpus, ", "))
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
}
