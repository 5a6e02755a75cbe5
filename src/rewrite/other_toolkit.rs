//! Keeps a folder that a build hard-codes, such as `/usr/local/cuda/include`, from mixing two toolkits.

use std::path::Path;

use super::{Action, Change, Facts, Passed, Plan};
use crate::cuda::Release;
use crate::rewrite::nvcc::{Edit, Request, SearchFolder, Searched};

/// The mend gets these facts only under `--auto`, which may take another toolkit than a build was written for.
#[derive(Clone, Copy)]
pub struct ToolkitFolders<'a> {
    pub prefix: &'a Path,
    /// The release of the toolkit that a folder belongs to, if any.
    pub release_of: &'a dyn Fn(&Path) -> Option<Release>,
}

pub fn mend(request: &Request, facts: Facts<'_>) -> Plan {
    let mut plan = Plan::passing(Passed::Supported);
    let Some(folders) = facts.toolkit_folders else { return plan };
    let mut edits = Vec::new();
    let kinds =
        [(Searched::Headers, "include", !request.only_links()), (Searched::Libraries, "lib64", request.links())];
    for (searched, name, is_used) in kinds {
        let mut named = request.search_folders.iter().filter(|folder| is_used && folder.searched == searched);
        // The first toolkit's folder hides any later one.
        let first = named.find_map(|folder| Some((folder, (folders.release_of)(&folder.path)?)));
        let Some((other, release)) = first.filter(|(_, release)| *release != facts.toolkit.release) else { continue };
        let own = folders.prefix.join(name);
        // A toolkit that the user named may have no better files.
        if (folders.release_of)(&own) == Some(facts.toolkit.release) {
            edits.push(put_ahead(&own, other));
            plan.changes.push(Change::OtherToolkit { folder: other.path.clone(), release, own });
        }
    }
    if !edits.is_empty() {
        plan.action = Action::Rewrite(edits);
    }
    plan
}

/// The other folder stays, for what only it holds, such as cuDNN.
fn put_ahead(own: &Path, other: &SearchFolder) -> Edit {
    Edit::Replace(other.site.clone(), vec![other.option_for(own), other.option_for(&other.path)])
}
