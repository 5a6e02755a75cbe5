//! A CUDA release: that of a toolkit, of a PyTorch, or the newest that a driver supports.

use std::cmp::Ordering;
use std::fmt;

use semver::{Comparator, Version};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Releases compare by major and minor alone, as drivers and PyTorch compare them: 12.4.131 is 12.4.
/// The default is older than any.
#[derive(Clone, Copy, Debug, Default)]
pub struct Release {
    pub major: u64,
    pub minor: u64,
    patch: u64,
}

impl Release {
    pub const fn new(major: u64, minor: u64) -> Self {
        Self { major, minor, patch: 0 }
    }

    /// Reads `12.4` or `12.4.131`.
    pub fn parse(text: &str) -> Option<Self> {
        let Comparator { major, minor, patch, .. } = format!("={}", text.trim()).parse().ok()?;
        Some(Self { major, minor: minor?, patch: patch.unwrap_or(0) })
    }

    /// Reads the number that the driver and the headers use: 12040 is 12.4.
    pub fn from_number(number: u64) -> Self {
        Self::new(number / 1000, number % 1000 / 10)
    }

    pub fn in_full(self) -> Version {
        Version::new(self.major, self.minor, self.patch)
    }

    /// The newest gcc known to work with this release. It feeds hints and downloads; a test compile has the last word.
    pub fn newest_gcc(self) -> u32 {
        match (self.major, self.minor) {
            (..=10, _) => 7,
            (11, 0) => 9,
            // 11.4 and 11.5 accept gcc 11, and then fail in its headers.
            (11, 1..=5) => 10,
            (11, _) => 11,
            (12, ..=3) => 12,
            (12, ..=7) => 13,
            (12, _) => 14,
            (13, ..=4) => 15,
            _ => 16,
        }
    }
}

impl Ord for Release {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.major, self.minor).cmp(&(other.major, other.minor))
    }
}

impl PartialOrd for Release {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Release {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Release {}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.in_full())
    }
}

impl<'de> Deserialize<'de> for Release {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not a CUDA release"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patch_is_kept_and_not_compared() {
        let toolkit = Release::parse("12.4.131").unwrap();
        assert_eq!((toolkit.to_string(), toolkit.in_full().to_string()), ("12.4".into(), "12.4.131".into()));
        assert_eq!(toolkit, Release::from_number(12040));
        assert!(toolkit < Release::new(12, 10));
        assert_eq!(["12", "", "12.x", "v12.4"].map(Release::parse), [None; 4]);
    }
}
