//! Where prefixes are kept.

use std::path::{Path, PathBuf};

use super::Prefix;
use crate::sys::{Environment, folders, glob, platform, text};
use crate::toolkit::contents::is_fetched;

const PREFIXES: &str = "prefixes";

/// A folder that could hold a prefix.
pub struct Place {
    base: PathBuf,
    is_fallback: bool,
}

impl Place {
    pub fn folder(&self) -> PathBuf {
        self.base.join(PREFIXES)
    }

    /// The error says why no prefix would work here.
    pub fn claim(&self) -> Result<(), String> {
        if !platform::can_execute_in(&self.base) {
            return Err(noexec(&self.base));
        }
        let claimed = if self.is_fallback { platform::claim_private_folder(&self.base) } else { Ok(()) };
        claimed.map_err(|cause| format!("cannot use {}: {cause}", text::of(&self.base)))
    }
}

pub fn noexec(folder: &Path) -> String {
    format!("{} is mounted noexec, so no program there can run", text::of(folder))
}

/// Makefiles, and PyTorch 2.7, put nvcc's path on a shell line with no quotes.
pub fn needs_quotes(path: &Path) -> bool {
    cfg!(unix) && path.as_os_str().as_encoded_bytes().iter().any(|byte| b" \t\n'\"$&();<>|`#\\".contains(byte))
}

/// A build that copes with the path of the user's own nvcc copes with ours. A download's path shows nothing of that.
pub fn builds_cope_with_quotes(nvcc: &Path) -> bool {
    needs_quotes(nvcc) && !is_fetched(nvcc)
}

/// The places for a prefix, best first. Also gives the reason where the user's data folder is not the first.
pub fn places(nvcc: &Path, environment: &Environment) -> (Vec<Place>, Option<String>) {
    let data = folders::data(environment).map(|base| Place { base, is_fallback: false });
    let fallbacks = folders::fallbacks(environment).into_iter().map(|base| Place { base, is_fallback: true });
    let mut places: Vec<Place> = data.into_iter().chain(fallbacks).collect();

    // A folder that the user named is theirs to pick.
    let may_move = !builds_cope_with_quotes(nvcc) && environment.absolute_path("XDG_DATA_HOME").is_none();
    let awkward = places.first().filter(|place| may_move && needs_quotes(&place.base));
    let reason = awkward.map(|place| format!("some builds don't quote a path like {}", text::of(&place.base)));
    if reason.is_some() {
        places.sort_by_key(|place| needs_quotes(&place.base));
    }
    (places, reason)
}

/// Every prefix that was made with no `--prefix`.
pub fn stored(environment: &Environment) -> Vec<Prefix> {
    let entries = folders::in_use(environment).into_iter().flat_map(|base| glob(&base.join(PREFIXES), "*"));
    entries.filter(|folder| !folder.is_symlink()).filter_map(|folder| Prefix::at(&folder)).collect()
}
