//! The mends that leave a command's targets alone.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{Change, Facts, HostCompiler, Plan, Warning};
use crate::cuda::Release;
use crate::cuda::images::DriverNeed;
use crate::rewrite::nvcc::{Edit, Output, Request, Searched, list_option};

pub const MENDS: [fn(&mut Plan, &Request, Facts<'_>); 4] = [compression, host_compiler, glibc, other_toolkit];

/// Keeps a command from compressing its images in a way that the driver can't unpack.
fn compression(plan: &mut Plan, request: &Request, facts: Facts<'_>) {
    let packs_images = request.output == Output::Fatbin
        && !request.only_preprocesses
        && (request.compiles_device_code() || request.links());
    // People build for other machines, so this machine's driver counts only for named GPUs.
    let driver = facts.gpus.driver().filter(|_| packs_images && !facts.gpus.named().is_empty());
    if let Some(driver) = driver.filter(|driver| *driver < DriverNeed::ZSTD.release)
        && let Some(last) = request.compress_modes.last().filter(|last| last.writes_zstd())
    {
        // nvcc warns of an option that is given twice with different values.
        let edits = request.compress_modes.iter().map(|mode| Edit::Replace(mode.site.clone(), mode.with_speed()));
        plan.add(Change::Compression { mode: last.name.clone(), driver }, edits);
    }
}

/// Gives a compile a host compiler that works, in place of one that is known to fail.
fn host_compiler(plan: &mut Plan, request: &Request, facts: Facts<'_>) {
    match &facts.host.compiler {
        HostCompiler::Stays => {}
        HostCompiler::NoneWorks => plan.warnings.push(Warning::NoHostCompiler),
        HostCompiler::ReplaceWith(working) => {
            let option = vec![OsString::from_iter([OsStr::new("-ccbin="), working.as_os_str()])];
            // The last `-ccbin` counts, and nvcc warns of the others.
            let earlier = request.host_compilers.iter().rev().skip(1);
            let removals = earlier.map(|(_, site)| Edit::Replace(site.clone(), Vec::new()));
            let (from, edit) = match request.host_compilers.last() {
                Some((name, site)) => (Some(name.clone()), Edit::Replace(site.clone(), option)),
                None => (None, Edit::Append(option)),
            };
            plan.add(Change::HostCompiler { from, to: working.clone() }, removals.chain([edit]));
        }
    }
}

/// Hides glibc's newer maths declarations from a compile that would fail on them.
fn glibc(plan: &mut Plan, request: &Request, facts: Facts<'_>) {
    // The preprocessor alone sees no clash.
    let would_fail = !request.only_preprocesses && !request.has_glibc_mend;
    if let Some(folder) = facts.host.glibc_headers.as_ref().filter(|_| would_fail) {
        plan.add(Change::Glibc, [Edit::Append(vec![list_option("--include-path=", folder)])]);
    }
}

/// The mend gets these facts only under `--auto`, which may take another toolkit than a build was written for.
#[derive(Clone, Copy)]
pub struct ToolkitFolders<'a> {
    pub prefix: &'a Path,
    /// The release of the toolkit that a folder belongs to, if any.
    pub release_of: &'a dyn Fn(&Path) -> Option<Release>,
}

/// Keeps a folder that a build hard-codes, such as `/usr/local/cuda/include`, from mixing two toolkits.
fn other_toolkit(plan: &mut Plan, request: &Request, facts: Facts<'_>) {
    let Some(folders) = facts.toolkit_folders else { return };
    for (searched, option, name, is_used) in [
        (Searched::Headers, "--include-path=", "include", !request.only_links()),
        (Searched::Libraries, "--library-path=", "lib64", request.links()),
    ] {
        let mut named = request.search_folders.iter().filter(|folder| is_used && folder.searched == searched);
        // The first toolkit's folder hides any later one.
        let first = named.find_map(|folder| Some((folder, (folders.release_of)(&folder.path)?)));
        let Some((other, release)) = first.filter(|(_, release)| *release != facts.toolkit.release) else { continue };
        let own = folders.prefix.join(name);
        // A toolkit that the user named may have no better files.
        if (folders.release_of)(&own) == Some(facts.toolkit.release) {
            // The other folder stays, for what only it holds, such as cuDNN.
            let edit =
                Edit::Replace(other.site.clone(), vec![list_option(option, &own), list_option(option, &other.path)]);
            plan.add(Change::OtherToolkit { folder: other.path.clone(), release, own }, [edit]);
        }
    }
}
