//! The oldest driver that can load an image. A driver is named by the newest CUDA release that it supports.

use serde::Serialize;

use crate::cuda::Release;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DriverNeed {
    pub release: Release,
    pub because: DriverFeature,
}

/// What an older driver lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriverFeature {
    CudaMajor,
    Zstd,
    TileIr,
    PtxVersion,
}

impl DriverNeed {
    /// `-compress-mode=size` and `balance` write zstd.
    pub const ZSTD: Self = Self { release: Release::new(12, 4), because: DriverFeature::Zstd };
    pub(super) const TILE_IR: Self = Self { release: Release::new(13, 1), because: DriverFeature::TileIr };

    /// A cubin runs on every driver of its toolkit's major, even an older minor.
    pub(super) fn of_toolkit(major: u64) -> Self {
        Self { release: Release::new(major, 0), because: DriverFeature::CudaMajor }
    }

    /// The numbers are those of the PTX's `.version`.
    pub(super) fn of_ptx(major: u16, minor: u16) -> Self {
        Self { release: first_with_ptx(major, minor), because: DriverFeature::PtxVersion }
    }
}

/// The release that introduced a version of PTX.
pub(super) fn first_with_ptx(major: u16, minor: u16) -> Release {
    let (major, minor) = (u64::from(major), u64::from(minor));
    match (major, minor) {
        (..=5, _) | (6, ..=2) => Release::new(major + 3, minor),
        (6, _) => Release::new(10, minor - 3),
        // CUDA 12.6 kept PTX 8.5.
        (8, 6..) => Release::new(12, minor + 1),
        _ => Release::new(major + 4, minor),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_of_ptx_has_its_release() {
        let versions = [(5, 0), (6, 2), (6, 5), (7, 0), (7, 8), (8, 4), (8, 5), (8, 7), (8, 8), (9, 0), (9, 2)];
        let releases = versions.map(|(major, minor)| first_with_ptx(major, minor).to_string());
        assert_eq!(releases.join(" "), "8.0 9.2 10.2 11.0 11.8 12.4 12.5 12.8 12.9 13.0 13.2");
    }
}
