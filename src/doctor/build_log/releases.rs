//! The CUDA releases that get past a cause, and the command that builds with one of them.

use std::fmt;

use crate::advice::Remedy;
use crate::cuda::Release;

const OLDEST_TO_FETCH: Release = Release::new(12, 0);
/// The last of each major that can't be fetched.
const LAST_OF_MAJOR: [Release; 4] = [Release::new(8, 0), Release::new(9, 2), Release::new(10, 2), Release::new(11, 8)];
const ANY: u64 = 99;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Releases {
    oldest: Release,
    newest: Release,
    /// Whether `--auto` must be told. It finds out PyTorch's major by itself.
    must_be_named: bool,
}

impl Releases {
    pub const ALL: Self = Self { oldest: Release::new(0, 0), newest: Release::new(ANY, ANY), must_be_named: false };

    pub fn between(oldest: Option<Release>, newest: Option<Release>) -> Self {
        Self {
            oldest: oldest.unwrap_or(Self::ALL.oldest),
            newest: newest.unwrap_or(Self::ALL.newest),
            must_be_named: oldest.is_some() || newest.is_some(),
        }
    }

    pub fn major_of(pytorch: Release) -> Self {
        Self { oldest: Release::new(pytorch.major, 0), newest: Release::new(pytorch.major, ANY), ..Self::ALL }
    }

    /// Reads the value of an entry's `cuda` key.
    pub fn parse(text: &str) -> Option<Self> {
        let (relation, release) = text.rsplit_once(' ')?;
        let release = read_release(release)?;
        match relation {
            "from" => Some(Self::between(Some(release), None)),
            "before" => Some(Self::between(None, Some(Release::new(release.major.checked_sub(1)?, ANY)))),
            "exactly" => Some(Self::between(Some(release), Some(release))),
            "the major of" => Some(Self::major_of(release)),
            _ => None,
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            oldest: self.oldest.max(other.oldest),
            newest: self.newest.min(other.newest),
            must_be_named: self.must_be_named || other.must_be_named,
        }
    }

    pub fn is_empty(self) -> bool {
        self.oldest > self.newest
    }

    pub fn must_be_named(self) -> bool {
        self.must_be_named
    }

    pub fn remedy(self) -> Remedy {
        let Self { oldest, newest, .. } = self;
        if self.is_empty() {
            return Remedy::from(format!(
                "no one toolkit will do, as this log asks for both CUDA {oldest} or newer and CUDA {} or older. \
                 Use a version of the project, or of PyTorch, that agrees with the rest",
                Short(newest)
            ));
        }
        if newest < OLDEST_TO_FETCH {
            let last = LAST_OF_MAJOR.into_iter().find(|last| last.major == newest.major);
            let release = last.unwrap_or(newest).min(newest);
            return Remedy::from(format!(
                "install CUDA {release} from https://developer.nvidia.com/cuda-toolkit-archive, since it can't be \
                 fetched, and then: {}",
                Remedy::RunWithCuda(Short(newest).to_string())
            ));
        }
        if !self.must_be_named {
            return Remedy::RunAuto;
        }
        // The oldest that will do is the least likely to leave PyTorch's major, or to outrun the driver.
        Remedy::RunWithCuda(match oldest {
            _ if oldest == newest || (oldest > OLDEST_TO_FETCH && oldest.minor > 0) => oldest.to_string(),
            _ if oldest >= OLDEST_TO_FETCH => oldest.major.to_string(),
            _ if newest != Self::ALL.newest => Short(newest).to_string(),
            _ => format!(">={oldest}"),
        })
    }
}

/// Also reads a bare major.
pub fn read_release(text: &str) -> Option<Release> {
    Release::parse(text).or_else(|| Some(Release::new(text.parse().ok()?, 0)))
}

/// Shows the end of a major as that major.
struct Short(Release);

impl fmt::Display for Short {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.minor == ANY { self.0.major.fmt(f) } else { self.0.fmt(f) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_command_meets_every_demand() {
        for (demands, expected) in [
            ("the major of 13.0", "run --auto -- "),
            ("the major of 11.3", "install CUDA 11.8 from"),
            ("exactly 11.3", "install CUDA 11.3 from"),
            ("exactly 12.0", "--cuda 12.0 --"),
            ("from 11.6", ">=11.6"),
            ("from 12", "--cuda 12 --"),
            ("from 12.8", "--cuda 12.8 --"),
            ("before 13", "--cuda 12 --"),
            ("before 13,before 12", "--cuda 11 --"),
            ("from 11.6,before 13", "--cuda 12 --"),
            ("from 12.8,before 13", "--cuda 12.8 --"),
            ("from 12.8,the major of 13.0", "--cuda 13 --"),
            ("from 12.8,before 12", "both CUDA 12.8 or newer and CUDA 11 or older"),
        ] {
            let releases = demands.split(',').map(|demand| Releases::parse(demand).unwrap());
            let remedy = releases.fold(Releases::ALL, Releases::and).remedy().to_string();
            assert!(remedy.contains(expected), "{demands}: {remedy}");
        }
    }
}
