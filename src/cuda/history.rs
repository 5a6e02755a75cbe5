//! Facts about GPUs and CUDA releases, as plain data.
//!
//! The history feeds hints, and the choice of a download. What an installed toolkit supports always comes from its own nvcc.

use std::collections::BTreeSet;

use super::{Arch, Gpu, Kind, Release, Releases, Suffix, Supported};

/// Cubins neither come to these chips from others of their major, nor go the other way.
const TEGRA: [u16; 8] = [32, 53, 62, 72, 87, 88, 101, 110];

/// From this release, the cubins that serve 8.6 also serve Orin, though it is a Tegra part.
pub const ORIN_JOINS_ITS_MAJOR: Release = Release::new(13, 2);
pub const ORIN: Gpu = Gpu(87);

/// Number, first release with it, last release with it.
const HISTORY: [(u16, Option<Release>, Option<Release>); 29] = [
    (13, None, Some(Release::new(6, 5))),
    (20, None, Some(Release::new(8, 0))),
    (21, None, Some(Release::new(8, 0))),
    (30, None, Some(Release::new(10, 2))),
    (32, None, Some(Release::new(10, 2))),
    (35, None, Some(Release::new(11, 8))),
    (37, None, Some(Release::new(11, 8))),
    (50, None, Some(Release::new(12, 9))),
    (52, None, Some(Release::new(12, 9))),
    (53, None, Some(Release::new(12, 9))),
    (60, Some(Release::new(8, 0)), Some(Release::new(12, 9))),
    (61, Some(Release::new(8, 0)), Some(Release::new(12, 9))),
    (62, Some(Release::new(8, 0)), Some(Release::new(12, 9))),
    (70, Some(Release::new(9, 0)), Some(Release::new(12, 9))),
    (72, Some(Release::new(9, 1)), Some(Release::new(12, 9))),
    (75, Some(Release::new(10, 0)), None),
    (80, Some(Release::new(11, 0)), None),
    (86, Some(Release::new(11, 1)), None),
    (87, Some(Release::new(11, 4)), None),
    (88, Some(Release::new(13, 0)), None),
    (89, Some(Release::new(11, 8)), None),
    (90, Some(Release::new(11, 8)), None),
    (100, Some(Release::new(12, 8)), None),
    (101, Some(Release::new(12, 8)), Some(Release::new(12, 9))),
    (103, Some(Release::new(12, 9)), None),
    (107, Some(Release::new(13, 4)), None),
    (110, Some(Release::new(13, 0)), None),
    (120, Some(Release::new(12, 8)), None),
    (121, Some(Release::new(12, 9)), None),
];

/// The lowest number that takes each suffix, and the release that brought the suffix.
const SUFFIXES: [(Suffix, u16, Release); 2] =
    [(Suffix::Chip, 90, Release::new(12, 0)), (Suffix::Family, 100, Release::new(12, 9))];

/// Each CUDA major, and its last minor. The current major gets 9, the highest minor that could be read as a GPU.
const LAST_MINORS: [(u16, u16); 5] = [(9, 2), (10, 2), (11, 8), (12, 9), (13, 9)];

pub fn is_release_and_no_gpu(gpu: Gpu) -> bool {
    let is_release = LAST_MINORS.iter().any(|(major, last_minor)| gpu.0 / 10 == *major && gpu.0 % 10 <= *last_minor);
    is_release && !gpu.is_known()
}

pub fn is_tegra(number: u16) -> bool {
    TEGRA.contains(&number)
}

/// One chip has two names, before and after CUDA 13.0.
pub fn twin(number: u16) -> Option<u16> {
    match number {
        101 => Some(110),
        110 => Some(101),
        _ => None,
    }
}

pub fn known_gpus() -> impl Iterator<Item = Gpu> {
    HISTORY.into_iter().map(|(number, ..)| Gpu(number))
}

/// The plain targets that a release has.
pub fn supported_by(release: Release) -> Supported {
    let rows = HISTORY.into_iter().filter(|(_, first, last)| Releases::between(*first, *last).contains(release));
    let kinds = [Kind::Cubin, Kind::Ptx];
    Supported::from_targets(rows.flat_map(|(number, ..)| kinds.map(|kind| Arch::plain(number).target(kind))))
}

/// Whether neither release has a major of GPUs that the other lacks.
pub fn have_the_same_generations(one: Release, other: Release) -> bool {
    let generations =
        |release| BTreeSet::from_iter(supported_by(release).numbers(Kind::Cubin).map(|number| number / 10));
    generations(one) == generations(other)
}

pub fn first_with(arch: Arch) -> Option<Release> {
    let (_, first, _) = HISTORY.into_iter().find(|row| row.0 == arch.number)?;
    match SUFFIXES.into_iter().find(|row| row.0 == arch.suffix) {
        Some((_, lowest, _)) if arch.number < lowest => None,
        Some((_, _, since)) => first.max(Some(since)),
        None => first,
    }
}

pub fn last_with(arch: Arch) -> Option<Release> {
    HISTORY.into_iter().find(|row| row.0 == arch.number)?.2
}
