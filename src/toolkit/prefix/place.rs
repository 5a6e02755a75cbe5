//! Where prefixes are kept.

use std::path::{Path, PathBuf};

use super::Prefix;
use crate::sys::{Environment, folders, glob, platform, text};
use crate::toolkit::contents::is_fetched;

const PREFIXES: &str = "prefixes";

/// The error says why no prefix would work in this one of the `places`.
pub fn claim(prefix: &Prefix, environment: &Environment) -> Result<(), String> {
    let base = prefix.root.ancestors().nth(2).unwrap_or(&prefix.root);
    if !platform::can_execute_in(base) {
        return Err(noexec(base));
    }
    let is_a_fallback = folders::data(environment).is_none_or(|data| data != base);
    let claimed = if is_a_fallback { platform::claim_private_folder(base) } else { Ok(()) };
    claimed.map_err(|cause| format!("cannot use {}: {cause}", text::of(base)))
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

/// The places for the prefix of this name, best first. Also gives the reason where the data folder is not the first.
pub fn places(name: &str, nvcc: &Path, environment: &Environment) -> (Vec<Prefix>, Option<String>) {
    let in_folder = |base: &PathBuf| Prefix { root: base.join(PREFIXES).join(name) };
    // A folder that the user named is theirs to pick, as long as it can go on PATH.
    let is_named = environment.absolute_path("XDG_DATA_HOME").is_some();
    let drawback = |base: &PathBuf| {
        let drawbacks = [
            (!folders::can_be_listed(base), "PATH can't hold"),
            (!is_named && needs_quotes(base) && !builds_cope_with_quotes(nvcc), "some builds don't quote"),
            // Builds may point into a prefix that is there already.
            (!is_named && base.to_str().is_none() && !in_folder(base).root.exists(), "tools such as uv fail on"),
        ];
        drawbacks.into_iter().find_map(|(applies, words)| applies.then_some(words))
    };
    let mut bases: Vec<_> = folders::data(environment).into_iter().chain(folders::fallbacks(environment)).collect();
    let reason = bases.first().and_then(|base| Some(format!("{} a path like {}", drawback(base)?, text::of(base))));
    if reason.is_some() {
        bases.sort_by_key(|base| (!folders::can_be_listed(base), drawback(base).is_some()));
    }
    (bases.iter().map(in_folder).collect(), reason)
}

/// Every prefix that was made with no `--prefix`.
pub fn stored(environment: &Environment) -> Vec<Prefix> {
    let entries = folders::in_use(environment).into_iter().flat_map(|base| glob(&base.join(PREFIXES), "*"));
    entries.filter(|folder| !folder.is_symlink()).filter_map(|folder| Prefix::at(&folder)).collect()
}
