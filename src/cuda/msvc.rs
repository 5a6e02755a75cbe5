//! Which versions of Microsoft's C++ compiler each release of CUDA works with.

use std::fmt;
use std::ops::RangeInclusive;

use super::{Catalogue, Release, Releases};

/// A toolset's version, without its build number: 44 is 14.44, whose `_MSC_VER` is 1944.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Msvc(u32);

/// Each row holds from its release on. These are the limits in `crt/host_config.h`. Microsoft's library has limits
/// of its own (error STL1002), which are nowhere tighter.
const ACCEPTED: [(Release, RangeInclusive<u32>); 6] = [
    (Release::new(0, 0), 0..=19),
    (Release::new(10, 1), 0..=29),
    (Release::new(11, 6), 10..=39),
    (Release::new(12, 4), 10..=49),
    (Release::new(13, 0), 20..=49),
    (Release::new(13, 2), 20..=59),
];

impl Msvc {
    /// Reads the name of a toolset's folder, such as `14.44.35207`.
    pub fn parse(version: &str) -> Option<Self> {
        version.strip_prefix("14.")?.split('.').next()?.parse().ok().map(Self)
    }

    pub fn newest_for(cuda: Release) -> Self {
        Self(*accepted_by(cuda).end())
    }

    /// A release that is later than all we know may take a later toolset too.
    pub fn works_with(self, cuda: Release) -> bool {
        accepted_by(cuda).contains(&self.0) || (cuda > Catalogue::newest_known() && self > Self::newest_for(cuda))
    }

    /// `None` where no known release works with the toolset.
    pub fn releases(self) -> Option<Releases> {
        let first = ACCEPTED.iter().position(|(_, versions)| versions.contains(&self.0))?;
        let dropped = ACCEPTED[first..].iter().find(|(_, versions)| !versions.contains(&self.0));
        Some(Releases { oldest: ACCEPTED[first].0, end: dropped.map_or(Releases::ALL.end, |(release, _)| *release) })
    }

    /// What MSBuild and the Visual Studio Installer call the toolset's family.
    pub fn platform_toolset(self) -> &'static str {
        match self.0 {
            ..10 => "v140",
            10..20 => "v141",
            20..30 => "v142",
            30..50 => "v143",
            50.. => "v145",
        }
    }

    /// The words that find the newest toolset for this release among the Visual Studio Installer's components.
    pub fn component_for(cuda: Release) -> String {
        let newest = Self::newest_for(cuda);
        // The other families ended before their numbers did.
        let version = if newest.0 == 39 { " (v14.39)" } else { "" };
        let family = if newest.0 > 49 { Self(49) } else { newest }.platform_toolset();
        format!("MSVC {family} x64/x86 build tools{version}")
    }
}

fn accepted_by(cuda: Release) -> RangeInclusive<u32> {
    ACCEPTED.into_iter().rfind(|(from, _)| *from <= cuda).map_or(0..=0, |(_, versions)| versions)
}

impl fmt::Display for Msvc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "14.{}", self.0)
    }
}
