//! What `run --auto` asks of the files that a build has left: what they are, whether they run, and who made them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSymbol, ReadCache, SymbolKind};

use super::{Judgement, gather, judge};
use crate::cuda::Release;
use crate::cuda::images::{BuiltBy, Destination};
use crate::sys::text;

const CPP_ENDINGS: [&str; 5] = [".cpp", ".cc", ".cxx", ".C", ".c++"];

#[derive(Default)]
pub struct Inspected {
    pub has_gpu_code: bool,
    pub targets: BTreeSet<String>,
    pub cannot_run: bool,
    /// The release that the GPU code names.
    pub built_by: Option<Release>,
    /// Whether the release that was asked about made all the GPU code. `None` where that doesn't show.
    pub is_from_release: Option<bool>,
    pub is_an_object: bool,
    pub calls_the_runtime: bool,
    pub is_cpp: bool,
}

/// Any file that is no object and has no GPU code is left out, as is any that can't be read.
pub fn inspect(
    mut paths: Vec<PathBuf>,
    destinations: &[Destination],
    release: Release,
) -> BTreeMap<PathBuf, Inspected> {
    paths.retain(|path| path.is_file());
    let mut inspected: BTreeMap<_, _> =
        paths.iter().filter_map(|path| Some((path.clone(), host_object(path)?))).collect();
    let files = gather::with_gpu_code(&paths);
    for (file, checked) in files.iter().zip(judge::judge(&files, destinations)) {
        let (modules, found) = (&file.contents.modules, inspected.entry(file.path.clone()).or_default());
        found.has_gpu_code = true;
        found.targets = modules.iter().flat_map(|module| module.targets()).map(|target| target.to_string()).collect();
        found.cannot_run = checked.verdicts.iter().any(Judgement::is_fault);
        found.built_by = modules
            .iter()
            .find_map(|module| if let BuiltBy::Release(its) = module.built_by { Some(its) } else { None });
        found.is_from_release = modules.iter().filter_map(|module| module.is_from(release)).min();
    }
    inspected
}

/// The names of an archive's members. Any other file has none. nvcc's own temporary names never come again, so those
/// are left out.
pub fn members_of(path: &Path) -> BTreeSet<String> {
    let Ok(file) = File::open(path).map(ReadCache::new) else { return BTreeSet::new() };
    let members = ArchiveFile::parse(&file).into_iter().flat_map(|archive| archive.members()).map_while(Result::ok);
    members.map(|member| text::of_bytes(member.name())).filter(|name| !name.starts_with("tmpxft_")).collect()
}

fn host_object(path: &Path) -> Option<Inspected> {
    let file = ReadCache::new(File::open(path).ok()?);
    let object = object::File::parse(&file).ok().filter(|object| object.kind() == ObjectKind::Relocatable)?;
    let mut found = Inspected { is_an_object: true, ..Inspected::default() };
    for symbol in object.symbols().filter(|symbol| symbol.is_undefined() || symbol.kind() == SymbolKind::File) {
        let name = symbol.name().unwrap_or_default();
        if symbol.kind() == SymbolKind::File {
            found.is_cpp |= CPP_ENDINGS.iter().any(|ending| name.ends_with(ending));
        } else {
            // The runtime's names go on with a capital, unlike a project's own `cuda_init`.
            found.calls_the_runtime |=
                name.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        }
    }
    Some(found)
}
