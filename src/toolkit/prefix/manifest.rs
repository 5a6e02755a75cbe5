//! Which of a prefix's links are ours, so that one which the user added is never removed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::SHIM_FROM_WRAPPERS;
use super::{MANIFEST, Prefix};
use crate::sys::platform::{is_link, is_link_to};
use crate::sys::text::{self, Packed};
use crate::toolkit::contents::{debians_usr, root_of};

const FORMAT: u32 = 1;

/// Each link's target, by the link's path in the prefix.
pub type Links = BTreeMap<PathBuf, PathBuf>;

#[derive(Serialize, Deserialize)]
struct PrefixManifest {
    format: u32,
    links: Vec<(Packed, Packed)>,
}

pub fn as_text<'a>(links: impl Iterator<Item = (&'a PathBuf, &'a PathBuf)>) -> String {
    let links = links.map(|(place, target)| (Packed::new(place), Packed::new(target))).collect();
    text::json(&PrefixManifest { format: FORMAT, links }) + "\n"
}

impl Prefix {
    /// The links that are here now, and that we made. The search follows no link.
    pub(super) fn our_links(&self) -> Links {
        let manifest = fs::read(self.root.join(MANIFEST))
            .ok()
            .and_then(|text| serde_json::from_slice::<PrefixManifest>(&text).ok());
        let listed =
            manifest.as_ref().filter(|manifest| manifest.format == FORMAT).map(|manifest| by_place(&manifest.links));
        let toolkit = self.record().map(|record| record.program()).or_else(|| self.real_nvcc());

        let mut ours = Links::new();
        let mut entries = walkdir::WalkDir::new(&self.root).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let Some(entry) = entry.ok().filter(|entry| is_link(entry.path())) else { continue };
            // On Windows, a copy may take the place of a link.
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            let place = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
            let target = fs::read_link(entry.path()).unwrap_or_default();
            let is_ours = match &listed {
                Some(listed) => listed.get(place).is_some_and(|targets| {
                    cfg!(windows) || targets.iter().any(|target| is_link_to(entry.path(), target))
                }),
                None => cfg!(windows) || toolkit.as_deref().is_some_and(|program| leads_into(&target, program)),
            };
            if is_ours && entry.path() != self.shim() {
                ours.insert(place.to_owned(), target);
            }
        }
        ours
    }
}

/// While a prefix is being refreshed, a place is listed with its old target and its new one.
fn by_place(links: &[(Packed, Packed)]) -> BTreeMap<&Path, Vec<&Path>> {
    let mut targets = BTreeMap::<_, Vec<_>>::new();
    for (place, target) in links {
        targets.entry(place.path()).or_default().push(target.path());
    }
    targets
}

/// Whether a link leads into the toolkit. In a prefix that has no manifest, such a link counts as ours.
fn leads_into(target: &Path, program: &Path) -> bool {
    let root = root_of(program);
    target.starts_with("targets")
        || target == Path::new(SHIM_FROM_WRAPPERS)
        || target.starts_with(debians_usr(root).unwrap_or(root))
}
