//! What can be fetched: the releases, and where each can be had. `parts.rs` has their parts.

use super::{Part, Release, Releases};

/// Each major, with the minors that NVIDIA has published.
const PUBLISHED: [(u64, &[u64]); 3] =
    [(11, &[0, 1, 2, 3, 4, 5, 6, 7, 8]), (12, &[0, 1, 2, 3, 4, 5, 6, 8, 9]), (13, &[0, 1, 2, 3, 4, 5])];

/// Each source, with the oldest release that it has and the machines that it serves. They are tried in this order.
const SOURCES: [(Source, Release, &[HostKind]); 4] = [
    (Source::NvidiasArchives, Release::new(11, 8), &[HostKind::Jetson]),
    (Source::CondaForge, Release::new(12, 0), &[HostKind::Linux, HostKind::Jetson]),
    (Source::NvidiasArchives, Release::new(11, 4), &[HostKind::Linux, HostKind::Windows]),
    (Source::NvidiasWheels, Release::new(11, 4), &[HostKind::Linux, HostKind::Jetson]),
];

/// From this release a Jetson takes the same files as an Arm server.
pub const ONE_BUILD_FOR_ARM: Release = Release::new(13, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    CondaForge,
    NvidiasArchives,
    NvidiasWheels,
}

impl Source {
    pub fn has_toolkits(self) -> bool {
        self != Self::NvidiasWheels
    }

    /// Whether the source has the part at all. The toolkit's wheels for Arm are for servers, and not for a Jetson.
    pub fn may_have(self, part: Part, host: HostKind) -> bool {
        match self {
            Self::CondaForge => true,
            Self::NvidiasArchives => part.archives().next().is_some(),
            Self::NvidiasWheels => {
                let has_a_wheel = !part.wheel().is_empty() && part.program().is_none();
                has_a_wheel && (host != HostKind::Jetson || self.specialises_in(part))
            }
        }
    }

    /// Whether the part is asked of this source before the others. conda-forge compiles its own NCCL, which needs a
    /// newer libstdc++ than most systems have.
    pub fn specialises_in(self, part: Part) -> bool {
        self == Self::NvidiasWheels && part.wheel() == "nccl"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostKind {
    Linux,
    Jetson,
    Windows,
}

impl HostKind {
    /// Only a look at the machine tells a Jetson from another Linux.
    pub const OF_THIS_BUILD: Self = if cfg!(windows) { Self::Windows } else { Self::Linux };
}

#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub is_offline: bool,
    /// The releases whose toolkits have been asked for already, so that no download is tried twice.
    withdrawn: Vec<Releases>,
    /// Parts have been asked for already, and are not tried again.
    has_withdrawn_parts: bool,
}

impl Catalogue {
    pub fn new(is_offline: bool) -> Self {
        Self { is_offline, ..Self::default() }
    }

    /// Oldest first.
    pub fn published() -> impl DoubleEndedIterator<Item = Release> {
        PUBLISHED.into_iter().flat_map(|(major, minors)| minors.iter().map(move |minor| Release::new(major, *minor)))
    }

    pub fn newest_known() -> Release {
        Self::published().next_back().unwrap_or_default()
    }

    pub fn oldest_to_fetch() -> Release {
        SOURCES.into_iter().map(|(_, oldest, _)| oldest).min().unwrap_or_default()
    }

    pub fn sources(release: Release, host: HostKind) -> impl Iterator<Item = Source> {
        let rows = SOURCES.into_iter().filter(move |(_, oldest, hosts)| *oldest <= release && hosts.contains(&host));
        rows.map(|(source, ..)| source)
    }

    /// Where to ask for a part, best first: each source at the toolkit's own release, and then at the other minors.
    pub fn offers(part: Part, cuda: Release, host: HostKind) -> Vec<(Source, Release)> {
        let at = |release| {
            Self::sources(release, host).filter(move |source| source.may_have(part, host)).map(move |it| (it, release))
        };
        let mut offers: Vec<_> = at(cuda).collect();
        offers.sort_by_key(|(source, _)| !source.specialises_in(part));
        offers.extend(part.other_minors(cuda).into_iter().flat_map(at).filter(|(source, _)| source.has_toolkits()));
        offers
    }

    /// A release that is later than all we know is taken to exist, since a user or a PyTorch has named it.
    pub fn has(&self, release: Release) -> bool {
        let exists = release > Self::newest_known() || Self::published().any(|published| published == release);
        exists && !self.is_offline && Self::sources(release, HostKind::OF_THIS_BUILD).any(Source::has_toolkits)
    }

    pub fn offers_toolkit(&self, release: Release) -> bool {
        self.has(release) && !self.withdrawn.iter().any(|range| range.contains(release))
    }

    pub fn offers_parts(&self, release: Release) -> bool {
        self.has(release) && !self.has_withdrawn_parts
    }

    pub fn withdraw_toolkits(&mut self, releases: Releases) {
        self.withdrawn.push(releases);
    }

    pub fn withdraw_parts(&mut self) {
        self.has_withdrawn_parts = true;
    }

    /// The catalogue as it would be with downloads on.
    pub fn opened(&self) -> Self {
        Self { is_offline: false, ..self.clone() }
    }
}
