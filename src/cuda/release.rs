//! A CUDA release: that of a toolkit, of a PyTorch, or the newest that a driver supports. And ranges of releases.

use std::cmp::Ordering;
use std::fmt;

use semver::{Comparator, Op, Version, VersionReq};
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

/// A range of releases: what `--cuda` names, what a build needs, and what a download may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Releases {
    pub oldest: Release,
    /// The first release that is too new.
    pub end: Release,
}

impl Releases {
    pub const ALL: Self = Self { oldest: Release::new(0, 0), end: Release::new(u64::MAX, 0) };

    pub fn between(oldest: Option<Release>, newest: Option<Release>) -> Self {
        let after = |newest: Release| Release::new(newest.major, newest.minor.saturating_add(1));
        Self { oldest: oldest.unwrap_or(Self::ALL.oldest), end: newest.map_or(Self::ALL.end, after) }
    }

    pub fn exactly(release: Release) -> Self {
        Self::between(Some(release), Some(release))
    }

    pub fn major(major: u64) -> Self {
        Self { oldest: Release::new(major, 0), end: Release::new(major.saturating_add(1), 0) }
    }

    /// Reads `12`, `12.8` or a semver range such as `>=12.4, <13`. A patch is ignored, because the toolkit that is
    /// sold as 12.8.1 has nvcc 12.8.93.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        // To semver, a bare `12.8` means that or any later 12.
        let is_bare = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let range = VersionReq::parse(&if is_bare { format!("={text}") } else { text.to_owned() }).ok()?;
        let limits = range.comparators.iter().map(|limit| {
            let major = Self::major(limit.major);
            let named = limit.minor.map_or(major, |minor| Self::exactly(Release::new(limit.major, minor)));
            match limit.op {
                Op::Greater => Self { oldest: named.end, ..Self::ALL },
                Op::GreaterEq => Self { oldest: named.oldest, ..Self::ALL },
                Op::Less => Self { end: named.oldest, ..Self::ALL },
                Op::LessEq => Self { end: named.end, ..Self::ALL },
                Op::Caret => Self { end: major.end, ..named },
                _ => named,
            }
        });
        Some(limits.fold(Self::ALL, Self::and))
    }

    pub fn and(self, other: Self) -> Self {
        Self { oldest: self.oldest.max(other.oldest), end: self.end.min(other.end) }
    }

    pub fn contains(self, release: Release) -> bool {
        (self.oldest..self.end).contains(&release)
    }

    pub fn is_empty(self) -> bool {
        self.oldest >= self.end
    }

    /// `None` where the range ends with a major, or never.
    fn newest(self) -> Option<Release> {
        Some(Release::new(self.end.major, self.end.minor.checked_sub(1)?))
    }

    /// The shortest value for `--cuda`.
    pub fn as_typed(self) -> String {
        if self == Self::major(self.oldest.major) { self.oldest.major.to_string() } else { self.to_string() }
    }

    /// The words for a download that may be any of these releases.
    pub fn as_download(self) -> String {
        match self.newest() {
            Some(newest) if newest == self.oldest => format!("CUDA {newest}"),
            Some(newest) => format!("the newest CUDA from {} to {newest}", self.oldest),
            None => format!("the newest CUDA {}", self.oldest.major),
        }
    }

    pub fn in_words(self) -> String {
        let oldest = self.oldest;
        let newest =
            self.newest().map_or_else(|| self.end.major.saturating_sub(1).to_string(), |last| last.to_string());
        match (oldest == Self::ALL.oldest, self.end == Self::ALL.end) {
            _ if self == Self::exactly(oldest) || self == Self::major(oldest.major) => format!("CUDA {newest}"),
            (true, true) => "any CUDA".to_owned(),
            (true, false) => format!("CUDA {newest} or older"),
            (false, true) => format!("CUDA {oldest} or newer"),
            (false, false) => format!("CUDA {oldest} to {newest}"),
        }
    }
}

/// Shows the range as `--cuda` takes it.
impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lower = (self.oldest != Self::ALL.oldest).then(|| format!(">={}", self.oldest));
        let upper = (self.end != Self::ALL.end)
            .then(|| self.newest().map_or_else(|| format!("<{}", self.end.major), |newest| format!("<={newest}")));
        match (lower, upper) {
            _ if *self == Self::exactly(self.oldest) => self.oldest.fmt(f),
            (Some(lower), Some(upper)) => write!(f, "{lower},{upper}"),
            (lower, upper) => f.write_str(&lower.or(upper).unwrap_or_else(|| "*".to_owned())),
        }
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

    #[test]
    fn a_range_is_read_and_written_as_the_flag_takes_it() {
        for (text, typed, words) in [
            ("12", "12", "CUDA 12"),
            ("12.x", "12", "CUDA 12"),
            (" 12.8\r\n", "12.8", "CUDA 12.8"),
            ("12.8.1", "12.8", "CUDA 12.8"),
            ("~12.8", "12.8", "CUDA 12.8"),
            ("^12.8", ">=12.8,<13", "CUDA 12.8 to 12"),
            (">12.8", ">=12.9", "CUDA 12.9 or newer"),
            (">12", ">=13.0", "CUDA 13.0 or newer"),
            (">=12, <=12.8", ">=12.0,<=12.8", "CUDA 12.0 to 12.8"),
            ("<=12", "<13", "CUDA 12 or older"),
            ("*", "*", "any CUDA"),
        ] {
            let range = Releases::parse(text).unwrap();
            assert_eq!((&*range.as_typed(), &*range.in_words()), (typed, words), "{text}");
            assert_eq!(Releases::parse(typed), Some(range));
        }
        assert_eq!(["", "cu128", "12,8x"].map(Releases::parse), [None; 3]);
        assert!(Releases::parse("12.8").unwrap().contains(Release::parse("12.8.93").unwrap()));
    }
}
